//! Keeps track of what cannot be planned in this round, and of the reasons to show for it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use trueup_model::plan::Change;
use trueup_model::{
    BlockAddress, Desired, InstanceAddress, InstanceKey, Postponed, ProviderAddress, Reason,
    WaitCause, Waiting,
};
use trueup_value::{Origin, Origins, Path, Str};

use crate::plan_entry::PlanEntry;

/// Holding one instance back can make a rule hold back another, but such chains are seldom long.
const MAX_EXTRA_PASSES: usize = 3;

/// How many of the blocks that a value waits for are named in a message.
const MAX_NAMED: usize = 3;

/// Instances that could be planned, but have to wait together with something that cannot.
pub(super) type HeldBack = HashMap<InstanceAddress, HoldReason>;

pub(super) enum HoldReason {
    /// The rule with this id orders the instance after something that waits.
    Ordered { rule: Str, destroys: bool },
    /// Replacing the instance would destroy it while something that waits may still use it.
    StillUsed,
}

/// The first four fields carry over from one pass to the next. The others start empty in each pass.
#[derive(Default)]
pub(super) struct LaterRound {
    extra_passes: usize,
    pub(super) held: HeldBack,
    /// The blocks that something with an unknown value depends on. Rules never hold these back.
    pub(super) needed: RefCell<HashSet<BlockAddress>>,
    /// The blocks that the unknown values come from, and all the blocks that those depend on.
    pub(super) awaited: RefCell<HashSet<BlockAddress>>,
    /// What the plan lists as waiting, keyed by `Waiting::subject` and `Waiting::destroys`.
    waiting: RefCell<BTreeMap<(String, bool), Waiting>>,
    /// For each origin, the instance that it stands for and the blocks that this depends on.
    origins: RefCell<Vec<(InstanceAddress, Arc<[BlockAddress]>)>>,
    /// The data sources whose reads are deferred only because their provider's settings are unknown.
    pub(super) unread: RefCell<HashMap<BlockAddress, ProviderAddress>>,
    /// An estimated entry for each instance that waits, and whether that instance is sure to exist.
    pub(super) forecasts: RefCell<Vec<(PlanEntry, bool)>>,
    /// What the program announced for each instance that waits. If a block's instances are not
    /// known, its address without a key stands for all of them.
    pub(super) declarations: RefCell<HashMap<InstanceAddress, Desired>>,
    /// The blocks that the waiting objects in the state depend on.
    pub(super) still_used: RefCell<HashSet<BlockAddress>>,
    /// Each waiting instance, with an instance and attribute that its `replace_triggered_by` names.
    pub(super) triggers: RefCell<Vec<(InstanceAddress, InstanceAddress, Path)>>,
    /// The waiting instances that are destroyed now, and created again in the later round.
    pub(super) replaced_early: RefCell<BTreeMap<InstanceAddress, Change>>,
    pub(super) postponed: RefCell<Vec<Postponed>>,
}

impl LaterRound {
    /// The starting point of the next pass. `needed` and `awaited` are kept, because a block that
    /// depends on a held instance will no longer get far enough to report them.
    pub(super) fn also_holding(self, more: HeldBack) -> Self {
        let Self { extra_passes, mut held, needed, awaited, .. } = self;
        held.extend(more);
        Self { extra_passes: extra_passes + 1, held, needed, awaited, ..Self::default() }
    }

    /// Whether another pass may follow, to hold back further instances.
    pub(super) fn can_hold_more(&self) -> bool {
        self.extra_passes < MAX_EXTRA_PASSES
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.borrow().is_empty()
    }

    /// Allocates the origin that marks the values which are computed from this instance.
    pub(super) fn next_origin(&self, desired: &Desired) -> Origin {
        let mut origins = self.origins.borrow_mut();
        origins.push((desired.address.clone(), desired.dependencies.clone()));
        Origin(origins.len() as u32 - 1)
    }

    pub(super) fn declaration_of(&self, address: &InstanceAddress) -> Option<Desired> {
        let whole_block = InstanceAddress { key: InstanceKey::None, ..address.clone() };
        let declarations = self.declarations.borrow();
        declarations.get(address).or_else(|| declarations.get(&whole_block)).cloned()
    }

    /// Whether a block's instances are unknown only because of data sources, of which OpenTofu would
    /// have read some.
    pub(super) fn waits_only_for_reads(&self, awaited: &Origins, needs: &[BlockAddress]) -> bool {
        let (origins, unread) = (self.origins.borrow(), self.unread.borrow());
        !awaited.is_empty()
            && awaited.to_set().into_iter().all(|it| !origins[it.0 as usize].0.is_managed())
            && needs.iter().any(|block| unread.contains_key(block))
    }

