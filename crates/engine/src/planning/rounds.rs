//! What waits for a later round. It is not planned, but it is foreseen: checks and rules see it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use trueup_diagnostic::Diagnostic;
use trueup_model::rules::{Act, Purpose};
use trueup_model::{
    Action, BlockAddress, Desired, Halted, InstanceAddress, Mode, ObjectAddress, Planned,
    ProviderAddress, Readiness, Reason, WaitCause, Waiting,
};
use trueup_plan::Plan;
use trueup_value::{Origin, Origins, Str, Value};

use super::{Entry, Planning, Wanted};
use crate::instance::{Handle, as_seen_by_readers};
use crate::ordering;

/// How many of the instances that a value waits for are named.
const MOST_NAMED: usize = 3;

/// The instances that a rule puts after something that waits, with the id of that rule.
pub(super) type Held = HashMap<InstanceAddress, Str>;

#[derive(Default)]
pub(super) struct Rounds {
    pub(super) held: Held,
    waiting: RefCell<BTreeMap<String, Waiting>>,
    /// Each with whether it is sure to exist.
    foreseen: RefCell<Vec<(Entry, bool)>>,
    /// The blocks without which the unknown values would stay unknown. These are never held.
    needed: RefCell<HashSet<BlockAddress>>,
    /// The blocks that the recorded objects which wait depend on.
    pub(super) still_used: RefCell<HashSet<BlockAddress>>,
    unknown_settings: RefCell<HashMap<ProviderAddress, Option<Origins>>>,
}

impl Rounds {
    pub(super) fn holding(held: Held) -> Self {
        Self { held, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.borrow().is_empty()
    }

    /// Of several causes for one subject, the most direct is kept.
    pub(super) fn note(
        &self,
        subject: impl ToString,
        cause: WaitCause,
        reason: impl FnOnce() -> String,
    ) {
        let (subject, mut waiting) = (subject.to_string(), self.waiting.borrow_mut());
        if waiting.get(&subject).is_none_or(|known| cause < known.cause) {
            waiting.insert(subject.clone(), Waiting { subject, cause, reason: reason() });
        }
    }

    pub(super) fn note_held(&self, subject: impl ToString, rule: &str) {
        self.note(subject, WaitCause::Ordered, || {
            format!("{rule} puts it after something that waits")
        });
    }

    pub(super) fn note_still_used(&self, subject: impl ToString) {
        let reason = || "it is destroyed once nothing that waits can still use it".into();
        self.note(subject, WaitCause::StillUsed, reason);
    }
}

impl Planning<'_> {
    pub(super) async fn plan_or_postpone(
        &self,
        mut desired: Desired,
        readiness: Readiness,
    ) -> Result<(Planned, bool), Halted> {
        let block = desired.address.block();
        if readiness != Readiness::Ready {
            let reason = || "it depends on something that waits".into();
            self.rounds.note(&block, WaitCause::Follows, reason);
        } else if let Some(rule) = self.rounds.held.get(&desired.address) {
            self.rounds.note_held(&block, rule);
        } else {
            let Some(awaited) = self.unknown_settings(&desired.provider).await else {
                return Ok((self.plan_instance(desired, false).await?, false));
            };
            let must_read =
                self.known(&desired.address.current()).is_some() || desired.import.is_some();
            if !desired.address.is_managed() {
                desired.defer = Some(Reason::ReadBecauseDependencyPending);
            } else if self.options.mode != Mode::Normal && must_read {
                return Err(
                    self.refuse_unknown_settings(&desired.address.current(), &desired.provider)
                );
            }
            // Most providers can plan a new object without their settings, as OpenTofu has them do.
            if !(must_read && desired.address.is_managed())
                && let Ok(planned) = self.plan_instance(desired.clone(), true).await
            {
                return Ok((planned, false));
            }
            self.note_unknown_settings(&block, &desired.provider, &awaited, &desired.dependencies);
        }
        Ok((Box::pin(self.foresee(desired, readiness)).await?, true))
    }

