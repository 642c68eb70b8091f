//! Pulumi's resource names (URNs), and how they map to the addresses used in plans and in the
//! state.

use sha2::{Digest, Sha256};
use trueup_model::{
    InstanceAddress, InstanceKey, ModuleAddress, ProviderAddress, Resource, ResourceMode,
};
use trueup_pulumi_mapping::{Mapping, Package};
use trueup_value::normalize;

pub(crate) const STACK_TYPE: &str = "pulumi:pulumi:Stack";

/// The parts of a URN that identify a resource within its stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Urn {
    /// The types of its ancestors, outermost first and without the stack.
    pub(crate) ancestors: Vec<String>,
    pub(crate) token: String,
    pub(crate) name: String,
}

impl Urn {
    /// Parses `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix("urn:pulumi:")?.splitn(4, "::").skip(2);
        let mut ancestors: Vec<String> = parts.next()?.split('$').map(String::from).collect();
        let token = ancestors.pop()?;
        ancestors.retain(|it| it != STACK_TYPE);
        Some(Self { ancestors, token, name: parts.next()?.into() })
    }

    /// Parses `URN::id`, which is how a resource refers to its provider.
    pub(crate) fn of_provider(reference: &str) -> Option<Self> {
        Self::parse(reference.rsplit_once("::")?.0)
    }

    /// The URN of a resource that has this parent.
    pub(crate) fn under(parent: Option<&Urn>, token: &str, name: &str) -> Self {
        let lineage = parent.into_iter().flat_map(|it| it.ancestors.iter().chain([&it.token]));
        let ancestors = lineage.filter(|it| *it != STACK_TYPE).cloned().collect();
        Self { ancestors, token: token.into(), name: name.into() }
    }

    pub(crate) fn text(&self, project: &str, stack: &str) -> String {
        let ancestors: String = self.ancestors.iter().map(|it| format!("{it}$")).collect();
        format!("urn:pulumi:{stack}::{project}::{ancestors}{}::{}", self.token, self.name)
    }

    /// The resource's address, or `None` if its type has no mapping. Each ancestor becomes a
    /// module. A name that is not a valid identifier is also used as the instance key, to keep
    /// addresses unique.
    pub(crate) fn address(&self) -> Option<InstanceAddress> {
        let type_name = Mapping::find(&self.token, "")?.type_name.into();
        let name = identifier(&self.name);
        let key = match name == self.name {
            true => InstanceKey::None,
            false => InstanceKey::Name(normalize(&*self.name)),
        };
        let resource = Resource { mode: ResourceMode::Managed, type_name, name: name.into() };
        Some(InstanceAddress { module: self.module(), resource, key })
    }

    /// The address of the explicit provider that has this URN. A hash is added to the alias if it
    /// could otherwise clash with another provider's.
    pub(crate) fn provider_address(&self, package: &Package) -> ProviderAddress {
        let mut alias = identifier(&self.name);
        if alias != self.name || package.name != package.provider {
            let digest = Sha256::digest(format!("{}:{}", package.name, self.name));
            alias += &format!("-{}", hex::encode(&digest[..4]));
        }
        let default = ProviderAddress::default_for(package.source());
        ProviderAddress { module: self.module().path(), alias: Some(alias.into()), ..default }
    }

    fn module(&self) -> ModuleAddress {
        self.ancestors.iter().fold(ModuleAddress::default(), |module, token| {
            let name = Mapping::find(token, "").map_or(&**token, |it| it.type_name);
            module.child(identifier(name).into(), InstanceKey::None)
        })
    }
}

fn identifier(text: &str) -> String {
    let kept = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let starts_well = text.starts_with(|c: char| !c.is_ascii_digit() && c != '-');
    (!starts_well).then_some('_').into_iter().chain(text.chars().map(kept)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_has_an_address_of_its_own_that_reads_back() {
        let address = |rest: &str| {
            let text = format!("urn:pulumi:dev::app::{rest}");
            let urn = Urn::parse(&text).unwrap();
            assert_eq!(urn.text("app", "dev"), text);
            let address = urn.address().unwrap();
            assert_eq!(address.to_string().parse(), Ok(address.clone()));
            address.to_string()
        };
        assert_eq!(address("aws:s3/bucketV2:BucketV2::a_b"), "aws_s3_bucket.a_b");
        assert_eq!(address("aws:s3/bucket:Bucket::a.b"), r#"aws_s3_bucket.a_b["a.b"]"#);
        assert_eq!(address("aws:s3/bucket:Bucket::1::é"), r#"aws_s3_bucket._1___["1::é"]"#);
        assert_eq!(
            address("my:app:Site$aws:s3/bucket:Bucket$aws:sqs/queue:Queue::q"),
            "module.my_app_Site.module.aws_s3_bucket.aws_sqs_queue.q"
        );
    }
}
