//! Parses a traversal into the object that it refers to.

use std::fmt;

use trueup_diagnostic::{Diagnostic, Span, did_you_mean};
use trueup_hcl::{Key, Traversal};
use trueup_model::{InstanceKey, Resource, ResourceMode};
use trueup_value::Str;

use crate::Module;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub referent: Referent,
    /// How many of the traversal's steps name the referent, not counting an instance key.
    pub steps: usize,
    /// The literal instance key after a resource or module call, if there is one.
    pub key: InstanceKey,
    /// For a module call, the name of the output that follows, if there is one.
    pub output: Option<Str>,
    /// The span of the traversal's root and its first `steps` steps.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Referent {
    Variable(Str),
    Local(Str),
    Resource(Resource),
    ModuleCall(Str),
    EachKey,
    EachValue,
    CountIndex,
    SelfObject,
    PathModule,
    PathRoot,
    PathCwd,
    /// `terraform.workspace` or `tofu.workspace`.
    Workspace,
    /// `terraform.applying` or `tofu.applying`.
    Applying,
}

impl Reference {
    /// How many steps name a whole object: the referent, its instance key and its output.
    pub(crate) fn whole_steps(&self) -> usize {
        self.steps + usize::from(self.key != InstanceKey::None) + usize::from(self.output.is_some())
    }

    pub fn parse(traversal: &Traversal) -> Result<Self, Diagnostic> {
        let name = |step, form| named(traversal, step, form);
        let resource = |mode, form| {
            let (type_name, name) = (name(0, form)?, name(1, form)?);
            Ok::<_, Diagnostic>((Referent::Resource(Resource { mode, type_name, name }), 2))
        };
        let (referent, steps) = match traversal.root.as_str() {
            "var" => (Referent::Variable(name(0, "var.NAME")?), 1),
            "local" => (Referent::Local(name(0, "local.NAME")?), 1),
            "module" => (Referent::ModuleCall(name(0, "module.NAME")?), 1),
            "data" => resource(ResourceMode::Data, "data.TYPE.NAME")?,
            "ephemeral" => resource(ResourceMode::Ephemeral, "ephemeral.TYPE.NAME")?,
            "resource" => resource(ResourceMode::Managed, "resource.TYPE.NAME")?,
            "self" => (Referent::SelfObject, 0),
            "each" => (member(traversal, &EACH)?, 1),
            "count" => (member(traversal, &COUNT)?, 1),
            "path" => (member(traversal, &PATH)?, 1),
            "terraform" | "tofu" => (member(traversal, &TERRAFORM)?, 1),
            "template" | "lazy" | "arg" => return Err(reserved(traversal)),
            _ => (Referent::Resource(managed(traversal)?), 1),
        };
        let key = match (&referent, traversal.key(steps)) {
            (Referent::Resource(_) | Referent::ModuleCall(_), Some(key)) => instance_key(key),
            _ => InstanceKey::None,
        };
        let output = traversal.attribute(steps + usize::from(key != InstanceKey::None));
        let output = output.filter(|_| matches!(referent, Referent::ModuleCall(_))).map(Str::from);
        Ok(Self { referent, steps, key, output, span: traversal.span_through(steps) })
    }
}

pub(crate) fn instance_key(key: &Key) -> InstanceKey {
    match key {
        Key::Int(index) => InstanceKey::Index(*index as usize),
        Key::String(name) => InstanceKey::Name(name.clone()),
    }
}

const EACH: [(&str, Referent); 2] = [("key", Referent::EachKey), ("value", Referent::EachValue)];
const COUNT: [(&str, Referent); 1] = [("index", Referent::CountIndex)];
const PATH: [(&str, Referent); 3] =
    [("module", Referent::PathModule), ("root", Referent::PathRoot), ("cwd", Referent::PathCwd)];
const TERRAFORM: [(&str, Referent); 2] =
    [("workspace", Referent::Workspace), ("applying", Referent::Applying)];

fn named(traversal: &Traversal, step: usize, form: &str) -> Result<Str, Diagnostic> {
    traversal.attribute(step).map(Str::from).ok_or_else(|| {
        let detail = format!("{:?} is not a value by itself.", traversal.root.text);
        Diagnostic::error("Invalid reference", detail)
            .at(traversal.span())
            .hint(format!("Write it as {form}."))
    })
}

fn managed(traversal: &Traversal) -> Result<Resource, Diagnostic> {
    let name = named(traversal, 0, "TYPE.NAME for a resource, var.NAME, local.NAME or \"text\"")?;
    Ok(Resource { mode: ResourceMode::Managed, type_name: traversal.root.text.clone(), name })
}