    pub(super) async fn unknown_settings(&self, provider: &ProviderAddress) -> Option<Origins> {
        if let Some(known) = self.rounds.unknown_settings.borrow().get(provider) {
            return known.clone();
        }
        let awaited = self.phase.session.program.unknown_settings(provider).await;
        self.rounds.unknown_settings.borrow_mut().insert(provider.clone(), awaited.clone());
        awaited
    }

    pub(super) fn refuse_unknown_settings(
        &self,
        object: &ObjectAddress,
        provider: &ProviderAddress,
    ) -> Halted {
        let detail = format!(
            "{object} cannot be read: the settings of {provider} depend on something that does not exist."
        );
        let hint = "Create what they depend on, or give the settings directly.";
        self.phase.halt(Diagnostic::error("Provider settings are not known", detail).hint(hint))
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

    pub(super) fn note_unknown(
        &self,
        subject: impl ToString,
        cause: WaitCause,
        what: &str,
        awaited: &Origins,
        needs: &[BlockAddress],
    ) {
        self.rounds.note(subject, cause, || {
            self.rounds.needed.borrow_mut().extend(needs.iter().cloned());
            let origins = self.origins.borrow();
            let addresses = awaited.to_set().into_iter().map(|it| origins[it.0 as usize].block());
            let blocks: BTreeSet<String> = addresses.map(|it| it.to_string()).collect();
            let mut named: Vec<&str> = blocks.iter().take(MOST_NAMED).map(String::as_str).collect();
            named.extend((blocks.len() > MOST_NAMED).then_some("others"));
            match named.is_empty() {
                true => format!("{what} is known only after apply"),
                false => format!("{what} is known only after applying {}", named.join(", ")),
            }
        });
    }

    /// The provider is not configured for this, and is asked only whether the inputs are valid.
    async fn foresee(&self, desired: Desired, readiness: Readiness) -> Result<Planned, Halted> {
        let (address, config) = (desired.address.current(), &desired.inputs.config);
        let provider = self.phase.session.providers.open(&desired.provider).await;
        let provider = provider.map_err(|problem| self.phase.halt(problem))?;
        let handle = Handle::new(self.phase, address.clone(), &desired.provider, provider)?;
        let is_sure = readiness != Readiness::StandIn;
        if is_sure && !desired.lifecycle.advisory {
            let _slot = self.phase.slot(0).await?;
            handle.validate(config).await?;
        }
        let mut decision = handle.unread(&desired);
        let origin = self.next_origin(&desired.address);
        let seen = as_seen_by_readers(
            &with_defaults_unknown(&decision.change.after.value),
            Some(config),
            origin,
        );
        let is_grant =
            self.phase.session.rules.is_some_and(|it| it.is_grant(&address.instance.resource));
        if desired.address.is_managed()
            && !is_grant
            && self.has_record_of(&desired.address, is_sure)
        {
            (decision.change.action, decision.change.before) =
                (Action::Update, seen.clone().into());
        } else if desired.address.is_managed() {
            decision.change.action = Action::Create;
        }
        let change = &decision.change;
        let planned = Planned {
            action: change.action,
            prior: change.before.value.clone(),
            value: seen.clone(),
        };
        let wanted = Wanted { origin, after: None, config: config.clone(), seen, keeps_old: false };
        let entry = Entry { decision, provider_after: None, wanted: Some(wanted) };
        self.rounds.foreseen.borrow_mut().push((entry, is_sure));
        Ok(planned)
    }

    /// A stand-in has no key, and so sorts before the instances that it stands for.
    fn has_record_of(&self, address: &InstanceAddress, is_exact: bool) -> bool {
        let state = self.state.borrow();
        state.instances.range(address..).next().is_some_and(|(first, _)| {
            first == address
                || !is_exact
                    && (&first.module, &first.resource) == (&address.module, &address.resource)
        })
    }

    pub(super) fn next_origin(&self, address: &InstanceAddress) -> Origin {
        let mut origins = self.origins.borrow_mut();
        origins.push(address.clone());
        Origin(origins.len() as u32 - 1)
    }

    /// Runs `look` on the entries followed by those foreseen, or only those sure to exist.
    pub(super) fn with_foreseen<T>(
        &self,
        entries: &mut Vec<Entry>,
        only_sure: bool,
        look: impl FnOnce(&[Entry]) -> T,
    ) -> T {
        let (planned, mut foreseen) = (entries.len(), self.rounds.foreseen.borrow_mut());
        let shown = foreseen.extract_if(.., |(_, is_sure)| *is_sure || !only_sure);
        let (shown, sureness): (Vec<Entry>, Vec<bool>) = shown.unzip();
        entries.extend(shown);
        let seen = look(entries);
        foreseen.extend(entries.drain(planned..).zip(sureness));
        seen
    }

    /// Says what waits, and returns what rules would have wait with it.
    pub(super) fn close_round(&self, entries: &mut Vec<Entry>, plan: &mut Plan) -> Held {
        if self.rounds.is_empty() {
            return Held::new();
        }
        entries.iter_mut().for_each(|entry| self.spare_what_is_still_used(entry));
        plan.waiting = self.rounds.waiting.borrow().values().cloned().collect();
        let planned = entries.len();
        let advice =
            self.with_foreseen(entries, false, |all| ordering::ask(all, self.phase.session));
        let (mut needed, mut held) = (self.rounds.needed.borrow_mut(), Held::new());
        Entry::ancestry(entries).inspect(|ancestry| ancestry.complete(&mut needed));
        for order in &advice.orders {
            let subjects = |acts: &[Act]| -> (Vec<usize>, Vec<usize>) {
                let subject = |&(Act::Write(at)
                               | Act::Narrow(at)
                               | Act::Delete(at)
                               | Act::Retire(at)): &Act| at;
                acts.iter().map(subject).partition(|&at| at < planned)
            };
            let ((first_now, first_later), (then_now, then_later)) =
                (subjects(&order.first), subjects(&order.then));
            if !first_now.is_empty()
                && !then_later.is_empty()
                && order.purpose == Purpose::Prerequisite
            {
                plan.handover = Duration::max(plan.handover, order.settle);
            }
            let followers = then_now.into_iter().filter(|_| !first_later.is_empty());
            let followers = followers.map(|at| &entries[at].decision.change.address.instance);
            for address in followers.filter(|it| !needed.contains(&it.block())) {
                held.entry(address.clone()).or_insert_with(|| order.rule.clone());
            }
        }
        held
    }

    fn spare_what_is_still_used(&self, entry: &mut Entry) {
        let (change, still_used) = (&entry.decision.change, self.rounds.still_used.borrow());
        let Some(wanted) = entry.wanted.as_mut() else { return };
        if !change.action.is_replace() || !still_used.contains(&change.address.instance.block()) {
            return;
        }
        let address = &change.address;
        if change.action == Action::CreateThenDelete {
            wanted.keeps_old = true;
            return self.rounds.note_still_used(format!("{address} (the old object)"));
        }
        let detail = format!(
            "{address} is destroyed in this round, and objects that depend on it wait for the next. The cloud may refuse that."
        );
        let warning = Diagnostic::warning("Replacing something that is still used", detail);
        self.phase.warn(warning.hint("If it does, destroy those objects first, with -target."));
    }

    /// A move is made in the round that plans its instance, which may have to convert it.
    pub(super) fn undo_moves_that_wait(&self) {
        let (entries, instances) = (self.entries.borrow(), &mut self.state.borrow_mut().instances);
        let is_planned = |address: &InstanceAddress| {
            entries.range(address.current()..).next().is_some_and(|(at, _)| at.instance == *address)
        };
        self.moved.borrow_mut().retain(|to, from| {
            let stays = is_planned(to) || is_planned(from) || instances.contains_key(from);
            if let Some(instance) = (!stays).then(|| instances.remove(to)).flatten() {
                instances.insert(from.clone(), instance);
            }
            stays
        });
    }
}

/// Providers fill in defaults where a configuration says nothing.
fn with_defaults_unknown(value: &Value) -> Value {
    match value.is_null() {
        true => Value::unknown(value.ty()).with_marks(value.marks()),
        false => value.map_children(|_, child| with_defaults_unknown(child)),
    }
}
