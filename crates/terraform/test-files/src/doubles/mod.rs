//! Providers that make up their answers, for a whole configuration or for single resources.

mod compose;
mod double;
mod text;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use async_trait::async_trait;
use trueup_config::{MockProvider, Override};
use trueup_diagnostic::Diagnostic;
use trueup_model::{BlockAddress, Catalog, Provider, ProviderAddress, ProviderSource, Providers};

use double::Double;

/// What one run makes up.
pub(crate) struct Script {
    /// By their addresses in the root module, without keys.
    pub mocks: HashMap<ProviderAddress, MockProvider>,
    overrides: BTreeMap<BlockAddress, Override>,
}

impl Script {
    pub(crate) fn new(overrides: BTreeMap<BlockAddress, Override>) -> Self {
        Self { mocks: HashMap::new(), overrides }
    }

    /// A mock also takes the place of a block of the same name that a called module has.
    fn mock(&self, address: &ProviderAddress) -> Option<&MockProvider> {
        let default = ProviderAddress::default_for(address.source.clone());
        self.mocks.get(&ProviderAddress { alias: address.alias.clone(), ..default })
    }
}

pub(crate) struct Doubles {
    real: Rc<dyn Providers>,
    script: Rc<Script>,
}

impl Doubles {
    pub(crate) fn new(real: Rc<dyn Providers>, script: Script) -> Self {
        Self { real, script: script.into() }
    }
}

#[async_trait(?Send)]
impl Providers for Doubles {
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        self.real.catalog(source).await
    }

    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        let real = self.real.open(address).await?;
        Ok(Rc::new(Double::new(real, address.clone(), self.script.clone())))
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        self.real.spelling(source)
    }
}
