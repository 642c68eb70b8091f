//! The running providers, each opened once however many phases ask for it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use tokio::sync::OnceCell;
use trueup_diagnostic::Diagnostic;
use trueup_model::{Provider, ProviderAddress, ProviderSource, Providers};

pub(crate) struct Registry {
    pub providers: Rc<dyn Providers>,
    pub opened: Once<ProviderAddress, Result<Rc<dyn Provider>, Diagnostic>>,
}

impl Registry {
    pub(crate) async fn open(
        &self,
        address: &ProviderAddress,
    ) -> Result<Rc<dyn Provider>, Diagnostic> {
        self.opened.get_or_make(address, self.providers.open(address)).await
    }

    /// For calls that need no settings. It prefers a provider that is running already.
    pub(crate) async fn any_of(
        &self,
        source: &ProviderSource,
    ) -> Result<Rc<dyn Provider>, Diagnostic> {
        let running =
            self.opened.0.borrow().keys().filter(|it| it.source == *source).min().cloned();
        self.open(&running.unwrap_or_else(|| ProviderAddress::default_for(source.clone()))).await
    }
}

/// Values that take time to make. Whoever asks for one meanwhile waits for it.
pub(crate) struct Once<K, V>(RefCell<HashMap<K, Rc<OnceCell<V>>>>);

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Once<K, V> {
    pub(crate) fn get(&self, key: &K) -> Option<V> {
        self.0.borrow().get(key)?.get().cloned()
    }

    pub(crate) async fn get_or_make(&self, key: &K, make: impl Future<Output = V>) -> V {
        let cell = self.0.borrow_mut().entry(key.clone()).or_default().clone();
        cell.get_or_init(|| make).await.clone()
    }
}
