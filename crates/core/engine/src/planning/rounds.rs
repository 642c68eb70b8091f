//! What waits for a later round, and why.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use trueup_model::plan::{Change, Plan};
use trueup_model::rules::{Purpose, SubjectStep};
use trueup_model::{
    Action, BlockAddress, Desired, Halted, InstanceAddress, InstanceKey, Mode, Planned, Postponed,
    ProviderAddress, Readiness, Reason, WaitCause, Waiting,
};
use trueup_value::{Origin, Origins, Path, Str};

use super::settings::Attempt;
use super::{Entry, Planning};
use crate::ordering;

/// How many of the instances that a value waits for are named.
const MOST_NAMED: usize = 3;

/// The instances that could be planned, but have to wait with something that cannot.
pub(super) type Held = HashMap<InstanceAddress, Hold>;

pub(super) enum Hold {
    /// The rule with this id puts it after something that waits.
    Ordered { rule: Str, destroys: bool },
    /// Its replacement would destroy it while something that waits may still use it.
    StillUsed,
}

#[derive(Default)]
pub(super) struct Rounds {
    pub(super) held: Held,
    /// No further pass will follow, so nothing more can be held.
    pub(super) is_last_pass: bool,
    /// By subject, and by whether that is an object which is to be destroyed.
    waiting: RefCell<BTreeMap<(String, bool), Waiting>>,
    /// Each with whether it is sure to exist.
    pub(super) foreseen: RefCell<Vec<(Entry, bool)>>,
    /// What is known of the arguments of the instances that wait. A stand-in has no key.
    pub(super) forecasts: RefCell<HashMap<InstanceAddress, Desired>>,
    /// All that the blocks which wait for an unknown value depend on. No rule holds these.
    needed: RefCell<HashSet<BlockAddress>>,
    /// The blocks that the unknown values come from, and all that those depend on.
    pub(super) awaited: RefCell<HashSet<BlockAddress>>,
    /// The blocks that the recorded objects which wait depend on.
    pub(super) still_used: RefCell<HashSet<BlockAddress>>,
    /// Each waiting instance with a source and an attribute that its triggers name.
    pub(super) triggers: RefCell<Vec<(InstanceAddress, InstanceAddress, Path)>>,
    /// The waiting instances that are destroyed now and created again in the later round.
    pub(super) replaced_early: RefCell<BTreeMap<InstanceAddress, Change>>,
    pub(super) postponed: RefCell<Vec<Postponed>>,
}

