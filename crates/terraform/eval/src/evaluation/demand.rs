//! Evaluating a node after all that it needs, and dropping what turns out to be out of date.

use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_model::{Halted, InstanceAddress, Mode, ModuleAddress, ResourceMode};
use trueup_value::{Type, Value};

use super::place::{Held, drop_provisional};
use super::{Certainty, Children, Evaluation, Place, Spot, Stage};
use crate::outline::{Cause, Kind};

/// An ephemeral resource that has to be opened before evaluation can go on.
struct Unopened(Spot);

impl Evaluation {
    /// What a node has edges to. Those into a module call appear once the call has instances.
    pub(crate) fn needs(&self, spot: &Spot) -> Vec<(Spot, Cause)> {
        let mut found = Vec::new();
        for edge in
            self.outline.nodes[spot.node].edges.iter().filter(|it| it.cause != Cause::Provider)
        {
            let module = self.outline.nodes[edge.to].module;
            let need = |place: &Rc<Place>| (place.spot(edge.to), edge.cause);
            match spot.place.enclosing(module) {
                Some(place) => found.push(need(place)),
                None => found.extend(self.children(&spot.place, module).values().map(need)),
            }
        }
        found
    }

    /// The node in `parent` that makes the instances of `module`.
    pub(crate) fn call_of(&self, parent: &Rc<Place>, module: ModuleId) -> Option<Spot> {
        Some(parent.spot(self.outline.names(module).expand?))
    }

    pub(crate) fn children(&self, parent: &Rc<Place>, module: ModuleId) -> Children {
        let call = self.call_of(parent, module);
        call.and_then(|call| self.children.borrow().get(&call).cloned()).unwrap_or_default()
    }

    /// An instance of a module, if it has been made.
    pub(crate) fn place(&self, address: &ModuleAddress) -> Option<Rc<Place>> {
        address.0.iter().try_fold(self.root.clone(), |place, step| {
            let module = *self.outline.config[place.module].children.get(&step.name)?;
            self.children(&place, module).get(&step.key).cloned()
        })
    }

    /// An instance of a module, with the calls on the way evaluated. `None` if there is no such one.
    pub(crate) async fn reach(&self, address: &ModuleAddress) -> Result<Option<Rc<Place>>, Halted> {
        let mut place = self.root.clone();
        for step in address.0.iter() {
            let module = self.outline.config[place.module].children.get(&step.name).copied();
            let call = module.and_then(|module| self.call_of(&place, module));
            let Some((module, call)) = module.zip(call) else { return Ok(None) };
            self.obtain(&call).await?;
            let Some(child) = self.children(&place, module).get(&step.key).cloned() else {
                return Ok(None);
            };
            place = child;
        }
        Ok(Some(place))
    }

    /// Evaluates a node, opening the ephemeral resources on the way.
    pub(crate) async fn obtain(&self, spot: &Spot) -> Result<(), Halted> {
        while let Err(Unopened(ephemeral)) = self.force(vec![spot.clone()]) {
            Box::pin(self.open_block(&ephemeral, false)).await;
        }
        spot.held().ok_or(Halted)?.map(drop)
    }

    /// Evaluates all that a node needs. That stays held until the caller next awaits something.
    pub(crate) async fn prepare(&self, spot: &Spot) -> Result<Certainty, Halted> {
        if self.prepared.borrow().contains(spot) {
            return Ok(Certainty::Final);
        }
        while let Err(Unopened(ephemeral)) = self.force(self.missing(spot)) {
            Box::pin(self.open_block(&ephemeral, false)).await;
        }
        let certainty = self.standing(spot)?;
        if certainty == Certainty::Final {
            self.prepared.borrow_mut().insert(spot.clone());
        }
        Ok(certainty)
    }

    /// The value of a node, which is unknown if it cannot be had.
    pub(crate) fn value(&self, spot: &Spot) -> Value {
        let held = spot.held().or_else(|| self.force(vec![spot.clone()]).ok().and(spot.held()));
        held.and_then(Result::ok).map_or_else(|| Value::unknown(Type::Dynamic), |(value, _)| value)
    }

    fn missing(&self, spot: &Spot) -> Vec<Spot> {
        self.needs(spot).into_iter().map(|(need, _)| need).filter(|it| !it.is_held()).collect()
    }

