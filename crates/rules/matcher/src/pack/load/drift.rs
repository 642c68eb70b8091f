//! From the rules about drift as they are written to their checked form.

use super::{PLAIN, Read, Reader};
use crate::pack::drift::{self, Drift, Listing};
use crate::pack::drift_file as file;
use crate::pack::file::{PackFile, Text};
use crate::pack::{AttributePath, Body, Reading, Selector};

impl Reader<'_> {
    pub(super) fn drift_rules<'f>(
        &self,
        file: &'f PackFile,
    ) -> impl Iterator<Item = (&'f Text, &'f Text, Read<Body>)> {
        let unobserved = |it: &file::OfTypes| self.plain(&it.types).map(Drift::Unobserved);
        let recheck = |it: &file::OfTypes| self.plain(&it.types).map(Drift::Recheck);
        let mut rules = Vec::new();
        rules.extend(file.content.iter().map(|it| (&it.id, &it.reason, self.content(it))));
        rules.extend(file.equivalent.iter().map(|it| (&it.id, &it.reason, self.equivalent(it))));
        rules.extend(file.addition.iter().map(|it| (&it.id, &it.reason, self.addition(it))));
        rules.extend(file.source.iter().map(|it| (&it.id, &it.reason, self.source(it))));
        rules.extend(file.unobserved.iter().map(|it| (&it.id, &it.reason, unobserved(it))));
        rules.extend(file.recheck.iter().map(|it| (&it.id, &it.reason, recheck(it))));
        rules.into_iter().map(|(id, reason, it)| (id, reason, it.map(|it| Body::Drift(it.into()))))
    }

    fn content(&self, rule: &file::Content) -> Read<Drift> {
        let witnesses = self.attributes(&rule.witness)?;
        if witnesses.iter().any(|it| drift::names(it).len() > 1) {
            return self.at(&rule.witness, Err("A witness is a top-level attribute.".into()));
        }
        let terms = rule.terms.get_ref().clone();
        if terms.inputs.is_empty() {
            return self.at(&rule.terms, Err("`inputs` must name an attribute.".into()));
        }
        let opaque = self.selectors(&rule.opaque, PLAIN)?;
        let confidential = self.selectors(&rule.confidential, PLAIN)?;
        Ok(Drift::Content(drift::Content { witnesses, opaque, confidential, terms }))
    }

    fn equivalent(&self, rule: &file::Equivalent) -> Read<Drift> {
        let recurs_in = self.attributes(rule.recurs_in.as_ref().unwrap_or(&rule.attributes))?;
        Ok(Drift::Equivalent(self.attributes(&rule.attributes)?, rule.by.clone(), recurs_in))
    }

    fn addition(&self, rule: &file::Addition) -> Read<Drift> {
        let kind = self.kind(rule.kind.as_ref())?;
        let listing = |text: &Text| {
            let (holder, members) = match text.get_ref().contains(" -> ") {
                true => self.arrow(text).map(|(holder, members)| (holder, Some(members)))?,
                false => (self.at(text, Selector::parse(text.get_ref()))?, None),
            };
            self.check(text, &holder, &kind)?;
            match members {
                None => Ok(Listing { holder, members: Vec::new() }),
                Some(Reading::Attribute(AttributePath::Own(members))) => {
                    Ok(Listing { holder, members })
                }
                Some(_) => self.at(text, Err("An attribute must follow `->`.".into())),
            }
        };
        let listed_by = listing(&rule.listed_by)?;
        if listed_by.members.is_empty() {
            return self.at(&rule.listed_by, Err("Write `TYPE.ATTRIBUTE -> ATTRIBUTE`.".into()));
        }
        Ok(Drift::Addition(drift::Addition {
            listed_by,
            declared_by: rule.declared_by.iter().map(listing).collect::<Read<_>>()?,
            exclusive: self.selectors(&rule.exclusive, &kind)?,
            members: rule.members,
            kind,
        }))
    }

    fn source(&self, rule: &file::Source) -> Read<Drift> {
        let kind = self.kind(rule.kind.as_ref())?;
        Ok(Drift::Source(drift::Source {
            users: self.side(&rule.users, &kind)?,
            sources: self.side(&rule.sources, &kind)?,
            digest: rule.digest.clone(),
            version: rule.version.clone(),
            modified: rule.modified.clone(),
            kind,
        }))
    }

    /// Selectors that look at one resource alone.
    pub(super) fn plain(&self, list: &file::List) -> Read<Vec<Selector>> {
        let selectors = self.side(list, PLAIN)?;
        let follows = selectors.iter().any(|it| !it.hops.is_empty());
        self.at(
            list,
            if follows { Err("No link can be followed here.".into()) } else { Ok(selectors) },
        )
    }

    fn attributes(&self, list: &file::List) -> Read<Vec<Selector>> {
        let selectors = self.plain(list)?;
        let is_bare = selectors.iter().any(|it| drift::names(it).is_empty());
        self.at(list, if is_bare { Err("Write `TYPE.ATTRIBUTE`.".into()) } else { Ok(selectors) })
    }
}
