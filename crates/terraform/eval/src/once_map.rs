//! A map whose values are each computed once, asynchronously.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use tokio::sync::OnceCell;

/// A caller that asks for a value while it is being computed waits for that result.
pub(crate) struct OnceMap<K, V>(RefCell<HashMap<K, Rc<OnceCell<V>>>>);

impl<K, V> Default for OnceMap<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Clone + Ord + Hash, V: Clone> OnceMap<K, V> {
    pub(crate) fn get(&self, key: &K) -> Option<V> {
        self.0.borrow().get(key)?.get().cloned()
    }

    pub(crate) async fn get_or_init(&self, key: &K, init: impl Future<Output = V>) -> V {
        let cell = self.0.borrow_mut().entry(key.clone()).or_default().clone();
        cell.get_or_init(|| init).await.clone()
    }

    /// The smallest matching key whose value has been asked for.
    pub(crate) fn min_key(&self, matches: impl Fn(&K) -> bool) -> Option<K> {
        self.0.borrow().keys().filter(|it| matches(it)).min().cloned()
    }
}
