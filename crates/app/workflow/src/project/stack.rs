//! A project that is a stack of a Pulumi program.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_provider_install::{Requirement, Requirements};
use trueup_pulumi_host::{Options, Stack};

use super::Scope;
use crate::backend::OtherStates;
use crate::context::Context;
use crate::user_interface::Notice;

/// A program cannot be kept in a plan, so the plan applies only while the program is the same.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedStack {
    name: String,
    fingerprint: String,
}

impl SavedStack {
    pub(super) fn of(stack: &Stack) -> Self {
        Self { name: stack.name.clone(), fingerprint: stack.project.fingerprint() }
    }

    pub(super) fn restore(self, context: &Context, must_run: bool) -> Result<Stack, Diagnostics> {
        let given = context.options.stack.as_deref().unwrap_or(&self.name);
        let detail = match context.stack_named(Some(given))? {
            None => {
                "The plan is of a Pulumi program, and this directory has no Pulumi.yaml.".into()
            }
            Some(stack) if stack.name != self.name => {
                format!("The plan is of the stack {}.", self.name)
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
        (package.source(), Requirement { constraints, span: None })
    });
    required.collect()
}

pub(crate) fn options(context: &Context, scope: Scope) -> Options {
    let ui = context.ui.clone();
    let print = Rc::new(move |line: &str| ui.show(Notice::ProgramOutput(line)));
    let Scope { targets, excludes, import, .. } = scope;
    let is_new_stack = context.options.is_new_stack;
    let stacks = Rc::new(OtherStates::new(context));
    Options { targets, excludes, import, is_new_stack, print, stacks }
}
