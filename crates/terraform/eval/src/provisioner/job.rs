//! One run of a provisioner: its evaluated arguments, and where it reports to.

use trueup_config::Provisioner;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Scope;
use trueup_model::{Event, InstanceAddress, Provisioning};
use trueup_value::{Marks, Value};

use super::arguments;
use crate::context::CommandContext;

pub(super) struct Job<'a> {
    pub context: &'a CommandContext,
    pub provisioner: &'a Provisioner,
    /// An object with the arguments that are written.
    pub arguments: Value,
    /// The same for the `connection` blocks, or `None` if there is no such block.
    pub connection: Option<Value>,
    address: &'a InstanceAddress,
    /// The marks of all the arguments. As in OpenTofu, those of the connection do not count.
    marks: Marks,
}

impl<'a> Job<'a> {
    pub(super) fn evaluate(
        context: &'a CommandContext,
        address: &'a InstanceAddress,
        provisioner: &'a Provisioner,
        scope: &dyn Scope,
    ) -> Result<Self, Diagnostics> {
        let arguments = arguments::own(provisioner, scope)?;
        let (connection, marks) =
            (arguments::connection(provisioner, scope)?, arguments.deep_marks());
        Ok(Self { context, provisioner, arguments, connection, address, marks })
    }

    /// Whether an argument is secret, so that neither the arguments nor the output may be shown.
    pub(super) fn is_secret(&self) -> bool {
        self.marks.is_secret()
    }

    /// The line that stands for the output of a secret job, in the same words as OpenTofu's.
    pub(super) fn suppression_notice(&self) -> Option<String> {
        let kind = if self.marks.ephemeral { "ephemeral" } else { "sensitive" };
        self.is_secret().then(|| format!("(output suppressed due to {kind} value in config)"))
    }

    pub(super) fn print(&self, line: String) {
        let (instance, label) = (self.address.clone(), self.provisioner.kind.name().into());
        self.context.observer.notify(Event::CommandOutput { instance, label, line });
    }

    pub(super) fn report(&self, stage: Provisioning) {
        let (instance, name) = (self.address.clone(), self.provisioner.kind.name().into());
        self.context.observer.notify(Event::Provisioner { instance, name, stage });
    }

    pub(super) fn error(&self, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error(format!("{} provisioner error", self.provisioner.kind.name()), detail)
    }
}
