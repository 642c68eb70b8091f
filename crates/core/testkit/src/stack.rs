//! Parses and evaluates the text of a stack. The crate's front page describes the syntax.

use std::collections::BTreeMap;

use trueup_model::invocation::TriggerEvent;
use trueup_model::{InstanceAddress, ProviderAddress, ProviderSource};
use trueup_value::{Marks, Shape, Type, Unknown, Value};

pub(crate) type Lookup<'a> = &'a dyn Fn(&InstanceAddress) -> Option<Value>;

pub(crate) struct StackLine {
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    pub inputs: AttributeTree,
    pub settings: AttributeTree,
    pub computed: BTreeMap<String, String>,
    pub after: Vec<InstanceAddress>,
    pub mentions: Vec<InstanceAddress>,
    pub awaits: Vec<InstanceAddress>,
    /// For an action, the events that trigger it, each with the resource that has the event.
    pub triggers: Vec<(TriggerEvent, InstanceAddress)>,
    pub creates_first: bool,
    pub is_announced: bool,
    pub is_in_callback: bool,
    pub is_deferred: bool,
}

/// An attribute's string templates, or else its nested attributes by name.
#[derive(Default)]
pub(crate) struct AttributeTree {
    templates: Vec<String>,
    pub inner: BTreeMap<String, AttributeTree>,
}

pub(crate) fn parse(text: &str) -> Vec<StackLine> {
    text.lines().filter(|line| !line.trim().is_empty()).map(StackLine::parse).collect()
}

fn address(text: &str) -> InstanceAddress {
    text.parse().unwrap_or_else(|_| panic!("{text:?} is not an address"))
}

impl StackLine {
    fn parse(line: &str) -> Self {
        let mut words = line.split_whitespace();
        let own = address(words.next().expect("the line is not blank"));
        let name = own.resource.type_name.split('_').next().unwrap_or_default();
        let mut it = Self {
            provider: ProviderAddress::default_for(ProviderSource::implied(name)),
            address: own,
            inputs: AttributeTree::default(),
            settings: AttributeTree::default(),
            computed: BTreeMap::new(),
            after: Vec::new(),
            mentions: Vec::new(),
            awaits: Vec::new(),
            triggers: Vec::new(),
            creates_first: false,
            is_announced: false,
            is_in_callback: false,
            is_deferred: false,
        };
        words.for_each(|word| it.add(word));
        it
    }

    fn add(&mut self, word: &str) {
        let at = word.find(['=', '~']).unwrap_or(word.len());
        let (name, text) = (&word[..at], word.get(at + 1..).unwrap_or_default());
        if let Some(event) = TriggerEvent::ALL.into_iter().find(|it| it.keyword() == name) {
            return self.triggers.push((event, address(text)));
        }
        match name {
            "create_first" => self.creates_first = true,
            "deferred" => self.is_deferred = true,
            "in_callback" => self.is_in_callback = true,
            "announced" => self.is_announced = true,
            "after" => self.after.push(address(text)),
            "mentions" => self.mentions.push(address(text)),
            "awaits" => self.awaits.push(address(text)),
            "provider" => self.provider.alias = Some(text.into()),
            _ if word[at..].starts_with('~') => _ = self.computed.insert(name.into(), text.into()),
            _ => match name.strip_prefix("provider.") {
                Some(name) => self.settings.insert(name, text),
                None => self.inputs.insert(name, text),
            },
        }
    }

    pub(crate) fn references(&self) -> Vec<InstanceAddress> {
        [self.inputs.references(), self.mentions.clone()].concat()
    }
}

impl AttributeTree {
    fn insert(&mut self, path: &str, template: &str) {
        let leaf =
            path.split('.').fold(self, |tree, name| tree.inner.entry(name.into()).or_default());
        leaf.templates.push(template.into());
    }

    pub(crate) fn references(&self) -> Vec<InstanceAddress> {
        let own = self.templates.iter().flat_map(|it| pieces(it).1).map(|(address, ..)| address);
        own.chain(self.inner.values().flat_map(AttributeTree::references)).collect()
    }

    /// Returns `None` if something that it refers to has failed.
    pub(crate) fn evaluate(&self, lookup: Lookup<'_>) -> Option<Value> {
        let texts = self.templates.iter().map(|template| fill(template, lookup));
        let inner = self.inner.iter().map(|(name, it)| Some((&**name, it.evaluate(lookup)?)));
        Some(match self.templates.len() {
            0 => Value::object(inner.collect::<Option<Vec<_>>>()?),
            1 => fill(&self.templates[0], lookup)?,
            _ => Value::tuple(texts.collect::<Option<Vec<_>>>()?),
        })
    }
}

/// Splits a template into the text before its first reference, and each reference's address and
/// attribute with the text that follows it.
fn pieces(template: &str) -> (&str, Vec<(InstanceAddress, &str, &str)>) {
    let mut split = template.split("${");
    let start = split.next().unwrap_or_default();
    let references = split.map(|piece| {
        let (reference, rest) = piece.split_once('}').expect("the reference is closed");
        let (instance, attribute) = reference.rsplit_once('.').expect("it names an attribute");
        (address(instance), attribute, rest)
    });
    (start, references.collect())
}

fn fill(template: &str, lookup: Lookup<'_>) -> Option<Value> {
    let (start, references) = pieces(template);
    let mut parts = vec![Value::from(start)];
    for (address, attribute, rest) in references {
        let read = lookup(&address)?.get(attribute).filter(|it| !it.is_null());
        parts.extend([read.unwrap_or_else(|| panic!("{address} has no {attribute}")), rest.into()]);
    }
    parts.retain(|part| part.as_str() != Some(""));
    let marks: Marks = parts.iter().map(|part| part.marks().clone()).collect();
    Some(match parts.iter().map(Value::as_str).collect::<Option<String>>() {
        Some(text) => Value::string(text).with_marks(&marks),
        None if parts.len() == 1 => parts.remove(0),
        None => {
            let unknown = Unknown { shape: Shape::Template(parts), ..Unknown::new(Type::String) };
            Value::from(unknown).with_marks(&marks)
        }
    })
}