fn member(traversal: &Traversal, members: &[(&str, Referent)]) -> Result<Referent, Diagnostic> {
    let root = &traversal.root;
    let given = traversal.attribute(0);
    if let Some((_, referent)) = members.iter().find(|(name, _)| Some(*name) == given) {
        return Ok(referent.clone());
    }
    let forms: Vec<_> = members.iter().map(|(name, _)| format!("{root}.{name}")).collect();
    let forms = forms.join(" or ");
    let detail = format!("{root} has no attribute named {:?}.", named(traversal, 0, &forms)?);
    Err(Diagnostic::error(format!("Invalid \"{root}\" attribute"), detail)
        .at(traversal.span_through(1))
        .hint(format!("Write {forms}.")))
}

fn reserved(traversal: &Traversal) -> Diagnostic {
    let root = &traversal.root;
    Diagnostic::error("Reserved symbol name", format!("The language reserves the name {root}."))
        .at(root.span)
        .hint(format!("For a resource of this type, write resource.{root}.NAME."))
}

impl Module {
    /// Checks that the module declares the object that `reference` refers to.
    ///
    /// Two things are left to evaluation: whether a called module has an output, since `try` may
    /// catch that error, and whether `each`, `count` and `self` are available.
    pub fn check_declared(&self, reference: &Reference) -> Result<(), Diagnostic> {
        let (what, declaration, suggestion) = match &reference.referent {
            Referent::Variable(name) if !self.variables.contains_key(name) => (
                "input variable",
                format!("variable {name:?} {{}}"),
                did_you_mean(name, self.variables.keys()),
            ),
            Referent::Local(name) if !self.locals.contains_key(name) => (
                "local value",
                format!("locals {{ {name} = ... }}"),
                did_you_mean(name, self.locals.keys()),
            ),
            Referent::ModuleCall(name) if !self.calls.contains_key(name) => (
                "module",
                format!("module {name:?} {{ ... }}"),
                did_you_mean(name, self.calls.keys()),
            ),
            Referent::Resource(it) if self.means_action(it) => {
                let detail = "An action has no value, and nothing can depend on it.";
                return Err(Diagnostic::error("Invalid reference", detail)
                    .at(reference.span)
                    .hint("To invoke it, list it in the actions of an action_trigger block."));
            }
            Referent::Resource(it) if !self.resources.contains_key(it) => (
                "resource",
                format!("{} {:?} {:?} {{ ... }}", keyword(it.mode), it.type_name, it.name),
                self.suggest_resource(it),
            ),
            _ => return Ok(()),
        };
        let detail = format!("{} is not declared in this module.", reference.referent);
        Err(Diagnostic::error(format!("Reference to undeclared {what}"), detail)
            .at(reference.span)
            .hint(suggestion.unwrap_or_else(|| format!("Declare it with {declaration}."))))
    }

    /// In an expression, `action.TYPE.NAME` reads as an attribute of the resource `action.TYPE`.
    fn means_action(&self, written: &Resource) -> bool {
        &*written.type_name == "action"
            && !self.resources.contains_key(written)
            && self.actions.keys().any(|it| it.type_name == written.name)
    }

    pub(crate) fn suggest_resource(&self, missing: &Resource) -> Option<String> {
        let mut declared = self.resources.keys();
        match declared.find(|it| it.type_name == missing.type_name && it.name == missing.name) {
            Some(other_mode) => Some(format!("Did you mean \"{other_mode}\"?")),
            None => {
                did_you_mean(&missing.to_string(), self.resources.keys().map(Resource::to_string))
            }
        }
    }
}

/// The type of the block that declares a resource of this mode.
pub(crate) fn keyword(mode: ResourceMode) -> &'static str {
    match mode {
        ResourceMode::Managed => "resource",
        ResourceMode::Data => "data",
        ResourceMode::Ephemeral => "ephemeral",
        ResourceMode::Action => "action",
    }
}

impl fmt::Display for Referent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Variable(name) => return write!(f, "var.{name}"),
            Self::Local(name) => return write!(f, "local.{name}"),
            Self::Resource(resource) => return resource.fmt(f),
            Self::ModuleCall(name) => return write!(f, "module.{name}"),
            Self::EachKey => "each.key",
            Self::EachValue => "each.value",
            Self::CountIndex => "count.index",
            Self::SelfObject => "self",
            Self::PathModule => "path.module",
            Self::PathRoot => "path.root",
            Self::PathCwd => "path.cwd",
            Self::Workspace => "terraform.workspace",
            Self::Applying => "terraform.applying",
        })
    }
}
