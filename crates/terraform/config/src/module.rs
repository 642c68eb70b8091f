//! What one directory declares, with its override files applied.

mod action;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::{Attribute, Body, Expr, Traversal, TypeConstraint};
use trueup_model::{
    BlockAddress, Constraints, Ignored, ModulePath, ProviderSource, Resource, Target,
};
use trueup_value::{Path, Str, Value};

pub use action::{ActionBlock, ActionReference, ActionTrigger};

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The module's directory as `path.module` gives it: relative to the root module, with forward
    /// slashes. It is `.` for the root.
    pub dir: Str,
    /// The paths of the files that were read. A directory without any is an empty module.
    pub files: Vec<String>,
    pub variables: BTreeMap<Str, Variable>,
    pub locals: BTreeMap<Str, Attribute>,
    pub outputs: BTreeMap<Str, Output>,
    /// Resources of all modes, including the data sources inside `check` blocks.
    pub resources: BTreeMap<Resource, ResourceBlock>,
    pub actions: BTreeMap<Resource, ActionBlock>,
    pub calls: BTreeMap<Str, ModuleCall>,
    pub providers: BTreeMap<ProviderName, ProviderBlock>,
    /// The entries of `required_providers`, by local name.
    pub required_providers: BTreeMap<Str, RequiredProvider>,
    /// The bodies of `provider_meta` blocks, by local name.
    pub provider_meta: BTreeMap<Str, Body>,
    pub checks: BTreeMap<Str, Check>,
    pub moved: Vec<Moved>,
    pub removed: Vec<Removed>,
    pub imports: Vec<Import>,
    pub encryption: crate::encryption_block::EncryptionBlock,
    pub backend: Option<BackendBlock>,
}

impl Module {
    /// The provider that a local name such as `aws` refers to in this module.
    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        match self.required_providers.get(local_name) {
            Some(required) => required.source.clone(),
            None => ProviderSource::implied(local_name),
        }
    }

    /// The provider of each of this module's resources and actions.
    pub fn used_providers(&self) -> impl Iterator<Item = &ProviderRef> {
        let of_actions = self.actions.values().map(|it| &it.provider);
        self.resources.values().map(|it| &it.provider).chain(of_actions)
    }

    /// Whether `required_providers` declares a configuration of this name.
    pub(crate) fn expects(&self, name: &ProviderName) -> bool {
        self.required_providers.get(&name.local_name).is_some_and(|required| {
            name.alias.as_ref().is_none_or(|alias| required.configuration_aliases.contains(alias))
        })
    }

    /// This module's `provider_meta` block for a provider.
    pub fn meta_for(&self, source: &ProviderSource) -> Option<&Body> {
        let mut blocks = self.provider_meta.iter();
        blocks.find(|(name, _)| self.provider_source(name) == *source).map(|(_, body)| body)
    }
}

/// A `backend "TYPE"` block, or a `cloud` block, whose type is `cloud`.
#[derive(Clone, Debug)]
pub struct BackendBlock {
    pub kind: Str,
    pub span: Span,
    pub(crate) body: Body,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Str,
    pub span: Span,
    /// The type constraint. `None` allows any value.
    pub constraint: Option<TypeConstraint>,
    /// The default, converted to the type and without marks. `None` means that the variable is
    /// required.
    pub default: Option<Value>,
    /// With `true`, the value must be known while the modules are loaded. With `false`, loading must
    /// not use it. `None` leaves both open.
    pub is_const: Option<bool>,
    pub nullable: bool,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<Str>,
    pub description: Option<Str>,
    pub validations: Vec<Condition>,
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone, Debug)]
pub struct Condition {
    pub span: Span,
    pub condition: Expr,
    pub error_message: Expr,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: Str,
    pub span: Span,
    pub value: Expr,
    /// The type that the value is converted to. `None` leaves the value as it is.
    pub constraint: Option<TypeConstraint>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<Str>,
    pub description: Option<Str>,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
}

