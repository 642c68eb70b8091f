use std::fmt::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueup_value::Str;

/// One instance of a resource, such as `module.a["x"].aws_vpc.main[0]`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstanceAddress {
    pub module: ModuleAddress,
    pub resource: Resource,
    pub key: InstanceKey,
}

/// An instance's current object, or a deposed one that a create-before-destroy replacement has left
/// behind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectAddress {
    pub instance: InstanceAddress,
    pub deposed: Option<DeposedKey>,
}

/// Identifies one of an instance's deposed objects. It has eight hexadecimal digits.
pub type DeposedKey = Str;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    pub mode: ResourceMode,
    pub type_name: Str,
    pub name: Str,
}

/// The variants are in the order in which OpenTofu sorts resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ResourceMode {
    Data,
    Ephemeral,
    Managed,
    /// An action has an address and a schema as a resource does, but never an object.
    Action,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum InstanceKey {
    #[default]
    None,
    Index(usize),
    Name(Str),
}

/// The names of the module calls that lead from the root to a module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModulePath(pub Arc<[Str]>);

/// One instance of a module. The root has no steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleAddress(pub Arc<[ModuleStep]>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleStep {
    pub name: Str,
    pub key: InstanceKey,
}

impl InstanceAddress {
    pub fn current(&self) -> ObjectAddress {
        ObjectAddress { instance: self.clone(), deposed: None }
    }

    /// Whether both are instances of one resource in one module instance.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.module == other.module && self.resource == other.resource
    }

    pub fn is_managed(&self) -> bool {
        self.resource.mode == ResourceMode::Managed
    }

    pub fn is_action(&self) -> bool {
        self.resource.mode == ResourceMode::Action
    }
}

impl ModulePath {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str) -> Self {
        Self(self.0.iter().cloned().chain([name]).collect())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, names)| Self(names.into()))
    }
}

impl ModuleAddress {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str, key: InstanceKey) -> Self {
        Self(self.0.iter().cloned().chain([ModuleStep { name, key }]).collect())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, steps)| Self(steps.into()))
    }

    /// Whether this address names `instance`, if a step without a key stands for any key.
    pub fn covers(&self, instance: &Self) -> bool {
        let covers = |(ours, theirs): (&ModuleStep, &ModuleStep)| {
            ours.name == theirs.name && (ours.key == InstanceKey::None || ours.key == theirs.key)
        };
        self.0.len() == instance.0.len() && self.0.iter().zip(&*instance.0).all(covers)
    }

    pub fn path(&self) -> ModulePath {
        ModulePath(self.0.iter().map(|step| step.name.clone()).collect())
    }
}

/// Quotes `text` as a string literal that HCL reads back unchanged.
pub fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for (at, character) in text.char_indices() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '$' | '%' if text[at + 1..].starts_with('{') => out.extend([character; 2]),
            _ if character.is_control() => _ = write!(out, "\\u{:04x}", character as u32),
            _ => out.push(character),
        }
    }
    out + "\""
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            InstanceKey::None => Ok(()),
            InstanceKey::Index(index) => write!(f, "[{index}]"),
            InstanceKey::Name(name) => write!(f, "[{}]", quoted(name)),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.mode {
            ResourceMode::Data => "data.",
            ResourceMode::Ephemeral => "ephemeral.",
            ResourceMode::Managed => "",
            ResourceMode::Action => "action.",
        };
        write!(f, "{prefix}{}.{}", self.type_name, self.name)
    }
}

/// The separator before the part of an address at `position`.
pub(super) fn dot(position: usize) -> &'static str {
    if position == 0 { "" } else { "." }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, name)| write!(f, "{}module.{name}", dot(at)))
    }
}

impl fmt::Display for ModuleAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = self.0.iter().enumerate();
        steps.try_for_each(|(at, step)| write!(f, "{}module.{}{}", dot(at), step.name, step.key))
    }
}

impl fmt::Display for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}{}", self.module, dot(self.module.0.len()), self.resource, self.key)
    }
}

impl fmt::Display for ObjectAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.deposed {
            Some(key) => write!(f, "{} (deposed object {key})", self.instance),
            None => write!(f, "{}", self.instance),
        }
    }
}

impl fmt::Debug for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
