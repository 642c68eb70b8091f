//! Converts the resources of a Pulumi checkpoint to objects in trueup's state.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::provider::{Json, Stored, StoredAttributes};
use trueup_model::state::{Edit, Object, Record, State};
use trueup_model::{
    BlockAddress, ObjectAddress, Output, ProviderAddress, ProviderSource, Providers, ResourceMode,
};
use trueup_provider_contract::mark_sensitive;
use trueup_pulumi_mapping::{ConversionContext, Mapping, Package, Properties, Property};
use trueup_value::{Origins, Value, json};

use crate::checkpoint::{Checkpoint, CheckpointResource};
use crate::context::Context;
use crate::errors::no_mapping;
use crate::recorded_options::RecordedOptions;
use crate::urn::{STACK_TYPE, Urn};
use crate::{Options, Stack};

impl Checkpoint {
    /// The providers whose schemas [`Self::edits`] needs.
    pub fn providers(&self) -> BTreeSet<ProviderSource> {
        let urns = self
            .resources
            .iter()
            .filter_map(|it| Urn::parse(&it.urn).filter(|urn| it.is_managed(urn)));
        urns.filter_map(|urn| Some(Mapping::find(&urn.token, "")?.package.source())).collect()
    }

    /// Returns the edits that add all of the checkpoint's resources and outputs to an empty state.
    /// They must not be applied if the diagnostics hold an error.
    pub async fn edits(
        &self,
        stack: Stack,
        providers: Rc<dyn Providers>,
        options: Options,
    ) -> (Record, Diagnostics) {
        let context = match Context::new(stack, State::default(), providers, options) {
            Ok(context) => context,
            Err(problem) => return (Record::new(), problem.into()),
        };
        let by_urn = self.resources.iter().map(|it| (&*it.urn, it)).collect();
        let mut importer = Importer {
            checkpoint: self,
            context,
            by_urn,
            dependencies_of: HashMap::new(),
            problems: Diagnostics::new(),
        };
        let mut edits = Record::new();
        for (position, recorded) in self.resources.iter().enumerate() {
            let edit = importer.edit(recorded, position).await;
            edits.extend(importer.problems.keep(edit).flatten());
        }
        for operation in &self.pending_operations {
            let urn = operation["resource"]["urn"].as_str().unwrap_or("a resource");
            let detail = format!("Pulumi was interrupted while it changed {urn}.");
            let hint = "If that was a create, look for the object, and import it or delete it.";
            importer
                .problems
                .push(Diagnostic::warning("Pending operation not imported", detail).hint(hint));
        }
        (edits, importer.problems.deduplicated())
    }
}

struct Importer<'a> {
    checkpoint: &'a Checkpoint,
    context: Context,
    by_urn: HashMap<&'a str, &'a CheckpointResource>,
    /// For each URN seen so far, the blocks that a resource depends on if it depends on that URN.
    dependencies_of: HashMap<&'a str, BTreeSet<BlockAddress>>,
    problems: Diagnostics,
}

impl<'a> Importer<'a> {
    fn properties(&self, json: &serde_json::Value) -> Result<Properties, Diagnostic> {
        let decrypted = self.checkpoint.decrypted(json, &self.context.stack.secrets)?;
        Ok(decrypted.as_object().cloned().unwrap_or_default())
    }

    /// Converts one resource. This must be called in the checkpoint's order, in which each resource
    /// comes after those that it depends on.
    async fn edit(
        &mut self,
        recorded: &'a CheckpointResource,
        position: usize,
    ) -> Result<Option<Edit>, Diagnostic> {
        let urn = self.own_urn(&recorded.urn)?;
        let provider = recorded.provider.rsplit_once("::").map_or("", |(urn, _)| urn);
        let earlier =
            recorded.dependencies.iter().map(String::as_str).chain([&*recorded.parent, provider]);
        let blocks: BTreeSet<_> =
            earlier.filter_map(|it| self.dependencies_of.get(it)).flatten().cloned().collect();
        let address = urn.address().filter(|_| recorded.is_managed(&urn));
        let own = address.iter().map(|it| it.block());
        self.dependencies_of.insert(&recorded.urn, blocks.iter().cloned().chain(own).collect());
        if urn.token == STACK_TYPE {
            let outputs =
                self.properties(&recorded.outputs)?.into_iter().filter(|(_, it)| !it.is_null());
            let output = |it: Property| Output {
                value: it.to_value().unmarked_deep(),
                sensitive: it.has_secret(),
            };
            return Ok(Some(Edit::Outputs(
                outputs.map(|(name, it)| (name.into(), output(it))).collect(),
            )));
        }
        // A replaced object with `retainOnDelete` is never deleted, so it need not be imported.
        if !recorded.is_managed(&urn) || recorded.delete && recorded.retain_on_delete {
            return Ok(None);
        }
        let instance = address.ok_or_else(|| {
            no_mapping(&urn.token).hint(
                "Remove such resources from the file, and keep them in a stack that Pulumi runs.",
            )
        })?;
        let settings = self
            .by_urn
            .get(provider)
            .map(|it| self.properties(&it.inputs))
            .transpose()?
            .unwrap_or_default();
        let version = settings.get("version").and_then(Property::as_str).unwrap_or_default();
        let (stored, value, mapping) = self.stored(recorded, &urn, version).await?;
        let (provider, settings) = self.provider(mapping.package, Urn::parse(provider), settings);
        let mut options = RecordedOptions {
            urn: self.context.stack.urn(&urn),
            protect: recorded.protect,
            retain: recorded.retain_on_delete,
            provider: settings.map(|it| Property::Object(it).to_json()),
            ..RecordedOptions::default()
        };
        options.set_deleted_with(Urn::parse(&recorded.deleted_with).as_ref(), &self.context.stack);
        for (property, urns) in &recorded.property_dependencies {
            let sources = urns.iter().flatten().filter_map(|urn| Urn::parse(urn)?.address());
            options.add_sources(mapping, &value, property, sources);
        }
        let mut dependencies = Vec::from_iter(blocks);
        dependencies.sort_by_cached_key(BlockAddress::to_string);
        let object = Object {
            sensitive: value.sensitive_paths(),
            tainted: recorded.taint,
            dependencies: dependencies.into(),
            memo: options.to_json(),
            ..object(stored)
        };
        let deposed = recorded.delete.then(|| format!("{position:08x}").into());
        Ok(Some(Edit::Put {
            address: ObjectAddress { instance, deposed },
            provider,
            object: Arc::new(object),
        }))
    }

