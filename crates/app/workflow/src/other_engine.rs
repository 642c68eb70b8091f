//! Tells whether Terraform or OpenTofu is the other engine that a project is used with.
//!
//! To each of them, an address without a host means its own registry. `init` records providers,
//! modules and the backend as that engine would, so that it can carry on without a repair.

use trueup_model::ProviderSource;
use trueup_model::state::State;
use trueup_provider_install::Requirements;

/// What is known before any state has been read.
pub(crate) struct SignsOfTerraform {
    /// The providers that the configuration requires.
    pub(crate) required: Requirements,
    /// What the lock file shows, if there is one.
    pub(crate) in_lock_file: Option<bool>,
    /// Whether Terraform installed the modules or set up the backend.
    pub(crate) in_data_dir: bool,
}

impl SignsOfTerraform {
    /// The lock file decides, or else the first state that shows anything, or else the data
    /// directory. `in_states` is consumed only as far as it is needed.
    pub(crate) fn is_terraform(&self, in_states: impl IntoIterator<Item = Option<bool>>) -> bool {
        let in_states = || in_states.into_iter().flatten().next();
        self.in_lock_file.or_else(in_states).unwrap_or(self.in_data_dir)
    }

    /// What the hosts of a state's providers show. A provider says nothing if the configuration
    /// itself names its host.
    pub(crate) fn in_state(&self, state: &State) -> Option<bool> {
        let is_written =
            |it: &ProviderSource| self.required.get(it).is_some_and(|it| it.names_host);
        let sources = state.instances.values().map(|it| &it.provider.source);
        let telling = sources.filter(|it| it.is_public() && !is_written(it));
        telling
            .map(|it| &*it.host == ProviderSource::TERRAFORM_HOST)
            .reduce(|all, next| all && next)
    }
}
