//! Selectors, the one-line expressions with which a pack picks resources and reads from them.
//!
//! The full form is `TYPE.PATH > LINK if PATH ~ PATTERN unless PATH ~ PATTERN except TYPE,TYPE`.
//! `TYPE = TEMPLATE` or a bare `TYPE` may take the place of `TYPE.PATH`.

use trueup_model::Resource;
use trueup_value::Value;

use crate::pattern::{Pattern, TypePattern};
use crate::values;

#[derive(Clone, Debug)]
pub(crate) struct Selector {
    /// The selector as `trueup rules` shows it.
    pub written: String,
    pub types: TypePattern,
    pub extractor: Extractor,
    /// The names of the links to follow from the objects that are read.
    pub links: Vec<String>,
    pub conditions: Vec<Condition>,
    pub except: Vec<TypePattern>,
}

/// The part of a selector that says which texts to read from a resource.
#[derive(Clone, Debug)]
pub(crate) enum Extractor {
    Attribute(AttributePath),
    /// The principals that are allowed something by the policy document in this attribute.
    Principals(AttributePath),
    /// An empty template gives an empty name, so that resources match on their scopes alone.
    Template(Vec<TemplatePart>),
}

#[derive(Clone, Debug)]
pub(crate) enum TemplatePart {
    Text(String),
    /// An attribute with an optional kind. With a kind, all names of one object give the same text.
    Attribute(AttributePath, Option<String>),
}

/// Attribute names from the outside in. The path continues into each element of a list or set.
#[derive(Clone, Debug)]
pub enum AttributePath {
    /// A path in the resource itself.
    Own(Vec<String>),
    /// A path in the settings of the resource's provider.
    Provider(Vec<String>),
    /// Every attribute, at any depth, whose name matches this wildcard.
    Anywhere(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub path: AttributePath,
    pub pattern: Pattern,
    pub is_negated: bool,
}

/// Whether any of the selectors applies to the resource's type.
pub(crate) fn any_covers(selectors: &[Selector], resource: &Resource) -> bool {
    selectors.iter().any(|selector| selector.covers(resource))
}

impl Selector {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut words = text.split_whitespace().peekable();
        let head = words.next().unwrap_or_default();
        let (mut written, (types, path)) = (head.to_owned(), TypePattern::split(head)?);
        let extractor = match path {
            "" if words.next_if_eq(&"=").is_some() => {
                let text = words.next().unwrap_or_default();
                written += &format!(" = {text}");
                parse_template(text)?
            }
            "" => Extractor::Template(Vec::new()),
            path => Extractor::parse(path)?,
        };
        let (links, conditions, except) = Default::default();
        let mut selector = Self { written, types, extractor, links, conditions, except };
        selector.add_clauses(words).map(|()| selector)
    }

    /// Adds the links, conditions and exceptions in `words`.
    pub(crate) fn add_clauses<'a>(
        &mut self,
        mut words: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), String> {
        self.written.extend(words.clone().flat_map(|word| [" ", word]));
        while let Some(word) = words.next() {
            let mut operand = || words.next().ok_or(format!("{word:?} is not complete."));
            match word {
                ">" => self.links.push(operand()?.into()),
                "except" => {
                    for types in operand()?.split(',') {
                        self.except.push(TypePattern::parse(types)?);
                    }
                }
                "if" | "unless" => {
                    let path = AttributePath::parse(operand()?)?;
                    if operand()? != "~" {
                        return Err(format!("Write a condition as `{word} ATTRIBUTE ~ PATTERN`."));
                    }
                    let (pattern, is_negated) = (Pattern::new(operand()?), word == "unless");
                    self.conditions.push(Condition { path, pattern, is_negated });
                }
                _ => {
                    return Err(format!("Expected `>`, `if`, `unless` or `except`, not {word:?}."));
                }
            }
        }
        Ok(())
    }

    /// Whether the selector applies to the resource's type. Conditions are not tested.
    pub(crate) fn covers(&self, resource: &Resource) -> bool {
        self.types.matches(resource) && !self.except.iter().any(|types| types.matches(resource))
    }

    /// Whether the selector covers the resource, and its conditions are known to hold for `object`.
    pub(crate) fn matches(&self, resource: &Resource, object: &Value) -> bool {
        let holds = |condition: &Condition| {
            let AttributePath::Own(names) = &condition.path else { return false };
            let found = values::elements_at(object, names);
            let mut texts = found.iter().filter_map(|(_, value)| values::scalar_text(value));
            texts.any(|text| condition.pattern.is_match(&text)) != condition.is_negated
        };
        self.covers(resource) && self.conditions.iter().all(holds)
    }

    /// Every attribute that the selector reads or tests.
    pub(crate) fn paths(&self) -> Vec<&AttributePath> {
        let tested = self.conditions.iter().map(|condition| &condition.path);
        self.extractor.paths().into_iter().chain(tested).collect()
    }

    /// The path that the selector reads. It is empty unless that is one of the resource's own.
    pub(crate) fn own_path(&self) -> &[String] {
        match &self.extractor {
            Extractor::Attribute(AttributePath::Own(names)) => names,
            _ => &[],
        }
    }
}