impl Rounds {
    /// The start of the next pass. A block that follows a held one no longer says what it needs.
    pub(super) fn also_holding(mut self, more: Held) -> Self {
        self.held.extend(more);
        Self { held: self.held, needed: self.needed, awaited: self.awaited, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.borrow().is_empty()
    }

    pub(super) fn forecast_for(&self, address: &InstanceAddress) -> Option<Desired> {
        let stand_in = InstanceAddress { key: InstanceKey::None, ..address.clone() };
        let forecasts = self.forecasts.borrow();
        forecasts.get(address).or_else(|| forecasts.get(&stand_in)).cloned()
    }

    /// Of several causes for one subject, the most direct is kept.
    fn note(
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

    pub(super) fn note_held(&self, subject: impl ToString, hold: &Hold, destroys: bool) {
        let verb = if destroys { "its destruction" } else { "it" };
        match hold {
            Hold::Ordered { rule, .. } => self.note(subject, WaitCause::Ordered, destroys, || {
                format!("{rule} puts {verb} after something that waits")
            }),
            Hold::StillUsed => self.note(subject, WaitCause::StillUsed, destroys, || {
                let verb = if destroys { "it is replaced" } else { "it is planned" };
                format!("{verb} together with what waits and still uses it")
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
        self.note(address, WaitCause::Follows, true, || {
            format!("it will be replaced, due to {by}")
        });
    }

    /// A block that is itself the object to be destroyed is listed once.
    fn listed(&self) -> Vec<Waiting> {
        let waiting = self.waiting.borrow();
        let is_repeated = |it: &Waiting| {
            let destruction = waiting.get(&(it.subject.clone(), true));
            !it.destroys && destruction.is_some_and(|other| other.cause == it.cause)
        };
        waiting.values().filter(|it| !is_repeated(it)).cloned().collect()
    }
}

impl Planning<'_> {
    pub(super) async fn plan_or_postpone(
        &self,
        desired: Desired,
        readiness: Readiness,
    ) -> Result<Planned, Halted> {
        let block = desired.address.block();
        if readiness != Readiness::Ready {
            let reason = || "it depends on something that waits".into();
            self.rounds.note(&block, WaitCause::Follows, false, reason);
        } else if let Some(hold) = self.rounds.held.get(&desired.address) {
            self.rounds.note_held(&block, hold, false);
            if !matches!(hold, Hold::Ordered { destroys: false, .. }) {
                self.rounds.note_held(&desired.address, hold, true);
            }
        } else {
            let provisional = self.provisional(&desired.provider).await;
            if provisional.is_none() && self.unread.borrow().is_empty()
                || self.options.mode != Mode::Normal
            {
                return self.plan_instance(desired, provisional.as_deref()).await;
            }
            match Box::pin(self.try_to_plan(&desired, provisional)).await? {
                Attempt::Planned(planned) => return Ok(planned),
                Attempt::WaitsFor(it) => {
                    let (provider, awaited) = (&it.provider, &it.settings.awaited);
                    self.note_unknown_settings(&block, provider, awaited, &desired.dependencies);
                }
            }
        }
        Box::pin(self.foresee(desired, readiness)).await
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

    /// For an object that the configuration no longer has.
    pub(super) fn note_destroyed_later(&self, subject: impl ToString) {
        let reason = || "it is destroyed once the settings of its provider are known".into();
        self.rounds.note(subject, WaitCause::UnknownSettings, true, reason);
    }

    pub(super) fn note_unknown(
        &self,
        subject: impl ToString,
        cause: WaitCause,
        what: &str,
        awaited: &Origins,
        needs: &[BlockAddress],
    ) {
        self.rounds.note(subject, cause, false, || {
            self.rounds.needed.borrow_mut().extend(needs.iter().cloned());
            let (origins, mut blocks) = (self.origins.borrow(), self.rounds.awaited.borrow_mut());
            for origin in awaited.to_set() {
                let (address, dependencies) = &origins[origin.0 as usize];
                if blocks.insert(address.block()) {
                    blocks.extend(dependencies.iter().cloned());
                }
            }
            // An ephemeral value has no origin, so any of its needs may be what it waits for.
            blocks.extend(needs.iter().filter(|_| awaited.is_empty()).cloned());
            format!("{what} is known only {}", self.known_after(awaited))
        });
    }

    /// Such as "after applying aws_iam_policy.app".
    pub(super) fn known_after(&self, awaited: &Origins) -> String {
        let origins = self.origins.borrow();
        let addresses = awaited.to_set().into_iter().map(|it| origins[it.0 as usize].0.block());
        let blocks: BTreeSet<String> = addresses.map(|it| it.to_string()).collect();
        let mut named: Vec<&str> = blocks.iter().take(MOST_NAMED).map(String::as_str).collect();
        named.extend((blocks.len() > MOST_NAMED).then_some("others"));
        match named.is_empty() {
            true => "after apply".into(),
            false => format!("after applying {}", named.join(", ")),
        }
    }

    pub(super) fn next_origin(&self, desired: &Desired) -> Origin {
        let mut origins = self.origins.borrow_mut();
        origins.push((desired.address.clone(), desired.dependencies.clone()));
        Origin(origins.len() as u32 - 1)
    }

    /// Says what waits, and returns what else should wait with it.
    pub(super) fn close_round(&self, entries: &mut Vec<Entry>, plan: &mut Plan) -> Held {
        if self.rounds.is_empty() {
            return Held::new();
        }
        let mut held = Held::new();
        entries.iter_mut().for_each(|entry| self.spare_what_is_still_used(entry, &mut held));
        (plan.waiting, plan.postponed) = (self.rounds.listed(), self.rounds.postponed.take());
        let planned = entries.len();
        let advice =
            self.with_foreseen(entries, false, |all| ordering::ask(all, self.phase.session));
        let mut needed = self.rounds.needed.borrow_mut();
        Entry::ancestry(entries).inspect(|ancestry| ancestry.complete(&mut needed));
        for order in &advice.orders {
            let subjects = |acts: &[SubjectStep]| -> (Vec<usize>, Vec<usize>) {
                acts.iter().map(|act| act.subject()).partition(|&at| at < planned)
            };
            let ((first_now, first_later), (then_now, then_later)) =
                (subjects(&order.first), subjects(&order.then));
            if !first_now.is_empty()
                && !then_later.is_empty()
                && order.purpose == Purpose::Prerequisite
            {
                plan.propagation_wait = Duration::max(plan.propagation_wait, order.settle);
            }
            let followers = then_now.into_iter().filter(|_| !first_later.is_empty());
            for change in followers.map(|at| &entries[at].decision.change) {
                let (address, destroys) = (&change.address.instance, change.action.deletes());
                let is_done = change.action == Action::NoOp && self.settled.contains(address);
                if !is_done && !needed.contains(&address.block()) {
                    let rule = order.rule.clone();
                    held.entry(address.clone()).or_insert(Hold::Ordered { rule, destroys });
                }
            }
        }
        held
    }

    /// A move is made in the round that plans its instance, which may have to convert it.
    pub(super) fn undo_moves_that_wait(&self) {
        let (entries, instances) = (self.entries.borrow(), &mut self.state.borrow_mut().instances);
        let is_planned = |address: &InstanceAddress| {
            entries.range(address.current()..).next().is_some_and(|(at, _)| at.instance == *address)
        };
        let mut undone = HashMap::new();
        self.moved.borrow_mut().retain(|to, from| {
            let stays = is_planned(to) || is_planned(from) || instances.contains_key(from);
            if let Some(instance) = (!stays).then(|| instances.remove(to)).flatten() {
                instances.insert(from.clone(), instance);
                undone.insert(to.clone(), from.clone());
            }
            stays
        });
        for Postponed { address, .. } in self.rounds.postponed.borrow_mut().iter_mut() {
            *address = undone.get(address).unwrap_or(address).clone();
        }
    }
}
