//! A stack's configuration values, merged with the project's defaults and decrypted.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use trueup_diagnostic::{Diagnostic, Span};
use trueup_pulumi_mapping::{Properties, Property};
use trueup_yaml::{Content, Node};

use super::{Stack, yaml};
use crate::errors::unsupported;

/// An entry in the project's `config` that has one of these keys declares a value. Any other entry
/// is the value itself.
const DECLARATION_KEYS: [&str; 6] = ["type", "default", "value", "secret", "description", "items"];

#[derive(Default)]
pub(crate) struct Config {
    /// Keyed by `namespace:key`. An object or an array is held as JSON text.
    pub(crate) values: BTreeMap<String, String>,
    pub(crate) secret_keys: BTreeSet<String>,
    spans: BTreeMap<String, Span>,
    /// The decrypted text of every secret value.
    pub(crate) secrets: Vec<String>,
}

impl Config {
    pub(crate) fn of(stack: &Stack) -> Result<Self, Diagnostic> {
        let (environment, secrets) =
            (stack.settings.get("environment"), stack.settings.get("secretsprovider"));
        if !environment.is_null() {
            return Err(unsupported("Pulumi ESC environments").at(environment.span));
        }
        if secrets.text().is_some_and(|it| !matches!(it, "passphrase" | "default")) {
            return Err(other_secrets_provider().at(secrets.span).hiding_source());
        }
        let mut config = Self::default();
        for (key, node) in yaml::entries(stack.settings.get("config"))? {
            config.set(stack, key, node)?;
        }
        let declared = stack.project.settings.get("config");
        // Before Pulumi 3.44, `config` was the name of a folder, so it need not be a map.
        for (key, node) in yaml::entries(declared).unwrap_or_default() {
            config.declare(stack, key, node)?;
        }
        Ok(config)
    }

    /// Applies an entry of the project's `config`, unless the stack sets the same key.
    fn declare(&mut self, stack: &Stack, key: &str, node: &Node) -> Result<(), Diagnostic> {
        if self.values.contains_key(&qualified(stack, key)) {
            return Ok(());
        }
        if DECLARATION_KEYS.iter().all(|it| node.get(it).is_null()) {
            return self.set(stack, key, node);
        }
        let value = [node.get("value"), node.get("default")].into_iter().find(|it| !it.is_null());
        let value = value.ok_or_else(|| {
            let detail = format!("The stack {} has no value for {key:?}.", stack.name);
            Diagnostic::error("Missing configuration value", detail)
                .at(node.span)
                .hint(format!("Set it under `config` in Pulumi.{}.yaml.", stack.name))
        })?;
        self.set(stack, key, value)
    }

    fn set(&mut self, stack: &Stack, key: &str, node: &Node) -> Result<(), Diagnostic> {
        let (key, secrets_before) = (qualified(stack, key), self.secrets.len());
        let text = match (node.text(), self.json(stack, &key, node)?) {
            (Some(text), _) => text.into(),
            (_, Json::String(text)) => text,
            (_, Json::Null) => String::new(),
            (_, structured) => structured.to_string(),
        };
        self.secret_keys.extend((self.secrets.len() > secrets_before).then(|| key.clone()));
        self.spans.extend(node.span.map(|span| (key.clone(), span)));
        self.values.insert(key, text);
        Ok(())
    }

    fn json(&mut self, stack: &Stack, key: &str, node: &Node) -> Result<Json, Diagnostic> {
        Ok(match &node.content {
            Content::Null | Content::Unresolved => Json::Null,
            Content::Scalar { text, is_plain } => match text.parse() {
                Ok(typed @ (Json::Bool(_) | Json::Number(_))) if *is_plain => typed,
                _ => text.as_str().into(),
            },
            Content::List(items) => {
                items.iter().map(|it| self.json(stack, key, it)).collect::<Result<_, _>>()?
            }
            Content::Map(entries) => match node.get("secure").text().filter(|_| entries.len() == 1)
            {
                Some(text) => {
                    let salt = stack
                        .secrets
                        .salt()
                        .ok_or_else(|| other_secrets_provider().at(node.span))?;
                    let plaintext =
                        stack.secrets.decrypt(salt, text, &format!("the value of {key}"))?;
                    self.secrets.push(plaintext.clone());
                    plaintext.into()
                }
                None => {
                    let members = entries
                        .iter()
                        .map(|(name, it)| Ok((name.clone(), self.json(stack, key, it)?)));
                    members.collect::<Result<_, Diagnostic>>()?
                }
            },
        })
    }

    /// The settings of a package's default provider.
    pub(crate) fn of_package(&self, package: &str) -> Properties {
        let settings = self.values.iter().filter_map(|(key, text)| {
            let (name, value) =
                (key.strip_prefix(package)?.strip_prefix(':')?, Property::from(&**text));
            Some((name.into(), if self.secret_keys.contains(key) { value.secret() } else { value }))
        });
        settings.collect()
    }

    pub(crate) fn span(&self, key: &str) -> Option<Span> {
        self.spans.get(key).copied()
    }
}

/// Adds the project's name to a key that has no namespace, and shortens the old form `a:config:b`.
fn qualified(stack: &Stack, key: &str) -> String {
    match key.contains(':') {
        true => key.replacen(":config:", ":", 1),
        false => format!("{}:{key}", stack.project.name),
    }
}

fn other_secrets_provider() -> Diagnostic {
    unsupported("secrets that are encrypted by Pulumi Cloud or by a cloud key")
        .hint("Run `pulumi stack change-secrets-provider passphrase` first.")
}
