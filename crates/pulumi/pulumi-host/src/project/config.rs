//! A stack's configuration, with the project's defaults.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use trueup_diagnostic::{Diagnostic, Span};
use trueup_pulumi_mapping::{Properties, Property};
use trueup_yaml::{Content, Node};

use super::{Stack, yaml};
use crate::unsupported;

/// Shorter text occurs in any message by chance, and hiding it there would give it away.
const SHORTEST_SECRET: usize = 4;
/// A project's entry with one of these keys describes a value, rather than being it.
const DECLARING: [&str; 6] = ["type", "default", "value", "secret", "description", "items"];

#[derive(Default)]
pub(crate) struct Config {
    /// By `namespace:key`. A structured value is JSON text.
    pub(crate) values: BTreeMap<String, String>,
    pub(crate) secret_keys: BTreeSet<String>,
    spans: BTreeMap<String, Span>,
    secrets: Vec<String>,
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
        // Before Pulumi 3.44 this was the name of a folder.
        for (key, node) in yaml::entries(declared).unwrap_or_default() {
            config.declare(stack, key, node)?;
        }
        config.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(config)
    }

    fn declare(&mut self, stack: &Stack, key: &str, node: &Node) -> Result<(), Diagnostic> {
        if self.values.contains_key(&qualified(stack, key)) {
            return Ok(());
        }
        if DECLARING.iter().all(|it| node.get(it).is_null()) {
            return self.set(stack, key, node);
        }
        let value = [node.get("value"), node.get("default")].into_iter().find(|it| !it.is_null());
        let value = value.ok_or_else(|| {
            Diagnostic::error(
                "Missing configuration value",
                format!("The stack {} has no value for {key:?}.", stack.name),
            )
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
                    let salt =
                        stack.vault.salt().ok_or_else(|| other_secrets_provider().at(node.span))?;
                    let clear = stack.vault.decrypt(salt, text, &format!("the value of {key}"))?;
                    self.secrets.push(clear.clone());
                    clear.into()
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

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(String::as_str).filter(|it| Self::is_worth_hiding(it))
    }

    pub(crate) fn is_worth_hiding(secret: &str) -> bool {
        secret.len() >= SHORTEST_SECRET
    }
}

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
