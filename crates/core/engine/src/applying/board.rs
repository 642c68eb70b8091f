use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use trueup_model::plan::Plan;
use trueup_model::{Action, InstanceAddress, Mode, Progress, ProviderAddress, Results};
use trueup_value::{Path, Str, Value};

/// The value of each instance, as far as the apply has got.
pub(super) struct Board {
    progress: RefCell<HashMap<InstanceAddress, Progress>>,
    /// The replacements that delete their old objects.
    destroyed: HashSet<InstanceAddress>,
    waiting: HashSet<String>,
    known_outputs: HashMap<Str, Value>,
    assumed: HashMap<ProviderAddress, Vec<(Path, Value)>>,
}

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
        let waiting = plan.waiting.iter().map(|it| it.subject.clone()).collect();
        let known = plan.outputs.iter().filter(|output| output.after.is_wholly_known());
        let known_outputs = known.map(|it| (it.name.clone(), it.after.clone())).collect();
        let destroyed =
            plan.changes.iter().filter(|it| it.action.is_replace() && !it.lifecycle.retains);
        let destroyed = destroyed.map(|change| change.address.instance.clone()).collect();
        let assumed =
            plan.assumptions.iter().map(|it| (it.provider.clone(), it.values.clone())).collect();
        Self {
            progress: RefCell::new(values.collect()),
            destroyed,
            waiting,
            known_outputs,
            assumed,
        }
    }

    pub(super) fn set(&self, address: &InstanceAddress, progress: Progress) {
        self.progress.borrow_mut().insert(address.clone(), progress);
    }
}

impl Results for Board {
    fn get(&self, address: &InstanceAddress) -> Option<Progress> {
        self.progress.borrow().get(address).cloned()
    }

    fn destroys(&self, address: &InstanceAddress) -> bool {
        self.destroyed.contains(address)
    }

    fn promised(&self, output: &str) -> Option<Value> {
        self.known_outputs.get(output).cloned()
    }

    fn assumed_settings(&self, provider: &ProviderAddress) -> Option<&[(Path, Value)]> {
        self.assumed.get(provider).map(Vec::as_slice)
    }

    fn is_waiting(&self, subject: &str) -> bool {
        self.waiting.contains(subject)
    }
}
