//! The encryption settings of a command. They are evaluated when a project is loaded, but errors in
//! them are reported only when a state or a saved plan is opened.

use std::env;
use std::rc::Rc;

use trueup_config::encryption::Settings;
use trueup_config::{Module, RootValues, Snapshot};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_encryption::Encryption;
use trueup_value::Value;

use super::Context;
use crate::Result;

const VARIABLE: &str = "TF_ENCRYPTION";

pub(super) struct EvaluatedEncryption {
    encryption: Option<Rc<Encryption>>,
    problems: Diagnostics,
}

impl Context {
    /// The encryption of the project that was loaded last. If none was loaded, this evaluates the
    /// settings in the working directory.
    pub fn encryption(&self) -> Result<Rc<Encryption>> {
        if self.state.encryption.borrow().is_none() {
            self.state.encryption.replace(Some(of_directory(self)?));
        }
        let mut evaluated = self.state.encryption.borrow_mut();
        let EvaluatedEncryption { encryption, problems } =
            evaluated.as_mut().expect("it was just set");
        let encryption = encryption.clone().ok_or_else(|| problems.clone())?;
        self.check(std::mem::take(problems)).map(|()| encryption)
    }

    /// Evaluates the settings of a root module. Empty settings do not replace earlier ones, so a
    /// plan that was saved before encryption was configured does not switch encryption off.
    pub(crate) fn evaluate_encryption(&self, root: &Module, values: &RootValues) {
        let evaluated = evaluate(self, root, values);
        let is_empty = evaluated.encryption.as_ref().is_some_and(|it| it.is_empty());
        if !is_empty || self.state.encryption.borrow().is_none() {
            self.state.encryption.replace(Some(evaluated));
        }
    }

    pub(crate) fn is_passphrase(&self, value: &Value) -> bool {
        let evaluated = self.state.encryption.borrow();
        let encryption = evaluated.as_ref().and_then(|it| it.encryption.as_ref());
        let mut passphrases = encryption.into_iter().flat_map(|it| it.passphrases());
        passphrases.any(|it| value.as_str() == Some(it))
    }
}

fn of_directory(context: &Context) -> Result<EvaluatedEncryption> {
    // Parse the configuration only if it might configure encryption. `-state=FILE` and saved plans
    // must keep working in a directory whose files have errors.
    let may_matter = env::var_os(VARIABLE).is_some_and(|it| !it.is_empty())
        || Snapshot::of_directory(".").root_mentions("encryption");
    let earlier = context.take_warnings();
    let root =
        (may_matter && context.stack()?.is_none()).then(|| context.load_root(context.files()));
    // Discard the warnings from this extra parse, and keep the earlier ones.
    context.take_warnings();
    context.check(earlier)?;
    let Some((_, root)) = root.transpose()? else {
        return Ok(evaluate(context, &Module::default(), &RootValues::default()));
    };
    let (values, of_values) = context.variable_values(&root);
    let evaluated = evaluate(context, &root, &values);
    let is_used = evaluated.encryption.as_ref().is_none_or(|it| !it.is_empty());
    if is_used && of_values.has_errors() { Err(of_values) } else { Ok(evaluated) }
}

fn evaluate(context: &Context, root: &Module, values: &RootValues) -> EvaluatedEncryption {
    let mut problems = Diagnostics::new();
    let text = env::var_os(VARIABLE).unwrap_or_default().into_string().map_err(|_| {
        Diagnostic::error("Invalid encryption setting", format!("{VARIABLE} is not UTF-8."))
            .hint("Encode a binary passphrase as text, with base64 for example.")
    });
    let given = problems.keep(text).zip(problems.keep(context.workspace()));
    let settings = given.and_then(|(text, workspace)| {
        Settings::evaluate(root, &text, (values, workspace), &context.sources, &mut problems)
    });
    let encryption = settings.map(|it| {
        let environment = Box::new(|name: &str| env::var(name).ok());
        Encryption::watched(it, environment, context.options.notices.waiting_for)
    });
    EvaluatedEncryption { encryption: encryption.map(Rc::new), problems }
}
