//! Evaluates `prevent_destroy`, also for an instance whose module instance is no longer declared.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use trueup_config::{ModuleId, Reference, Referent};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Expr, Failure, Scope, Traversal};
use trueup_model::{InstanceAddress, InstanceKey, ModuleAddress, ModuleStep};
use trueup_value::{Type, Value};

use crate::evaluation::{Evaluation, Iteration, ModuleInstance, ModuleScope, ModuleTree};

const INVALID: &str = "Invalid value for prevent_destroy";

/// Whether `expr` forbids a destroy. Returns `None` if its value is null or unknown, which is an
/// error only once a destroy is planned.
pub(crate) fn evaluate(expr: &Expr, scope: &dyn Scope) -> Result<Option<bool>, Diagnostics> {
    let value = expr.evaluate(scope)?;
    let (detail, hint) = match value.convert(&Type::Bool) {
        _ if value.marks().ephemeral => (
            "The value is ephemeral, so it could differ between the plan and the apply.",
            "Derive it from values that are not ephemeral.",
        ),
        _ if value.marks().sensitive => (
            "The value is sensitive, and the plan would reveal it.",
            "If it is no secret, wrap it in nonsensitive().",
        ),
        Ok(flag) => return Ok(flag.as_bool()),
        Err(_) => ("The value must be true or false.", "Write a condition, or a bool variable."),
    };
    Err(Diagnostic::error(INVALID, detail).at(expr.span()).hint(hint).into())
}

/// Whether an instance in the state is protected. If that cannot be determined, the result is the
/// error to report in place of destroying the instance.
pub(crate) fn of_instance(
    evaluation: &Evaluation,
    address: &InstanceAddress,
) -> Result<bool, Diagnostic> {
    let graph = &evaluation.graph;
    let block = graph.find(&address.block()).and_then(|id| graph.resource(id));
    let Some(expr) = block.and_then(|(_, it)| it.prevent_destroy.as_ref()) else {
        return Ok(false);
    };
    let (declared, missing) = innermost_declared(evaluation, &address.module);
    let depth = Cell::new(0);
    let scope = scope_below(evaluation, &declared, missing, &depth);
    evaluate(expr, &*scope).map_err(|problems| problems[0].clone())?.ok_or_else(|| {
        let detail = format!(
            "The plan would destroy {address}, whose prevent_destroy is null or not known."
        );
        Diagnostic::error(INVALID, detail).at(expr.span()).hint(match missing {
            [] => "Give it a value that is known, or leave the resource out with -exclude.",
            _ => "Its module instance is no longer declared, so each.value and the module's resources are unknown. Give it a value that does not depend on them.",
        })
    })
}

/// Follows a module address as far as its instances are declared. Also returns the other steps.
fn innermost_declared<'a>(
    evaluation: &Evaluation,
    address: &'a ModuleAddress,
) -> (Rc<ModuleInstance>, &'a [ModuleStep]) {
    let Evaluation { graph, modules, .. } = evaluation;
    let (mut declared, mut missing) = (modules.root().clone(), &address.0[..]);
    while let [step, rest @ ..] = missing {
        // A targeted destroy also removes objects in modules that the plan has not visited.
        let call = modules.call(&declared, graph.config[declared.id].children[&step.name]);
        call.inspect(|call| _ = evaluation.evaluate(call));
        let Some(child) = modules.child(&declared, step) else { break };
        (declared, missing) = (child, rest);
    }
    (declared, missing)
}

/// The scope of the module instance that the `missing` steps lead to from `declared`.
fn scope_below<'a>(
    evaluation: &'a Evaluation,
    declared: &Rc<ModuleInstance>,
    missing: &[ModuleStep],
    depth: &'a Cell<usize>,
) -> Box<dyn Scope + 'a> {
    let graph = &evaluation.graph;
    let mut scope: Box<dyn Scope + 'a> = Box::new(evaluation.scope(declared));
    let mut module = declared.id;
    for step in missing {
        module = graph.config[module].children[&step.name];
        let detached = ModuleTree::detached(graph, module, ModuleAddress::default());
        scope = Box::new(UndeclaredModule {
            evaluation,
            module,
            caller: InstanceOfCall { scope, key: step.key.clone() },
            constants: evaluation.scope(&detached),
            named: RefCell::default(),
            depth,
        });
    }
    scope
}

/// The scope of a module instance that the call's `count`, `for_each` or `enabled` no longer
/// declares. Its variables have what the call would pass, and its resources are unknown.
struct UndeclaredModule<'a> {
    evaluation: &'a Evaluation,
    module: ModuleId,
    caller: InstanceOfCall<'a>,
    /// This serves functions, and names such as `path.module`.
    constants: ModuleScope<'a>,
    /// The variables and local values evaluated so far.
    named: RefCell<HashMap<Referent, Value>>,
    /// The length of the chain of references that is being evaluated.
    depth: &'a Cell<usize>,
}

/// A value at the end of a longer chain of references is unknown, so that the stack cannot overflow.
const MAX_CHAIN: usize = 100;

impl UndeclaredModule<'_> {
    fn named_value(&self, referent: &Referent) -> Value {
        if let Some(known) = self.named.borrow().get(referent) {
            return known.clone();
        }
        let depth = self.depth.replace(self.depth.get() + 1);
        let value = (depth < MAX_CHAIN).then(|| self.compute(referent)).flatten();
        self.depth.set(depth);
        let value = value.unwrap_or_else(|| Value::unknown(Type::Dynamic));
        self.named.borrow_mut().insert(referent.clone(), value.clone());
        value
    }

    fn compute(&self, referent: &Referent) -> Option<Value> {
        let config = &self.evaluation.graph.config;
        let module = &config[self.module].module;
        match referent {
            Referent::Local(name) => module.locals.get(name)?.expr.evaluate(self).ok(),
            Referent::Variable(name) => {
                let argument = config.call(self.module)?.arguments.get(name);
                let given = argument.map(|it| it.expr.evaluate(&self.caller)).transpose().ok()?;
                module.variables.get(name)?.prepare(given).ok()
            }
            _ => None,
        }
    }
}

impl Scope for UndeclaredModule<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let reference = Reference::parse(traversal)?;
        match &reference.referent {
            it @ (Referent::Variable(_)
            | Referent::Local(_)
            | Referent::Resource(_)
            | Referent::ModuleCall(_)) => Ok((self.named_value(it), reference.steps)),
            _ => self.constants.resolve(traversal),
        }
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.constants.call(name, arguments)
    }
}

/// The scope of a module call's arguments, for an instance of which only the key is known.
struct InstanceOfCall<'a> {
    scope: Box<dyn Scope + 'a>,
    key: InstanceKey,
}

impl Scope for InstanceOfCall<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let reference = Reference::parse(traversal)?;
        let value = match (&reference.referent, Iteration::of_key(&self.key)) {
            (Referent::CountIndex, Iteration::Count(key))
            | (Referent::EachKey, Iteration::Each(key, _)) => key,
            (Referent::CountIndex | Referent::EachKey | Referent::EachValue, _) => {
                Value::unknown(Type::Dynamic)
            }
            _ => return self.scope.resolve(traversal),
        };
        Ok((value, reference.steps))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.scope.call(name, arguments)
    }
}
