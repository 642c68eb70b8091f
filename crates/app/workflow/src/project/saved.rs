//! The copy of a project inside a saved plan, which still loads after the source files have
//! changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueup_config::{Module, RootValues, Snapshot};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_value::{Str, Value};

use super::stack::SavedStack;
use super::{Configuration, FrontEnd, NeededValues, Project, Scope, load_tree};
use crate::{Context, Result};

#[derive(Default, Serialize, Deserialize)]
pub struct SavedProject {
    snapshot: Snapshot,
    values: BTreeMap<Str, Value>,
    /// The names of the ephemeral variables and passphrases that were set. Their values are never
    /// saved.
    withheld: Vec<Str>,
    /// For a Pulumi program this is set, and the three fields above are empty.
    stack: Option<SavedStack>,
    scope: Scope,
    rules: Option<trueup_matcher::RuleFiles>,
    timestamp: String,
}

impl Project {
    pub(crate) fn save(&self) -> SavedProject {
        let (scope, rules, timestamp) =
            (self.scope.clone(), self.rules.clone(), self.timestamp.clone());
        let mut saved = SavedProject { scope, rules, timestamp, ..SavedProject::default() };
        let configuration = match &self.front_end {
            FrontEnd::Terraform(configuration) => configuration,
            FrontEnd::Pulumi(stack) => {
                return SavedProject { stack: Some(SavedStack::of(stack)), ..saved };
            }
        };
        for (name, given) in &configuration.values.given {
            match configuration.withholds(name) {
                false => _ = saved.values.insert(name.clone(), given.value.clone()),
                true if given.value.is_null() => {}
                true => saved.withheld.push(name.clone()),
            }
        }
        SavedProject { snapshot: configuration.snapshot.clone(), ..saved }
    }
}

impl SavedProject {
    /// Whether `text` occurs in one of the root module's files or variable values.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        fn holds(value: &Value, text: &str) -> bool {
            value.as_str().is_some_and(|it| it.contains(text))
                || value.children().any(|it| holds(it, text))
        }
        self.values.values().any(|it| holds(it, text)) || self.snapshot.clone().root_mentions(text)
    }

    /// Loads the saved project. With `NeededValues::Required`, the variables whose values were not
    /// saved must be given again.
    pub async fn restore(self, context: &Context, needs: NeededValues) -> Result<Project> {
        let Self { scope, rules, timestamp, .. } = self;
        if let Some(stack) = self.stack {
            let front_end =
                FrontEnd::Pulumi(stack.restore(context, needs == NeededValues::Required)?);
            return Ok(Project { front_end, scope, rules, timestamp });
        }
        let (mut loader, root) = context.load_root(self.snapshot)?;
        let mut values = RootValues::from_values(self.values);
        if needs == NeededValues::Required {
            add_withheld(context, &root, &self.withheld, &mut values)?;
            if context.options.may_ask {
                context.ask_for_variables(&root, &mut values).await?;
            }
            let missing = self.withheld.iter().filter(|name| !values.given.contains_key(*name));
            context.check(missing.map(not_given_again).collect::<Diagnostics>())?;
        }
        let config = load_tree(context, &mut loader, &values, Diagnostics::new(), needs)?;
        let front_end = FrontEnd::Terraform(Configuration::new(context, config, values, loader));
        Ok(Project { front_end, scope, rules, timestamp })
    }
}

/// Adds the values that the plan did not save. Every other variable keeps the plan's value, which a
/// flag may repeat but not change.
fn add_withheld(
    context: &Context,
    root: &Module,
    withheld: &[Str],
    values: &mut RootValues,
) -> Result<()> {
    let (offered, found) = context.variable_values(root);
    let reads_values = !context.options.variables.is_empty()
        || !withheld.is_empty()
        || root.variables.values().any(|variable| variable.ephemeral);
    let mut problems: Diagnostics =
        found.into_iter().filter(|it| reads_values && it.is_error()).collect();
    for (name, given) in offered.given {
        let Some(variable) = root.variables.get(&name) else { continue };
        let planned = values.given.get(&name).map(|it| it.value.clone());
        if variable.ephemeral || withheld.contains(&name) {
            values.given.insert(name, given);
        } else if context.is_variable_flag(&given.origin)
            && variable.prepare(Some(given.value)) != variable.prepare(planned)
        {
            let detail =
                format!("{} gives var.{name} a different value than the saved plan.", given.origin);
            let problem =
                Diagnostic::error("Mismatch between input and plan variable value", detail);
            problems.push(problem.hint("Leave it out, or make a new plan."));
        }
    }
    context.check(problems)
}

fn not_given_again(name: &Str) -> Diagnostic {
    let detail = format!(
        "var.{name} was set for the plan. It is ephemeral or a passphrase, so the plan lacks its value."
    );
    Diagnostic::error("No value for required variable", detail)
        .hint(format!("Set it again with -var, -var-file or TF_VAR_{name}."))
}
