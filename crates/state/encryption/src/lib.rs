//! State and plan encryption, in OpenTofu's format.
//!
//! An [`Encryption`] holds a run's evaluated settings and its keys, and hands out a [`TargetCipher`] for
//! each thing to encrypt. This crate does not know what it encrypts, or where that is kept.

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

/// `None` where the configuration has no block for it.
type Found = Result<Option<TargetCipher>, Diagnostic>;

impl Encryption {
    /// No key is derived or fetched before it is needed.
    pub fn new(settings: Settings, environment: Environment) -> Self {
        Self::watched(settings, environment, |_| Box::new(()))
    }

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

    pub fn state(&self) -> Found {
        self.target("state", self.settings.state.as_ref())
    }

    /// A plan holds the state, so without a `plan` block it is encrypted as the state is.
    pub fn plan(&self) -> Found {
        self.target("plan", self.settings.plan.as_ref().or(self.settings.state.as_ref()))
    }

    /// Only a `plan` block rules out a plan that is not encrypted.
    pub fn admit_plain_plan(&self) -> Result<(), Diagnostic> {
        let Some(target) = self.target("plan", self.settings.plan.as_ref())? else { return Ok(()) };
        target.admit_plain().map_err(|problem| problem.hint("Make a new plan."))
    }

    /// `name` is as a `remote_state_data_source` block has it: `vpc`, or `network.vpc[0]` for one
    /// instance in a module.
    pub fn remote_state(&self, name: &str) -> Found {
        let Settings { remotes, remote_default, .. } = &self.settings;
        self.target("remote state", remotes.get(name).or(remote_default.as_ref()))
    }

    fn target(&self, subject: &'static str, settings: Option<&config::Target>) -> Found {
        let Some(config::Target { span, methods }) = settings else { return Ok(None) };
        let Some((primary, fallbacks)) = methods.split_first() else { return Ok(None) };
        Ok(Some(TargetCipher {
            subject,
            span: *span,
            primary: primary.clone()?,
            fallbacks: fallbacks.into(),
            keyring: self.keyring.clone(),
        }))
    }
}
