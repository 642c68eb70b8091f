//! The options and the state that the preview and the apply of one command share.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use trueup_diagnostic::{Diagnostic, SourceFile, Span};
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Object, State};
use trueup_model::{
    Block, Import, InstanceAddress, Output, ProviderAddress, Providers, ResourceMode,
    ResourceSchema, Target,
};
use trueup_pulumi_mapping::{Assets, Mapping, Package};
use trueup_value::{Str, Value, json};

use crate::Stack;
use crate::errors::no_mapping;
use crate::host::Host;
use crate::project::{Config, line_span};
use crate::wire::{SourcePosition, StackTrace};

/// A Pulumi package that is served by the `aws` provider, but has its own keys in the stack's
/// configuration.
pub(crate) const NATIVE: &str = "aws-native";
/// The provider alias for that package, if its settings differ from those of `aws`.
pub(crate) const NATIVE_ALIAS: &str = "aws-native-default";

/// What the command line asks of a run.
pub struct Options {
    /// If this is not empty, every other resource is left as the state has it.
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// Acts like the `import` option on the resource at this address.
    pub import: Option<(InstanceAddress, Import)>,
    /// Set by `-new-stack`: the user confirms that a stack without trueup state exists nowhere
    /// else.
    pub is_new_stack: bool,
    /// Shows a line that the program prints or logs.
    pub print: Rc<dyn Fn(&str)>,
    pub stacks: Rc<dyn Stacks>,
}

/// Reads the states of stacks, for stack references.
pub trait Stacks {
    /// Returns `None` if the stack has no state.
    fn outputs(&self, stack: &Stack) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic>;
}

pub(crate) struct Context {
    pub(crate) stack: Stack,
    pub(crate) config: Config,
    pub(crate) options: Options,
    /// The state from before the command. It is never changed.
    pub(crate) prior_state: State,
    pub(crate) providers: Rc<dyn Providers>,
    pub(crate) assets: Assets,
    pub(crate) host: Host,
    /// Where the program declares each instance.
    pub(crate) spans: RefCell<HashMap<InstanceAddress, Span>>,
    /// The inputs that each instance had in the preview. It is empty when a saved plan is applied.
    pub(crate) previewed: RefCell<HashMap<InstanceAddress, Value>>,
    /// The instances that are protected from replacement by their `import` option, and not by
    /// `protect`.
    pub(crate) protected_by_import: RefCell<HashSet<InstanceAddress>>,
    /// The program's source files that have been read for diagnostics, by URI.
    files: RefCell<HashMap<String, Option<Arc<SourceFile>>>>,
}

impl Context {
    pub(crate) fn new(
        stack: Stack,
        prior_state: State,
        providers: Rc<dyn Providers>,
        options: Options,
    ) -> Result<Self, Diagnostic> {
        stack.project.check()?;
        stack.secrets.unlock()?;
        Ok(Self {
            config: Config::of(&stack)?,
            assets: stack.assets(),
            stack,
            options,
            prior_state,
            providers,
            host: Host::default(),
            spans: RefCell::default(),
            previewed: RefCell::default(),
            protected_by_import: RefCell::default(),
            files: RefCell::default(),
        })
    }

    /// Fails if trueup has no state for the stack, and the stack may already exist under Pulumi.
    pub(crate) fn ensure_imported_or_new(&self) -> Result<(), Diagnostic> {
        let Options { stacks, is_new_stack, .. } = &self.options;
        let has_state =
            !self.prior_state.instances.is_empty() || stacks.outputs(&self.stack)?.is_some();
        if has_state { Ok(()) } else { self.stack.ensure_new(*is_new_stack) }
    }

