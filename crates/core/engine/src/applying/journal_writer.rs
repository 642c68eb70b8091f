//! The only way in which an apply changes the state, or an object in the cloud.

use std::cell::{Cell, Ref, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::time::Instant;
use trueup_model::plan::Change;
use trueup_model::provider::{ApplyRequest, ProviderObject};
use trueup_model::state::{Call, Edit, Journal, Object, Record, State};
use trueup_model::{Action, Halted, InstanceAddress, ObjectAddress, RecoveryHint};
use trueup_value::Value;

use super::early_intents::EarlyIntents;
use crate::instance::{ActivityGuard, CallResult, ObjectHandle};
use crate::phase::Phase;
use crate::slots::Slot;

/// A call that is about to be made.
pub(super) struct Intent<'a> {
    pub(super) change: &'a Change,
    pub(super) action: Action,
    /// The step's parallelism slot, if the step may be without it until the intent is durable.
    pub(super) slot: Option<&'a RefCell<Option<Slot>>>,
}

/// Appends records to the journal, and keeps the state that they add up to.
pub(super) struct JournalWriter<'a> {
    phase: &'a Phase<'a>,
    journal: &'a dyn Journal,
    state: RefCell<State>,
    has_failed: Cell<bool>,
    random_strings: RefCell<RandomStrings>,
    early_intents: EarlyIntents,
}

impl<'a> JournalWriter<'a> {
    pub(super) fn new(phase: &'a Phase<'a>, journal: &'a dyn Journal, state: State) -> Self {
        let (has_failed, random_strings) = Default::default();
        let early_intents = EarlyIntents::new(phase.session.parallelism);
        Self { phase, journal, state: state.into(), has_failed, random_strings, early_intents }
    }

    pub(super) fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    pub(super) fn into_state(self) -> State {
        self.state.into_inner()
    }

    pub(super) fn object(&self, address: &ObjectAddress) -> Option<Arc<Object>> {
        self.state().object(address).cloned()
    }

    /// Fails if no further call may start: the run was interrupted, or the journal has failed, so
    /// that a call's result might be lost.
    pub(super) fn ensure_calls_allowed(&self) -> Result<(), Halted> {
        let must_stop = self.has_failed.get() || self.phase.session.interrupt.is_raised();
        if must_stop { Err(Halted) } else { Ok(()) }
    }

    /// Applies the edits to the state, and returns once they are durable.
    pub(super) async fn record(&self, record: Record) -> Result<(), Halted> {
        if record.is_empty() {
            return Ok(());
        }
        self.state.borrow_mut().apply(record.iter().cloned());
        self.journal.append(record).await.map_err(|problem| {
            self.has_failed.set(true);
            self.phase.halt(problem)
        })
    }