/// How many instances a block has.
#[derive(Clone, Debug, Default)]
pub enum Repetition {
    #[default]
    Single,
    Count(Expr),
    ForEach(Expr),
    /// `lifecycle { enabled = ... }`: one instance without a key, or none.
    Enabled(Expr),
}

impl Repetition {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) | Self::Enabled(expr) => Some(expr),
        }
    }
}

/// A `resource`, `data` or `ephemeral` block.
#[derive(Clone, Debug)]
pub struct ResourceBlock {
    pub address: Resource,
    pub span: Span,
    /// The body to decode with the provider's schema. Meta-arguments are removed, and the content
    /// of the `_` block is merged in.
    pub body: Body,
    pub repetition: Repetition,
    /// The `provider` argument, or else the provider that the prefix of the type name implies.
    pub provider: ProviderRef,
    pub has_provider_argument: bool,
    pub depends_on: Vec<Traversal>,
    /// `None` if the argument is absent. Even an explicit `false` is overruled if a dependent
    /// resource sets `true`.
    pub create_before_destroy: Option<bool>,
    /// This does not refer to `count` or `each`.
    pub prevent_destroy: Option<Expr>,
    /// Whether the lifecycle has `destroy = false`.
    pub skip_destroy: bool,
    /// The paths follow the syntax and not the schema: `.name` is `Step::Attribute`, and `["name"]`
    /// is `Step::Key`.
    pub ignore_changes: Ignored,
    /// Each path of `ignore_changes`, with its span.
    pub ignored_spans: Vec<(Path, Span)>,
    pub replace_triggered_by: Vec<Trigger>,
    pub action_triggers: Vec<ActionTrigger>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
    pub provisioners: Vec<Provisioner>,
    /// The `connection` block, whose references create dependencies even if no provisioner uses it.
    pub connections: Vec<Body>,
    /// The `check` block that holds this data source.
    pub check: Option<Str>,
}

/// An element of `replace_triggered_by`.
#[derive(Clone, Debug)]
pub struct Trigger {
    pub span: Span,
    /// The resource to watch, which is in the same module.
    pub resource: Resource,
    /// The steps after the resource's name: an optional instance key, then attributes. An index
    /// expression may refer only to `count.index` or `each.key`.
    pub steps: Vec<trueup_hcl::DynamicStep>,
}

/// A `provisioner` block. Its values and its `connection` blocks have not been checked.
#[derive(Clone, Debug)]
pub struct Provisioner {
    pub kind: ProvisionerKind,
    pub span: Span,
    pub on_destroy: bool,
    pub continue_on_failure: bool,
    pub(crate) arguments: Vec<Attribute>,
    /// The arguments that are missing or unknown. As in OpenTofu, they fail validation, but do not
    /// stop a command that only loads the configuration.
    pub argument_errors: Diagnostics,
    pub connection: Option<Body>,
    /// The `connection` block beside the provisioner, whose arguments apply unless its own block
    /// sets them.
    pub inherited_connection: Option<Body>,
}

