//! Translates a resource's inputs and options into the desired instance that the engine plans.

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{
    Action, BlockAddress, Desired, Ignored, Import, Inputs, InstanceAddress, Lifecycle,
    ProviderAddress, ResourceSchema,
};
use trueup_pulumi_mapping::{ConversionContext, Mapping, PhysicalName, Properties, Property};
use trueup_value::{Path, Value};

use crate::errors::invalid_input;
use crate::errors::unsupported;
use crate::monitor::{Declaration, Dependencies, Monitor, Registration};
use crate::recorded_options::RecordedOptions;

/// A declared resource, together with the schema of its Terraform type.
pub(super) struct ManagedResource<'a> {
    pub(super) monitor: &'a Monitor,
    pub(super) declaration: &'a Declaration,
    pub(super) mapping: Mapping,
    pub(super) schema: &'a ResourceSchema,
    pub(super) address: &'a InstanceAddress,
}

impl ManagedResource<'_> {
    pub(super) fn registration(&self, needs: &Dependencies) -> Result<Registration, Diagnostics> {
        let Self { monitor, declaration, mapping, address, .. } = *self;
        let (context, options) = (&monitor.context, &declaration.options);
        let (config, name) =
            mapping.named(&self.schema.block, self.config()?, &declaration.urn.name);
        let mut ignored = self.paths(&config, "ignoreChanges", &options.ignore_changes)?;
        if let PhysicalName::Generated(attribute) = &name {
            ignored.push(Path::attribute(attribute.clone()));
        }
        let secrets =
            options.secret_outputs.iter().flat_map(|it| mapping.paths(&config, it)).flatten();
        let config = config.with_sensitive_paths(&secrets.collect::<Vec<_>>());

        let former = self.former_address();
        let recorded = former.as_ref().unwrap_or(address);
        let provider = monitor.providers.address(mapping.package, declaration.provider.as_ref());
        let old =
            context.object(recorded).map(RecordedOptions::of).transpose()?.unwrap_or_default();
        self.reject_changed_import(&old)?;
        if options.import.is_some() && !declaration.inherited.protect {
            context.protected_by_import.borrow_mut().insert(address.clone());
        }
        let creates_first =
            !needs.is_deleted_first && !self.deletes_first(&config, &name, recorded);
        let lifecycle = Lifecycle {
            create_before_destroy: creates_first,
            // As in Pulumi, an imported object is never replaced, even if the program differs from
            // it.
            prevent_destroy: declaration.inherited.protect || options.import.is_some(),
            ignored: if ignored.is_empty() {
                Ignored::Nothing
            } else {
                Ignored::Paths(ignored.into())
            },
            // An SDK declares a resource only after all of its dependencies are done, so the engine
            // cannot reorder them.
            keeps_all_edges: true,
            has_fresh_name: matches!(name, PhysicalName::Generated(_)),
            replace_on: self.replace_on(&config)?.into(),
            // In a replacement, Pulumi follows the options that the old object was created with.
            retains: declaration.inherited.retain
                || old.retain
                || self.is_deleted_with_target(creates_first),
            memo: self.options_to_record(&config, &provider, old)?.to_json(),
            ..Lifecycle::default()
        };
        let mut dependencies: Vec<BlockAddress> = needs.blocks.iter().cloned().collect();
        dependencies.sort_by_cached_key(BlockAddress::to_string);
        let requested_import =
            context.options.import.iter().find(|(at, _)| at == address).map(|(_, it)| it.clone());
        let desired = Desired {
            address: address.clone(),
            provider,
            inputs: Inputs { config, meta: None },
            after: None,
            dependencies: dependencies.into(),
            lifecycle,
            replace: None,
            defer: None,
            import: requested_import.or_else(|| options.import.clone().map(Import::Id)),
        };
        Ok(Registration { desired, after: needs.instances.iter().cloned().collect(), former, name })
    }

    /// Converts the inputs and the `customTimeouts` option to a value of the provider's schema.
    fn config(&self) -> Result<Value, Diagnostics> {
        let Self { monitor, declaration, .. } = *self;
        let mut inputs = declaration.inputs.clone();
        if monitor.has_given_unknowns.get() {
            let unfinished = inputs.values_mut().filter(|input| captures_unknown(input));
            unfinished.for_each(|input| *input = Property::Unknown);
        }
        let offered = self.schema.block.ty().attribute("timeouts");
        let mut timeouts = Properties::new();
        for (step, duration) in &declaration.options.timeouts {
            if offered.is_some_and(|it| it.attribute(step).is_some()) {
                timeouts.insert((*step).into(), (**duration).into());
            } else {
                let detail =
                    format!("The provider has no {step} timeout for {}.", self.mapping.type_name);
                monitor.warn_once(
                    Diagnostic::warning("Custom timeout has no effect", detail)
                        .at(declaration.span),
                );
            }
        }
        inputs.extend(
            (!timeouts.is_empty()).then(|| ("timeouts".into(), Property::Object(timeouts))),
        );
        let conversion = ConversionContext {
            assets: &monitor.context.assets,
            origins: &|key| declaration.origins(key),
        };
        let (config, invalid_inputs) = self.mapping.value(&self.schema.block, &inputs, &conversion);
        match invalid_inputs.is_empty() {
            true => Ok(config),
            false => Err(invalid_inputs
                .into_iter()
                .map(|it| invalid_input(&declaration.urn.token, it).about(self.address))
                .collect()),
        }
    }

    /// Converts the property paths in the resource option called `option` to attribute paths.
    fn paths(
        &self,
        config: &Value,
        option: &str,
        texts: &[String],
    ) -> Result<Vec<Path>, Diagnostic> {
        let mut paths = Vec::new();
        for text in texts {
            paths.extend(self.mapping.paths(config, text).map_err(|reason| {
                let detail = format!("In {option}, {text:?} {reason}.");
                Diagnostic::error("Invalid resource option", detail)
                    .hint("Name an input, such as `tags` or `environment.variables[\"KEY\"]`.")
                    .about(self.address)
            })?);
        }
        Ok(paths.into_iter().flat_map(|path| self.expand_root(path)).collect())
    }

    /// Expands the path of the whole resource to the paths of all of its inputs.
    fn expand_root(&self, path: Path) -> Vec<Path> {
        let block = &self.schema.block;
        let inputs = block
            .attributes
            .iter()
            .filter(|(name, it)| (it.optional || it.required) && &***name != "id");
        let names = inputs.map(|(name, _)| name).chain(block.blocks.keys());
        if path.0.is_empty() { names.cloned().map(Path::attribute).collect() } else { vec![path] }
    }

    /// The paths in `replaceOnChanges`, without attributes that the program leaves for the provider
    /// to compute. A change in one of those is not a change by the program.
    fn replace_on(&self, config: &Value) -> Result<Vec<Path>, Diagnostic> {
        let mut paths =
            self.paths(config, "replaceOnChanges", &self.declaration.options.replace_on_changes)?;
        paths.retain(|path| {
            let Some(name) = path.0.first().and_then(|step| step.name()) else { return false };
            let is_computed = self.schema.block.attributes.get(name).is_some_and(|it| it.computed);
            !is_computed || config.get(name).is_some_and(|it| !it.is_null())
        });
        Ok(paths)
    }

    /// If the state does not have this resource, finds and claims the first alias that it does
    /// have.
    fn former_address(&self) -> Option<InstanceAddress> {
        let (context, registry) = (&self.monitor.context, &self.monitor.registry);
        let is_recorded =
            |address: &InstanceAddress| context.prior_state.instances.contains_key(address);
        let aliases = self.declaration.aliases.iter().filter(|_| !is_recorded(self.address));
        aliases.filter_map(|alias| alias.address()).find(|it| is_recorded(it) && registry.claim(it))
    }

    /// Whether a replacement must delete the old object first. That includes the case in which the
    /// new object may get the same name, since two objects cannot share one.
    fn deletes_first(
        &self,
        config: &Value,
        name: &PhysicalName,
        recorded: &InstanceAddress,
    ) -> bool {
        let may_keep = |attribute: &str| {
            let prior = self.monitor.context.prior_value(recorded, &self.schema.block);
            let current = config.get(attribute);
            prior.is_some_and(|it| {
                it.get(attribute) == current || current.is_some_and(|it| !it.is_known())
            })
        };
        self.declaration.options.delete_before_replace
            || self.mapping.deletes_before_replacing()
            || matches!(name, PhysicalName::Given(attribute) if may_keep(attribute))
    }

    /// Whether `deletedWith` names a resource that is being replaced, and whose old object is
    /// deleted no later than this resource's old object would be.
    fn is_deleted_with_target(&self, creates_first: bool) -> bool {
        let container = self.declaration.inherited.deleted_with.as_ref();
        match container.and_then(|urn| self.monitor.registry.get(urn)?.action) {
            Some(Action::CreateThenDelete) => creates_first,
            action => action == Some(Action::DeleteThenCreate),
        }
    }

    /// Fails if the id in the `import` option has changed. Pulumi would delete the object that it
    /// has and import the other. trueup does not do that, and must not silently keep the old one.
    fn reject_changed_import(&self, old: &RecordedOptions) -> Result<(), Diagnostic> {
        match (&old.import, &self.declaration.options.import) {
            (Some(old), Some(new)) if old != new => {
                let hint =
                    "To manage the other object, forget this one with `trueup state rm` first.";
                Err(unsupported("changing the id in the option import")
                    .hint(hint)
                    .about(self.address))
            }
            _ => Ok(()),
        }
    }

    fn options_to_record(
        &self,
        config: &Value,
        provider: &ProviderAddress,
        old: RecordedOptions,
    ) -> Result<RecordedOptions, Diagnostic> {
        let Declaration { urn, inherited, options, sources, .. } = self.declaration;
        let (stack, declared) =
            (&self.monitor.context.stack, self.monitor.providers.declaration(provider));
        let settings = match declared.map(|it| Property::Object(it.inputs.clone())) {
            Some(it) if it.has_unknown() => old.provider,
            settings => settings.map(|it| it.to_json()),
        };
        let mut recorded = RecordedOptions {
            urn: stack.urn(urn),
            protect: inherited.protect,
            retain: inherited.retain,
            import: options.import.clone(),
            ignored_sets: self.ignored_set_digest(config, old.ignored_sets)?,
            provider: settings,
            ..RecordedOptions::default()
        };
        recorded.set_deleted_with(inherited.deleted_with.as_ref(), stack);
        for (property, resources) in sources {
            let instances = resources.iter().flat_map(|it| it.needs.instances.iter().cloned());
            recorded.add_sources(self.mapping, config, property, instances);
        }
        Ok(recorded)
    }
}

/// Whether an input is a serialised callback that has captured an unknown output. The Node.js SDK
/// writes such an output as `undefined`, so the callback's real code is not known yet.
fn captures_unknown(input: &Property) -> bool {
    let Property::Archive(archive) = input.plain() else { return false };
    let members = archive.get("assets").unwrap_or(&Property::Null);
    let Property::Asset(callback) = members.get("__index.js").plain() else { return false };
    let text = callback.get("text").and_then(Property::as_str).unwrap_or_default();
    text.contains(".value = undefined;") || text.contains("{value: undefined}")
}
