//! The instances of a block in a sketch, and whether they are sure to exist.

use std::rc::Rc;

use trueup_config::Repetition;
use trueup_diagnostic::Diagnostic;
use trueup_model::InstanceKey;
use trueup_value::{Marks, Origin, Type, Value};

use super::{EmptyBlocks, Sketcher};
use crate::MAX_INSTANCES;
use crate::evaluation::{Certainty, Expansion, Iteration, Place, Spot};

/// The key of the stand-in for a `for_each`. Expressions see an unknown one.
const ANY_KEY: &str = "*";

/// A block whose instances depend on something unknown.
pub(super) struct Doubt {
    /// Marks the block's value, so that a `count` which is made from that is doubted too.
    origin: Origin,
    /// What `each` means in its stand-in.
    each: Option<Iteration>,
}

impl Sketcher {
    /// Settles the instances of a resource or a module call.
    pub(super) fn expand(&self, spot: &Spot) -> Result<Expansion, Diagnostic> {
        let repetition = self.evaluation.repetition(spot);
        let expansion = match repetition.expr() {
            Some(expr) => {
                let value = self.evaluate(expr, &spot.place, Iteration::None);
                self.choose(spot, &repetition, &value)
            }
            None => Expansion::Single,
        };
        self.expanded.set(self.expanded.get().saturating_add(expansion.len()));
        if self.expanded.get() > MAX_INSTANCES {
            let detail = format!("One configuration can have at most {MAX_INSTANCES} instances.");
            return Err(Diagnostic::error("Too many instances", detail)
                .at(self.evaluation.outline.nodes[spot.node].span)
                .hint("Check the value, or split the configuration."));
        }
        spot.slot().expansion = Some(Ok((expansion.clone(), Certainty::Final)));
        Ok(expansion)
    }

    fn choose(&self, spot: &Spot, repetition: &Repetition, value: &Value) -> Expansion {
        let written = Expansion::of(repetition, value.clone()).unwrap_or_else(|problem| {
            let problem = problem.at(repetition.expr().map(|it| it.span()));
            self.note_failures(problem.into(), self.is_sure(&spot.place));
            Expansion::Unknown
        });
        let is_open = matches!(written, Expansion::Unknown) || self.is_doubtful(value.marks());
        let is_empty = written.len() == 0;
        if !is_open {
            self.has_empty_blocks.set(self.has_empty_blocks.get() || is_empty);
            if !is_empty || self.empty == EmptyBlocks::Omit {
                return written;
            }
        }
        let (expansion, each) = match repetition {
            _ if !is_empty => (written, None),
            Repetition::Count(_) => (Expansion::Count(1), None),
            Repetition::ForEach(_) => {
                let (key, element) = self.identities.any_element(value);
                let all = Value::object([(ANY_KEY, element.clone())]);
                (Expansion::Each(all), Some(Iteration::Each(key, Some(element))))
            }
            Repetition::Enabled(_) | Repetition::Single => (Expansion::Single, None),
        };
        let origin = self.identities.origin();
        self.doubtful.borrow_mut().insert(origin);
        self.doubts.borrow_mut().insert(spot.clone(), Doubt { origin, each });
        expansion
    }

    /// `count` and `each` in one instance of a block.
    pub(super) fn iteration(&self, spot: &Spot, key: &InstanceKey) -> Iteration {
        let own = self.doubts.borrow().get(spot).map(|doubt| doubt.each.clone());
        match (own, self.evaluation.iteration(spot, key)) {
            (Some(Some(each)), _) => each,
            // It repeats over another block's stand-in.
            (Some(None), Iteration::Each(key, value)) if key.as_str() == Some(ANY_KEY) => {
                Iteration::Each(self.identities.input(Type::String), value)
            }
            (_, usual) => usual,
        }
    }

    pub(super) fn doubt_marks(&self, spot: &Spot) -> Marks {
        self.doubts.borrow().get(spot).map(|it| Marks::from_origin(it.origin)).unwrap_or_default()
    }

    /// Whether a value with these marks is made from a block whose instances are not sure.
    pub(super) fn is_doubtful(&self, marks: &Marks) -> bool {
        let doubtful = self.doubtful.borrow();
        marks.origins.to_set().iter().any(|origin| doubtful.contains(origin))
    }

    pub(super) fn is_sure(&self, place: &Rc<Place>) -> bool {
        let Some(parent) = &place.parent else { return true };
        let call = self.evaluation.call_of(parent, place.module);
        call.is_none_or(|call| !self.doubts.borrow().contains_key(&call)) && self.is_sure(parent)
    }
}
