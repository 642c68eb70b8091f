//! From files to a library. All packs share one set of names, so a project's pack can use the
//! embedded kinds and links, and add to their groups.

mod drift;
mod safeguards;

pub(super) mod checks;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use toml::Spanned;
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};

use super::file::{self, PackFile, Settle, Text};
use super::*;

const MAX_GROUP_DEPTH: usize = 8;
/// Groups that each list another many times would otherwise fill the memory.
const MAX_SELECTORS: usize = 10_000;

pub(crate) struct Waits<'a> {
    pub default: Duration,
    pub by_rule: HashMap<&'a str, Duration>,
}

/// The patterns of the first `trusted` documents are not compiled until they are needed.
pub(crate) fn load(
    documents: &[Document],
    trusted: usize,
    waits: &Waits<'_>,
) -> Result<Library, Diagnostics> {
    let mut problems = Diagnostics::new();
    let parsed = documents.iter().map(|document| {
        let file: PackFile = document.parse()?;
        document.check_format(file.format.as_ref()).map(|()| file)
    });
    let files: Vec<PackFile> = parsed.filter_map(|file| problems.keep(file)).collect();
    if problems.has_errors() {
        return Err(problems);
    }
    let names = Names::of(documents, &files);
    let (mut library, mut ids) = (Library::default(), HashSet::new());
    library.kinds.insert(PLAIN.into(), Kind::default());
    for (at, (document, file)) in documents.iter().zip(&files).enumerate() {
        let reader = Reader { document, names: &names, checks_patterns: at >= trusted };
        problems.keep(reader.add_vocabulary(file, &mut library));
        for (id, reason, body) in reader.rules(file, waits) {
            let heading = problems.keep(reader.check_heading(id, reason, &mut ids));
            library.rules.extend(problems.keep(body).zip(heading).map(|(body, ())| Rule {
                id: id.get_ref().as_str().into(),
                reason: reason.get_ref().as_str().into(),
                pack: document.name().into(),
                is_off: false,
                body,
            }));
        }
    }
    if problems.has_errors() { Err(problems.deduplicated()) } else { Ok(library) }
}

struct Names<'a> {
    kinds: HashSet<&'a str>,
    links: HashMap<&'a str, &'a file::Link>,
    groups: HashMap<&'a str, Vec<(&'a Document, &'a Text)>>,
}

impl<'a> Names<'a> {
    fn of(documents: &'a [Document], files: &'a [PackFile]) -> Self {
        let mut names =
            Self { kinds: [PLAIN].into(), links: HashMap::new(), groups: HashMap::new() };
        for (document, file) in documents.iter().zip(files) {
            names.kinds.extend(file.kinds.keys().map(|name| name.get_ref().as_str()));
            for (name, link) in &file.links {
                names.links.entry(name.get_ref()).or_insert(link);
            }
            for (name, members) in &file.groups {
                let group = names.groups.entry(name.get_ref()).or_default();
                group.extend(members.iter().map(|member| (document, member)));
            }
        }
        names
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    document: &'a Document,
    names: &'a Names<'a>,
    checks_patterns: bool,
}

type Read<T> = Result<T, Diagnostic>;

impl Reader<'_> {
    fn add_vocabulary(&self, file: &PackFile, library: &mut Library) -> Read<()> {
        let places = &file.places;
        library.places.push(Places {
            account: self.selectors(&places.account, PLAIN)?,
            account_pattern: places
                .account_pattern
                .as_ref()
                .map(|it| self.pattern(it))
                .transpose()?,
            region: self.selectors(&places.region, PLAIN)?,
        });
        for (name, written) in &file.kinds {
            let (scope, ignore_case) = (written.scope, written.ignore_case);
            let new = || Kind { scope, ignore_case, ..Kind::default() };
            let kind = library.kinds.entry(name.get_ref().clone()).or_insert_with(new);
            for pattern in &written.patterns {
                kind.patterns.push(self.pattern(pattern)?);
            }
            for definer in &written.defined_by {
                kind.defined_by.push(self.at(definer, parse_definer(definer.get_ref()))?);
            }
        }
        for (name, written) in &file.links {
            let (from, to) = (self.kind(Some(&written.from))?, self.kind(Some(&written.to))?);
            let new = || Link { from: from.clone(), to: to.clone(), through: Vec::new() };
            let link = library.links.entry(name.get_ref().clone()).or_insert_with(new);
            if (&link.from, &link.to) != (&from, &to) {
                let detail = format!("This link leads from {} to {} already.", link.from, link.to);
                return Err(self.document.error(name.span(), detail));
            }
            for through in &written.through {
                link.through.push(self.arrow(through)?);
            }
        }
        for (name, grant) in &file.grants {
            library.grants.insert(name.get_ref().clone(), grant.clone());
        }
        for quota in &file.quota {
            library.quotas.push(self.quota(quota)?);
        }
        library.inert.extend(self.selectors(&file.inert.arguments, PLAIN)?);
        Ok(())
    }

