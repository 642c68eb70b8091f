//! Plans the invocations of actions, once every object has been planned.

use std::collections::HashSet;

use futures_util::future::join_all;
use trueup_diagnostic::Diagnostic;
use trueup_model::invocation::{Caller, DesiredInvocation, Invocation, PlannedInvocation};
use trueup_model::{Action, Desired, Halted, Inputs, InstanceAddress, Lifecycle, Mode};
use trueup_value::{Str, Value};

use super::PlanningPass;
use crate::instance::{ObjectHandle, as_seen_by_readers};
use crate::plan_entry::{Declaration, InvocationEntry, PlanEntry};

impl PlanningPass<'_> {
    /// Returns an entry for each invocation that the program asks for, sorted.
    pub(super) async fn plan_invocations(&self) -> Vec<PlanEntry> {
        let mut desired = self.phase.session.program.invocations(&self.callers(), self).await;
        desired.sort_by(|a, b| a.invocation.cmp(&b.invocation));
        let entries = join_all(desired.into_iter().map(|it| self.plan_invocation(it))).await;
        entries.into_iter().flatten().collect()
    }

    fn callers(&self) -> Vec<Caller> {
        let caller = |entry: &PlanEntry| {
            let change = entry.change();
            let may_call = match self.options.mode {
                Mode::RefreshOnly => !change.before.value.is_null(),
                Mode::Normal | Mode::Destroy => change.action != Action::NoOp,
            };
            let is_current = change.address.deposed.is_none();
            (may_call && is_current && change.address.instance.is_managed()).then(|| Caller {
                address: change.address.instance.clone(),
                action: change.action,
                prior: change.before.value.clone(),
                planned: entry
                    .declaration
                    .as_ref()
                    .map_or(&change.after.value, |it| &it.seen)
                    .clone(),
            })
        };
        self.entries.borrow().values().filter_map(|entry| caller(entry)).collect()
    }

    async fn plan_invocation(&self, desired: DesiredInvocation) -> Result<PlanEntry, Halted> {
        // With settings that are not final, the provider's answer would prove nothing, so it only
        // validates the arguments.
        let has_settings = self.provisional(&desired.provider).await.is_none();
        let provider = match has_settings {
            true => self.configured(&desired.provider).await?.0,
            false => {
                let opened = self.phase.session.providers.open(&desired.provider).await;
                opened.map_err(|problem| self.phase.halt(problem))?
            }
        };
        let address = desired.invocation.action.current();
        let handle = ObjectHandle::new(self.phase, address, &desired.provider, provider)?;
        if let Some(problem) = self.never_known(&desired) {
            return Err(handle.fail(problem));
        }
        let _slot = self.phase.slot(0).await?;
        Box::pin(async {
            let config = handle.with_schema_marks(&desired.config);
            handle.validate(&config).await?;
            if has_settings {
                handle.plan_action(&config).await?;
            }
            Ok(self.invocation_entry(&handle, DesiredInvocation { config, ..desired }))
        })
        .await
    }

    /// Refuses an invocation that goes before a change, and needs a value that only the change gives.
    fn never_known(&self, desired: &DesiredInvocation) -> Option<Diagnostic> {
        let DesiredInvocation { invocation, config, .. } = desired;
        let caller = invocation.caller.as_ref().filter(|_| invocation.precedes_change())?;
        let entries = self.entries.borrow();
        let declaration = entries.get(&caller.current())?.declaration.as_ref()?;
        let is_awaited = config.awaited_origins().to_set().contains(&declaration.origin);
        (is_awaited && declaration.config.is_wholly_known()).then(|| {
            let detail = format!(
                "{} runs before {caller} changes, and needs a value that only this change gives.",
                invocation.action
            );
            Diagnostic::error("Action configuration unknown during apply", detail)
                .hint("Trigger the action after the change, or do not refer to that attribute.")
        })
    }

    fn invocation_entry(&self, handle: &ObjectHandle<'_>, desired: DesiredInvocation) -> PlanEntry {
        let DesiredInvocation { invocation, provider, config, after, is_conditional, .. } = desired;
        let keeps_all_edges =
            is_conditional || self.may_read_inputs_of_caller(&invocation, &config);
        let as_read = Desired {
            address: invocation.action.clone(),
            provider,
            inputs: Inputs { config: config.clone(), meta: None },
            after,
            dependencies: Default::default(),
            lifecycle: Lifecycle { keeps_all_edges, ..Lifecycle::default() },
            replace: None,
            defer: None,
            import: None,
        };
        let (mut decision, stored) = (handle.read_at_apply(&as_read), without_ephemeral(&config));
        let declaration = if invocation.is_for_destroy() {
            (decision.change.before, decision.change.after) =
                (stored.clone().into(), handle.absent());
            None
        } else {
            let origin = self.later_round.next_origin(&as_read);
            let seen = as_seen_by_readers(&config, Some(&config), origin);
            Some(Declaration { origin, after, config: config.clone(), seen, keeps_old: false })
        };
        let planned = PlannedInvocation {
            invocation,
            provider: handle.provider_address.clone(),
            config: stored,
            fixed: fixed_arguments(&config),
            is_conditional,
        };
        let depends_on_caller = desired.depends_on_caller;
        let invocation =
            Some(Box::new(InvocationEntry { planned, caller: None, depends_on_caller }));
        PlanEntry { decision, provider_after: desired.provider_after, declaration, invocation }
    }

    /// Before a change, the caller's value is made from its inputs, and its preconditions are
    /// checked. The origins of an invocation's arguments do not show what either of these needs.
    fn may_read_inputs_of_caller(&self, invocation: &Invocation, config: &Value) -> bool {
        let keeps_all_edges = |caller: &InstanceAddress| {
            let entries = self.entries.borrow();
            entries.get(&caller.current()).is_some_and(|it| it.change().lifecycle.keeps_all_edges)
        };
        invocation.precedes_change()
            && (!config.is_wholly_known()
                || invocation.caller.as_ref().is_some_and(keeps_all_edges))
    }
}

