//! What the journal is told before and after a changing call, so that no outcome is forgotten.

use std::collections::{BTreeSet, HashMap};

use trueup_model::plan::Change;
use trueup_model::state::{Call, Edit};
use trueup_model::{Action, Halted, InstanceAddress, ObjectAddress, RecoveryHint};
use trueup_value::Value;

use super::Applying;
use crate::instance::Committed;

/// The random texts that this apply has drawn, each with the instance that drew it.
#[derive(Default)]
pub(super) struct Generated {
    by_text: HashMap<String, InstanceAddress>,
    lengths: BTreeSet<usize>,
}

impl Generated {
    fn source_in(&self, id: &str) -> Option<&InstanceAddress> {
        let parts = |&length: &usize| (0..id.len()).filter_map(move |at| id.get(at..at + length));
        self.lengths.iter().flat_map(parts).find_map(|part| self.by_text.get(part))
    }
}

/// A create or update that is in the journal as begun.
pub(super) struct Intent {
    address: ObjectAddress,
    creates: bool,
    /// The create of an earlier run, whose object may still turn up.
    earlier: Option<Call>,
}

impl Applying<'_> {
    pub(super) async fn intend(&self, change: &Change, planned: &Value) -> Result<Intent, Halted> {
        let (address, creates) = (change.address.clone(), change.action.creates());
        let earlier = self.state.borrow().call(&address).cloned();
        let earlier = earlier.filter(|call| creates && call.action == Action::Create);
        let mut recovery_hint = creates.then(|| self.recovery_hint(change, planned)).flatten();
        if let Some((new, old)) =
            recovery_hint.as_mut().zip(earlier.as_ref().and_then(|it| it.recovery_hint.as_ref()))
            && new.id == old.id
        {
            new.generated_by = old.generated_by.clone();
        }
        let action = if creates { Action::Create } else { Action::Update };
        self.record(vec![Edit::Begin { address: address.clone(), action, recovery_hint }]).await?;
        Ok(Intent { address, creates, earlier })
    }

    /// The edit that closes an intent, unless the call's outcome is still not known.
    pub(super) fn settle(&self, intent: Intent, committed: &Committed) -> Option<Edit> {
        let Intent { address, creates, earlier } = intent;
        match &committed.object {
            _ if !committed.answered => None,
            _ if !creates => Some(Edit::End { address }),
            Some(created) => {
                self.note_generated(&address.instance, &created.value);
                Some(Edit::End { address })
            }
            // A provider that is asked to stop gives up on a request that may have gone through.
            None if self.phase.session.interrupt.is_raised() => None,
            None => Some(match earlier {
                Some(Call { action, recovery_hint, .. }) => {
                    Edit::Begin { address, action, recovery_hint }
                }
                None => Edit::End { address },
            }),
        }
    }

    fn recovery_hint(&self, change: &Change, planned: &Value) -> Option<RecoveryHint> {
        let mut recovery_hint =
            self.phase.session.rules?.recovery_hint(&change.address.instance.resource, planned)?;
        // Adopting it would pass over its provisioners.
        if let Some(id) = recovery_hint.id.as_ref().filter(|_| !change.lifecycle.provisioned) {
            let by_program = change.lifecycle.has_fresh_name.then(|| "the program".into());
            let by_instance = self.generated.borrow().source_in(id).map(ToString::to_string);
            recovery_hint.generated_by = by_instance.or(by_program);
        }
        Some(recovery_hint)
    }

    fn note_generated(&self, address: &InstanceAddress, created: &Value) {
        let Some(rules) = self.phase.session.rules else { return };
        let mut generated = self.generated.borrow_mut();
        for text in rules.generated(&address.resource, created) {
            generated.lengths.insert(text.len());
            generated.by_text.insert(text, address.clone());
        }
    }
}
