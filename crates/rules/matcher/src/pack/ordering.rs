//! Loads the rules about the order of changes, and about recovery from an interrupted one.

use std::time::Duration;

use super::SettlingWaits;
use super::reader::{Loaded, PackReader};
use super::syntax::{self, List, Settle, Text};
use crate::definitions::PLAIN_TEXT;
use crate::rule::{
    ConsumerEvent, OrderRule, OwnedAttribute, PermissionsRule, RecoveryRule, RuleBody, SettingPair,
};
use crate::selector::{AttributePath, Extractor};

impl PackReader<'_> {
    pub(super) fn order(
        &self,
        rule: &syntax::Order,
        waits: &SettlingWaits<'_>,
    ) -> Loaded<RuleBody> {
        let kind = self.kind(rule.r#match.as_ref())?;
        let settle = match rule.settle {
            Some(Settle::For(seconds)) => seconds.0,
            Some(Settle::ByDefault(true)) => waits.default,
            Some(Settle::ByDefault(false)) | None => Duration::ZERO,
        };
        let usual = vec![ConsumerEvent::Create, ConsumerEvent::Update, ConsumerEvent::Destroy];
        Ok(RuleBody::Order(OrderRule {
            first: self.required(&rule.first, &kind)?,
            then: self.required(&rule.then, &kind)?,
            kind,
            as_grants: rule.as_grants.unwrap_or(true),
            on: rule.on.clone().unwrap_or(usual),
            settle: waits.by_rule.get(rule.id.get_ref().as_str()).copied().unwrap_or(settle),
        }))
    }

    pub(super) fn name_only(&self, rule: &syntax::NameOnly) -> Loaded<RuleBody> {
        let readers = self.required(&rule.readers, PLAIN_TEXT)?;
        Ok(RuleBody::NameOnly { readers, targets: self.required(&rule.targets, PLAIN_TEXT)? })
    }

    pub(super) fn same_object(&self, rule: &syntax::SameObject) -> Loaded<RuleBody> {
        let identities = self.required(&rule.identities, PLAIN_TEXT)?;
        Ok(RuleBody::SameObject { identities, across_types: rule.across_types })
    }

    pub(super) fn lost_parts(&self, rule: &syntax::LostOnReplace) -> Loaded<RuleBody> {
        let kind = self.kind(rule.r#match.as_ref())?;
        let owners = self.required(&rule.owners, &kind)?;
        Ok(RuleBody::LostOnReplace { owners, parts: self.required(&rule.parts, &kind)?, kind })
    }

    pub(super) fn recovery(&self, rule: &syntax::Recovery) -> Loaded<RuleBody> {
        let read =
            |list: &Option<List>| list.as_ref().map_or(Ok(Vec::new()), |it| self.unlinked(it));
        let (ids, labels) = (read(&rule.ids)?, read(&rule.labels)?);
        Ok(RuleBody::Recovery(RecoveryRule { ids, labels, generated: read(&rule.generated)? }))
    }

    pub(super) fn permissions(&self, rule: &syntax::Permissions) -> Loaded<RuleBody> {
        let documents = |written: &syntax::Documents| -> Loaded<Vec<OwnedAttribute>> {
            let all = written.iter().flat_map(|(kind, list)| list.iter().map(move |it| (kind, it)));
            all.map(|(kind, text)| self.owned_attribute(Some(kind), text)).collect()
        };
        let link = |name: &Text| self.link(name, name.get_ref()).map(|_| name.get_ref().clone());
        let identity_policies = documents(&rule.identity_policies)?;
        let resource_policies = documents(&rule.resource_policies)?;
        let all = identity_policies.iter().chain(&resource_policies);
        Ok(RuleBody::Permissions(PermissionsRule {
            selectors: all.map(|it| it.owner.clone()).collect(),
            identity_policies,
            resource_policies,
            trust_policies: documents(&rule.trust_policies)?,
            attachments: rule.attachments.iter().map(link).collect::<Loaded<_>>()?,
            boundaries: rule.boundaries.iter().map(link).collect::<Loaded<_>>()?,
        }))
    }

    pub(super) fn settings(&self, rule: &syntax::Settings) -> Loaded<RuleBody> {
        let pair = |written: &syntax::SettingPair| {
            let owners =
                written.owners.iter().map(|it| self.owned_attribute(written.r#match.as_ref(), it));
            let kind = self.kind(written.r#match.as_ref())?;
            let resources = self.required(&written.parts, &kind)?;
            Ok(SettingPair { kind, arguments: owners.collect::<Loaded<_>>()?, resources })
        };
        let pairs: Vec<SettingPair> = rule.pairs.iter().map(pair).collect::<Loaded<_>>()?;
        let owners = pairs.iter().flat_map(|pair| &pair.arguments).map(|it| &it.owner);
        let selectors = owners.chain(pairs.iter().flat_map(|pair| &pair.resources));
        Ok(RuleBody::Settings { selectors: selectors.cloned().collect(), pairs })
    }

    /// Reads `TYPE.OWNER -> ATTRIBUTE`.
    fn owned_attribute(&self, kind: Option<&Text>, text: &Text) -> Loaded<OwnedAttribute> {
        let (owner, Extractor::Attribute(path @ AttributePath::Own(_))) = self.arrow(text)? else {
            return self.fail(text, "A plain attribute must follow `->`.");
        };
        Ok(OwnedAttribute { kind: self.kind(kind)?, owner, path })
    }
}
