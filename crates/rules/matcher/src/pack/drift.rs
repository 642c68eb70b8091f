//! Loads the rules about drift and phantom changes.

use super::reader::{Loaded, PackReader};
use super::syntax::{self, List, Text};
use crate::definitions::PLAIN_TEXT;
use crate::rule::drift::{
    AdditionRule, ContentRule, DriftRule, Equivalence, MemberFormat, MemberList, SourceRule,
};
use crate::selector::{AttributePath, Extractor, Selector};

impl PackReader<'_> {
    pub(super) fn content(&self, rule: &syntax::Content) -> Loaded<DriftRule> {
        let (witnesses, upload) = (self.attributes(&rule.witness)?, rule.upload.get_ref().clone());
        if witnesses.iter().any(|it| it.own_path().len() > 1) {
            return self.fail(&rule.witness, "A witness must be a top-level attribute.");
        }
        if upload.inputs.is_empty() {
            return self.fail(&rule.upload, "`inputs` must name an attribute.");
        }
        let opaque = self.selectors(&rule.opaque, PLAIN_TEXT)?;
        let confidential = self.selectors(&rule.confidential, PLAIN_TEXT)?;
        Ok(DriftRule::Content(ContentRule { witnesses, opaque, confidential, upload }))
    }

    pub(super) fn equivalent(&self, rule: &syntax::Equivalent) -> Loaded<DriftRule> {
        let by = self.operator(
            &rule.by,
            |it| it.equivalences,
            |test, argument| argument.expect_none().map(|()| Equivalence::OfCloud(*test)),
        )?;
        let recurs_in = self.attributes(rule.recurs_in.as_ref().unwrap_or(&rule.attributes))?;
        Ok(DriftRule::Equivalent { attributes: self.attributes(&rule.attributes)?, by, recurs_in })
    }

    pub(super) fn addition(&self, rule: &syntax::Addition) -> Loaded<DriftRule> {
        let kind = self.kind(rule.r#match.as_ref())?;
        let listed_by = self.member_list(&rule.listed_by, &kind)?;
        if listed_by.members.is_empty() {
            return self.fail(&rule.listed_by, "Write `TYPE.ATTRIBUTE -> ATTRIBUTE`.");
        }
        let members = rule.members.as_ref().map_or(Ok(MemberFormat::Names), |written| {
            self.operator(
                written,
                |it| it.member_normalizers,
                |normalize, argument| {
                    argument.expect_none().map(|()| MemberFormat::OfCloud(*normalize))
                },
            )
        })?;
        let declared_by = rule.declared_by.iter().map(|text| self.member_list(text, &kind));
        let declared_by = declared_by.collect::<Loaded<_>>()?;
        let exclusive = self.selectors(&rule.exclusive, &kind)?;
        Ok(DriftRule::Addition(AdditionRule { kind, listed_by, declared_by, exclusive, members }))
    }

    /// Reads `HOLDER -> MEMBERS`, or `HOLDER` alone for a resource that is itself a member.
    fn member_list(&self, text: &Text, kind: &str) -> Loaded<MemberList> {
        let (holder, members) = match text.get_ref().contains(" -> ") {
            true => match self.arrow(text)? {
                (holder, Extractor::Attribute(AttributePath::Own(members))) => (holder, members),
                _ => return self.fail(text, "An attribute must follow `->`."),
            },
            false => (self.at(text, Selector::parse(text.get_ref()))?, Vec::new()),
        };
        self.validate_selector(text, &holder, kind).map(|()| MemberList { holder, members })
    }

    pub(super) fn source(&self, rule: &syntax::Source) -> Loaded<DriftRule> {
        let kind = self.kind(rule.r#match.as_ref())?;
        Ok(DriftRule::Source(SourceRule {
            users: self.required(&rule.users, &kind)?,
            sources: self.required(&rule.sources, &kind)?,
            digest: rule.digest.clone(),
            version: rule.version.clone(),
            modified: rule.modified.clone(),
            kind,
        }))
    }

    /// Reads selectors that must each name an attribute of the resource itself.
    fn attributes(&self, list: &List) -> Loaded<Vec<Selector>> {
        let selectors = self.unlinked(list)?;
        let is_bare = selectors.iter().any(|it| it.own_path().is_empty());
        if is_bare { self.fail(list, "Write `TYPE.ATTRIBUTE`.") } else { Ok(selectors) }
    }
}
