//! Remembers the resource configurations that a provider has validated without any diagnostic.
//!
//! An apply validates each instance again with its final inputs. For many instances those are the
//! same bytes that the plan sent, so the call can be skipped.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use prost::Message;
use sha2::{Digest, Sha256};

use crate::wire::{self, Method};

#[derive(Default)]
pub(crate) struct ValidationCache {
    /// A hash of the provider's settings. It is part of every key, because validation can depend on
    /// them.
    settings: Cell<[u8; 32]>,
    accepted: RefCell<HashSet<ValidationKey>>,
}

/// A hash of the provider's settings, the method and the request.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ValidationKey([u8; 32]);

impl ValidationCache {
    pub(crate) fn set_settings(&self, settings: &wire::DynamicValue) {
        self.settings.set(Sha256::digest(&settings.msgpack).into());
    }

    pub(crate) fn key(&self, method: Method, request: &wire::ConfigRequest) -> ValidationKey {
        let hash = Sha256::new().chain_update(self.settings.get()).chain_update([method as u8]);
        ValidationKey(hash.chain_update(request.encode_to_vec()).finalize().into())
    }

    pub(crate) fn contains(&self, key: &ValidationKey) -> bool {
        self.accepted.borrow().contains(key)
    }

    pub(crate) fn insert(&self, key: ValidationKey) {
        self.accepted.borrow_mut().insert(key);
    }
}
