//! The addresses of modules, resources, objects and providers, and the text form that state files
//! use for them.

mod block;
mod instance;
mod parse;
mod provider;
mod target;

pub use block::BlockAddress;
pub use instance::{
    DeposedKey, InstanceAddress, InstanceKey, ModuleAddress, ModulePath, ModuleStep, ObjectAddress,
    Resource, ResourceMode, quoted,
};
pub use parse::AddressError;
pub use provider::{ProviderAddress, ProviderSource};
pub use target::Target;

/// Serialises each type as its text form.
macro_rules! serde_as_text {
    ($($name:ty),*) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

serde_as_text!(InstanceAddress, ProviderAddress, ProviderSource, Target);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instance_addresses_read_back_as_written() {
        for text in [
            "aws_vpc.main",
            "data.aws_vpc.main[0]",
            "module.a[\"x.y]\"].module.b[2].aws_vpc.é-1[\"q\\\"\\n$${\"]",
            "module.data.data.module.module",
            "module.a.action.local_command.run[0]",
            "action.a_resource_of_that_type",
        ] {
            assert_eq!(text.parse::<InstanceAddress>().unwrap().to_string(), text);
        }
        for text in ["", "aws_vpc", "module.a", "a.b[", "a.b[-1]", "a.b.c", "a.b[\"x]", "a.b[x]"] {
            assert!(text.parse::<InstanceAddress>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_provider_is_the_same_under_both_public_hosts_and_keeps_its_spelling() {
        let terraform = "module.a.provider[\"registry.terraform.io/hashicorp/aws\"].west[\"x\"]";
        let address: ProviderAddress = terraform.parse().unwrap();
        assert_eq!(address.to_string(), terraform);
        assert_eq!(address.source, "HashiCorp/aws".parse().unwrap());
        assert_ne!(address.source, "example.com/hashicorp/aws".parse().unwrap());
    }

    #[test]
    fn a_target_without_its_last_key_covers_every_instance() {
        let instance: InstanceAddress = "module.a[1].module.b[\"x\"].t.n[0]".parse().unwrap();
        let covers = |target: &str| target.parse::<Target>().unwrap().contains(&instance);
        assert!(covers("module.a") && covers("module.a[1].module.b"));
        assert!(covers("module.a[1].module.b[\"x\"].t.n"));
        assert!(!covers("module.a[0]") && !covers("module.a.module.b") && !covers("t.n"));
        assert!(!covers("module.a[1].module.b[\"x\"].t.n[1]"));
    }
}
