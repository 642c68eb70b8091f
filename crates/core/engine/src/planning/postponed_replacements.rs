//! Replacements that this round calls for, but whose objects wait for a later round.

use std::collections::BTreeMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Action, InstanceAddress, InstanceKey, Postponed, Reason, RemovalAction};
use trueup_value::Path;

use super::PlanningPass;
use crate::compare::differs;
use crate::instance::RecordedObject;
use crate::pending_replacement;

impl PlanningPass<'_> {
    /// Lists the waiting objects that must be replaced because of `-replace` or
    /// `replace_triggered_by`, so that the apply can mark them in the state.
    pub(super) fn postpone_replacements(&self, waiting: &[(InstanceAddress, RecordedObject)]) {
        let mut triggers = BTreeMap::<_, Vec<_>>::new();
        for (address, source, path) in self.later_round.triggers.take() {
            triggers.entry(address).or_default().extend(self.firing_source(source, &path));
        }
        for (address, recorded) in waiting {
            if self.entries.borrow().contains_key(&address.current()) {
                continue;
            }
            let triggers = triggers.remove(address).unwrap_or_default();
            let (reason, triggers) = match pending_replacement::reason(&recorded.object) {
                Some(reason) => (reason, Vec::new()),
                None if self.options.replace.contains(address) => {
                    (Reason::ReplaceByRequest, Vec::new())
                }
                None if !triggers.is_empty() => (Reason::ReplaceByTriggers, triggers),
                None => continue,
            };
            let removal =
                self.phase.session.program.removal(address, &recorded.object.dependencies);
            if removal.action == (RemovalAction::Later { prevent_destroy: true }) {
                let detail = format!(
                    "A later round would replace {address}, which has prevent_destroy set."
                );
                let program = self.phase.session.program;
                let problem = program.undecided_protection(address).unwrap_or_else(|| {
                    Diagnostic::error("Instance cannot be destroyed", detail)
                        .hint("Undo the change that calls for this.")
                });
                self.phase.halt(problem.at(program.locate(address, &Path::root())));
            }
            self.later_round.note_replaced_later(address, reason);
            let postponed = Postponed { address: address.clone(), reason, triggers };
            self.later_round.postponed.borrow_mut().push(postponed);
        }
    }

    /// The instance whose change in this round fires a trigger on `source`, if there is one.
    fn firing_source(&self, source: InstanceAddress, path: &Path) -> Option<InstanceAddress> {
        let entries = self.entries.borrow();
        let action = entries.get(&source.current()).map(|entry| entry.change().action);
        if action.is_some_and(|it| it == Action::Update || it.is_replace()) {
            return Some(source);
        }
        // The later round will create these instances anew, and a create fires no trigger, so their
        // triggers have to fire now.
        let replaced = self.later_round.replaced_early.borrow();
        let (address, change) = replaced.range(&source..).next()?;
        let is_named =
            *address == source || source.key == InstanceKey::None && address.is_sibling_of(&source);
        (is_named && differs(&change.before.value, &change.after.value, path))
            .then(|| address.clone())
    }
}
