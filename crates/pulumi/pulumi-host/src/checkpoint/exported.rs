//! A checkpoint's resources as an audit sees them, which takes no project, passphrase or provider.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;
use trueup_model::{InstanceAddress, Location, ProviderAddress};
use trueup_pulumi_mapping::{Mapping, Properties, Property};
use trueup_value::Value;

use super::{Checkpoint, Recorded};
use crate::urn::Urn;

/// A resource of any sort, components and providers included.
pub struct Exported {
    pub urn: String,
    /// The positions of those that Pulumi finishes before it starts on this one.
    pub needs: Vec<usize>,
    /// Where the project's own code declares it or a component around it, if Pulumi recorded that.
    pub location: Option<Location>,
    /// In the export.
    pub line: usize,
    /// If code from outside of the project declares it, the outermost component that the code makes.
    pub library: Option<usize>,
    pub content: Content,
}

pub enum Content {
    /// It stands for no remote object that the stack manages.
    Nothing,
    /// trueup has no mapping for this type.
    Unmapped(String),
    Object(Box<ExportedObject>),
}

/// Its values are not marked, so they must not be shown.
pub struct ExportedObject {
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    pub settings: Value,
    pub inputs: Value,
    /// With the inputs that it does not repeat.
    pub outputs: Value,
}

impl Checkpoint {
    pub fn exported(&self) -> Vec<Exported> {
        let current: Vec<&Recorded> = self.resources.iter().filter(|it| !it.delete).collect();
        let positions: HashMap<&str, usize> = current.iter().map(|it| &*it.urn).zip(0..).collect();
        let find = |urn: &str| positions.get(urn).copied();
        // Pulumi lists a parent before its children, which also keeps a damaged file from looping.
        let parent = |at: &usize| find(&current[*at].parent).filter(|parent| parent < at);
        let ancestors = |at: usize| std::iter::successors(parent(&at), parent);
        let mut members = vec![Vec::new(); current.len()];
        for at in 0..current.len() {
            // SDKs record a dependency on a component only if a provider makes it, and that answers
            // once all in it is done, at any depth.
            ancestors(at).filter(|it| !current[*it].custom).for_each(|it| members[it].push(at));
        }
        let lines = lines_of_urns(&self.text);
        let place = |at: usize| location(&current[at].source_position);
        let is_foreign = |at: usize| place(at).is_some_and(|it| !is_own(&it));
        let is_component = |at: &usize| !current[*at].custom && parent(at).is_some();
        let exported = current.iter().enumerate().map(|(at, recorded)| {
            let provider = recorded.provider.rsplit_once("::").and_then(|(urn, _)| find(urn));
            let of_properties = recorded.property_dependencies.values().flatten().flatten();
            let named = recorded.dependencies.iter().chain(of_properties);
            let named: BTreeSet<usize> = named.filter_map(|it| find(it)).collect();
            let around = || std::iter::once(at).chain(ancestors(at).filter(is_component));
            let makers = around().zip(around().skip(1)).take_while(|(made, _)| is_foreign(*made));
            let others = named.iter().filter(|it| !ancestors(at).any(|own| own == **it));
            let inside = others.flat_map(|component| &members[*component]).filter(|it| **it < at);
            Exported {
                urn: recorded.urn.clone(),
                needs: named
                    .iter()
                    .chain(inside)
                    .copied()
                    .chain(parent(&at))
                    .chain(provider)
                    .collect(),
                location: around().filter_map(place).find(is_own),
                line: lines.get(&recorded.urn).copied().unwrap_or(1),
                library: makers.last().map(|(_, component)| component),
                content: content(recorded, provider.map(|it| current[it])),
            }
        });
        exported.collect()
    }
}

fn content(recorded: &Recorded, provider: Option<&Recorded>) -> Content {
    let Some(urn) = Urn::parse(&recorded.urn).filter(|urn| recorded.is_managed(urn)) else {
        return Content::Nothing;
    };
    let settings = provider.map(|it| properties(&it.inputs)).unwrap_or_default();
    let version = settings.get("version").and_then(Property::as_str).unwrap_or_default();
    let Some((mapping, address)) = Mapping::find(&urn.token, version).zip(urn.address()) else {
        return Content::Unmapped(urn.token);
    };
    let inputs = properties(&recorded.inputs);
    let mut outputs = inputs.clone();
    let results = properties(&recorded.outputs).into_iter();
    outputs.extend(results.filter(|(_, it)| !it.is_null() && *it != Property::Unknown));
    outputs.insert("id".into(), (*recorded.id).into());
    let provider = provider.and_then(|it| Urn::parse(&it.urn)).unwrap_or_default();
    Content::Object(Box::new(ExportedObject {
        address,
        provider: provider.provider_address(mapping.package),
        settings: Mapping::of_settings(mapping.package, version).value_without_schema(&settings),
        inputs: mapping.value_without_schema(&inputs),
        outputs: mapping.value_without_schema(&outputs),
    }))
}

fn properties(json: &Json) -> Properties {
    revealed(Property::from_json(json)).as_object().cloned().unwrap_or_default()
}

/// A secret that is encrypted is unknown.
fn revealed(property: Property) -> Property {
    match property {
        Property::Secret(inner) => {
            let json = inner.get("plaintext").as_str().and_then(|it| serde_json::from_str(it).ok());
            json.map_or(Property::Unknown, |json| revealed(Property::from_json(&json)))
        }
        Property::Array(items) => Property::Array(items.into_iter().map(revealed).collect()),
        Property::Object(entries) => {
            Property::Object(entries.into_iter().map(|(key, it)| (key, revealed(it))).collect())
        }
        other => other,
    }
}

/// Not in a package that is installed, or in a provider's own build.
fn is_own(location: &Location) -> bool {
    !location.file.split('/').any(|it| ["..", "node_modules", "site-packages"].contains(&it))
}

/// From `project:///index.ts#12,5`.
fn location(position: &str) -> Option<Location> {
    let (path, place) = position.strip_prefix("project:///")?.rsplit_once('#')?;
    let (line, column) = place.split_once(',').unwrap_or((place, "1"));
    let file = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
    let [line, column] = [line, column].map(|it| it.parse().ok().filter(|it| *it > 0));
    Some(Location { file, line: line?, column: column.unwrap_or(1) })
}

/// A resource is listed before anything that refers to it.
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