    /// Parses a URN, and fails if it belongs to another stack. Importing that stack's resources
    /// would let this one delete them.
    fn own_urn(&self, text: &str) -> Result<Urn, Diagnostic> {
        let stack = &self.context.stack;
        let is_own =
            text.starts_with(&format!("urn:pulumi:{}::{}::", stack.name, stack.project.name));
        Urn::parse(text).filter(|_| is_own).ok_or_else(|| {
            let owner: Vec<&str> =
                text.trim_start_matches("urn:pulumi:").splitn(3, "::").take(2).collect();
            let detail = format!(
                "The file belongs to the stack {:?}, but the selected stack is \"{}::{}\".",
                owner.join("::"),
                stack.name,
                stack.project.name
            );
            Diagnostic::error("Checkpoint of another stack", detail)
                .hint("Name the stack with -stack, in its project's folder.")
        })
    }

    /// Returns the address of a resource's provider, and its settings if it is an explicit one.
    fn provider(
        &self,
        package: &Package,
        urn: Option<Urn>,
        settings: Properties,
    ) -> (ProviderAddress, Option<Properties>) {
        let is_default = |urn: &Urn| urn.name == "default" || urn.name.starts_with("default_");
        let (mut address, settings) = match urn.filter(|urn| !is_default(urn)) {
            Some(urn) => (urn.provider_address(package), Some(settings)),
            None => (self.context.default_provider(package), None),
        };
        address.source = self.context.providers.spelling(&address.source);
        (address, settings)
    }

    /// Converts a resource's properties to stored attributes. Properties that do not fit the
    /// provider's schema are left out, and the next refresh reads their current values.
    async fn stored(
        &mut self,
        recorded: &CheckpointResource,
        urn: &Urn,
        version: &str,
    ) -> Result<(Stored, Value, Mapping), Diagnostic> {
        let (mapping, schema) =
            self.context.schema(&urn.token, version, ResourceMode::Managed).await?;
        let mut properties = self.properties(&recorded.inputs)?;
        let mut outputs = self.properties(&recorded.outputs)?;
        // For an asset, prefer the input, which has its content. The output may have only its hash.
        let is_file =
            |it: &Property| matches!(it.plain(), Property::Asset(_) | Property::Archive(_));
        outputs.retain(|key, it| !it.is_null() && !properties.get(key).is_some_and(is_file));
        if properties.get("code").is_some_and(is_file) && !properties.contains_key("sourceCodeHash")
        {
            outputs.remove("sourceCodeHash");
        }
        properties.extend(outputs);
        properties.insert("id".into(), (*recorded.id).into());
        self.warn_of_local_files(&properties, &urn.name);

        let conversion =
            ConversionContext { assets: &self.context.assets, origins: &|_| Origins::default() };
        let (value, _) = mapping.value(&schema.block, &properties, &conversion);
        let secrets = recorded
            .additional_secret_outputs
            .iter()
            .flat_map(|it| mapping.paths(&value, it))
            .flatten();
        let value = value.with_sensitive_paths(&secrets.collect::<Vec<_>>()).unknown_as_null();
        let text =
            json::encode(&value, schema.block.ty()).ok().and_then(|text| Json::new(text).ok());
        let attributes = text.map(StoredAttributes::Json).ok_or_else(|| {
            let detail = format!("The properties of {} cannot be stored.", recorded.urn);
            Diagnostic::error("Invalid Pulumi checkpoint", detail)
        })?;
        let stored = Stored {
            schema_version: schema.version,
            attributes,
            private: Default::default(),
            identity: None,
        };
        Ok((stored, mark_sensitive(&schema.block, &value), mapping))
    }

    fn warn_of_local_files(&mut self, properties: &Properties, name: &str) {
        let names_path = |it: &&Property| matches!(it, Property::Asset(it) | Property::Archive(it) if it.contains_key("path"));
        if properties.values().flat_map(Property::parts).any(|it| names_path(&it)) {
            let detail = format!(
                "A checkpoint holds only the paths of the files of {name:?}, so they count as deployed as they are now."
            );
            let hint =
                "If they have changed since the last `pulumi up`, run that first and import again.";
            self.problems
                .push(Diagnostic::warning("Local files taken as deployed", detail).hint(hint));
        }
    }
}

pub(crate) fn object(stored: Stored) -> Object {
    Object {
        stored,
        sensitive: Vec::new(),
        tainted: false,
        dependencies: Arc::default(),
        create_before_destroy: true,
        skip_destroy: false,
        memo: None,
        baseline: None,
        unmet: Default::default(),
    }
}