impl Provisioner {
    /// The name and expression of each argument that is set.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, &Expr)> {
        self.arguments.iter().map(|it| (it.name.as_str(), &it.expr))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProvisionerKind {
    LocalExec,
    RemoteExec,
    File,
    /// Any other name. trueup cannot run it, but commands that only read the state still work.
    Plugin(Str),
}

impl ProvisionerKind {
    pub fn name(&self) -> &str {
        match self {
            Self::LocalExec => "local-exec",
            Self::RemoteExec => "remote-exec",
            Self::File => "file",
            Self::Plugin(name) => name,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Str,
    pub span: Span,
    pub source: Expr,
    pub version: Option<Expr>,
    /// The input variables. In a loaded tree, the called module declares all of them, and no
    /// required one is missing.
    pub arguments: BTreeMap<Str, Attribute>,
    pub repetition: Repetition,
    pub depends_on: Vec<Traversal>,
    pub providers: Vec<PassedProvider>,
}

/// An element of a module call's `providers`.
#[derive(Clone, Debug)]
pub struct PassedProvider {
    pub in_child: ProviderRef,
    pub in_parent: ProviderRef,
}

/// The name of a provider configuration within one module, such as `aws` or `aws.west`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderName {
    pub local_name: Str,
    pub alias: Option<Str>,
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.local_name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

#[derive(Clone, Debug)]
pub struct ProviderRef {
    pub name: ProviderName,
    /// The index in `aws.by_region[each.key]`.
    pub key: Option<Expr>,
    pub span: Span,
}

impl ProviderRef {
    /// The provider that the prefix of a block's type name implies.
    pub(crate) fn implied(block: &Resource, span: Span) -> Self {
        let prefix = block.type_name.split('_').next().unwrap_or_default();
        let name = ProviderName { local_name: prefix.to_lowercase().into(), alias: None };
        Self { name, key: None, span }
    }
}

#[derive(Clone, Debug)]
pub struct ProviderBlock {
    pub name: ProviderName,
    pub span: Span,
    /// The provider's settings. Meta-arguments are removed, and the content of the `_` block is
    /// merged in.
    pub body: Body,
    /// Whether `body` is empty. In a child module, an empty block gives way to a configuration
    /// that the call passes in `providers`. Otherwise it is a configuration without settings.
    pub is_empty: bool,
    /// This may refer only to variables, local values, `path` and `terraform`.
    pub for_each: Option<Expr>,
    pub version: Option<Constraints>,
}

#[derive(Clone, Debug)]
pub struct RequiredProvider {
    pub span: Span,
    pub source: ProviderSource,
    /// Whether the source is written with its host.
    pub names_host: bool,
    pub constraints: Constraints,
    pub configuration_aliases: Vec<Str>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Str,
    pub span: Span,
    /// The block's scoped data source, which is declared in [`Module::resources`].
    pub data: Option<Resource>,
    pub assertions: Vec<Condition>,
}

/// A `moved` block. Both addresses are relative to the module, and either both are modules or both
/// are resources. If either ends in an instance key, both mean one instance. Otherwise both mean
/// all instances.
#[derive(Clone, Debug)]
pub struct Moved {
    pub span: Span,
    pub from: Target,
    pub to: Target,
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub span: Span,
    /// The module that is removed or that contains the resource, relative to the module that holds
    /// the block.
    pub module: ModulePath,
    /// The removed resource, or `None` if the whole module is removed.
    pub resource: Option<Resource>,
    pub destroy: bool,
    pub provisioners: Vec<Provisioner>,
}

/// An `import` block. Its address is relative to the module that holds it.
#[derive(Clone, Debug)]
pub struct Import {
    pub span: Span,
    pub to_span: Span,
    /// The module calls that lead to the resource, each with its instance key.
    pub module: Arc<[(Str, Option<Expr>)]>,
    pub resource: Resource,
    pub key: Option<Expr>,
    pub by: ImportBy,
    pub for_each: Option<Expr>,
    /// In a loaded tree, this is the same as the resource's own provider.
    pub provider: Option<ProviderRef>,
}

/// The argument that says which object to import.
#[derive(Clone, Debug)]
pub enum ImportBy {
    Id(Expr),
    Identity(Expr),
}

impl ImportBy {
    pub fn expr(&self) -> &Expr {
        let (Self::Id(expr) | Self::Identity(expr)) = self;
        expr
    }
}

impl Import {
    /// The resource that this block imports into, if the block is in the module at `within`.
    pub fn target(&self, within: &ModulePath) -> BlockAddress {
        let names = within.0.iter().chain(self.module.iter().map(|(name, _)| name));
        BlockAddress::new(ModulePath(names.cloned().collect()), self.resource.clone())
    }
}
