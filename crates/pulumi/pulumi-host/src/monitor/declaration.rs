//! A resource as the program declares it, with the URNs in the request resolved to resources.

use std::collections::BTreeMap;
use std::rc::Rc;

use trueup_diagnostic::Span;
use trueup_pulumi_mapping::{Properties, Property};
use trueup_value::Origins;

use super::registry::InheritedOptions;
use super::{Dependencies, Monitor, Resource, aliases};
use crate::urn::Urn;
use crate::wire;

#[derive(Default)]
pub(crate) struct Declaration {
    pub(crate) urn: Urn,
    pub(crate) kind: Kind,
    /// The version of the package's SDK.
    pub(crate) version: String,
    pub(crate) inputs: Properties,
    /// For each top-level input, the resources that its value comes from.
    pub(crate) sources: BTreeMap<String, Vec<Rc<Resource>>>,
    /// The dependencies from its parent, its provider and its `dependsOn` option.
    pub(crate) needs: Dependencies,
    /// The explicit provider, or `None` for the default one.
    pub(crate) provider: Option<Urn>,
    pub(crate) aliases: Vec<Urn>,
    pub(crate) inherited: InheritedOptions,
    pub(crate) options: ResourceOptions,
    pub(crate) span: Option<Span>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A resource that a provider manages, or a provider itself.
    #[default]
    Custom,
    /// A group of resources that the program declares itself.
    Component,
    /// A component that Pulumi would ask a plugin to build.
    RemoteComponent,
}

#[derive(Default)]
pub(crate) struct ResourceOptions {
    pub(crate) delete_before_replace: bool,
    pub(crate) ignore_changes: Vec<String>,
    pub(crate) replace_on_changes: Vec<String>,
    pub(crate) secret_outputs: Vec<String>,
    pub(crate) import: Option<String>,
    pub(crate) timeouts: Vec<(&'static str, String)>,
    /// The names of the options that are set, but that trueup does not implement.
    pub(crate) unsupported: Vec<&'static str>,
}

impl Declaration {
    pub(super) fn read(request: wire::RegisterResourceRequest, monitor: &Monitor) -> Self {
        let registry = &monitor.registry;
        let parent = registry.find(&request.parent);
        let urn = Urn::under(Urn::parse(&request.parent).as_ref(), &request.token, &request.name);
        let for_children = request.providers.get("aws").filter(|_| request.remote);
        let provider = Urn::of_provider(for_children.unwrap_or(&request.provider));
        let provider = provider.filter(|it| request.custom || it.token == "pulumi:providers:aws");
        let listed = request.dependencies.iter().filter_map(|urn| registry.find(urn));
        let mut needs = Dependencies::default();
        let explicit = provider.iter().filter_map(|urn| registry.get(urn));
        listed.chain(parent.clone()).chain(explicit).for_each(|it| needs.add(&it.needs));

        let inputs = wire::from_struct(&request.object);
        let sources = inputs.iter().map(|(key, input)| {
            let listed = request.property_dependencies.get(key).into_iter().flat_map(|it| &it.urns);
            // A component receives resources as references, for which the SDK lists no dependency.
            let referenced = input.parts().into_iter().filter_map(|part| match part {
                Property::Reference { urn, .. } => Some(urn),
                _ => None,
            });
            (key.clone(), listed.chain(referenced).filter_map(|urn| registry.find(urn)).collect())
        });
        let outer = parent.as_ref().map(|it| it.inherited.clone()).unwrap_or_default();
        Self {
            kind: match (request.custom, request.remote) {
                (true, _) => Kind::Custom,
                (false, true) => Kind::RemoteComponent,
                (false, false) => Kind::Component,
            },
            sources: sources.collect(),
            aliases: aliases::of(&request, &urn, parent.as_deref()),
            inherited: InheritedOptions {
                protect: request.protect.unwrap_or(outer.protect),
                retain: request.retain_on_delete.unwrap_or(outer.retain),
                deleted_with: Urn::parse(&request.deleted_with).or(outer.deleted_with),
            },
            span: monitor.context.span(&request.position, &request.trace),
            version: request.version.clone(),
            options: ResourceOptions::read(request),
            urn,
            inputs,
            needs,
            provider,
        }
    }

    /// Starts the declaration of a resource inside this built-in component.
    pub(crate) fn child(&self, token: &str, name: &str) -> Self {
        let urn = Urn::under(Some(&self.urn), token, name);
        Self {
            aliases: aliases::inherited(std::slice::from_ref(&urn), &self.urn, &self.aliases),
            urn,
            needs: self.all_dependencies(),
            provider: self.provider.clone(),
            inherited: self.inherited.clone(),
            span: self.span,
            ..Self::default()
        }
    }

    pub(crate) fn input(&self, key: &str) -> &Property {
        self.inputs.get(key).unwrap_or(&Property::Null)
    }

    pub(crate) fn all_dependencies(&self) -> Dependencies {
        let mut needs = self.needs.clone();
        self.sources.values().flatten().for_each(|source| needs.add(&source.needs));
        needs
    }

    /// The instances that an input's value comes from. The protocol reports this only for a whole
    /// top-level input, so every part of the input gets the same origins.
    pub(crate) fn origins(&self, key: &str) -> Origins {
        self.sources.get(key).into_iter().flatten().map(|it| it.origins.clone()).collect()
    }

    /// The resource as its dependents see it, before it has any outputs.
    pub(crate) fn resource(&self) -> Resource {
        Resource {
            urn: self.urn.clone(),
            id: if self.kind == Kind::Custom { Property::Unknown } else { Property::Null },
            needs: self.all_dependencies(),
            aliases: self.aliases.clone(),
            inherited: self.inherited.clone(),
            ..Resource::default()
        }
    }
}

impl ResourceOptions {
    fn read(request: wire::RegisterResourceRequest) -> Self {
        let wire::CustomTimeouts { create, update, delete, read } =
            request.timeouts.unwrap_or_default();
        let timeouts = [("create", create), ("update", update), ("delete", delete), ("read", read)];
        let unsupported = [
            ("transforms", !request.transforms.is_empty()),
            ("hooks", !request.hooks.is_empty()),
            ("hideDiffs", !request.hide_diffs.is_empty()),
            ("replaceWith", !request.replace_with.is_empty()),
            (
                "replacementTrigger",
                request.replacement_trigger.is_some_and(|it| !wire::to_json(&it).is_null()),
            ),
            ("envVarMappings", !request.env_var_mappings.is_empty()),
        ];
        Self {
            delete_before_replace: request.delete_before_replace,
            ignore_changes: request.ignore_changes,
            replace_on_changes: request.replace_on_changes,
            secret_outputs: request.additional_secret_outputs,
            import: Some(request.import_id).filter(|id| !id.is_empty()),
            timeouts: timeouts.into_iter().filter(|(_, text)| !text.is_empty()).collect(),
            unsupported: unsupported
                .into_iter()
                .filter_map(|(name, is_set)| is_set.then_some(name))
                .collect(),
        }
    }
}