impl Extractor {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        match (text.strip_prefix('='), text.strip_suffix(":principals")) {
            (Some(rest), _) => parse_template(rest.trim()),
            (_, Some(path)) => AttributePath::parse(path).map(Self::Principals),
            _ => AttributePath::parse(text).map(Self::Attribute),
        }
    }

    pub(crate) fn paths(&self) -> Vec<&AttributePath> {
        match self {
            Self::Attribute(path) | Self::Principals(path) => vec![path],
            Self::Template(_) => self.interpolations().map(|(path, _)| path).collect(),
        }
    }

    /// The attributes in a template, each with its optional kind.
    pub(crate) fn interpolations(&self) -> impl Iterator<Item = (&AttributePath, Option<&str>)> {
        let parts = if let Self::Template(parts) = self { &parts[..] } else { &[] };
        parts.iter().filter_map(|part| match part {
            TemplatePart::Attribute(path, kind) => Some((path, kind.as_deref())),
            TemplatePart::Text(_) => None,
        })
    }
}

impl AttributePath {
    /// A path in the resource itself, from names with dots between them.
    pub fn own(dotted: &str) -> Self {
        Self::Own(dotted.split('.').map(String::from).collect())
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let is_name = |name: &str, extra: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || extra.contains(c))
        };
        if let Some(wildcard) = text.strip_prefix("**.").filter(|it| is_name(it, "_-*")) {
            return Ok(Self::Anywhere(wildcard.into()));
        }
        let names: Vec<String> = text.split('.').map(String::from).collect();
        match &names[..] {
            _ if !names.iter().all(|name| is_name(name, "_-")) => {
                Err(format!("{text:?} is not an attribute path, such as `network.subnet_ids`."))
            }
            [first, rest @ ..] if first == "provider" => Ok(Self::Provider(rest.to_vec())),
            _ => Ok(Self::Own(names)),
        }
    }

    /// The top-level attribute on the path. It is empty unless the path is in the resource itself.
    pub(crate) fn first_name(&self) -> &str {
        match self {
            Self::Own(names) => names.first().map_or("", String::as_str),
            Self::Provider(_) | Self::Anywhere(_) => "",
        }
    }
}

impl std::fmt::Display for AttributePath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Own(names) => f.write_str(&names.join(".")),
            Self::Provider(names) => write!(f, "provider.{}", names.join(".")),
            Self::Anywhere(wildcard) => write!(f, "**.{wildcard}"),
        }
    }
}

fn parse_template(text: &str) -> Result<Extractor, String> {
    if text.is_empty() {
        return Err("A template must follow `=`, such as `/logs/{name}`.".into());
    }
    let mut pieces = text.split('{');
    let mut parts = vec![TemplatePart::Text(pieces.next().unwrap_or_default().into())];
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or(format!("{text:?} lacks a `}}`."))?;
        let (path, kind) = name.split_once(':').map_or((name, None), |(a, b)| (a, Some(b.into())));
        parts.push(TemplatePart::Attribute(AttributePath::parse(path)?, kind));
        parts.push(TemplatePart::Text(rest.into()));
    }
    Ok(Extractor::Template(parts))
}