    /// Finds the Terraform type for a Pulumi token, and that type's schema.
    pub(crate) async fn schema(
        &self,
        token: &str,
        version: &str,
        mode: ResourceMode,
    ) -> Result<(Mapping, Arc<ResourceSchema>), Diagnostic> {
        let mapping = Mapping::find(token, version).ok_or_else(|| no_mapping(token))?;
        let catalog = self.providers.catalog(&mapping.package.source()).await.map_err(|problem| {
            match &*problem.summary {
                "Missing required provider" => problem.hint(format!(
                    "List Pulumi's {} package among the project's dependencies, and run `trueup init`.",
                    mapping.package.name
                )),
                _ => problem,
            }
        })?;
        let schema = catalog.resource(mode, mapping.type_name)?.ok_or_else(|| {
            let detail = format!(
                "{token} is {}, which the installed provider does not have.",
                mapping.type_name
            );
            Diagnostic::error("Invalid resource type", detail).hint("Run `trueup init -upgrade`.")
        })?;
        Ok((mapping, schema))
    }

    pub(crate) fn default_provider(&self, package: &Package) -> ProviderAddress {
        let own = self.config.of_package(package.name);
        let is_apart = package.name == NATIVE
            && !own.is_empty()
            && own != self.config.of_package(package.provider);
        ProviderAddress {
            alias: is_apart.then(|| NATIVE_ALIAS.into()),
            ..ProviderAddress::default_for(package.source())
        }
    }

    /// Whether `-target` or `-exclude` limits the run.
    pub(crate) fn is_targeted(&self) -> bool {
        !self.options.targets.is_empty() || !self.options.excludes.is_empty()
    }

    pub(crate) fn selects(&self, address: &InstanceAddress) -> bool {
        let Options { targets, excludes, .. } = &self.options;
        let is_in = |list: &[Target]| list.iter().any(|it| it.contains(address));
        (targets.is_empty() || is_in(targets)) && !is_in(excludes)
    }

    pub(crate) fn object(&self, address: &InstanceAddress) -> Option<&Object> {
        self.prior_state.instances.get(address)?.current.as_deref()
    }

    /// Decodes the object that the prior state has at `address`, without attributes that do not fit
    /// `block`.
    pub(crate) fn prior_value(&self, address: &InstanceAddress, block: &Block) -> Option<Value> {
        let object = self.object(address)?;
        let StoredAttributes::Json(text) = &object.stored.attributes else { return None };
        let stored = json::parse(text.text()).ok()?;
        let attributes = stored.as_object()?.iter().filter_map(|(name, it)| {
            Some((&**name, json::decode_parsed(it, block.ty().attribute(name)?).ok()?))
        });
        Some(Value::object(attributes).with_sensitive_paths(&object.sensitive))
    }

    /// Finds the innermost frame of a call's stack that is in the user's own code, and not in a
    /// library.
    pub(crate) fn span(
        &self,
        position: &Option<SourcePosition>,
        trace: &Option<StackTrace>,
    ) -> Option<Span> {
        let frames = trace.iter().flat_map(|it| &it.frames).filter_map(|it| it.position.as_ref());
        let is_own = |it: &&SourcePosition| {
            !["/node_modules/", "/site-packages/", "/pkg/mod/"]
                .iter()
                .any(|part| it.uri.contains(part))
        };
        let mut positions = position.iter().chain(frames).filter(is_own).chain(position);
        positions.find_map(|position| {
            line_span(&*self.file(&position.uri)?, position.line.try_into().ok()?)
        })
    }

    fn file(&self, uri: &str) -> Option<Arc<SourceFile>> {
        let read = || {
            let path = uri.strip_prefix("file://").unwrap_or(uri);
            let decoded = PathBuf::from(&*percent_decode_str(path).decode_utf8().ok()?);
            let path = if Path::new(path).exists() { Path::new(path) } else { &decoded };
            let (project, text) = (&self.stack.project, std::fs::read_to_string(path).ok()?);
            let shown = path.strip_prefix(project.dir.canonicalize().ok()?).unwrap_or(path);
            Some(project.sources.add(shown.display().to_string(), text))
        };
        self.files.borrow_mut().entry(uri.into()).or_insert_with(read).clone()
    }
}

impl Stack {
    /// The assets' folder is inside the project, because its path is recorded in the state and must
    /// be the same on every machine.
    pub(crate) fn assets(&self) -> Assets {
        let folder = self.project.dir.join(".terraform/pulumi-assets").join(&self.name);
        Assets::new(self.project.entry().0, folder)
    }
}
