//! The attributes that shaped a plan, so that drift in others need not be shown.

use std::collections::{BTreeSet, HashSet};

use trueup_config::ModuleId;
use trueup_model::InstanceAddress;
use trueup_value::Path;

use super::Planning;
use crate::evaluation::Spot;
use crate::outline::Cause;

impl Planning {
    /// What the changing resources and the root's outputs read, directly or through named values.
    pub(super) fn relevant(&self) -> Vec<(InstanceAddress, Path)> {
        let (evaluation, outline) = (&self.evaluation, &self.evaluation.outline);
        let outputs =
            outline.names(ModuleId::ROOT).outputs.values().filter(|id| self.selection.covers(**id));
        let mut waiting: Vec<Spot> = outputs.map(|id| evaluation.root.spot(*id)).collect();
        for (id, modules) in self.pending.borrow().iter() {
            waiting.extend(
                modules.iter().filter_map(|it| evaluation.place(it)).map(|it| it.spot(*id)),
            );
        }
        let (mut seen, mut found) = (HashSet::new(), BTreeSet::new());
        while let Some(spot) = waiting.pop() {
            for (id, key, path) in &outline.nodes[spot.node].reads {
                let place = spot.place.enclosing(outline.nodes[*id].module);
                let subject = place.and_then(|place| evaluation.subject(&place.spot(*id)).ok());
                found.extend(subject.map(|subject| (subject.address(key), path.clone())));
            }
            for (need, cause) in evaluation.needs(&spot) {
                let is_value = cause == Cause::Referenced && outline.resource(need.node).is_none();
                if is_value && seen.insert((std::rc::Rc::as_ptr(&need.place), need.node)) {
                    waiting.push(need);
                }
            }
        }
        found.into_iter().collect()
    }
}
