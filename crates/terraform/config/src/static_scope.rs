//! Evaluation of what must be known while loading: module sources and the backend.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_functions::{Context, Phase};
use trueup_hcl::{Expr, Failure, Scope, Traversal};
use trueup_value::{Str, Type, Value};

use crate::root_values::no_value;
use crate::{Module, ModuleCall, Reference, Referent, RootValues};

/// The longest chain of variables and local values that refer to one another.
const MAX_CHAIN: usize = 100;

/// The inputs of static evaluation that are the same for all modules.
pub(crate) struct StaticInputs<'a> {
    values: &'a RootValues,
    workspace: &'a str,
    functions: Context,
    cwd: String,
    /// The length of the chain of references that is being evaluated.
    depth: Cell<usize>,
}

impl<'a> StaticInputs<'a> {
    pub(crate) fn new(
        values: &'a RootValues,
        workspace: &'a str,
        dir: &Path,
        sources: &Sources,
    ) -> Self {
        let cwd = std::path::absolute(dir).unwrap_or_default().to_string_lossy().into();
        let functions = Context::new(dir, sources.clone(), Phase::Plan);
        Self { values, workspace, functions, cwd, depth: Cell::new(0) }
    }
}

type NamedResult = Result<Value, Diagnostic>;

/// The scope for static evaluation in one node of the module tree.
pub(crate) struct StaticScope<'a> {
    pub module: &'a Module,
    pub caller: Option<(&'a StaticScope<'a>, &'a ModuleCall)>,
    inputs: &'a StaticInputs<'a>,
    /// The variables and local values evaluated so far. An entry is `None` while it is being
    /// evaluated, which is how a cycle is detected.
    named: RefCell<HashMap<Referent, Option<NamedResult>>>,
}

impl<'a> StaticScope<'a> {
    pub(crate) fn root(module: &'a Module, inputs: &'a StaticInputs) -> Self {
        Self { module, caller: None, inputs, named: RefCell::default() }
    }

    pub(crate) fn child(&'a self, call: &'a ModuleCall, module: &'a Module) -> Self {
        Self { caller: Some((self, call)), ..Self::root(module, self.inputs) }
    }

