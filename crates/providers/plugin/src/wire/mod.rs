//! The calls and messages of protocols 5 and 6.
//!
//! The two differ only in the names of some calls and in the last fields of an attribute's schema.
//! Fields that trueup does not use are left out.

/// No message has a `Debug` form, since most can hold secrets.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($(#[$tag:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        #[prost(skip_debug)]
        pub(crate) struct $name { $($(#[$tag])* pub(crate) $field: $ty,)* }
    )*};
}
pub(crate) use messages;

mod calls;
mod schema;

pub(crate) use calls::*;
pub(crate) use schema::*;

pub(crate) trait Message: prost::Message + Default + 'static {}

impl<T: prost::Message + Default + 'static> Message for T {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Five = 5,
    Six = 6,
}

impl Protocol {
    pub(crate) fn numbered(number: u32) -> Option<Self> {
        [Self::Five, Self::Six].into_iter().find(|&protocol| protocol as u32 == number)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Call {
    Schemas,
    IdentitySchemas,
    ValidateSettings,
    Configure,
    ValidateManaged,
    ValidateData,
    ValidateEphemeral,
    Upgrade,
    UpgradeIdentity,
    Move,
    Read,
    Import,
    Plan,
    Apply,
    ReadData,
    OpenEphemeral,
    RenewEphemeral,
    CloseEphemeral,
    Function,
    Stop,
}

impl Call {
    pub(crate) fn name(self, protocol: Protocol) -> &'static str {
        let either = |five, six| if protocol == Protocol::Five { five } else { six };
        match self {
            Self::Schemas => either("GetSchema", "GetProviderSchema"),
            Self::IdentitySchemas => "GetResourceIdentitySchemas",
            Self::ValidateSettings => either("PrepareProviderConfig", "ValidateProviderConfig"),
            Self::Configure => either("Configure", "ConfigureProvider"),
            Self::ValidateManaged => either("ValidateResourceTypeConfig", "ValidateResourceConfig"),
            Self::ValidateData => either("ValidateDataSourceConfig", "ValidateDataResourceConfig"),
            Self::ValidateEphemeral => "ValidateEphemeralResourceConfig",
            Self::Upgrade => "UpgradeResourceState",
            Self::UpgradeIdentity => "UpgradeResourceIdentity",
            Self::Move => "MoveResourceState",
            Self::Read => "ReadResource",
            Self::Import => "ImportResourceState",
            Self::Plan => "PlanResourceChange",
            Self::Apply => "ApplyResourceChange",
            Self::ReadData => "ReadDataSource",
            Self::OpenEphemeral => "OpenEphemeralResource",
            Self::RenewEphemeral => "RenewEphemeralResource",
            Self::CloseEphemeral => "CloseEphemeralResource",
            Self::Function => "CallFunction",
            Self::Stop => either("Stop", "StopProvider"),
        }
    }
}
