//! Implements `mock_provider`, `override_resource` and `override_data`, by wrapping the real
//! providers in ones that generate their answers.

mod opentofu_values;
mod provider;
mod spec;
mod strings;
mod terraform_values;

use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::{Catalog, Provider, ProviderAddress, ProviderSource, Providers};

use provider::TestProvider;
pub(crate) use spec::{Mock, MockSpec, ResourceOverrides, key_count};

/// The real providers, each wrapped so that it follows a [`MockSpec`].
pub(crate) struct TestProviders {
    pub real: Rc<dyn Providers>,
    pub spec: Rc<MockSpec>,
    /// See [`crate::RunContext::slot`].
    pub slot: usize,
}

#[async_trait(?Send)]
impl Providers for TestProviders {
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        self.real.catalog(source).await
    }

    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        // Each address gets a process of its own. A mock is never configured, so it can share one.
        let mut own = address.clone();
        if self.slot > 0 && self.spec.mock(address).is_none() {
            own.module = own.module.child(format!("slot {}", self.slot).into());
        }
        let real = self.real.open(&own).await?;
        Ok(Rc::new(TestProvider::new(real, address.clone(), self.spec.clone())))
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        self.real.spelling(source)
    }
}
