//! Parses addresses from their text form.

use std::fmt;
use std::str::FromStr;

use trueup_value::{Str, normalize};

use super::{
    BlockAddress, InstanceAddress, InstanceKey, ModuleAddress, ModuleStep, ProviderAddress,
    ProviderSource, Resource, ResourceMode, Target,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressError {
    text: String,
    expected: &'static str,
}

impl fmt::Display for AddressError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not {}", self.text, self.expected)
    }
}

impl std::error::Error for AddressError {}

/// One of the dot-separated names in an address, with the key in brackets that follows it.
type Segment = (Str, InstanceKey);

fn parts(text: &str) -> Option<Vec<Segment>> {
    let (mut rest, mut parts) = (text.trim(), Vec::new());
    loop {
        let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        let is_name_character = |c: char| !c.is_ascii() || c.is_alphanumeric() || "_-".contains(c);
        if name.is_empty() || !name.chars().all(is_name_character) {
            return None;
        }
        let (key, after) = match after.strip_prefix('[') {
            Some(inside) => key(inside.trim_start())?,
            None => (InstanceKey::None, after),
        };
        parts.push((name.into(), key));
        if after.is_empty() {
            return Some(parts);
        }
        rest = after.strip_prefix('.')?;
    }
}

/// Reads a key and its closing bracket, and returns what follows.
fn key(text: &str) -> Option<(InstanceKey, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (digits, rest) = text.split_once(']')?;
        return Some((InstanceKey::Index(digits.trim_end().parse().ok()?), rest));
    };
    let mut name = String::new();
    loop {
        if rest.starts_with("$${") || rest.starts_with("%%{") {
            rest = &rest[1..];
        }
        let mut characters = rest.chars();
        match characters.next()? {
            '"' => {
                let rest = characters.as_str().trim_start().strip_prefix(']')?;
                return Some((InstanceKey::Name(normalize(name)), rest));
            }
            '\\' => name.push(escaped(&mut characters)?),
            character => name.push(character),
        }
        rest = characters.as_str();
    }
}

fn escaped(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let width = match characters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        same @ ('"' | '\\') => return Some(same),
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    char::from_u32(u32::from_str_radix(&characters.take(width).collect::<String>(), 16).ok()?)
}

fn split_module(mut parts: &[Segment]) -> (ModuleAddress, &[Segment]) {
    let mut steps = Vec::new();
    while let [(word, InstanceKey::None), (name, key), rest @ ..] = parts
        && &**word == "module"
    {
        steps.push(ModuleStep { name: name.clone(), key: key.clone() });
        parts = rest;
    }
    (ModuleAddress(steps.into()), parts)
}

fn target(text: &str) -> Option<Target> {
    let parts = parts(text)?;
    let (module, rest) = split_module(&parts);
    let (mode, rest) = match rest {
        [] => return Some(Target { module, resource: None }),
        [(word, InstanceKey::None), rest @ ..] if &**word == "data" => (ResourceMode::Data, rest),
        [(word, InstanceKey::None), rest @ ..] if &**word == "ephemeral" => {
            (ResourceMode::Ephemeral, rest)
        }
        [(word, InstanceKey::None), rest @ ..] if &**word == "action" && rest.len() == 2 => {
            (ResourceMode::Action, rest)
        }
        _ => (ResourceMode::Managed, rest),
    };
    let [(type_name, InstanceKey::None), (name, key)] = rest else { return None };
    let resource = Resource { mode, type_name: type_name.clone(), name: name.clone() };
    Some(Target { module, resource: Some((resource, key.clone())) })
}

fn instance(text: &str) -> Option<InstanceAddress> {
    let Target { module, resource } = target(text)?;
    resource.map(|(resource, key)| InstanceAddress { module, resource, key })
}

fn provider(text: &str) -> Option<ProviderAddress> {
    let parts = parts(text)?;
    let (module, [(word, InstanceKey::Name(source)), rest @ ..]) = split_module(&parts) else {
        return None;
    };
    let (alias, key) = match rest {
        [] => (None, InstanceKey::None),
        [(alias, key)] => (Some(alias.clone()), key.clone()),
        _ => return None,
    };
    let source = source.parse().ok().filter(|_| &**word == "provider")?;
    Some(ProviderAddress { module: module.path(), source, alias, key })
}

fn provider_source(text: &str) -> Option<ProviderSource> {
    let lower = text.to_lowercase();
    let (host, namespace, name) = match lower.split('/').collect::<Vec<_>>()[..] {
        [name] => (ProviderSource::OPENTOFU_HOST, "hashicorp", name),
        [namespace, name] => (ProviderSource::OPENTOFU_HOST, namespace, name),
        [host, namespace, name] => (host, namespace, name),
        _ => return None,
    };
    // Each part becomes a folder name, so none may be empty or lead out of its parent folder.
    let is_valid = |part: &str, extra: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|c| c.is_alphanumeric() || extra.contains(c))
    };
    (is_valid(host, "-.:") && is_valid(namespace, "-_") && is_valid(name, "-")).then(|| {
        ProviderSource { host: host.into(), namespace: namespace.into(), name: name.into() }
    })
}

macro_rules! from_text {
    ($($name:ty: $read:expr, $expected:literal;)*) => {$(
        impl FromStr for $name {
            type Err = AddressError;

            fn from_str(text: &str) -> Result<Self, AddressError> {
                ($read)(text).ok_or_else(|| AddressError { text: text.into(), expected: $expected })
            }
        }
    )*};
}

from_text! {
    Target: target, "the address of a module or resource, such as module.a or local_file.main[0]";
    InstanceAddress: instance, "the address of a resource instance, such as local_file.main[\"a\"]";
    BlockAddress: |text| instance(text).map(|it| it.block()), "the address of a resource, such as local_file.main";
    ModuleAddress: |text| target(text).filter(|it| it.resource.is_none()).map(|it| it.module),
        "the address of a module, such as module.a[0]";
    ProviderAddress: provider, "the address of a provider configuration";
    ProviderSource: provider_source, "a provider source such as hashicorp/random";
}
