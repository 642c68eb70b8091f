//! Describes a checkpoint's resources for `trueup check`, without a project, passphrase or
//! provider.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;
use trueup_model::{InstanceAddress, Location, ProviderAddress};
use trueup_pulumi_mapping::{Mapping, Properties, Property};
use trueup_value::Value;

use super::{Checkpoint, CheckpointResource};
use crate::urn::Urn;

/// A resource of any kind, including components and providers.
pub struct ExportedResource {
    pub urn: String,
    /// The positions in the list of the resources that Pulumi finishes before it starts this one.
    pub needs: Vec<usize>,
    /// Where the project's own code declares this resource, or a component that contains it. It is
    /// `None` if Pulumi did not record that.
    pub location: Option<Location>,
    /// The line at which the resource appears in the export file.
    pub line: usize,
    /// If a library declares this resource, the position of the outermost component that the
    /// library builds.
    pub library: Option<usize>,
    pub content: ExportedContent,
}

pub enum ExportedContent {
    /// The resource stands for no cloud object that the stack manages.
    Nothing,
    /// trueup has no mapping for the type with this token.
    Unmapped(String),
    Object(Box<ExportedObject>),
}

/// A managed object, with Terraform's attribute names. Its secrets are not marked as sensitive, so
/// its values must never be shown.
pub struct ExportedObject {
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    /// The settings of its provider.
    pub settings: Value,
    pub inputs: Value,
    /// The outputs, together with any inputs that they do not repeat.
    pub outputs: Value,
}

impl Checkpoint {
    pub fn exported(&self) -> Vec<ExportedResource> {
        let current: Vec<&CheckpointResource> =
            self.resources.iter().filter(|it| !it.delete).collect();
        let positions: HashMap<&str, usize> = current.iter().map(|it| &*it.urn).zip(0..).collect();
        let find = |urn: &str| positions.get(urn).copied();
        // Pulumi lists a parent before its children. Requiring that also keeps a damaged file from
        // causing an endless loop.
        let parent = |at: &usize| find(&current[*at].parent).filter(|parent| parent < at);
        let ancestors = |at: usize| std::iter::successors(parent(&at), parent);
        let mut members = vec![Vec::new(); current.len()];
        for at in 0..current.len() {
            // SDKs record a dependency on a component only if a plugin builds it. The plugin
            // answers when everything inside the component is done, so that is a dependency on all
            // of it.
            ancestors(at).filter(|it| !current[*it].custom).for_each(|it| members[it].push(at));
        }
        let lines = lines_of_urns(&self.text);
        let declared_at = |at: usize| location(&current[at].source_position);
        let is_foreign = |at: usize| declared_at(at).is_some_and(|it| !is_own(&it));
        let is_component = |at: &usize| !current[*at].custom && parent(at).is_some();
        let exported = current.iter().enumerate().map(|(at, recorded)| {
            let provider = recorded.provider.rsplit_once("::").and_then(|(urn, _)| find(urn));
            let of_properties = recorded.property_dependencies.values().flatten().flatten();
            let named = recorded.dependencies.iter().chain(of_properties);
            let named: BTreeSet<usize> = named.filter_map(|it| find(it)).collect();
            let with_components = || std::iter::once(at).chain(ancestors(at).filter(is_component));
            let library_components = with_components()
                .zip(with_components().skip(1))
                .take_while(|(made, _)| is_foreign(*made));
            let others = named.iter().filter(|it| !ancestors(at).any(|own| own == **it));
            let inside = others.flat_map(|component| &members[*component]).filter(|it| **it < at);
            ExportedResource {
                urn: recorded.urn.clone(),
                needs: named
                    .iter()
                    .chain(inside)
                    .copied()
                    .chain(parent(&at))
                    .chain(provider)
                    .collect(),
                location: with_components().filter_map(declared_at).find(is_own),
                line: lines.get(&recorded.urn).copied().unwrap_or(1),
                library: library_components.last().map(|(_, component)| component),
                content: content(recorded, provider.map(|it| current[it])),
            }
        });
        exported.collect()
    }
}

fn content(
    recorded: &CheckpointResource,
    provider: Option<&CheckpointResource>,
) -> ExportedContent {
    let Some(urn) = Urn::parse(&recorded.urn).filter(|urn| recorded.is_managed(urn)) else {
        return ExportedContent::Nothing;
    };
    let settings = provider.map(|it| properties(&it.inputs)).unwrap_or_default();
    let version = settings.get("version").and_then(Property::as_str).unwrap_or_default();
    let Some((mapping, address)) = Mapping::find(&urn.token, version).zip(urn.address()) else {
        return ExportedContent::Unmapped(urn.token);
    };
    let inputs = properties(&recorded.inputs);
    let mut outputs = inputs.clone();
    let results = properties(&recorded.outputs).into_iter();
    outputs.extend(results.filter(|(_, it)| !it.is_null() && *it != Property::Unknown));
    outputs.insert("id".into(), (*recorded.id).into());
    let provider = provider.and_then(|it| Urn::parse(&it.urn)).unwrap_or_default();
    ExportedContent::Object(Box::new(ExportedObject {
        address,
        provider: provider.provider_address(mapping.package),
        settings: Mapping::of_settings(mapping.package, version).value_without_schema(&settings),
        inputs: mapping.value_without_schema(&inputs),
        outputs: mapping.value_without_schema(&outputs),
    }))
}

fn properties(json: &Json) -> Properties {
    with_plaintext_secrets(Property::from_json(json)).as_object().cloned().unwrap_or_default()
}

/// Replaces each plaintext secret by its value, and each encrypted one by an unknown.
fn with_plaintext_secrets(property: Property) -> Property {
    match property {
        Property::Secret(inner) => {
            let json = inner.get("plaintext").as_str().and_then(|it| serde_json::from_str(it).ok());
            json.map_or(Property::Unknown, |json| {
                with_plaintext_secrets(Property::from_json(&json))
            })
        }
        Property::Array(items) => {
            Property::Array(items.into_iter().map(with_plaintext_secrets).collect())
        }
        Property::Object(entries) => Property::Object(
            entries.into_iter().map(|(key, it)| (key, with_plaintext_secrets(it))).collect(),
        ),
        other => other,
    }
}

/// Whether a location is in the project's own code, and not in an installed package or a plugin.
fn is_own(location: &Location) -> bool {
    !location.file.split('/').any(|it| ["..", "node_modules", "site-packages"].contains(&it))
}

/// Parses a position such as `project:///index.ts#12,5`.
fn location(position: &str) -> Option<Location> {
    let (path, declared_at) = position.strip_prefix("project:///")?.rsplit_once('#')?;
    let (line, column) = declared_at.split_once(',').unwrap_or((declared_at, "1"));
    let file = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
    let [line, column] = [line, column].map(|it| it.parse().ok().filter(|it| *it > 0));
    Some(Location { file, line: line?, column: column.unwrap_or(1) })
}

/// Finds the first line on which each URN appears. That is the resource's own entry, because a
/// resource is listed before anything that refers to it.
fn lines_of_urns(text: &str) -> HashMap<String, usize> {
    let mut lines = HashMap::new();
    for (number, line) in text.lines().enumerate() {
        let value = line.trim().strip_prefix("\"urn\":").map(|it| it.trim_end_matches(','));
        if let Some(urn) = value.and_then(|it| serde_json::from_str::<String>(it).ok()) {
            lines.entry(urn).or_insert(number + 1);
        }
    }
    lines
}
