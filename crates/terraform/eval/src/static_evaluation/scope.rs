//! What names mean in a sketch, where that is not what they mean in a plan.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use trueup_config::{Reference, Referent};
use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::{Expr, Failure, Memo, Scope, Traversal, traverse};
use trueup_model::InstanceKey;
use trueup_value::{Marks, Value};

use super::Sketcher;
use crate::evaluation::{Iteration, ModuleScope, Place};

pub(super) struct SketchScope<'a> {
    sketcher: &'a Sketcher,
    module: ModuleScope<'a>,
    /// What each reference so far has led to.
    resolved: RefCell<Vec<(Span, Value)>>,
    /// A `dynamic` block has had an unknown `for_each`.
    is_folded: Cell<bool>,
    unfolds: bool,
}

impl Sketcher {
    pub(super) fn scope(&self, place: &Rc<Place>, iteration: Iteration) -> SketchScope<'_> {
        SketchScope {
            sketcher: self,
            module: self.evaluation.scope(place).with_iteration(iteration),
            resolved: RefCell::default(),
            is_folded: Cell::new(false),
            unfolds: false,
        }
    }
}

impl SketchScope<'_> {
    /// If a `dynamic` block was left unknown, a scope in which it has a stand-in.
    pub(super) fn unfolding(self) -> Option<Self> {
        self.is_folded.get().then_some(Self { unfolds: true, ..self })
    }

    /// Leaves out the failures in what reads a stand-in, which may stand for more instances than one.
    pub(super) fn real(&self, failures: Diagnostics) -> Diagnostics {
        let resolved = self.resolved.borrow();
        let reads_stand_in = |at: Span| {
            let mut near = resolved
                .iter()
                .filter(|(it, _)| it.file == at.file && it.start <= at.end && at.start <= it.end);
            near.any(|(_, value)| self.sketcher.is_doubtful(&value.deep_marks()))
        };
        failures.into_iter().filter(|it| !it.span.is_some_and(reads_stand_in)).collect()
    }

    /// The marks of all that `expr` refers to.
    pub(super) fn mentioned(&self, expr: &Expr) -> Marks {
        let values = expr.variables().into_iter().filter_map(|traversal| {
            let (whole, taken) = self.resolve(traversal).ok()?;
            Some(traverse(whole.clone(), traversal.steps.get(taken..)?).unwrap_or(whole))
        });
        values.map(|value| value.deep_marks()).collect()
    }
}

impl Scope for SketchScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let (value, taken) = self.module.resolve(traversal)?;
        self.resolved.borrow_mut().push((traversal.span(), value.clone()));
        let Ok(reference) = Reference::parse(traversal) else { return Ok((value, taken)) };
        if reference.referent == Referent::Workspace {
            return Ok((self.sketcher.workspace.clone(), taken));
        }
        // A stand-in answers to every key.
        let is_stand_in = reference.key != InstanceKey::None
            && value.known_length() == Some(1)
            && self.sketcher.is_doubtful(value.marks());
        let only = value.children().next().filter(|_| is_stand_in);
        let only = only.map(|it| (it.clone().with_marks(value.marks()), taken + 1));
        Ok(only.unwrap_or((value, taken)))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        let Sketcher { results, identities, .. } = self.sketcher;
        let result = self.module.call(name, arguments.clone())?;
        Ok(results.named(identities, name, &arguments, result))
    }

    fn any_element(&self, collection: &Value) -> Option<(Value, Value)> {
        self.is_folded.set(true);
        self.unfolds.then(|| self.sketcher.identities.any_element(collection))
    }

    fn memo(&self) -> Option<&Memo> {
        Some(&self.sketcher.memo)
    }
}
