//! What the preview and the apply of one command share.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use trueup_diagnostic::{Diagnostic, SourceFile, Span};
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Object, State};
use trueup_model::{Block, Import, InstanceAddress, Output, Providers, Target};
use trueup_pulumi_mapping::Assets;
use trueup_value::{Str, Value, json};

use crate::Stack;
use crate::host::Host;
use crate::project::{Config, line_span};
use crate::wire::{SourcePosition, StackTrace};

pub struct Options {
    /// If there are any, all else is left as the state has it.
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// Acts like the `import` option on the resource at this address.
    pub import: Option<(InstanceAddress, Import)>,
    /// The user says that the stack exists nowhere, if trueup has no state for it.
    pub is_new_stack: bool,
    /// Shows a line that the program prints or logs.
    pub say: Rc<dyn Fn(&str)>,
    pub stacks: Rc<dyn Stacks>,
}

/// The states of other stacks.
pub trait Stacks {
    /// `None` if the stack has no state.
    fn outputs(&self, stack: &Stack) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic>;
}

pub(crate) struct Context {
    pub(crate) stack: Stack,
    pub(crate) config: Config,
    pub(crate) options: Options,
    /// The state before the command, which is only read.
    pub(crate) recorded: State,
    pub(crate) providers: Rc<dyn Providers>,
    pub(crate) assets: Assets,
    pub(crate) host: Host,
    pub(crate) spans: RefCell<HashMap<InstanceAddress, Span>>,
    /// The inputs of each instance in the preview, if that ran in this process.
    pub(crate) previewed: RefCell<HashMap<InstanceAddress, Value>>,
    /// The instances that may not be replaced only because they have the `import` option.
    pub(crate) guarded_by_import: RefCell<HashSet<InstanceAddress>>,
    files: RefCell<HashMap<String, Option<Arc<SourceFile>>>>,
}

impl Context {
    pub(crate) fn new(
        stack: Stack,
        recorded: State,
        providers: Rc<dyn Providers>,
        options: Options,
    ) -> Result<Self, Diagnostic> {
        stack.project.check()?;
        stack.vault.unlock()?;
        Ok(Self {
            config: Config::of(&stack)?,
            assets: stack.assets(),
            stack,
            options,
            recorded,
            providers,
            host: Host::default(),
            spans: RefCell::default(),
            previewed: RefCell::default(),
            guarded_by_import: RefCell::default(),
            files: RefCell::default(),
        })
    }

    /// Refuses a stack that trueup has no state for, and that may exist all the same.
    pub(crate) fn admit_stack(&self) -> Result<(), Diagnostic> {
        let Options { stacks, is_new_stack, .. } = &self.options;
        let has_state =
            !self.recorded.instances.is_empty() || stacks.outputs(&self.stack)?.is_some();
        if has_state { Ok(()) } else { self.stack.ensure_new(*is_new_stack) }
    }

    pub(crate) fn is_narrowed(&self) -> bool {
        !self.options.targets.is_empty() || !self.options.excludes.is_empty()
    }

    pub(crate) fn selects(&self, address: &InstanceAddress) -> bool {
        let Options { targets, excludes, .. } = &self.options;
        let is_in = |list: &[Target]| list.iter().any(|it| it.contains(address));
        (targets.is_empty() || is_in(targets)) && !is_in(excludes)
    }

    pub(crate) fn object(&self, address: &InstanceAddress) -> Option<&Object> {
        self.recorded.instances.get(address)?.current.as_deref()
    }

    /// The attributes of a recorded object that still fit `block`.
    pub(crate) fn recorded_value(&self, address: &InstanceAddress, block: &Block) -> Option<Value> {
        let object = self.object(address)?;
        let StoredAttributes::Json(text) = &object.stored.attributes else { return None };
        let stored: BTreeMap<String, serde_json::Value> = serde_json::from_str(text.text()).ok()?;
        let attributes = stored.iter().filter_map(|(name, it)| {
            Some((&**name, json::decode_parsed(it, block.ty().attribute(name)?).ok()?))
        });
        Some(Value::object(attributes).with_sensitive_paths(&object.sensitive))
    }

    /// The innermost place on the way to a call that is the user's own code.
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
        let mut places = position.iter().chain(frames).filter(is_own).chain(position);
        places.find_map(|place| line_span(&*self.file(&place.uri)?, place.line.try_into().ok()?))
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
    /// The folder's path is recorded in the state, so it is the same on every machine.
    pub(crate) fn assets(&self) -> Assets {
        let folder = self.project.dir.join(".terraform/pulumi-assets").join(&self.name);
        Assets::new(self.project.entry().0, folder)
    }
}
