//! The keys to encrypted states.

use std::rc::Rc;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_encryption::{Encryption, TargetCipher};
use trueup_model::InstanceAddress;
use trueup_store::Cipher;

use crate::context::Context;

type Found = Option<Arc<dyn Cipher>>;

/// For the project's own state, in every workspace and on both sides of a migration.
pub(super) fn of_state(context: &Context) -> Result<Found, Diagnostics> {
    let target = context.encryption()?.state()?;
    context.check(Diagnostics::from_iter(target.as_ref().and_then(TargetCipher::warning)))?;
    Ok(target.map(shared))
}

/// Gets the key for writing, so that a run which could not save its results never starts.
pub(super) fn prepare_to_write(context: &Context) -> Result<(), Diagnostics> {
    Ok(context.encryption()?.state()?.as_ref().map_or(Ok(()), TargetCipher::prepare)?)
}

/// For the states that `terraform_remote_state` and stack references read.
pub(super) struct ForRemoteStates(Result<Rc<Encryption>, Diagnostics>);

impl ForRemoteStates {
    pub(super) fn new(context: &Context) -> Self {
        Self(context.encryption())
    }

    /// Without a data source's address, it is the default one.
    pub(super) fn of(&self, reader: Option<&InstanceAddress>) -> Result<Found, Diagnostic> {
        let encryption = self.0.as_ref().map_err(|problems| problems[0].clone())?;
        let address = reader.map(ToString::to_string).unwrap_or_default();
        let name = address.replacen("data.terraform_remote_state.", "", 1);
        Ok(encryption.remote_state(name.strip_prefix("module.").unwrap_or(&name))?.map(shared))
    }
}

fn shared(target: TargetCipher) -> Arc<dyn Cipher> {
    Arc::new(target)
}