    fn force(&self, mut wanted: Vec<Spot>) -> Result<(), Unopened> {
        while let Some(spot) = wanted.pop() {
            if spot.is_held() {
                continue;
            }
            let missing = self.missing(&spot);
            if !missing.is_empty() {
                wanted.push(spot);
                wanted.extend(missing);
            } else if self.must_open(&spot) {
                return Err(Unopened(spot));
            } else {
                spot.hold(self.settle(&spot));
            }
        }
        Ok(())
    }

    fn must_open(&self, spot: &Spot) -> bool {
        let mode = self.outline.resource(spot.node).map(|(_, block)| block.address.mode);
        mode == Some(ResourceMode::Ephemeral) && matches!(self.stage, Stage::Apply(..))
    }

    /// The certainty of all that a node needs, which is held.
    pub(crate) fn standing(&self, spot: &Spot) -> Result<Certainty, Halted> {
        self.needs(spot)
            .iter()
            .try_fold(Certainty::Final, |all, (need, _)| Ok(all.max(need.held().ok_or(Halted)??.1)))
    }

    /// As `standing`, for a caller that will hold something made from what the node needs.
    pub(super) fn subscribe(&self, spot: &Spot) -> Result<Certainty, Halted> {
        let certainty = self.standing(spot)?;
        if certainty == Certainty::Provisional {
            for (need, _) in self.needs(spot) {
                if matches!(need.held(), Some(Ok((_, Certainty::Provisional)))) {
                    self.readers.borrow_mut().entry(need).or_default().push(spot.clone());
                }
            }
        }
        Ok(certainty)
    }

    /// Drops every provisional value that was made from this instance's planned one.
    pub(crate) fn revise(&self, address: &InstanceAddress) {
        let node = self.outline.find(&address.block());
        let Some((place, node)) = self.place(&address.module).zip(node) else { return };
        let mut stale = vec![place.spot(node)];
        // A broken postcondition takes back even a final value.
        if let Some(Ok((_, Certainty::Final))) = stale[0].slot().value.take() {
            self.prepared.take();
        }
        while let Some(spot) = stale.pop() {
            for reader in self.readers.borrow_mut().remove(&spot).unwrap_or_default() {
                drop_provisional(&mut reader.slot().expansion);
                if drop_provisional(&mut reader.slot().value) {
                    stale.push(reader);
                }
            }
        }
    }

    fn settle(&self, spot: &Spot) -> Held<Value> {
        if self.outline.resource(spot.node).is_some() {
            return self.block_value(spot);
        }
        let certainty = self.subscribe(spot)?;
        let scope = self.scope(&spot.place).with_certainty(certainty);
        let nothing = Value::null(Type::Dynamic);
        let result = match &self.outline.nodes[spot.node].kind {
            Kind::Variable(name) => self.variable(spot, name, scope),
            Kind::Local(name) => scope.module().locals[name].expr.evaluate(&scope),
            Kind::Output(name) => self.output(spot, name, &scope),
            Kind::Expand(module) => {
                return self.expand(spot, *module).map(|()| (nothing, certainty));
            }
            Kind::Export(module, name) => Ok(self.call_value(spot, *module, Some(name))),
            Kind::Close(module) => Ok(self.call_value(spot, *module, None)),
            Kind::Check(name) => self.check(spot, name, &scope).map(|()| nothing),
            Kind::Provider(_) | Kind::Import(_) | Kind::Resource(_) => Ok(nothing),
        };
        self.accept(result, certainty, || Value::unknown(Type::Dynamic))
    }

    /// Reports a failure, unless it is provisional. Validation goes on past it, to find more.
    pub(super) fn accept<T>(
        &self,
        result: Result<T, trueup_diagnostic::Diagnostics>,
        certainty: Certainty,
        stand_in: impl FnOnce() -> T,
    ) -> Held<T> {
        match result {
            Ok(made) => Ok((made, certainty)),
            Err(_) if certainty == Certainty::Provisional => Ok((stand_in(), certainty)),
            Err(problems) => match (self.halt(problems), &self.stage) {
                (_, Stage::Validate) => Ok((stand_in(), certainty)),
                (halted, _) => Err(halted),
            },
        }
    }

    pub(crate) fn mode(&self) -> Option<Mode> {
        match self.stage {
            Stage::Plan(mode) | Stage::Apply(mode, _) => Some(mode),
            Stage::Validate | Stage::Console(_) => None,
        }
    }
}
