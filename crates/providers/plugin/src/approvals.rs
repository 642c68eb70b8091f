//! The configurations that a running provider has found nothing to say about.
//!
//! An apply validates each instance again with its final inputs, which for many are the very bytes
//! that the plan sent.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use prost::Message;
use sha2::{Digest, Sha256};

use crate::wire::{self, Method};

#[derive(Default)]
pub(crate) struct Approvals {
    /// A provider may judge by its settings, so they are part of each question.
    settings: Cell<[u8; 32]>,
    given: RefCell<HashSet<Question>>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Question([u8; 32]);

impl Approvals {
    pub(crate) fn note_settings(&self, settings: &wire::DynamicValue) {
        self.settings.set(Sha256::digest(&settings.msgpack).into());
    }

    pub(crate) fn question(&self, call: Method, request: &wire::ConfigRequest) -> Question {
        let hash = Sha256::new().chain_update(self.settings.get()).chain_update([call as u8]);
        Question(hash.chain_update(request.encode_to_vec()).finalize().into())
    }

    pub(crate) fn has(&self, question: &Question) -> bool {
        self.given.borrow().contains(question)
    }

    pub(crate) fn add(&self, question: Question) {
        self.given.borrow_mut().insert(question);
    }
}
