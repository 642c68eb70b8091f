use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use trueup_value::Str;

use super::instance::dot;
use super::{InstanceKey, ModulePath};

/// One configuration of a provider, such as `provider["example.com/acme/cloud"].west`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderAddress {
    pub module: ModulePath,
    pub source: ProviderSource,
    pub alias: Option<Str>,
    /// Set if the provider block has `for_each`.
    pub key: InstanceKey,
}

/// A provider's source address, such as `hashicorp/aws`. The OpenTofu and Terraform registries
/// compare as the same host, but each value keeps the host that it was written with.
#[derive(Clone, Debug)]
pub struct ProviderSource {
    pub host: Str,
    pub namespace: Str,
    pub name: Str,
}

impl ProviderAddress {
    /// The address of the provider's default configuration in the root module.
    pub fn default_for(source: ProviderSource) -> Self {
        Self { module: ModulePath::default(), source, alias: None, key: InstanceKey::None }
    }
}

impl ProviderSource {
    pub const OPENTOFU_HOST: &str = "registry.opentofu.org";
    pub const TERRAFORM_HOST: &str = "registry.terraform.io";

    /// The provider that a bare name such as `aws` stands for.
    pub fn implied(name: &str) -> Self {
        let (host, namespace) = match name {
            "terraform" => ("terraform.io", "builtin"),
            _ => (Self::OPENTOFU_HOST, "hashicorp"),
        };
        Self { host: host.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn is_builtin(&self) -> bool {
        self.identity().0 == "terraform.io" && &*self.namespace == "builtin"
    }

    pub fn is_public(&self) -> bool {
        self.identity().0 == Self::OPENTOFU_HOST
    }

    /// The source address without its host if that is a public registry, such as `hashicorp/aws`.
    pub fn short(&self) -> String {
        if self.is_public() {
            format!("{}/{}", self.namespace, self.name)
        } else {
            self.to_string()
        }
    }

    fn identity(&self) -> (&str, &str, &str) {
        let host =
            if &*self.host == Self::TERRAFORM_HOST { Self::OPENTOFU_HOST } else { &self.host };
        (host, &self.namespace, &self.name)
    }
}

impl PartialEq for ProviderSource {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ProviderSource {}

impl Hash for ProviderSource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Ord for ProviderSource {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for ProviderSource {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}provider[\"{}\"]", self.module, dot(self.module.0.len()), self.source)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))?;
        write!(f, "{}", self.key)
    }
}
