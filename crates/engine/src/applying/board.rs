use std::cell::RefCell;
use std::collections::HashMap;

use trueup_model::{Action, InstanceAddress, Mode, Progress, Results};
use trueup_plan::Plan;

/// The value of each instance, as far as the apply has got.
pub(super) struct Board(RefCell<HashMap<InstanceAddress, Progress>>);

impl Board {
    pub(super) fn new(plan: &Plan) -> Self {
        let current = plan.changes.iter().filter(|change| change.address.deposed.is_none());
        let values = current.filter_map(|change| {
            let (before, after) = (&change.before.value, &change.after.value);
            let progress = match change.action {
                _ if plan.mode == Mode::Destroy || change.action == Action::NoOp => {
                    (!before.is_null()).then(|| Progress::Done(before.clone()))?
                }
                Action::Delete | Action::Forget => return None,
                _ => Progress::Pending(after.clone()),
            };
            Some((change.address.instance.clone(), progress))
        });
        Self(RefCell::new(values.collect()))
    }

    pub(super) fn set(&self, address: &InstanceAddress, progress: Progress) {
        self.0.borrow_mut().insert(address.clone(), progress);
    }
}

impl Results for Board {
    fn get(&self, address: &InstanceAddress) -> Option<Progress> {
        self.0.borrow().get(address).cloned()
    }
}
