//! Resolves the selectors, kinds, patterns and operators that a pack's entries are written with.

use std::collections::{HashMap, HashSet};

use serde::de::DeserializeOwned;
use toml::Spanned;
use trueup_diagnostic::{Diagnostic, did_you_mean};

use super::syntax::{self, List, Pack, Text, Undecoded};
use super::toml_file::{TomlFile, sentence};
use crate::check_operator::Argument;
use crate::cloud::Cloud;
use crate::definitions::PLAIN_TEXT;
use crate::pattern::Pattern;
use crate::selector::{Extractor, Selector};

const MAX_GROUP_DEPTH: usize = 8;
/// Without this limit, groups that each list another group many times could fill the memory.
const MAX_SELECTORS: usize = 10_000;

pub(super) type Loaded<T> = Result<T, Diagnostic>;

/// The names that any pack defines. They are collected first, so that the order of packs is free.
#[derive(Default)]
pub(super) struct SharedNames<'a> {
    kinds: HashSet<&'a str>,
    links: HashMap<&'a str, &'a syntax::Link>,
    groups: HashMap<&'a str, Vec<(&'a TomlFile, &'a Text)>>,
}

impl<'a> SharedNames<'a> {
    pub(super) fn of(files: &'a [TomlFile], packs: &'a [Pack]) -> Self {
        let mut names = Self { kinds: [PLAIN_TEXT].into(), ..Self::default() };
        for (file, pack) in files.iter().zip(packs) {
            names.kinds.extend(pack.kinds.keys().map(|name| name.get_ref().as_str()));
            for (name, link) in &pack.links {
                names.links.entry(name.get_ref()).or_insert(link);
            }
            for (name, members) in &pack.groups {
                let group = names.groups.entry(name.get_ref()).or_default();
                group.extend(members.iter().map(|member| (file, member)));
            }
        }
        names
    }
}

/// Reads the entries of one pack. The sibling modules add a method for each kind of entry.
#[derive(Clone, Copy)]
pub(super) struct PackReader<'a> {
    pub file: &'a TomlFile,
    pub names: &'a SharedNames<'a>,
    pub clouds: &'a [&'static Cloud],
    /// This is off for built-in packs, whose patterns are compiled only when a plan needs them.
    pub validates_patterns: bool,
}

