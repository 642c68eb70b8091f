//! Loads the definitions that rules share: places, kinds, links, grants and quotas.

use toml::Spanned;

use super::reader::{Loaded, PackReader};
use super::syntax::{self, Pack, Text, Undecoded};
use crate::definitions::{Definitions, Link, ObjectKind, PLAIN_TEXT, Quota, ScopeSource};
use crate::pattern::TypePattern;
use crate::selector::AttributePath;

impl PackReader<'_> {
    pub(super) fn add_definitions(&self, pack: &Pack, all: &mut Definitions) -> Loaded<()> {
        self.add_places(pack, all)?;
        for (name, written) in &pack.kinds {
            self.add_kind(name.get_ref(), written, all)?;
        }
        for (name, written) in &pack.links {
            let (from, to) = (self.kind(Some(&written.from))?, self.kind(Some(&written.to))?);
            let new = || Link { from: from.clone(), to: to.clone(), through: Vec::new() };
            let link = all.links.entry(name.get_ref().clone()).or_insert_with(new);
            if (&link.from, &link.to) != (&from, &to) {
                let detail = format!("This link already leads from {} to {}.", link.from, link.to);
                return self.fail(name, detail);
            }
            for through in &written.through {
                link.through.push(self.arrow(through)?);
            }
        }
        all.grants.extend(pack.grants.clone());
        for quota in &pack.quota {
            all.quotas.push(self.quota(quota)?);
        }
        all.inert.extend(self.selectors(&pack.inert.arguments, PLAIN_TEXT)?);
        Ok(())
    }

    fn add_places(&self, pack: &Pack, all: &mut Definitions) -> Loaded<()> {
        let spanned = |place: &Undecoded, text| Spanned::new(place.span(), text);
        for (key, written) in &pack.places {
            let pattern_of = key.get_ref().strip_suffix("_pattern");
            let scope = self.scope(all, key, pattern_of.unwrap_or(key.get_ref()))?;
            if pattern_of.is_none() {
                let texts = self.decode::<Vec<String>>(written)?.into_iter();
                let texts = Vec::from_iter(texts.map(|text| spanned(written, text)));
                let pattern = pack.places.get(format!("{key}_pattern").as_str());
                let pattern =
                    pattern.map(|it| self.pattern(&spanned(it, self.decode(it)?))).transpose()?;
                let selectors = self.selectors(&texts, PLAIN_TEXT)?;
                all.scope_sources.push(ScopeSource { scope, selectors, pattern });
            }
        }
        Ok(())
    }

    fn scope(&self, all: &Definitions, place: &Text, name: &str) -> Loaded<usize> {
        let known = all.scopes.iter().map(|scope| scope.name);
        all.scope_named(name).ok_or_else(|| self.unknown(place, "scope", name, known))
    }

    /// The first pack that has a kind sets its scope and case. Others add patterns and types to it.
    fn add_kind(&self, name: &str, written: &syntax::Kind, all: &mut Definitions) -> Loaded<()> {
        let mut new = ObjectKind { ignore_case: written.ignore_case, ..ObjectKind::default() };
        if let Some(text) = written.scope.as_ref().filter(|it| it.get_ref() != "global") {
            let innermost = all.scopes[self.scope(all, text, text.get_ref())?];
            let names = innermost.within.iter().chain([&innermost.name]);
            new.scopes = names.map(|name| self.scope(all, text, name)).collect::<Loaded<_>>()?;
        }
        let kind = all.kinds.entry(name.into()).or_insert(new);
        for pattern in &written.patterns {
            kind.patterns.push(self.pattern(pattern)?);
        }
        for text in &written.defined_by {
            let (types, paths) = self.at(text, TypePattern::split(text.get_ref()))?;
            let paths = paths.split(',').map(|path| AttributePath::parse(path.trim()));
            kind.defined_by.push((types, self.at(text, paths.collect())?));
        }
        Ok(())
    }

    pub(super) fn quota(&self, written: &syntax::Quota) -> Loaded<Quota> {
        if let (Some(alone), None) | (None, Some(alone)) = (&written.id, &written.reason) {
            return self.fail(alone, "A quota has both an id and a reason, or neither.");
        }
        let kind = self.kind(Some(&written.r#match))?;
        let measured = written.measured.iter().flatten();
        let measured = measured.map(|it| self.at(it, AttributePath::parse(it.get_ref())));
        Ok(Quota {
            rule: written.id.as_ref().map(|id| id.get_ref().as_str().into()),
            holders: self.selectors(&written.holders, &kind)?,
            listed_by: written.listed_by.as_ref().map(|it| self.arrow(it)).transpose()?,
            kind,
            count: written.count,
            size: written.size,
            overhead: written.overhead.unwrap_or(0),
            measured: measured.collect::<Loaded<_>>()?,
            refusal: written.refusal.as_ref().map(|it| self.pattern(it)).transpose()?,
        })
    }
}
