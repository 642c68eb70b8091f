//! The parts of a project that are specific to Pulumi stacks.

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_provider_install::{Requirement, Requirements};
use trueup_pulumi_host::Stack;

use crate::{Context, Result};

/// A Pulumi program cannot be copied into a saved plan. The plan holds the program's fingerprint,
/// and can be applied only while that still matches.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedStack {
    name: String,
    fingerprint: String,
}

impl SavedStack {
    pub(super) fn of(stack: &Stack) -> Self {
        Self { name: stack.name.clone(), fingerprint: stack.project.fingerprint() }
    }

    pub(super) fn restore(self, context: &Context, must_run: bool) -> Result<Stack> {
        let given = context.options.stack.as_deref().unwrap_or(&self.name);
        let detail = match context.stack_named(Some(given))? {
            None => {
                "The plan was made for a Pulumi program, and this directory has no Pulumi.yaml."
                    .into()
            }
            Some(stack) if stack.name != self.name => {
                format!("The plan was made for the stack {}.", self.name)
            }
            Some(stack) if must_run && stack.project.fingerprint() != self.fingerprint => {
                "The program or its settings have changed since the plan was made.".into()
            }
            Some(stack) => return Ok(stack.clone()),
        };
        Err(Diagnostic::error("Saved plan is stale", detail).hint("Make a new plan.").into())
    }
}

pub(super) fn requirements(stack: &Stack) -> Requirements {
    let required = stack.project.packages().into_iter().map(|package| {
        let constraints = package.versions.parse().unwrap_or_default();
        (package.source(), Requirement { constraints, ..Requirement::default() })
    });
    required.collect()
}
