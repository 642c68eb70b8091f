//! Planning and invoking actions.

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::invocation::{Invocation, InvocationStage};
use trueup_model::{Event, Halted};
use trueup_provider_contract::mark_sensitive;
use trueup_value::{Marks, Path, Value};

use super::ObjectHandle;

const SUPPRESSED: &str = "(output suppressed due to sensitive value in config)";

impl ObjectHandle<'_> {
    /// Returns an action's arguments with sensitive marks also where the schema has them.
    pub(crate) fn with_schema_marks(&self, config: &Value) -> Value {
        mark_sensitive(&self.schema.block, config)
    }

    pub(crate) async fn plan_action(&self, config: &Value) -> Result<(), Halted> {
        self.accept(self.provider.plan_action(self.type_name(), config).await, &[config])
    }

    /// Runs an action, and tells the observer of its progress. `config` must be wholly known, and
    /// must have been validated.
    pub(crate) async fn invoke(
        &self,
        invocation: &Invocation,
        config: &Value,
    ) -> Result<(), Halted> {
        let notify = |stage| {
            self.phase
                .notify(Event::Invocation { invocation: Box::new(invocation.clone()), stage });
        };
        notify(InvocationStage::Started);
        // An action may print a secret in any form, so none of its messages is safe to show.
        let has_secret = config.deep_marks().is_secret();
        if has_secret {
            notify(InvocationStage::Progress(SUPPRESSED.into()));
        }
        let progress = |message| {
            if !has_secret {
                notify(InvocationStage::Progress(message));
            }
        };
        let answer = self.provider.invoke(self.type_name(), config, &progress).await;
        let locate = |path: &Path| self.phase.session.program.locate(&invocation.action, path);
        let (_, problems) = answer.split(&[config, &words_of_secrets(config)], locate);
        let failure = problems.iter().find(|it| it.is_error()).map(|it| it.summary.clone());
        let problems = problems.into_iter().map(|mut problem: Diagnostic| {
            if self.advisory {
                problem.severity = Severity::Warning;
            }
            problem.about(invocation)
        });
        _ = self.phase.report(problems.collect::<Diagnostics>());
        let result = if failure.is_some() { Err(Halted) } else { Ok(()) };
        notify(failure.map_or(InvocationStage::Finished, InvocationStage::Failed));
        result
    }
}

/// The words in the secret strings of `config`, marked as sensitive. An argument is often a command or
/// a document with a secret inside it, and an error may quote that secret by itself.
fn words_of_secrets(config: &Value) -> Value {
    let (mut words, mut pending) = (Vec::new(), vec![(config, false)]);
    while let Some((value, is_inside_secret)) = pending.pop() {
        let is_secret = is_inside_secret || value.marks().is_secret();
        pending.extend(value.children().map(|child| (child, is_secret)));
        let text = value.as_str().filter(|_| is_secret).unwrap_or_default();
        for quoted in text.split(|it: char| it.is_whitespace() || "\"'".contains(it)) {
            words.extend(
                quoted.split(['=', ':', ';', ',', '@', '&']).chain([quoted]).map(Value::from),
            );
        }
    }
    Value::tuple(words).with_marks(&Marks::sensitive())
}
