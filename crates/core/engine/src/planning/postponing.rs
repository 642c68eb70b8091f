//! Replacements that this round calls for, of objects that wait for a later one.

use std::collections::BTreeMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Action, InstanceAddress, InstanceKey, Postponed, Reason};
use trueup_value::Path;

use super::Planning;
use crate::instance::{Known, differs};

impl Planning<'_> {
    /// Finds which of the waiting objects are named by `-replace` or triggered, and says so.
    pub(super) fn postpone_replacements(&self, waiting: &[(InstanceAddress, Known)]) {
        let mut triggers = BTreeMap::<_, Vec<_>>::new();
        for (address, source, path) in self.rounds.triggers.take() {
            triggers.entry(address).or_default().extend(self.firing(source, &path));
        }
        for (address, known) in waiting {
            if self.entries.borrow().contains_key(&address.current()) {
                continue;
            }
            let triggers = triggers.remove(address).unwrap_or_default();
            let (reason, triggers) = match crate::replace_mark::reason(&known.object) {
                Some(reason) => (reason, Vec::new()),
                None if self.options.replace.contains(address) => {
                    (Reason::ReplaceByRequest, Vec::new())
                }
                None if !triggers.is_empty() => (Reason::ReplaceByTriggers, triggers),
                None => continue,
            };
            let removal = self.phase.session.program.removal(address, &known.object.dependencies);
            if removal.action == (trueup_model::RemovalAction::Later { prevent_destroy: true }) {
                let detail = format!(
                    "A later round would replace {address}, which has prevent_destroy set."
                );
                let problem = Diagnostic::error("Instance cannot be destroyed", detail)
                    .at(self.phase.session.program.locate(address, &Path::root()))
                    .hint("Undo the change that calls for this, or remove prevent_destroy.");
                self.phase.halt(problem);
            }
            self.rounds.note_replaced_later(address, reason);
            let postponed = Postponed { address: address.clone(), reason, triggers };
            self.rounds.postponed.borrow_mut().push(postponed);
        }
    }

    /// The instance whose change in this round fires a trigger on `source`, if there is one.
    fn firing(&self, source: InstanceAddress, path: &Path) -> Option<InstanceAddress> {
        let entries = self.entries.borrow();
        let action = entries.get(&source.current()).map(|entry| entry.decision.change.action);
        if action.is_some_and(|it| it == Action::Update || it.is_replace()) {
            return Some(source);
        }
        // The later round sees these as new, and creating an object fires nothing.
        let replaced = self.rounds.replaced_early.borrow();
        let (address, change) = replaced.range(&source..).next()?;
        let is_named = *address == source
            || source.key == InstanceKey::None
                && (&address.module, &address.resource) == (&source.module, &source.resource);
        (is_named && differs(&change.before.value, &change.after.value, path))
            .then(|| address.clone())
    }
}