/// Adds the entries of invocations after those of objects, which must be sorted by address.
pub(super) fn append(entries: &mut Vec<PlanEntry>, mut invocations: Vec<PlanEntry>) {
    for entry in invocations.iter_mut().filter_map(|it| it.invocation.as_mut()) {
        let Invocation { caller: Some(caller), trigger: Some(_), .. } = &entry.planned.invocation
        else {
            continue;
        };
        let address = caller.current();
        entry.caller = entries.binary_search_by(|it| it.change().address.cmp(&address)).ok();
    }
    entries.append(&mut invocations);
}

/// The entries without those that [`append`] added.
pub(super) fn objects(entries: &mut [PlanEntry]) -> &mut [PlanEntry] {
    let count = entries.partition_point(|it| it.invocation.is_none());
    &mut entries[..count]
}

/// Removes the invocations whose steps `-target` or `-exclude` leaves out of the apply.
pub(super) fn drop_left_out(entries: &mut Vec<PlanEntry>) {
    let left_out: Vec<_> = objects(entries).iter().map(|it| it.change().left_out).collect();
    entries.retain(|entry| match entry.as_invocation().zip(entry.caller()) {
        Some((invocation, at)) if invocation.is_for_destroy() => !left_out[at].removal,
        Some((_, at)) => !left_out[at].value,
        None => true,
    });
}

/// Takes out the entries that [`append`] added.
pub(super) fn split_off(entries: &mut Vec<PlanEntry>) -> Vec<PlannedInvocation> {
    let first = objects(entries).len();
    entries.drain(first..).filter_map(|it| Some(it.invocation?.planned)).collect()
}

/// A create-before-destroy replacement may leave its old object to a later round. That round sees
/// only a deposed object, which triggers nothing, so such a plan must not promise the invocation.
pub(super) fn refuse_postponed_deletes(entries: &[PlanEntry]) -> Vec<Diagnostic> {
    let for_destroy =
        entries.iter().filter(|it| it.as_invocation().is_some_and(|it| it.is_for_destroy()));
    let callers: HashSet<usize> = for_destroy.filter_map(PlanEntry::caller).collect();
    let postponed = callers.into_iter().map(|at| &entries[at]);
    let postponed = postponed.filter(|it| it.declaration.as_ref().is_some_and(|it| it.keeps_old));
    let problems = postponed.map(|entry| {
        let address = &entry.change().address;
        let detail = format!(
            "The old object of {address} can be destroyed only in a later round, which could not invoke its destroy actions."
        );
        Diagnostic::error("Action cannot be planned yet", detail)
            .about(address)
            .hint("Apply what the later round waits for with -target, and then apply again.")
    });
    problems.collect()
}

fn without_ephemeral(config: &Value) -> Value {
    let paths = config.marked_paths(&|marks| marks.ephemeral);
    let null = |it: &Value| Value::null(it.ty());
    let kept = paths.iter().fold(config.clone(), |all, path| all.update_at(&path.0, &null));
    kept.unmarked_deep().with_sensitive_paths(&kept.sensitive_paths())
}

fn fixed_arguments(config: &Value) -> Vec<Str> {
    let is_fixed = |value: &Value| {
        let marks = value.deep_marks();
        value.is_wholly_known() && marks.origins.is_empty() && !marks.ephemeral
    };
    let arguments = config.as_entries().into_iter().flatten();
    arguments.filter(|(_, value)| is_fixed(value)).map(|(name, _)| name.clone()).collect()
}
