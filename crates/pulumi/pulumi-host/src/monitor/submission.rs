//! What the engine is asked for, given a resource's inputs and options.

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{
    Action, BlockAddress, Desired, Ignored, Import, Inputs, InstanceAddress, Lifecycle,
    ProviderAddress, ResourceSchema,
};
use trueup_pulumi_mapping::{Mapping, Name, Properties, Property, Reading};
use trueup_value::{Path, Value};

use super::resources::refused;
use super::{Declaration, Monitor, Needs, Submission};
use crate::memo::Memo;
use crate::unsupported;

/// A declared resource with its type's schema.
pub(super) struct Subject<'a> {
    pub(super) monitor: &'a Monitor,
    pub(super) declaration: &'a Declaration,
    pub(super) mapping: Mapping,
    pub(super) schema: &'a ResourceSchema,
    pub(super) address: &'a InstanceAddress,
}

impl Subject<'_> {
    pub(super) fn submission(&self, needs: &Needs) -> Result<Submission, Diagnostics> {
        let Self { monitor, declaration, mapping, address, .. } = *self;
        let (context, options) = (&monitor.context, &declaration.options);
        let (config, name) =
            mapping.named(&self.schema.block, self.config()?, &declaration.urn.name);
        let mut ignored = self.paths(&config, "ignoreChanges", &options.ignore_changes)?;
        if let Name::Generated(attribute) = &name {
            ignored.push(Path::attribute(attribute.clone()));
        }
        let secrets =
            options.secret_outputs.iter().flat_map(|it| mapping.paths(&config, it)).flatten();
        let config = config.with_sensitive_paths(&secrets.collect::<Vec<_>>());

        let former = self.former_address();
        let recorded = former.as_ref().unwrap_or(address);
        let provider = monitor.providers.address(mapping.package, declaration.provider.as_ref());
        let old = context.object(recorded).map(Memo::of).transpose()?.unwrap_or_default();
        self.refuse_another_import(&old)?;
        if options.import.is_some() && !declaration.inherited.protect {
            context.guarded_by_import.borrow_mut().insert(address.clone());
        }
        let creates_first =
            !needs.is_deleted_first && !self.deletes_first(&config, &name, recorded);
        let lifecycle = Lifecycle {
            create_before_destroy: creates_first,
            // As in Pulumi, a program that differs from what it imports must not replace that.
            prevent_destroy: declaration.inherited.protect || options.import.is_some(),
            ignored: if ignored.is_empty() {
                Ignored::Nothing
            } else {
                Ignored::Paths(ignored.into())
            },
            // An SDK declares a resource only once it has all that the resource depends on.
            keeps_all_edges: true,
            has_fresh_name: matches!(name, Name::Generated(_)),
            replace_on: self.replace_on(&config)?.into(),
            // The old object was made with the old options, and Pulumi goes by those.
            retains: declaration.inherited.retain
                || old.retain
                || self.goes_with_container(creates_first),
            memo: self.memo(&config, &provider, old)?.to_json(),
            ..Lifecycle::default()
        };
        let mut dependencies: Vec<BlockAddress> = needs.blocks.iter().cloned().collect();
        dependencies.sort_by_cached_key(BlockAddress::to_string);
        let asked =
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
            import: asked.or_else(|| options.import.clone().map(Import::Id)),
        };
        Ok(Submission { desired, after: needs.instances.iter().cloned().collect(), former, name })
    }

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
        let reading =
            Reading { assets: &monitor.context.assets, origins: &|key| declaration.origins(key) };
        let (config, refusals) = self.mapping.value(&self.schema.block, &inputs, &reading);
        match refusals.is_empty() {
            true => Ok(config),
            false => Err(refusals
                .into_iter()
                .map(|it| refused(&declaration.urn.token, it).about(self.address))
                .collect()),
        }
    }

    fn paths(
        &self,
        config: &Value,
        option: &str,
        texts: &[String],
    ) -> Result<Vec<Path>, Diagnostic> {
        let mut paths = Vec::new();
        for text in texts {
            paths.extend(self.mapping.paths(config, text).map_err(|reason| {
                Diagnostic::error(
                    "Invalid resource option",
                    format!("In {option}, {text:?} {reason}."),
                )
                .hint("Name an input, such as `tags` or `environment.variables[\"KEY\"]`.")
                .about(self.address)
            })?);
        }
        Ok(paths.into_iter().flat_map(|path| self.spread(path)).collect())
    }

    /// The whole resource stands for each of its inputs.
    fn spread(&self, path: Path) -> Vec<Path> {
        let block = &self.schema.block;
        let inputs = block
            .attributes
            .iter()
            .filter(|(name, it)| (it.optional || it.required) && &***name != "id");
        let names = inputs.map(|(name, _)| name).chain(block.blocks.keys());
        if path.0.is_empty() { names.cloned().map(Path::attribute).collect() } else { vec![path] }
    }

    /// What the provider works out by itself is no change of the program's.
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

    fn former_address(&self) -> Option<InstanceAddress> {
        let (context, registry) = (&self.monitor.context, &self.monitor.registry);
        let is_recorded =
            |address: &InstanceAddress| context.recorded.instances.contains_key(address);
        let aliases = self.declaration.aliases.iter().filter(|_| !is_recorded(self.address));
        aliases.filter_map(|alias| alias.address()).find(|it| is_recorded(it) && registry.claim(it))
    }

    /// Two objects cannot have one name.
    fn deletes_first(&self, config: &Value, name: &Name, recorded: &InstanceAddress) -> bool {
        let may_keep = |attribute: &str| {
            let before = self.monitor.context.recorded_value(recorded, &self.schema.block);
            let now = config.get(attribute);
            before
                .is_some_and(|it| it.get(attribute) == now || now.is_some_and(|it| !it.is_known()))
        };
        self.declaration.options.delete_before_replace
            || self.mapping.deletes_before_replacing()
            || matches!(name, Name::Given(attribute) if may_keep(attribute))
    }

    /// Whether `deletedWith` names a resource whose old object goes no later than this one's would.
    fn goes_with_container(&self, creates_first: bool) -> bool {
        let container = self.declaration.inherited.deleted_with.as_ref();
        match container.and_then(|urn| self.monitor.registry.get(urn)?.action) {
            Some(Action::CreateThenDelete) => creates_first,
            action => action == Some(Action::DeleteThenCreate),
        }
    }

    /// Pulumi would delete the object that it has, and trueup must not go on with it unnoticed.
    fn refuse_another_import(&self, old: &Memo) -> Result<(), Diagnostic> {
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

    fn memo(
        &self,
        config: &Value,
        provider: &ProviderAddress,
        old: Memo,
    ) -> Result<Memo, Diagnostic> {
        let Declaration { urn, inherited, options, sources, .. } = self.declaration;
        let (stack, declared) =
            (&self.monitor.context.stack, self.monitor.providers.declaration(provider));
        let settings = match declared.map(|it| Property::Object(it.inputs.clone())) {
            Some(it) if it.has_unknown() => old.provider,
            settings => settings.map(|it| it.to_json()),
        };
        let mut memo = Memo {
            urn: stack.urn(urn),
            protect: inherited.protect,
            retain: inherited.retain,
            import: options.import.clone(),
            ignored_in_passing: self.bystanders(config, old.ignored_in_passing)?,
            provider: settings,
            ..Memo::default()
        };
        memo.note_container(inherited.deleted_with.as_ref(), stack);
        for (property, resources) in sources {
            let instances = resources.iter().flat_map(|it| it.needs.instances.iter().cloned());
            memo.note_sources(self.mapping, config, property, instances);
        }
        Ok(memo)
    }
}

/// The SDK for Node.js serialises a callback as if each unknown output in it were undefined.
fn captures_unknown(input: &Property) -> bool {
    let Property::Archive(archive) = input.plain() else { return false };
    let members = archive.get("assets").unwrap_or(&Property::Null);
    let Property::Asset(callback) = members.get("__index.js").plain() else { return false };
    let text = callback.get("text").and_then(Property::as_str).unwrap_or_default();
    text.contains(".value = undefined;") || text.contains("{value: undefined}")
}
