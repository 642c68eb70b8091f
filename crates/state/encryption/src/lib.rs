//! State and plan encryption, in OpenTofu's format.
//!
//! An [`Encryption`] holds a run's evaluated settings and its keys, and hands out a
//! [`TargetCipher`] for each target: the state, the plan, or a remote state. This crate does not
//! know what it encrypts, or where that is stored.

mod envelope;
mod gcm;
mod keyring;
mod target;

use std::sync::{Arc, Mutex};

use trueup_config::encryption::{self as config, Settings};
use trueup_diagnostic::Diagnostic;

use keyring::Keyring;
pub use keyring::{Environment, Watch};
pub use target::TargetCipher;

pub struct Encryption {
    settings: Settings,
    keyring: Arc<Mutex<Keyring>>,
}

/// A target's cipher, which is `None` if the configuration has no block for that target.
type MaybeCipher = Result<Option<TargetCipher>, Diagnostic>;

impl Encryption {
    /// No key is derived or fetched before it is needed.
    pub fn new(settings: Settings, environment: Environment) -> Self {
        Self::watched(settings, environment, |_| Box::new(()))
    }

    /// Like [`Self::new`], but tells `watch` about each call to a key service, so that a slow one
    /// can be reported.
    pub fn watched(settings: Settings, environment: Environment, watch: Watch) -> Self {
        Self { settings, keyring: Arc::new(Mutex::new(Keyring::new(environment, watch))) }
    }

    pub fn is_empty(&self) -> bool {
        let Settings { state, plan, remote_default, remotes, .. } = &self.settings;
        state.is_none() && plan.is_none() && remote_default.is_none() && remotes.is_empty()
    }

    pub fn passphrases(&self) -> &[String] {
        &self.settings.passphrases
    }

    pub fn state(&self) -> MaybeCipher {
        self.target("state", self.settings.state.as_ref())
    }

    /// A plan holds the state, so without a `plan` block it is encrypted as the state is.
    pub fn plan(&self) -> MaybeCipher {
        self.target("plan", self.settings.plan.as_ref().or(self.settings.state.as_ref()))
    }

    /// Checks that an unencrypted plan is acceptable. Only an explicit `plan` block can rule that
    /// out.
    pub fn admit_plain_plan(&self) -> Result<(), Diagnostic> {
        let Some(target) = self.target("plan", self.settings.plan.as_ref())? else { return Ok(()) };
        target.ensure_plain_allowed().map_err(|problem| problem.hint("Make a new plan."))
    }

    /// `name` is spelt as in a `remote_state_data_source` block: `vpc`, or `network.vpc[0]` for one
    /// instance in a module.
    pub fn remote_state(&self, name: &str) -> MaybeCipher {
        let Settings { remotes, remote_default, .. } = &self.settings;
        self.target("remote state", remotes.get(name).or(remote_default.as_ref()))
    }

    fn target(&self, target_name: &'static str, settings: Option<&config::Target>) -> MaybeCipher {
        let Some(config::Target { span, methods }) = settings else { return Ok(None) };
        let Some((primary, fallbacks)) = methods.split_first() else { return Ok(None) };
        Ok(Some(TargetCipher {
            target_name,
            span: *span,
            primary: primary.clone()?,
            fallbacks: fallbacks.into(),
            keyring: self.keyring.clone(),
        }))
    }
}
