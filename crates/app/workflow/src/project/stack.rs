//! A project that is a stack of a Pulumi program.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_provider_install::{Requirement, Requirements};
use trueup_pulumi_host::{Options, Project, Stack};

use super::Scope;
use crate::args::flags;
use crate::backend::OtherStates;
use crate::context::Context;

/// A program cannot be kept in a plan, so the plan applies only while the program is the same.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedStack {
    name: String,
    fingerprint: String,
}

impl Context {
    /// The stack that the command is about, if the directory holds a Pulumi project.
    pub(crate) fn stack(&self) -> Result<Option<&Stack>, Diagnostic> {
        self.stack_named(self.args.value(&flags::STACK))
    }

    /// The first call settles it.
    fn stack_named(&self, name: Option<&str>) -> Result<Option<&Stack>, Diagnostic> {
        let found = self.stack.get_or_init(|| {
            let has_variables = self.args.given().any(|(flag, _)| flag.starts_with("var"));
            match Project::find(".".as_ref(), &self.ui.sources)? {
                None if self.args.value(&flags::STACK).is_some() => {
                    Err(flags::STACK.invalid("This directory has no Pulumi.yaml"))
                }
                None if self.args.is_on(&flags::NEW_STACK) => {
                    Err(flags::NEW_STACK.invalid("This directory has no Pulumi.yaml"))
                }
                None => Ok(None),
                Some(_) if has_variables => {
                    Err(Diagnostic::unsupported("-var and -var-file for a Pulumi program")
                        .hint("Put the value under `config` in the stack's Pulumi.STACK.yaml."))
                }
                Some(project) => project.stack(name).map(Some),
            }
        });
        found.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }
}

impl SavedStack {
    pub(super) fn of(stack: &Stack) -> Self {
        Self { name: stack.name.clone(), fingerprint: stack.project.fingerprint() }
    }

    pub(super) fn restore(self, context: &Context, must_run: bool) -> Result<Stack, Diagnostics> {
        let given = context.args.value(&flags::STACK).unwrap_or(&self.name);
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

pub(crate) fn options(context: &Context, scope: Scope, say: Rc<dyn Fn(&str)>) -> Options {
    let Scope { targets, excludes, import, .. } = scope;
    let is_new_stack = context.args.is_on(&flags::NEW_STACK);
    let stacks = Rc::new(OtherStates::new(context));
    Options { targets, excludes, import, is_new_stack, say, stacks }
}
