//! Implements `mock_provider`, `override_resource` and `override_data`, by wrapping the real
//! providers in ones that generate their answers.

mod provider;
mod strings;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use async_trait::async_trait;
use trueup_config::{MockProvider, Override};
use trueup_diagnostic::Diagnostic;
use trueup_model::{BlockAddress, Catalog, Provider, ProviderAddress, ProviderSource, Providers};

use provider::TestProvider;

/// The mocks and overrides of one run.
pub(crate) struct MockSpec {
    /// The mocked provider configurations, by their root module addresses without instance keys.
    pub mocks: HashMap<ProviderAddress, MockProvider>,
    pub overrides: BTreeMap<BlockAddress, Override>,
}

impl MockSpec {
    /// A mock also replaces a provider block with the same name in a child module.
    fn mock(&self, address: &ProviderAddress) -> Option<&MockProvider> {
        let default = ProviderAddress::default_for(address.source.clone());
        self.mocks.get(&ProviderAddress { alias: address.alias.clone(), ..default })
    }
}

/// The real providers, each wrapped so that it follows a [`MockSpec`].
pub(crate) struct TestProviders {
    pub real: Rc<dyn Providers>,
    pub spec: Rc<MockSpec>,
}

#[async_trait(?Send)]
impl Providers for TestProviders {
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        self.real.catalog(source).await
    }

    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        let real = self.real.open(address).await?;
        Ok(Rc::new(TestProvider::new(real, address.clone(), self.spec.clone())))
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        self.real.spelling(source)
    }
}
