//! The scope of expressions in a static evaluation. It wraps the ordinary scope of a module, and
//! adds placeholders and the identities of unknown values.

use std::cell::{Cell, RefCell};

use trueup_config::{Reference, Referent};
use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::{Expr, Failure, Memo, Scope, Traversal, traverse};
use trueup_model::InstanceKey;
use trueup_value::{Marks, Type, Value};

use super::call_identities::CallIdentities;
use super::identities::Identities;
use super::uncertain_blocks::UncertainBlocks;
use crate::evaluation::ModuleScope;

/// The state that all the scopes of one static evaluation share.
pub(super) struct StaticScopes {
    pub identities: Identities,
    pub uncertain: UncertainBlocks,
    calls: CallIdentities,
    /// The ordinary memo cannot be shared, because here unknown results carry identities.
    memo: Memo,
    /// The value of `terraform.workspace`, which is unknown because any workspace may be used.
    workspace: Value,
}

impl StaticScopes {
    pub(super) fn new(uncertain: UncertainBlocks) -> Self {
        let (identities, memo) = (Identities::default(), Memo::new(trueup_functions::is_pure));
        let workspace = identities.new_input(Type::String);
        Self { identities, uncertain, calls: CallIdentities::default(), memo, workspace }
    }

    pub(super) fn wrap<'a>(&'a self, module: ModuleScope<'a>) -> StaticScope<'a> {
        let (resolved, saw_unknown_dynamic, adds_placeholders) = Default::default();
        StaticScope { shared: self, module, resolved, saw_unknown_dynamic, adds_placeholders }
    }
}

pub(super) struct StaticScope<'a> {
    shared: &'a StaticScopes,
    module: ModuleScope<'a>,
    /// The span and value of each reference that has been resolved in this scope.
    resolved: RefCell<Vec<(Span, Value)>>,
    /// Whether a `dynamic` block has had an unknown `for_each` in this scope.
    saw_unknown_dynamic: Cell<bool>,
    /// Whether such a `dynamic` block generates one placeholder block, instead of being unknown.
    adds_placeholders: bool,
}

impl StaticScope<'_> {
    /// If a `dynamic` block was left unknown, returns a scope in which it gets a placeholder.
    pub(super) fn with_placeholder_blocks(self) -> Option<Self> {
        self.saw_unknown_dynamic.get().then_some(Self { adds_placeholders: true, ..self })
    }

    /// Drops the failures of expressions that read an uncertain block. Such an expression might
    /// well succeed with the block's real instances, of which there may be more than one.
    pub(super) fn certain_failures(&self, failures: Diagnostics) -> Diagnostics {
        let resolved = self.resolved.borrow();
        let reads_uncertain = |at: Span| {
            let overlaps =
                |it: &Span| it.file == at.file && it.start <= at.end && at.start <= it.end;
            let mut read = resolved.iter().filter(|(span, _)| overlaps(span));
            read.any(|(_, value)| self.shared.uncertain.affects(&value.deep_marks()))
        };
        failures.into_iter().filter(|it| !it.span.is_some_and(reads_uncertain)).collect()
    }

    /// The marks of every value that `expr` refers to.
    pub(super) fn referenced_marks(&self, expr: &Expr) -> Marks {
        let values = expr.variables().into_iter().filter_map(|traversal| {
            let (whole, taken) = self.resolve(traversal).ok()?;
            Some(traverse(whole.clone(), traversal.steps.get(taken..)?).unwrap_or(whole))
        });
        values.map(|value| value.deep_marks()).collect()
    }
}

impl Scope for StaticScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let (value, taken) = self.module.resolve(traversal)?;
        self.resolved.borrow_mut().push((traversal.span(), value.clone()));
        let Ok(reference) = Reference::parse(traversal) else { return Ok((value, taken)) };
        if reference.referent == Referent::Workspace {
            return Ok((self.shared.workspace.clone(), taken));
        }
        // Any literal key selects a block's placeholder, since it stands for every instance.
        let is_placeholder = reference.key != InstanceKey::None
            && value.known_length() == Some(1)
            && self.shared.uncertain.affects(value.marks());
        let only = value.children().next().filter(|_| is_placeholder);
        let only = only.map(|it| (it.clone().with_marks(value.marks()), taken + 1));
        Ok(only.unwrap_or((value, taken)))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        let result = self.module.call(name, arguments.clone())?;
        Ok(self.shared.calls.identify(&self.shared.identities, name, &arguments, result))
    }

    fn any_element(&self, collection: &Value) -> Option<(Value, Value)> {
        self.saw_unknown_dynamic.set(true);
        self.adds_placeholders.then(|| self.shared.identities.any_element(collection))
    }

    fn memo(&self) -> Option<&Memo> {
        Some(&self.shared.memo)
    }
}
