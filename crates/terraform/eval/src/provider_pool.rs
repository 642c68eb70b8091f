//! The running providers of a command. Each is started once, however many phases use it.

use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::provider::Answer;
use trueup_model::{Catalog, Provider, ProviderAddress, ProviderSource, Providers};
use trueup_value::{Path, Value};

use crate::once_map::OnceMap;

type Opened = Result<Rc<dyn Provider>, Diagnostic>;

pub(crate) struct ProviderPool {
    providers: Rc<dyn Providers>,
    opened: OnceMap<ProviderAddress, Opened>,
}

impl ProviderPool {
    pub(crate) fn new(providers: Rc<dyn Providers>) -> Self {
        Self { providers, opened: OnceMap::default() }
    }

    pub(crate) async fn catalog(&self, of: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        self.providers.catalog(of).await
    }

    /// Starts the provider unless it is running already. This does not configure it.
    pub(crate) async fn open(&self, address: &ProviderAddress) -> Opened {
        self.opened.get_or_init(address, self.providers.open(address)).await
    }

    /// Returns the provider only if it has been started, for callers that cannot wait.
    pub(crate) fn running(&self, address: &ProviderAddress) -> Option<Opened> {
        self.opened.get(address)
    }

    /// Returns any provider from `source`, preferring one that is running. This is for calls such
    /// as validation, which do not depend on how the provider is configured.
    pub(crate) async fn any_of(&self, source: &ProviderSource) -> Opened {
        let running = self.opened.min_key(|it| it.source == *source);
        self.open(&running.unwrap_or_else(|| ProviderAddress::default_for(source.clone()))).await
    }
}

/// Splits a provider's answer about the block at `address` into its reply and its diagnostics.
/// `locate` finds each diagnostic's attribute in the source. Secrets in `config` are redacted.
pub(crate) fn split_answer<T>(
    answer: Answer<T>,
    address: &impl std::fmt::Display,
    config: &[&Value],
    locate: impl Fn(&Path) -> Option<Span>,
) -> (Option<T>, Diagnostics) {
    let (reply, problems) = answer.split(config, locate);
    (reply, problems.into_iter().map(|it| it.about(address)).collect())
}
