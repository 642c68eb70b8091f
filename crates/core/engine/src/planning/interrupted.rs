//! Deals with the provider calls that an earlier run began, and whose results it never recorded.

use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Call, Edit, Object};
use trueup_model::{Action, Desired, Import, Mode, ObjectAddress, RecoveryHint, RemovalAction};
use trueup_value::Value;

use super::PlanningPass;
use crate::instance::ObjectHandle;
use crate::plan_entry::PlanEntry;

impl PlanningPass<'_> {
    /// If an interrupted create has left an object that provably belongs to this state, returns the
    /// import that recovers it.
    pub(super) async fn recovery_import(
        &self,
        handle: &ObjectHandle<'_>,
        desired: &Desired,
    ) -> Option<Import> {
        let recovery_hint = self.state.borrow().call(&handle.address)?.recovery_hint.clone()?;
        let is_vacant = self.state.borrow().object(&handle.address).is_none();
        let is_proven = recovery_hint.generated_by.is_some()
            && self.phase.session.rules?.is_on(&recovery_hint.rule);
        if !(is_vacant && is_proven && self.options.mode == Mode::Normal) {
            return None;
        }
        let import = Import::Id(recovery_hint.id?);
        let found = handle.look_for(&import, desired.inputs.meta.as_ref()).await?;
        let (state, type_name) = (self.state.borrow(), &desired.address.resource.type_name);
        let mut peers =
            state.objects().filter(|(it, ..)| it.instance.resource.type_name == *type_name);
        (!peers.any(|(.., object)| may_be(object, &found))).then_some(import)
    }

    /// Warns of each interrupted call, and removes from the prior state those that this plan
    /// resolves.
    pub(super) fn review_calls_in_flight(&self) {
        let (mut state, entries) = (self.state.borrow_mut(), self.entries.borrow());
        let mut resolved = Vec::new();
        for (address, call) in state.calls() {
            let entry = entries.get(&address).map(|it| &**it);
            let is_resolved = match call.action {
                Action::Create => self.review_create(&address, call, entry),
                _ => self.review_change(&address, call, entry) || state.object(&address).is_none(),
            };
            resolved.extend(is_resolved.then_some(Edit::End { address }));
        }
        state.apply(resolved);
    }

    /// Warns of an interrupted update or delete, and returns whether the refresh has resolved it.
    fn review_change(
        &self,
        address: &ObjectAddress,
        call: &Call,
        entry: Option<&PlanEntry>,
    ) -> bool {
        let refreshed = entry.filter(|_| self.options.refresh);
        let found = match refreshed.map(|it| it.decision.prior.is_some()) {
            Some(true) => "It was read again, and the plan starts from what was found.",
            Some(false) => "It was read again, and is gone.",
            None => "It was not read again, so the state may be wrong about it.",
        };
        let verb = if call.action == Action::Delete { "destroyed" } else { "updated" };
        let hint = refreshed.is_none().then(|| "A plan that refreshes it settles this.".into());
        self.phase.warn(interrupted(address, verb, found).maybe_hint(hint));
        refreshed.is_some()
    }

    /// Warns of an interrupted create, and returns whether this plan resolves it.
    fn review_create(
        &self,
        address: &ObjectAddress,
        call: &Call,
        entry: Option<&PlanEntry>,
    ) -> bool {
        let (change, recovery_hint) = (entry.map(|it| it.change()), call.recovery_hint.as_ref());
        if let Some(import) = change.and_then(|it| it.imported.as_ref()) {
            let proof = recovery_hint
                .filter(|it| matches!(import, Import::Id(id) if it.id.as_ref() == Some(id)));
            if let Some(RecoveryHint { rule, generated_by: Some(source), .. }) = proof {
                let found = format!(
                    "The object exists, and is ours: its name holds a value that {source} generated in that same run. The plan imports it (rule {rule})."
                );
                self.phase.warn(interrupted(address, "created", &found));
            }
            return true;
        }
        let is_replacement = entry.is_some_and(|it| it.decision.prior.is_some());
        self.phase.warn(possible_orphan(address, recovery_hint, is_replacement));
        // If the instance is still to be created, only a successful create shows that no orphan has
        // its name.
        let action = || self.phase.session.program.removal(&address.instance, &[]).action;
        match change {
            _ if self.options.mode == Mode::RefreshOnly => false,
            Some(change) => !change.action.creates(),
            None => {
                !self.phase.has_failed()
                    && !matches!(action(), RemovalAction::Untouched | RemovalAction::Later { .. })
            }
        }
    }
}

fn interrupted(address: &ObjectAddress, verb: &str, found: &str) -> Diagnostic {
    let detail = format!("An earlier run ended while {address} was being {verb}. {found}");
    Diagnostic::warning(format!("Interrupted change to {address}"), detail)
}

fn possible_orphan(
    address: &ObjectAddress,
    recovery_hint: Option<&RecoveryHint>,
    is_replacement: bool,
) -> Diagnostic {
    let id = recovery_hint.and_then(|it| it.id.as_deref());
    let description = match (id, recovery_hint.and_then(|it| it.label.as_deref())) {
        (Some(id), _) => format!(", with the id {id:?}"),
        (None, Some(label)) => format!(", with {label}"),
        (None, None) => String::new(),
    };
    let mut found =
        format!("It may have left an orphan: an object that is in no state{description}.");
    if is_replacement {
        let hint = "The old object still has this address. If the new one exists, delete it before you apply.";
        return interrupted(address, "created", &found).hint(hint);
    }
    let (instance, id) =
        (shell_word(&address.instance.to_string()), id.map_or("ID".into(), shell_word));
    found += &format!(" To keep it:\n\n  trueup import {instance} {id}");
    interrupted(address, "created", &found)
        .hint("If the object exists and is yours, import it or delete it before you apply.")
}

/// Whether `object` may be the same remote object as `found`, because someone has imported it at
/// another address in the meantime.
fn may_be(object: &Object, found: &Value) -> bool {
    let id = found.get("id");
    let both = object.stored.json().zip(id.as_ref().and_then(Value::as_str));
    both.is_none_or(|(attributes, id)| attributes.contains(&format!("\"id\":{id:?}")))
}

fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@,=+".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
