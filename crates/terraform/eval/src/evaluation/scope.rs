//! What names and functions mean in one instance of a module.

use std::rc::Rc;

use trueup_config::{Module, Reference, Referent};
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_hcl::{Failure, Memo, Scope, Traversal};
use trueup_model::InstanceKey;
use trueup_value::{Marks, Str, Type, Value};

use super::{Certainty, Evaluation, Iteration, Place, Stage};
use crate::outline::{Kind, NodeId, ProviderFunction, picks_output};

#[derive(Clone)]
pub(crate) struct ModuleScope<'a> {
    evaluation: &'a Evaluation,
    place: Rc<Place>,
    pub certainty: Certainty,
    iteration: Iteration,
    /// A value that its own conditions or provisioners read before it is held.
    own: Option<(NodeId, InstanceKey, Value)>,
    self_object: Option<Value>,
}

impl Evaluation {
    pub(crate) fn scope(&self, place: &Rc<Place>) -> ModuleScope<'_> {
        ModuleScope {
            evaluation: self,
            place: place.clone(),
            certainty: Certainty::Final,
            iteration: Iteration::None,
            own: None,
            self_object: None,
        }
    }
}

impl<'a> ModuleScope<'a> {
    pub(crate) fn with_certainty(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }

    pub(crate) fn with_iteration(self, iteration: Iteration) -> Self {
        Self { iteration, ..self }
    }

    pub(crate) fn with_own(self, node: NodeId, key: &InstanceKey, value: &Value) -> Self {
        Self { own: Some((node, key.clone(), value.clone())), ..self }
    }

    pub(crate) fn with_self(self, value: &Value) -> Self {
        Self { self_object: Some(value.clone()), ..self }
    }

    pub(crate) fn module(&self) -> &'a Module {
        &self.evaluation.outline.config[self.place.module].module
    }

    fn declared(&self, reference: &Reference) -> Result<Value, Failure> {
        let (evaluation, outline) = (self.evaluation, &self.evaluation.outline);
        let Some(mut node) = outline.referent(self.place.module, &reference.referent) else {
            self.module().check_declared(reference).map_err(fatal)?;
            return Ok(Value::unknown(Type::Dynamic));
        };
        if let Kind::Close(child) = outline.nodes[node].kind
            && let Some(name) =
                outline.config.call(child).and_then(|it| picks_output(it, reference))
        {
            let export = outline.names(child).exports.get(name);
            node = *export.ok_or_else(|| no_output(outline.config[child].module.clone(), name))?;
        }
        let spot = self.place.spot(node);
        Ok(match &self.own {
            Some((own, key, value)) if *own == node => evaluation.block_around(&spot, key, value),
            _ => evaluation.value(&spot),
        })
    }

    fn contextual(&self, referent: &Referent) -> Option<Value> {
        match (referent, &self.iteration) {
            (Referent::CountIndex, Iteration::Count(index)) => Some(index.clone()),
            (Referent::EachKey, Iteration::Each(key, _)) => Some(key.clone()),
            (Referent::EachValue, Iteration::Each(_, value)) => value.clone(),
            (Referent::SelfObject, _) => self.self_object.clone(),
            _ => None,
        }
    }
}

impl Scope for ModuleScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let reference = Reference::parse(traversal).map_err(fatal)?;
        let options = &self.evaluation.shared.options;
        let value = match &reference.referent {
            Referent::Variable(_)
            | Referent::Local(_)
            | Referent::Resource(_)
            | Referent::ModuleCall(_) => self.declared(&reference)?,
            Referent::PathModule => Value::string(self.module().dir.clone()),
            Referent::PathRoot => {
                Value::string(self.evaluation.outline.config.root().module.dir.clone())
            }
            Referent::PathCwd => {
                let dir = std::path::absolute(&options.original_dir).unwrap_or_default();
                Value::from(&*dir.to_string_lossy())
            }
            Referent::Workspace => Value::string(options.workspace.clone()),
            Referent::Applying => match self.evaluation.stage {
                Stage::Validate => Value::unknown(Type::Bool),
                ref stage => Value::from(matches!(stage, Stage::Apply(..))),
            }
            .with_marks(&Marks::ephemeral()),
            other => self.contextual(other).ok_or_else(|| fatal(out_of_context(&reference)))?,
        };
        Ok((value, reference.steps))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        let evaluation = self.evaluation;
        let function = ProviderFunction::parse(&evaluation.outline.config, self.place.module, name);
        if let Some(function) = function.map_err(fatal)? {
            return evaluation.call_provider(&function, arguments);
        }
        let context = match self.certainty {
            Certainty::Provisional => &evaluation.tentative_functions,
            _ => &evaluation.functions,
        };
        trueup_functions::call(name, arguments, context)
    }

    fn memo(&self) -> Option<&Memo> {
        Some(&self.evaluation.memo)
    }
}

fn fatal(problem: Diagnostic) -> Failure {
    Failure::from(problem).fatal()
}

fn no_output(module: std::sync::Arc<Module>, name: &Str) -> Failure {
    let name = name.clone();
    Failure::lazy(move || {
        let detail = format!("The module in {} has no output named {name:?}.", module.dir);
        Diagnostic::error("Unsupported attribute", detail)
            .hint("Declare the output in that module.")
            .maybe_hint(did_you_mean(&name, module.outputs.keys()))
    })
}

fn out_of_context(reference: &Reference) -> Diagnostic {
    let (summary, hint) = match reference.referent {
        Referent::CountIndex => (
            "Reference to \"count\" in non-counted context",
            "Use it only inside a block that sets count.",
        ),
        Referent::SelfObject => (
            "Invalid \"self\" reference",
            "Use it only in a resource's provisioners and postconditions.",
        ),
        _ => (
            "Reference to \"each\" in context without for_each",
            "Use it only inside a block that sets for_each.",
        ),
    };
    let detail = format!("{} has no meaning here.", reference.referent);
    Diagnostic::error(summary, detail).at(reference.span).hint(hint)
}