impl PackReader<'_> {
    /// Reads selectors that must each lead to objects of `kind`.
    pub(super) fn selectors(&self, list: &[Text], kind: &str) -> Loaded<Vec<Selector>> {
        let mut all = Vec::new();
        for text in list {
            for selector in self.expand_groups(text, 0)? {
                self.validate_selector(text, &selector, kind)?;
                all.push(selector);
            }
        }
        Ok(all)
    }

    /// Reads a list that must hold at least one selector.
    pub(super) fn required(&self, list: &List, kind: &str) -> Loaded<Vec<Selector>> {
        let selectors = self.selectors(list.get_ref(), kind)?;
        if selectors.is_empty() { self.fail(list, "This list is empty.") } else { Ok(selectors) }
    }

    /// Reads a required list of selectors that look at one resource alone, and follow no link.
    pub(super) fn unlinked(&self, list: &List) -> Loaded<Vec<Selector>> {
        let selectors = self.required(list, PLAIN_TEXT)?;
        let has_link = selectors.iter().any(|it| !it.links.is_empty());
        if has_link { self.fail(list, "No link can be followed here.") } else { Ok(selectors) }
    }

    fn expand_groups(&self, text: &Text, depth: usize) -> Loaded<Vec<Selector>> {
        let Some(used) = text.get_ref().trim().strip_prefix('@') else {
            return self.at(text, Selector::parse(text.get_ref())).map(|selector| vec![selector]);
        };
        let (mut words, groups) = (used.split_whitespace(), &self.names.groups);
        let (name, mut selectors) = (words.next().unwrap_or_default(), Vec::new());
        let members =
            groups.get(name).ok_or_else(|| self.unknown(text, "group", name, groups.keys()))?;
        for (file, member) in members {
            if depth == MAX_GROUP_DEPTH || selectors.len() > MAX_SELECTORS {
                return self
                    .fail(text, format!("The group {name:?} holds itself, or is too large."));
            }
            selectors.extend(PackReader { file, ..*self }.expand_groups(member, depth + 1)?);
        }
        for selector in &mut selectors {
            self.at(text, selector.add_clauses(words.clone()))?;
        }
        Ok(selectors)
    }

    pub(super) fn validate_selector(
        &self,
        text: &Text,
        selector: &Selector,
        kind: &str,
    ) -> Loaded<()> {
        let mut wanted = kind;
        for name in selector.links.iter().rev() {
            let link = self.link(text, name)?;
            if link.to.get_ref() != wanted {
                let detail = format!("The link {name:?} leads to a {}, not a {wanted}.", link.to);
                return self.fail(text, detail);
            }
            wanted = link.from.get_ref();
        }
        selector.conditions.iter().try_for_each(|it| self.validate_pattern(text, &it.pattern))?;
        self.validate_template(text, &selector.extractor)
    }

    fn validate_template(&self, text: &Text, extractor: &Extractor) -> Loaded<()> {
        let mut kinds = extractor.interpolations().filter_map(|(_, kind)| kind);
        kinds.try_for_each(|kind| self.kind_named(text, kind).map(drop))
    }

    /// Reads `SELECTOR -> EXTRACTOR`, which names two things in one resource.
    pub(super) fn arrow(&self, text: &Text) -> Loaded<(Selector, Extractor)> {
        let Some((from, to)) = text.get_ref().split_once(" -> ") else {
            return self.fail(text, "Write `TYPE.ATTRIBUTE -> ATTRIBUTE`.");
        };
        let from = self.at(text, Selector::parse(from))?;
        let to = self.at(text, Extractor::parse(to.trim()))?;
        if !from.links.is_empty() {
            return self.fail(text, "A link cannot follow other links.");
        }
        self.validate_selector(text, &from, PLAIN_TEXT)?;
        self.validate_template(text, &to).map(|()| (from, to))
    }

    pub(super) fn link(&self, place: &Text, name: &str) -> Loaded<&syntax::Link> {
        let links = &self.names.links;
        links.get(name).copied().ok_or_else(|| self.unknown(place, "link", name, links.keys()))
    }

    pub(super) fn kind(&self, name: Option<&Text>) -> Loaded<String> {
        name.map_or(Ok(PLAIN_TEXT.into()), |name| self.kind_named(name, name.get_ref()))
    }

    fn kind_named(&self, place: &Text, name: &str) -> Loaded<String> {
        let kinds = &self.names.kinds;
        let known = kinds.get(name).ok_or_else(|| self.unknown(place, "kind", name, kinds));
        known.map(ToString::to_string)
    }

    pub(super) fn pattern(&self, text: &Text) -> Loaded<Pattern> {
        let pattern = Pattern::new(text.get_ref());
        self.validate_pattern(text, &pattern).map(|()| pattern)
    }

    pub(super) fn validate_pattern<S>(&self, place: &Spanned<S>, pattern: &Pattern) -> Loaded<()> {
        self.at(place, if self.validates_patterns { pattern.validate() } else { Ok(()) })
    }

    /// Reads an operator, which is written as `"NAME"` or as `{ NAME = ARGUMENT }`. If a cloud's
    /// `table` has that name, `build` makes it. Otherwise it is one of the matcher's own, in `T`.
    pub(super) fn operator<T: DeserializeOwned, F: 'static>(
        &self,
        written: &Undecoded,
        table: fn(&Cloud) -> &'static [(&'static str, F)],
        build: impl Fn(&F, Argument<'_>) -> Result<T, String>,
    ) -> Loaded<T> {
        let value = written.get_ref();
        let entry = value.as_table().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
        let name = entry.map(|(name, _)| name.as_str()).or(value.as_str());
        let of_clouds = || self.clouds.iter().flat_map(|cloud| table(cloud));
        let operator = match of_clouds().find(|(known, _)| Some(*known) == name) {
            Some((_, supplied)) => build(supplied, Argument(entry.map(|(_, argument)| argument))),
            None => value.clone().try_into().map_err(|error: toml::de::Error| {
                // For an unknown name, the message ends with a list of the matcher's operators.
                let others = of_clouds().filter(|_| error.message().starts_with("unknown variant"));
                others.fold(error.message().into(), |list, (name, _)| format!("{list}, `{name}`"))
            }),
        };
        self.at(written, operator.map_err(|message| sentence(&message)))
    }

    pub(super) fn decode<T: DeserializeOwned>(&self, written: &Undecoded) -> Loaded<T> {
        self.at(written, written.get_ref().clone().try_into().map_err(|it| sentence(it.message())))
    }

    /// Turns an error message into a diagnostic that points at `place`.
    pub(super) fn at<S, T>(&self, place: &Spanned<S>, result: Result<T, String>) -> Loaded<T> {
        result.map_err(|detail| self.file.error(place.span(), detail))
    }

    pub(super) fn fail<S, T>(&self, place: &Spanned<S>, detail: impl Into<String>) -> Loaded<T> {
        self.at(place, Err(detail.into()))
    }

    pub(super) fn unknown(
        &self,
        place: &Text,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Diagnostic {
        let problem = self.file.error(place.span(), format!("No {what} is named {name:?}."));
        problem.maybe_hint(did_you_mean(name, known))
    }
}