    /// Makes a provider call that creates, updates or deletes the handle's object, and journals it.
    ///
    /// The intent is durable before `start_activity` and the call run. Afterwards `edits_for` gets
    /// the object that the provider described, if any, and whether the call succeeded. Its edits go
    /// into the record that closes the intent, so that a crash cannot separate the two. Returns the
    /// provider's object, and the activity for the caller to finish.
    pub(super) async fn call<'h>(
        &self,
        handle: &ObjectHandle<'_>,
        Intent { change, action, slot }: Intent<'_>,
        request: ApplyRequest<'_>,
        start_activity: impl FnOnce() -> ActivityGuard<'h>,
        edits_for: impl FnOnce(Option<&ProviderObject>, bool) -> Result<Record, Halted>,
    ) -> Result<(Option<ProviderObject>, ActivityGuard<'h>), Halted> {
        let (address, creates) = (handle.address.clone(), action == Action::Create);
        // An earlier run may have been interrupted while it created this object.
        let earlier = self.state().call(&address).cloned();
        let earlier = earlier.filter(|call| creates && call.action == Action::Create);
        let hint = || self.recovery_hint(change, &request.planned.value, earlier.as_ref());
        let recovery_hint = creates.then(hint).flatten();
        self.begin(&address, action, recovery_hint, slot).await?;

        let (activity, started) = (start_activity(), Instant::now());
        let CallResult { object, answered, result } = handle.apply(request).await;
        self.early_intents.note_call(&address.instance.resource.type_name, started.elapsed());
        let closing = match (&object, earlier) {
            _ if !answered => None,
            _ if !creates => Some(Edit::End { address }),
            (Some(created), _) => {
                self.note_random_strings(&address.instance, &created.value);
                Some(Edit::End { address })
            }
            // A provider that was asked to stop may have abandoned a request that went through.
            (None, _) if self.phase.session.interrupt.is_raised() => None,
            // This create failed, perhaps because the earlier one's object exists. Keep its record.
            (None, Some(Call { action, recovery_hint, .. })) => {
                Some(Edit::Begin { address, action, recovery_hint })
            }
            (None, None) => Some(Edit::End { address }),
        };
        let edits = edits_for(object.as_ref(), result.is_ok())?;
        self.record(closing.into_iter().chain(edits).collect()).await.and(result)?;
        Ok((object, activity))
    }

    /// Makes the intent of a call durable. If the call may not start after all, the intent is taken
    /// back, so that no later run looks for an orphan.
    async fn begin(
        &self,
        address: &ObjectAddress,
        action: Action,
        recovery_hint: Option<RecoveryHint>,
        slot: Option<&RefCell<Option<Slot>>>,
    ) -> Result<(), Halted> {
        let begin =
            |action, recovery_hint| Edit::Begin { address: address.clone(), action, recovery_hint };
        let earlier = self.state().call(address).cloned();
        let admit =
            |slot| Some((slot, self.early_intents.admit(&address.instance.resource.type_name)?));
        let outcome = async {
            let early = slot.and_then(admit).inspect(|(slot, _)| drop(slot.take()));
            let started = Instant::now();
            self.record(vec![begin(action, recovery_hint)]).await?;
            self.early_intents.note_intent(started.elapsed());
            let Some((slot, _permit)) = early else { return Ok(()) };
            let taken = self.phase.slot(u64::MAX).await?;
            slot.replace(Some(taken));
            self.ensure_calls_allowed()
        }
        .await;
        if outcome.is_err() {
            let end = || Edit::End { address: address.clone() };
            let edit = earlier.map_or_else(end, |it| begin(it.action, it.recovery_hint));
            self.state.borrow_mut().apply([edit.clone()]);
            _ = self.journal.append(vec![edit]).await;
        }
        outcome
    }

    /// Says how a later run can find the new object, should the result of its create be lost.
    fn recovery_hint(
        &self,
        change: &Change,
        planned: &Value,
        earlier: Option<&Call>,
    ) -> Option<RecoveryHint> {
        let resource = &change.address.instance.resource;
        let mut hint = self.phase.session.rules?.recovery_hint(resource, planned)?;
        // With `generated_by`, the next plan imports the object, which would skip its provisioners.
        if let Some(id) = hint.id.as_ref().filter(|_| !change.lifecycle.provisioned) {
            let by_program = change.lifecycle.has_fresh_name.then(|| "the program".into());
            let by_instance = self.random_strings.borrow().source_in(id).map(ToString::to_string);
            hint.generated_by = by_instance.or(by_program);
        }
        let earlier = earlier.and_then(|call| call.recovery_hint.as_ref());
        if let Some(earlier) = earlier.filter(|it| it.id == hint.id) {
            hint.generated_by = earlier.generated_by.clone();
        }
        Some(hint)
    }

    fn note_random_strings(&self, address: &InstanceAddress, created: &Value) {
        let Some(rules) = self.phase.session.rules else { return };
        let mut strings = self.random_strings.borrow_mut();
        for text in rules.generated(&address.resource, created) {
            strings.lengths.insert(text.len());
            strings.sources.insert(text, address.clone());
        }
    }
}

/// The random strings that resources such as `random_id` have drawn in this apply. An object whose
/// id contains one cannot belong to anybody else.
#[derive(Default)]
struct RandomStrings {
    sources: HashMap<String, InstanceAddress>,
    lengths: BTreeSet<usize>,
}

impl RandomStrings {
    /// The instance that drew some part of `id`.
    fn source_in(&self, id: &str) -> Option<&InstanceAddress> {
        let parts = |&length: &usize| (0..id.len()).filter_map(move |at| id.get(at..at + length));
        self.lengths.iter().flat_map(parts).find_map(|part| self.sources.get(part))
    }
}