    fn rules<'f>(
        &self,
        file: &'f PackFile,
        waits: &Waits,
    ) -> Vec<(&'f Text, &'f Text, Read<Body>)> {
        let name_only = |rule: &file::NameOnly| {
            let readers = self.side(&rule.readers, PLAIN)?;
            Ok(Body::NameOnly { readers, targets: self.side(&rule.targets, PLAIN)? })
        };
        let same_object = |rule: &file::SameObject| {
            let identities = self.side(&rule.identities, PLAIN)?;
            Ok(Body::SameObject { identities, across_types: rule.across_types })
        };
        let lost = |rule: &file::LostOnReplace| {
            let kind = self.kind(rule.kind.as_ref())?;
            let (owners, parts) = (self.side(&rule.owners, &kind)?, self.side(&rule.parts, &kind)?);
            Ok(Body::LostOnReplace { kind, owners, parts })
        };
        let recovery = |rule: &file::Recovery| {
            let lists = [&rule.ids, &rule.labels, &rule.generated];
            let [ids, labels, generated] =
                lists.map(|it| it.as_ref().map_or(Ok(Vec::new()), |it| self.plain(it)));
            Ok(Body::Recovery(Recovery { ids: ids?, labels: labels?, generated: generated? }))
        };
        let mut rules = Vec::new();
        rules.extend(file.recovery.iter().map(|it| (&it.id, &it.reason, recovery(it))));
        rules.extend(file.order.iter().map(|it| (&it.id, &it.reason, self.order(it, waits))));
        rules.extend(file.name_only.iter().map(|it| (&it.id, &it.reason, name_only(it))));
        rules.extend(file.same_object.iter().map(|it| (&it.id, &it.reason, same_object(it))));
        rules.extend(file.lost_on_replace.iter().map(|it| (&it.id, &it.reason, lost(it))));
        rules.extend(self.safeguards(file));
        rules.extend(self.drift_rules(file));
        rules.extend(file.check.iter().map(|it| (&it.id, &it.reason, self.value_check(it))));
        rules
    }

    fn order(&self, rule: &file::Order, waits: &Waits<'_>) -> Read<Body> {
        let kind = self.kind(rule.kind.as_ref())?;
        let settle = match rule.settle {
            Some(Settle::For(seconds)) => seconds.0,
            Some(Settle::ByDefault(true)) => waits.default,
            Some(Settle::ByDefault(false)) | None => Duration::ZERO,
        };
        let usual = || vec![Occasion::Create, Occasion::Update, Occasion::Destroy];
        Ok(Body::Order(OrderRule {
            first: self.side(&rule.first, &kind)?,
            then: self.side(&rule.then, &kind)?,
            kind,
            as_grants: rule.as_grants.unwrap_or(true),
            on: rule.on.clone().unwrap_or_else(usual),
            settle: waits.by_rule.get(rule.id.get_ref().as_str()).copied().unwrap_or(settle),
        }))
    }

    fn check_heading(&self, id: &Text, reason: &Text, ids: &mut HashSet<String>) -> Read<()> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let (name, line) = (id.get_ref(), reason.get_ref());
        if name.is_empty() || name == "default" || !name.chars().all(is_allowed) {
            self.at(id, Err("An id is made of letters, digits, `.`, `_` and `-`.".into()))
        } else if !ids.insert(name.clone()) {
            self.at(id, Err(format!("Another rule has the id {name:?}.")))
        } else if line.trim().is_empty() || line.contains(char::is_control) {
            self.at(reason, Err("A reason is one line of text.".into()))
        } else {
            Ok(())
        }
    }

    fn side(&self, list: &Spanned<Vec<Text>>, kind: &str) -> Read<Vec<Selector>> {
        let selectors = self.selectors(list.get_ref(), kind)?;
        let is_empty = selectors.is_empty();
        self.at(list, if is_empty { Err("This list is empty.".into()) } else { Ok(selectors) })
    }

    /// Selectors that each lead to objects of `kind`.
    fn selectors(&self, list: &[Text], kind: &str) -> Read<Vec<Selector>> {
        let mut all = Vec::new();
        for text in list {
            for selector in self.expand(text, 0)? {
                self.check(text, &selector, kind)?;
                all.push(selector);
            }
        }
        Ok(all)
    }

    fn expand(&self, text: &Text, depth: usize) -> Read<Vec<Selector>> {
        let Some(used) = text.get_ref().trim().strip_prefix('@') else {
            return self.at(text, Selector::parse(text.get_ref())).map(|selector| vec![selector]);
        };
        let mut words = used.split_whitespace();
        let name = words.next().unwrap_or_default();
        let groups = &self.names.groups;
        let members =
            groups.get(name).ok_or_else(|| self.unknown(text, "group", name, groups.keys()))?;
        let mut selectors = Vec::new();
        for (document, member) in members {
            if depth == MAX_GROUP_DEPTH || selectors.len() > MAX_SELECTORS {
                return self
                    .at(text, Err(format!("The group {name:?} holds itself, or too much.")));
            }
            selectors.extend(Reader { document, ..*self }.expand(member, depth + 1)?);
        }
        for selector in &mut selectors {
            self.at(text, selector.refine(words.clone()))?;
        }
        Ok(selectors)
    }

    fn check(&self, text: &Text, selector: &Selector, kind: &str) -> Read<()> {
        let mut wanted = kind;
        for name in selector.hops.iter().rev() {
            let links = &self.names.links;
            let link =
                links.get(&**name).ok_or_else(|| self.unknown(text, "link", name, links.keys()))?;
            if link.to.get_ref() != wanted {
                let detail = format!("The link {name:?} leads to a {}, not a {wanted}.", link.to);
                return self.at(text, Err(detail));
            }
            wanted = link.from.get_ref();
        }
        for condition in selector.conditions.iter().filter(|_| self.checks_patterns) {
            self.at(text, condition.pattern.check())?;
        }
        self.check_holes(text, &selector.reading)
    }

    fn check_holes(&self, text: &Text, reading: &Reading) -> Read<()> {
        let kinds = &self.names.kinds;
        match reading.holes().filter_map(|(_, kind)| kind).find(|kind| !kinds.contains(kind)) {
            Some(kind) => Err(self.unknown(text, "kind", kind, kinds.iter())),
            None => Ok(()),
        }
    }

    /// `SELECTOR -> READING`: two things that one resource names.
    fn arrow(&self, text: &Text) -> Read<(Selector, Reading)> {
        let halves = text.get_ref().split_once(" -> ");
        let (from, to) =
            self.at(text, halves.ok_or("Write `TYPE.ATTRIBUTE -> ATTRIBUTE`.".into()))?;
        let from = self.at(text, Selector::parse(from))?;
        let to = self.at(text, Reading::parse(to.trim()))?;
        if !from.hops.is_empty() {
            return self.at(text, Err("A link cannot follow other links.".into()));
        }
        self.check(text, &from, PLAIN).and(self.check_holes(text, &to)).map(|()| (from, to))
    }

    fn kind(&self, name: Option<&Text>) -> Read<String> {
        let kinds = &self.names.kinds;
        match name {
            None => Ok(PLAIN.into()),
            Some(name) if kinds.contains(name.get_ref().as_str()) => Ok(name.get_ref().clone()),
            Some(name) => Err(self.unknown(name, "kind", name.get_ref(), kinds.iter())),
        }
    }

    fn pattern(&self, text: &Text) -> Read<Pattern> {
        let pattern = Pattern::new(text.get_ref());
        self.at(text, if self.checks_patterns { pattern.check() } else { Ok(()) }).map(|()| pattern)
    }

    fn at<S, T>(&self, place: &Spanned<S>, result: Result<T, String>) -> Read<T> {
        result.map_err(|detail| self.document.error(place.span(), detail))
    }

    fn unknown<'n>(
        &self,
        place: &Text,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'n &'n str>,
    ) -> Diagnostic {
        let problem = self.document.error(place.span(), format!("No {what} is named {name:?}."));
        problem.maybe_hint(did_you_mean(name, known))
    }
}

/// `TYPE.ATTRIBUTE,ATTRIBUTE`
fn parse_definer(text: &str) -> Result<(Types, Vec<AttributePath>), String> {
    let (types, paths) = Types::split(text)?;
    let paths = paths.split(',').map(|path| AttributePath::parse(path.trim()));
    Ok((types, paths.collect::<Result<_, _>>()?))
}
