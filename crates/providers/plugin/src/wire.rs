//! The methods and messages of plugin protocols 5 and 6.
//!
//! The two protocols differ only in the names of some methods and in the last fields of an
//! attribute's schema. The messages are generated from the files in `proto/`.

#[allow(unreachable_pub)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/plugin.rs"));
}

pub(crate) use generated::*;

/// What trueup tells providers that it supports.
pub(crate) const CAPABILITIES: Option<ClientCapabilities> =
    Some(ClientCapabilities { write_only: true });

impl Diagnostic {
    /// A severity that trueup does not know counts as an error.
    pub(crate) fn is_error(&self) -> bool {
        self.severity() != diagnostic::Severity::Warning
    }
}

/// A protobuf message that can be sent or received on the background thread.
pub(crate) trait Message: prost::Message + Default + 'static {}

impl<T: prost::Message + Default + 'static> Message for T {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Five = 5,
    Six = 6,
}

impl Protocol {
    pub(crate) fn from_number(number: u32) -> Option<Self> {
        [Self::Five, Self::Six].into_iter().find(|&protocol| protocol as u32 == number)
    }
}

/// A method of the `Provider` gRPC service.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    Schemas,
    IdentitySchemas,
    ValidateSettings,
    Configure,
    ValidateManaged,
    ValidateData,
    ValidateEphemeral,
    ValidateAction,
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
    PlanAction,
    Invoke,
    Function,
    Stop,
}

impl Method {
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
            Self::ValidateAction => "ValidateActionConfig",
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
            Self::PlanAction => "PlanAction",
            Self::Invoke => "InvokeAction",
            Self::Function => "CallFunction",
            Self::Stop => either("Stop", "StopProvider"),
        }
    }
}
