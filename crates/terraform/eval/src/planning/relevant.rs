//! The attributes that shaped a plan, so that drift in others need not be shown.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_model::{InstanceAddress, Mode, Planner, ProgramOutcome};
use trueup_value::Path;

use super::Planning;
use crate::evaluation::Spot;
use crate::outline::Kind;

impl Planning {
    /// What the changing resources and outputs read, directly or through other values.
    pub(super) fn relevant(
        &self,
        planner: &dyn Planner,
        outcome: &ProgramOutcome,
    ) -> Vec<(InstanceAddress, Path)> {
        let (evaluation, outline) = (&self.evaluation, &self.evaluation.outline);
        let whole = |spot| (spot, Path::default());
        let mut changing = self.changing_resources(planner);
        changing.extend(self.changing_outputs(planner, outcome));
        let mut waiting: Vec<_> = changing.into_iter().map(whole).collect();
        let (mut seen, mut found) = (HashSet::new(), BTreeSet::new());
        while let Some((spot, part)) = waiting.pop() {
            if !seen.insert((Rc::as_ptr(&spot.place), spot.node, part.clone())) {
                continue;
            }
            let node = &outline.nodes[spot.node];
            let near = |id: usize| Some(spot.place.enclosing(outline.nodes[id].module)?.spot(id));
            let (reads, sources) = match part.0.is_empty() {
                true => (node.reads.clone(), node.sources.clone()),
                false => outline.behind(spot.node, &part),
            };
            for (id, key, path) in reads {
                let Some(read) = near(id) else { continue };
                found.extend(
                    evaluation.subject(&read).ok().map(|it| (it.address(&key), path.clone())),
                );
                waiting.push((read, path));
            }
            let sources = sources.into_iter().filter_map(near).chain(self.exported(&spot));
            waiting.extend(sources.map(whole));
        }
        found.into_iter().collect()
    }

    /// The outputs that a reference to a module call stands for.
    fn exported(&self, spot: &Spot) -> Vec<Spot> {
        let outline = &self.evaluation.outline;
        let (module, outputs): (_, Vec<_>) = match &outline.nodes[spot.node].kind {
            Kind::Export(module, name) => (*module, vec![&outline.names(*module).outputs[name]]),
            Kind::Close(module) => (*module, outline.names(*module).outputs.values().collect()),
            _ => return Vec::new(),
        };
        let places = self.evaluation.children(&spot.place, module);
        places.values().flat_map(|place| outputs.iter().map(|id| place.spot(**id))).collect()
    }

    fn changing_resources(&self, planner: &dyn Planner) -> Vec<Spot> {
        let evaluation = &self.evaluation;
        let spot = |id, module: &_| Some(evaluation.place(module)?.spot(id));
        let block_of =
            |it: &InstanceAddress| spot(evaluation.outline.find(&it.block())?, &it.module);
        match self.mode {
            Mode::RefreshOnly => Vec::new(),
            Mode::Normal => (self.pending.borrow().iter())
                .flat_map(|(id, modules)| modules.iter().filter_map(|module| spot(*id, module)))
                .chain(evaluation.ephemerals().iter().filter_map(|(it, _)| block_of(it)))
                .collect(),
            Mode::Destroy => (planner.recorded().iter())
                .filter(|it| planner.record(it).is_some_and(|(_, all)| self.may_remove(it, &all)))
                .filter_map(block_of)
                .collect(),
        }
    }

    /// The state holds no output of a child module, so in a whole plan each counts as changing,
    /// unless it is null.
    fn changing_outputs(&self, planner: &dyn Planner, outcome: &ProgramOutcome) -> Vec<Spot> {
        let outline = &self.evaluation.outline;
        let mut spots = Vec::new();
        for module in outline.config.modules.iter().map(|it| it.id) {
            for (name, id) in &outline.names(module).outputs {
                let changes = match module {
                    ModuleId::ROOT if self.mode == Mode::Destroy => true,
                    ModuleId::ROOT => {
                        outcome.outputs.get(name).is_some_and(|it| planner.changes_output(name, it))
                    }
                    _ => !self.selection.is_partial() && self.mode != Mode::Destroy,
                };
                if changes && self.selection.covers(*id) {
                    let is_idle = |spot: &Spot| {
                        let is_null = matches!(spot.held(), Some(Ok((it, _))) if it.is_null());
                        is_null && module != ModuleId::ROOT
                    };
                    spots.extend(self.evaluation.spots(*id).into_iter().filter(|it| !is_idle(it)));
                }
            }
        }
        spots
    }
}
