//! The one-line language that says which objects a resource names.
//!
//! `TYPE.PATH > LINK if PATH ~ PATTERN unless PATH ~ PATTERN except TYPE,TYPE`, where
//! `TYPE = TEMPLATE` or a bare `TYPE` may stand for `TYPE.PATH`.

use super::{Pattern, Types};

#[derive(Clone, Debug)]
pub(crate) struct Selector {
    pub written: String,
    pub types: Types,
    pub reading: Reading,
    /// The names of the links to follow from what is read.
    pub hops: Vec<String>,
    pub conditions: Vec<Condition>,
    pub except: Vec<Types>,
}

/// How to get texts out of a resource.
#[derive(Clone, Debug)]
pub(crate) enum Reading {
    Attribute(AttributePath),
    /// The principals that the policy document in this attribute names.
    Principals(AttributePath),
    /// An empty one stands for the resource's account or region.
    Template(Vec<Part>),
}

#[derive(Clone, Debug)]
pub(crate) enum Part {
    Text(String),
    /// With a kind, any name of an object of that kind gives the same text.
    Hole(AttributePath, Option<String>),
}

/// Attribute names from the outside in. Lists and sets on the way are entered.
#[derive(Clone, Debug)]
pub(crate) enum AttributePath {
    Own(Vec<String>),
    /// In the settings of the resource's provider.
    Provider(Vec<String>),
    /// Every attribute, however deep, whose name fits this wildcard.
    Anywhere(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub path: AttributePath,
    pub pattern: Pattern,
    pub is_negated: bool,
}

impl Selector {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut words = text.split_whitespace().peekable();
        let mut written = words.next().unwrap_or_default().to_owned();
        let head = written.clone();
        let (types, path) = Types::split(&head)?;
        let reading = match path {
            "" if words.next_if_eq(&"=").is_some() => {
                let text = words.next().unwrap_or_default();
                written += &format!(" = {text}");
                template(text)?
            }
            "" => Reading::Template(Vec::new()),
            path => Reading::parse(path)?,
        };
        let (hops, conditions, except) = Default::default();
        let mut selector = Self { written, types, reading, hops, conditions, except };
        selector.refine(words)?;
        Ok(selector)
    }

    /// Adds the links, conditions and exceptions in `words`.
    pub(crate) fn refine<'a>(
        &mut self,
        mut words: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), String> {
        self.written.extend(words.clone().flat_map(|word| [" ", word]));
        while let Some(word) = words.next() {
            let mut operand = || words.next().ok_or(format!("{word:?} is not complete."));
            match word {
                ">" => self.hops.push(operand()?.into()),
                "except" => {
                    for types in operand()?.split(',') {
                        self.except.push(Types::parse(types)?);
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

    /// Every attribute that it reads or tests.
    pub(crate) fn paths(&self) -> Vec<&AttributePath> {
        let tested = self.conditions.iter().map(|condition| &condition.path);
        self.reading.paths().into_iter().chain(tested).collect()
    }
}

impl Reading {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        match (text.strip_prefix('='), text.strip_suffix(":principals")) {
            (Some(rest), _) => template(rest.trim()),
            (_, Some(path)) => AttributePath::parse(path).map(Self::Principals),
            _ => AttributePath::parse(text).map(Self::Attribute),
        }
    }

    pub(crate) fn paths(&self) -> Vec<&AttributePath> {
        match self {
            Self::Attribute(path) | Self::Principals(path) => vec![path],
            Self::Template(_) => self.holes().map(|(path, _)| path).collect(),
        }
    }

    pub(crate) fn holes(&self) -> impl Iterator<Item = (&AttributePath, Option<&str>)> {
        let parts = if let Self::Template(parts) = self { &parts[..] } else { &[] };
        parts.iter().filter_map(|part| match part {
            Part::Hole(path, kind) => Some((path, kind.as_deref())),
            Part::Text(_) => None,
        })
    }
}

impl AttributePath {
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
                Err(format!("{text:?} is not an attribute path, such as `vpc_config.subnet_ids`."))
            }
            [first, rest @ ..] if first == "provider" => Ok(Self::Provider(rest.to_vec())),
            _ => Ok(Self::Own(names)),
        }
    }

    /// The outermost of the resource's own attributes on the path. It is empty if there is none.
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

fn template(text: &str) -> Result<Reading, String> {
    if text.is_empty() {
        return Err("A template must follow `=`, such as `/logs/{name}`.".into());
    }
    let mut pieces = text.split('{');
    let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().into())];
    for piece in pieces {
        let (hole, rest) = piece.split_once('}').ok_or(format!("{text:?} lacks a `}}`."))?;
        let (path, kind) = hole.split_once(':').map_or((hole, None), |(a, b)| (a, Some(b.into())));
        parts.extend([Part::Hole(AttributePath::parse(path)?, kind), Part::Text(rest.into())]);
    }
    Ok(Reading::Template(parts))
}
