//! Reading the rules that keep reordering from doing harm: quotas, permissions and settings.

use super::super::file::{self, PackFile, Text};
use super::super::{AttributePath, Body, Held, Permissions, Quota, Reading, SettingPair};
use super::{Read, Reader};

impl Reader<'_> {
    pub(super) fn safeguards<'f>(
        &self,
        file: &'f PackFile,
    ) -> Vec<(&'f Text, &'f Text, Read<Body>)> {
        let quotas = file.quota.iter().filter_map(|written| {
            let body = self.quota(written).map(|quota| Body::Quota { holders: quota.holders });
            Some((written.id.as_ref()?, written.reason.as_ref()?, body))
        });
        let permissions =
            file.permissions.iter().map(|it| (&it.id, &it.reason, self.permissions(it)));
        let settings = file.settings.iter().map(|it| (&it.id, &it.reason, self.settings(it)));
        quotas.chain(permissions).chain(settings).collect()
    }

    pub(super) fn quota(&self, written: &file::Quota) -> Read<Quota> {
        if let (Some(alone), None) | (None, Some(alone)) = (&written.id, &written.reason) {
            return self.at(alone, Err("A quota has both an id and a reason, or neither.".into()));
        }
        let kind = self.kind(Some(&written.kind))?;
        let measured = written.measured.iter();
        let measured = measured.map(|it| self.at(it, AttributePath::parse(it.get_ref())));
        Ok(Quota {
            rule: written.id.as_ref().map(|id| id.get_ref().as_str().into()),
            holders: self.selectors(&written.holders, &kind)?,
            listed_by: written.listed_by.as_ref().map(|it| self.arrow(it)).transpose()?,
            kind,
            count: written.count,
            size: written.size,
            overhead: written.overhead,
            measured: measured.collect::<Read<_>>()?,
            refusal: written.refusal.as_ref().map(|it| self.pattern(it)).transpose()?,
        })
    }

    fn permissions(&self, rule: &file::Permissions) -> Read<Body> {
        let documents = |written: &file::Documents| -> Read<Vec<Held>> {
            let all = written.iter().flat_map(|(kind, list)| list.iter().map(move |it| (kind, it)));
            all.map(|(kind, text)| self.held(Some(kind), text)).collect()
        };
        let links = |names: &[Text]| -> Read<Vec<String>> {
            let known = &self.names.links;
            let link = |name: &Text| match known.contains_key(name.get_ref().as_str()) {
                true => Ok(name.get_ref().clone()),
                false => Err(self.unknown(name, "link", name.get_ref(), known.keys())),
            };
            names.iter().map(link).collect()
        };
        let identity_policies = documents(&rule.identity_policies)?;
        let resource_policies = documents(&rule.resource_policies)?;
        let all = identity_policies.iter().chain(&resource_policies);
        Ok(Body::Permissions(Permissions {
            selectors: all.map(|it| it.holder.clone()).collect(),
            identity_policies,
            resource_policies,
            trust_policies: documents(&rule.trust_policies)?,
            attachments: links(&rule.attachments)?,
            boundaries: links(&rule.boundaries)?,
        }))
    }

    fn settings(&self, rule: &file::Settings) -> Read<Body> {
        let pair = |written: &file::SettingPair| {
            let owners = written.owners.iter().map(|it| self.held(written.kind.as_ref(), it));
            let kind = self.kind(written.kind.as_ref())?;
            let parts = self.side(&written.parts, &kind)?;
            Ok(SettingPair { kind, owners: owners.collect::<Read<_>>()?, parts })
        };
        let pairs: Vec<SettingPair> = rule.pairs.iter().map(pair).collect::<Read<_>>()?;
        let owners = pairs.iter().flat_map(|pair| &pair.owners).map(|it| it.holder.clone());
        let parts = pairs.iter().flat_map(|pair| pair.parts.iter().cloned());
        Ok(Body::Settings { selectors: owners.chain(parts).collect(), pairs })
    }

    /// `TYPE.ATTRIBUTE -> ATTRIBUTE`
    fn held(&self, kind: Option<&Text>, text: &Text) -> Read<Held> {
        match self.arrow(text)? {
            (holder, Reading::Attribute(path @ AttributePath::Own(_))) => {
                Ok(Held { kind: self.kind(kind)?, holder, path })
            }
            _ => self.at(text, Err("A plain attribute must follow `->`.".into())),
        }
    }
}