    /// This scope, followed by those of its callers up to the root.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &StaticScope<'a>> {
        std::iter::successors(Some(self), |scope| scope.caller.map(|(caller, _)| caller))
    }

    /// Evaluates an argument that must be a known string and not secret. Returns `None` for null.
    /// `what` names the argument in errors.
    pub(crate) fn text(&self, expr: &Expr, what: &str) -> Result<Option<Str>, Diagnostics> {
        let value = expr.evaluate(self)?;
        let marks = value.deep_marks();
        let (summary, why) = match value.convert(&Type::String) {
            _ if marks.sensitive => {
                ("Sensitive value not allowed", "is shown, so it cannot be secret")
            }
            _ if marks.ephemeral => {
                ("Ephemeral value not allowed", "must be the same in every run")
            }
            Ok(text) if text.is_known() => return Ok(text.as_str().map(Str::from)),
            Ok(_) => ("Unknown value not allowed", "must be known before planning"),
            Err(_) => ("Unsuitable value type", "must be a string"),
        };
        let problem = Diagnostic::error(summary, format!("{what} {why}.")).at(expr.span());
        Err(problem.hint("Build it from plain text, variables and local values.").into())
    }

    /// Checks that `expr` refers only to what is available statically. This does not need the value
    /// of any variable.
    pub(crate) fn check_static(&self, expr: &Expr) -> Result<(), Diagnostic> {
        let (mut pending, mut seen) = (vec![(self, expr)], HashSet::new());
        while let Some((scope, expr)) = pending.pop() {
            for traversal in expr.variables() {
                let referent = scope.reference(traversal)?.referent;
                if seen.insert((std::ptr::from_ref(scope), referent.clone())) {
                    pending.extend(scope.definition(&referent));
                }
            }
        }
        Ok(())
    }

    /// Checks that `call` passes only static values to the `const` variables of `callee`.
    pub(crate) fn check_const_arguments(&self, call: &ModuleCall, callee: &Module) -> Diagnostics {
        let constant = callee.variables.values().filter(|it| it.is_const == Some(true));
        let problems = constant.filter_map(|variable| {
            let (name, expr) = (&variable.name, &call.arguments.get(&variable.name)?.expr);
            let cause = self.check_static(expr).err()?.detail.clone();
            let detail = format!("The module's variable {name:?} is const. {cause}");
            let problem = Diagnostic::error("Const variables must be known", detail);
            Some(
                problem
                    .at(expr.span())
                    .hint("Use only variables, local values and functions of them."),
            )
        });
        problems.collect()
    }

    fn reference(&self, traversal: &Traversal) -> Result<Reference, Diagnostic> {
        use Referent::{Local, PathCwd, PathModule, PathRoot, Variable, Workspace};
        let reference = Reference::parse(traversal)?;
        if let Variable(_) | Local(_) | PathModule | PathRoot | PathCwd | Workspace =
            reference.referent
        {
            self.module.check_declared(&reference)?;
            if let Variable(name) = &reference.referent
                && self.module.variables[name].is_const == Some(false)
            {
                let detail = format!(
                    "var.{name} has const = false, so it cannot be used while the modules are loaded."
                );
                return Err(Diagnostic::error("Unable to use variable in static context", detail)
                    .at(reference.span)
                    .hint("Set const = true in the variable's block."));
            }
            return Ok(reference);
        }
        let detail = format!(
            "{} has no value yet when module sources, const variables, a provider's for_each and the backend are read.",
            reference.referent
        );
        Err(Diagnostic::error("Dynamic value in static context", detail)
            .at(reference.span)
            .hint("Use only variables, local values and functions of them."))
    }

    /// The expression that defines a local value or a child module's variable, and the scope to
    /// evaluate it in.
    fn definition(&self, referent: &Referent) -> Option<(&StaticScope<'a>, &'a Expr)> {
        match (referent, self.caller) {
            (Referent::Local(name), _) => Some((self, &self.module.locals.get(name)?.expr)),
            (Referent::Variable(name), Some((caller, call))) => {
                Some((caller, &call.arguments.get(name)?.expr))
            }
            _ => None,
        }
    }

    fn named(&self, reference: &Reference) -> NamedResult {
        let (referent, depth) = (&reference.referent, &self.inputs.depth);
        let stop = |summary, detail: String, hint| {
            Err(Diagnostic::error(summary, detail).at(reference.span).hint(hint))
        };
        match self.named.borrow().get(referent) {
            Some(Some(known)) => return known.clone(),
            Some(None) => {
                let detail = format!("{referent} depends on itself.");
                return stop("Circular reference", detail, "Remove a reference from the circle.");
            }
            None if depth.get() >= MAX_CHAIN => {
                let detail =
                    format!("More than {MAX_CHAIN} variables and local values are chained here.");
                return stop("Nesting too deep", detail, "Write the value more directly.");
            }
            None => {}
        }
        self.named.borrow_mut().insert(referent.clone(), None);
        depth.set(depth.get() + 1);
        let result = self.evaluate(reference);
        depth.set(depth.get() - 1);
        self.named.borrow_mut().insert(referent.clone(), Some(result.clone()));
        result
    }

    fn evaluate(&self, Reference { referent, span, .. }: &Reference) -> NamedResult {
        let written = self.definition(referent).map(|(scope, expr)| expr.evaluate(scope));
        let written = written.transpose().map_err(|problems| problems[0].clone())?;
        let Referent::Variable(name) = referent else {
            return Ok(written.unwrap_or_else(|| Value::null(Type::Dynamic)));
        };
        let variable = &self.module.variables[name];
        let given = match (self.caller, self.inputs.values.given.get(name)) {
            (Some(_), _) => written,
            (None, None) if variable.default.is_none() => return Err(no_value(variable)),
            (None, given) => given.map(|it| it.value.clone()),
        };
        variable.prepare(given).map_err(|reason| {
            let detail = format!("{referent} cannot be used: {reason}.");
            Diagnostic::error("Invalid value for input variable", detail)
                .at(*span)
                .hint("Give a value that suits its declaration.")
        })
    }
}

impl Scope for StaticScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let fatal = |problem| Failure::from(problem).fatal();
        let reference = self.reference(traversal).map_err(fatal)?;
        let value = match reference.referent {
            Referent::PathModule => Value::string(self.module.dir.clone()),
            Referent::PathRoot => Value::string("."),
            Referent::PathCwd => Value::string(self.inputs.cwd.as_str()),
            Referent::Workspace => Value::string(self.inputs.workspace),
            _ => self.named(&reference).map_err(fatal)?,
        };
        Ok((value, reference.steps))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        let Some(function) = trueup_functions::lookup(name) else {
            let detail = format!("There is no built-in function named {name:?}.");
            let problem = Diagnostic::error("Call to unknown function", detail)
                .hint("A provider's functions cannot be used before planning.")
                .maybe_hint(trueup_diagnostic::did_you_mean(name, trueup_functions::names()));
            return Err(Failure::from(problem).fatal());
        };
        function.call(arguments, &self.inputs.functions)
    }
}
