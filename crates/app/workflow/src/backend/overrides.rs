//! The settings that `init` adds to a backend block: from `-backend-config`, and by asking.

use trueup_config::backend_file;
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_value::Value;

use super::settings::Draft;
use crate::context::Context;
use crate::system::setting;
use crate::user_interface::Question;

impl Draft {
    /// Each is `NAME=VALUE` or a file, and a later one wins. An empty one adds nothing.
    pub(super) fn add(&mut self, overrides: &[&str], sources: &Sources) -> Result<(), Diagnostics> {
        let mut problems = Diagnostics::new();
        for given in overrides.iter().filter(|it| !it.is_empty()) {
            problems.keep(match given.split_once('=') {
                Some((name, text)) => self.assign(name, text, sources).map_err(|mut problem| {
                    problem.detail += " It comes from -backend-config.";
                    Diagnostics::from(problem)
                }),
                None => backend_file(given.as_ref(), sources).and_then(|it| self.set_all(&it)),
            });
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// Text is taken as it stands, unless the argument is a collection or an object.
    fn assign(&mut self, name: &str, text: &str, sources: &Sources) -> Result<(), Diagnostic> {
        if self.type_of(name)?.is_primitive() {
            return self.set(name, &Value::string(text));
        }
        let source = sources.add(format!("<value for {name}>"), text);
        // The parser's own message could quote a token.
        let value = trueup_hcl::parse_expression(&source).and_then(|it| it.constant());
        let value = value.map_err(|_| {
            let detail = format!("The value for {name:?} is not a constant in HCL.");
            Diagnostic::error("Invalid backend configuration", detail)
                .hint("Write it as in a backend block, such as [\"a\"] or { a = \"b\" }.")
        })?;
        self.set(name, &value)
    }

    /// Asks for each required setting that is missing, until the input ends.
    pub(super) async fn complete(&mut self, context: &Context) -> Result<(), Diagnostic> {
        let mut missing = trueup_backends::schema(&self.kind).unwrap_or_default();
        missing.retain(|it| it.is_required && !self.is_set(it.name));
        missing.retain(|it| it.variable.and_then(setting).is_none());
        missing.sort_by_key(|it| it.name);
        for wanted in missing.iter().filter(|_| context.options.may_ask) {
            let description = &format!("The {} backend needs this setting.", self.kind);
            let question =
                Question { title: wanted.name, description, is_secret: wanted.is_secret };
            let Some(answer) = context.ui.ask(question).await? else { break };
            self.set(wanted.name, &Value::string(answer.trim()))?;
        }
        Ok(())
    }
}
