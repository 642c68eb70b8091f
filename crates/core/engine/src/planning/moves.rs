//! The instances that `moved` blocks or aliases have given new addresses.

use std::cell::RefCell;
use std::collections::HashMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::InstanceAddress;
use trueup_model::state::State;

/// Maps the new address of each moved instance to the one that the recorded state has.
#[derive(Default)]
pub(super) struct Moves(RefCell<HashMap<InstanceAddress, InstanceAddress>>);

/// Tells whether the plan has an entry for any object of an instance.
type IsPlanned<'a> = &'a dyn Fn(&InstanceAddress) -> bool;

impl Moves {
    /// Returns false, and does nothing, if the new address is taken.
    pub(super) fn make(
        &self,
        state: &mut State,
        from: &InstanceAddress,
        to: &InstanceAddress,
    ) -> bool {
        if state.instances.contains_key(to) {
            return false;
        }
        if let Some(instance) = state.instances.remove(from) {
            state.instances.insert(to.clone(), instance);
            let mut moves = self.0.borrow_mut();
            let first = moves.remove(from).unwrap_or_else(|| from.clone());
            moves.extend((first != *to).then(|| (to.clone(), first)));
        }
        true
    }

    pub(super) fn source_of(&self, address: &InstanceAddress) -> Option<InstanceAddress> {
        self.0.borrow().get(address).cloned()
    }

    pub(super) fn destinations(&self) -> Vec<InstanceAddress> {
        self.0.borrow().keys().cloned().collect()
    }

    /// Undoes the moves of instances that wait for a later round, and returns those moves. A move
    /// belongs to the round that plans its instance, because the provider may have to convert it.
    pub(super) fn undo_unplanned(
        &self,
        State { instances, .. }: &mut State,
        is_planned: IsPlanned<'_>,
    ) -> HashMap<InstanceAddress, InstanceAddress> {
        let mut undone = HashMap::new();
        self.0.borrow_mut().retain(|to, from| {
            let stays = is_planned(to) || is_planned(from) || instances.contains_key(from);
            if let Some(instance) = (!stays).then(|| instances.remove(to)).flatten() {
                instances.insert(from.clone(), instance);
                undone.insert(to.clone(), from.clone());
            }
            stays
        });
        undone
    }

    /// The error for moved instances that `-target` leaves out. The apply would record their moves,
    /// though the plan does not show them. Unless it `refuses_all`, this concerns only moves between
    /// types, whose objects no provider has converted.
    pub(super) fn refuse_unplanned(
        &self,
        state: &State,
        is_planned: IsPlanned<'_>,
        refuses_all: bool,
    ) -> Option<Diagnostic> {
        let mut left_out: Vec<String> = (self.0.borrow().iter())
            .filter(|(to, from)| refuses_all || to.resource.type_name != from.resource.type_name)
            .filter(|(to, _)| {
                to.is_managed() && state.instances.contains_key(to) && !is_planned(to)
            })
            .map(|(to, from)| format!("\n  - {from} to {to}"))
            .collect();
        left_out.sort();
        let list = left_out.concat();
        let detail = format!("These instances have moved, but are left out of this plan:{list}");
        let problem = Diagnostic::error("Moved resource instances excluded by targeting", detail);
        let hint = "Include both addresses of each in the targets, or plan without targets.";
        (!list.is_empty()).then(|| problem.hint(hint))
    }
}