    /// Lists `subject` as waiting. Of several causes for one subject, the most direct one is kept,
    /// and `reason` is called only if this cause is kept.
    pub(super) fn note(
        &self,
        subject: impl ToString,
        cause: WaitCause,
        destroys: bool,
        reason: impl FnOnce() -> String,
    ) {
        let (key, mut waiting) = ((subject.to_string(), destroys), self.waiting.borrow_mut());
        if waiting.get(&key).is_none_or(|known| cause < known.cause) {
            let subject = key.0.clone();
            waiting.insert(key, Waiting { subject, cause, reason: reason(), destroys });
        }
    }

    pub(super) fn note_held(&self, subject: impl ToString, hold: &HoldReason, destroys: bool) {
        match hold {
            HoldReason::Ordered { rule, .. } => {
                self.note(subject, WaitCause::Ordered, destroys, || {
                    let what = if destroys { "its destruction" } else { "it" };
                    format!("{rule} puts {what} after something that waits")
                })
            }
            HoldReason::StillUsed => self.note(subject, WaitCause::StillUsed, destroys, || {
                let what = if destroys { "it is replaced" } else { "it is planned" };
                format!("{what} together with what waits and still uses it")
            }),
        }
    }

    pub(super) fn note_still_used(&self, subject: impl ToString) {
        let reason = || "it is destroyed once nothing that waits can still use it".into();
        self.note(subject, WaitCause::StillUsed, true, reason);
    }

    pub(super) fn note_replaced_later(&self, address: &InstanceAddress, reason: Reason) {
        let by =
            if reason == Reason::ReplaceByRequest { "-replace" } else { "replace_triggered_by" };
        let reason = || format!("it will be replaced, due to {by}");
        self.note(address, WaitCause::Follows, true, reason);
    }

    pub(super) fn note_unknown_settings(
        &self,
        subject: impl ToString,
        provider: &ProviderAddress,
        awaited: &Origins,
        needs: &[BlockAddress],
    ) {
        let what = format!("the configuration of the provider {}", provider.source.short());
        self.note_unknown(subject, WaitCause::UnknownSettings, &what, awaited, needs);
    }

    /// Lists `subject` as waiting because `what` depends on unknown values of `awaited`.
    pub(super) fn note_unknown(
        &self,
        subject: impl ToString,
        cause: WaitCause,
        what: &str,
        awaited: &Origins,
        needs: &[BlockAddress],
    ) {
        self.note(subject, cause, false, || {
            self.needed.borrow_mut().extend(needs.iter().cloned());
            let (origins, mut blocks) = (self.origins.borrow(), self.awaited.borrow_mut());
            for origin in awaited.to_set() {
                let (address, dependencies) = &origins[origin.0 as usize];
                if blocks.insert(address.block()) {
                    blocks.extend(dependencies.iter().cloned());
                }
            }
            // An ephemeral value has no origin, so it may come from any of the dependencies.
            blocks.extend(needs.iter().filter(|_| awaited.is_empty()).cloned());
            format!("{what} is known only {}", self.known_after(awaited))
        });
    }

    /// Says when the values of `awaited` become known, as in "after applying aws_iam_policy.app".
    pub(super) fn known_after(&self, awaited: &Origins) -> String {
        let origins = self.origins.borrow();
        let addresses = awaited.to_set().into_iter().map(|it| origins[it.0 as usize].0.block());
        let blocks: BTreeSet<String> = addresses.map(|it| it.to_string()).collect();
        let mut named: Vec<&str> = blocks.iter().take(MAX_NAMED).map(String::as_str).collect();
        named.extend((blocks.len() > MAX_NAMED).then_some("others"));
        match named.is_empty() {
            true => "after apply".into(),
            false => format!("after applying {}", named.join(", ")),
        }
    }

    /// The list for the plan. A block without keys has the same address as its one object, so if
    /// both wait for the same cause, only the object's destruction is listed.
    pub(super) fn listed(&self) -> Vec<Waiting> {
        let waiting = self.waiting.borrow();
        let is_repeated = |it: &Waiting| {
            let destruction = waiting.get(&(it.subject.clone(), true));
            !it.destroys && destruction.is_some_and(|other| other.cause == it.cause)
        };
        waiting.values().filter(|it| !is_repeated(it)).cloned().collect()
    }
}
