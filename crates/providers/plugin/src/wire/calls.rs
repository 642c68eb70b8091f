use std::collections::BTreeMap;

pub(crate) const ABILITIES: Option<Abilities> = Some(Abilities { write_only: true });

impl Problem {
    /// A severity that is not known counts as an error.
    pub(crate) fn is_error(&self) -> bool {
        const WARNING: i32 = 2;
        self.severity != WARNING
    }
}

messages! {
    /// A value in one of two encodings.
    Dynamic {
        #[prost(bytes, tag = "1")] msgpack: Vec<u8>,
        #[prost(bytes, tag = "2")] json: Vec<u8>,
    }
    Identity {
        #[prost(message, optional, tag = "1")] data: Option<Dynamic>,
    }
    RawState {
        #[prost(bytes, tag = "1")] json: Vec<u8>,
        #[prost(btree_map = "string, string", tag = "2")] flat: BTreeMap<String, String>,
    }
    Problem {
        #[prost(int32, tag = "1")] severity: i32,
        #[prost(string, tag = "2")] summary: String,
        #[prost(string, tag = "3")] detail: String,
        #[prost(message, optional, tag = "4")] path: Option<Path>,
    }
    Path {
        #[prost(message, repeated, tag = "1")] steps: Vec<Step>,
    }
    /// Exactly one field is set.
    Step {
        #[prost(string, optional, tag = "1")] attribute: Option<String>,
        #[prost(string, optional, tag = "2")] key: Option<String>,
        #[prost(int64, optional, tag = "3")] index: Option<i64>,
    }
    /// What trueup can do. Deferring a change is not among them.
    Abilities {
        #[prost(bool, tag = "2")] write_only: bool,
    }
    Deferred {
        #[prost(int32, tag = "1")] reason: i32,
    }
    Timestamp {
        #[prost(int64, tag = "1")] seconds: i64,
        #[prost(int32, tag = "2")] nanos: i32,
    }
    /// The response of any call that has nothing else to say.
    Problems {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Problem>,
    }
    ValidateSettingsRequest {
        #[prost(message, optional, tag = "1")] config: Option<Dynamic>,
    }
    /// Protocol 5 also returns prepared settings, which OpenTofu ignores too.
    ValidateSettingsResponse {
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
    }
    ConfigureRequest {
        #[prost(string, tag = "1")] version: String,
        #[prost(message, optional, tag = "2")] config: Option<Dynamic>,
        #[prost(message, optional, tag = "3")] abilities: Option<Abilities>,
    }
    /// Validates a resource of any mode, or opens an ephemeral one.
    ConfigRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<Dynamic>,
        #[prost(message, optional, tag = "3")] abilities: Option<Abilities>,
    }
    /// For an object or for its identity.
    UpgradeRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(int64, tag = "2")] version: i64,
        #[prost(message, optional, tag = "3")] raw: Option<RawState>,
    }
    UpgradeResponse {
        #[prost(message, optional, tag = "1")] state: Option<Dynamic>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
    }
    UpgradeIdentityResponse {
        #[prost(message, optional, tag = "1")] identity: Option<Identity>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
    }
    MoveRequest {
        #[prost(string, tag = "1")] source_provider: String,
        #[prost(string, tag = "2")] source_type: String,
        #[prost(int64, tag = "3")] source_version: i64,
        #[prost(message, optional, tag = "4")] source_state: Option<RawState>,
        #[prost(string, tag = "5")] target_type: String,
        #[prost(bytes, tag = "6")] source_private: Vec<u8>,
        #[prost(message, optional, tag = "7")] source_identity: Option<RawState>,
        #[prost(int64, tag = "8")] source_identity_version: i64,
    }
    MoveResponse {
        #[prost(message, optional, tag = "1")] state: Option<Dynamic>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
        #[prost(bytes, tag = "3")] private: Vec<u8>,
        #[prost(message, optional, tag = "4")] identity: Option<Identity>,
    }
    ReadRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] state: Option<Dynamic>,
        #[prost(bytes, tag = "3")] private: Vec<u8>,
        #[prost(message, optional, tag = "4")] meta: Option<Dynamic>,
        #[prost(message, optional, tag = "5")] abilities: Option<Abilities>,
        #[prost(message, optional, tag = "6")] identity: Option<Identity>,
    }
    ReadResponse {
        #[prost(message, optional, tag = "1")] state: Option<Dynamic>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
        #[prost(bytes, tag = "3")] private: Vec<u8>,
        #[prost(message, optional, tag = "4")] deferred: Option<Deferred>,
        #[prost(message, optional, tag = "5")] identity: Option<Identity>,
    }
    ImportRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(string, tag = "2")] id: String,
        #[prost(message, optional, tag = "3")] abilities: Option<Abilities>,
        #[prost(message, optional, tag = "4")] identity: Option<Identity>,
    }
    ImportResponse {
        #[prost(message, repeated, tag = "1")] objects: Vec<ImportedObject>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
        #[prost(message, optional, tag = "3")] deferred: Option<Deferred>,
    }
    ImportedObject {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] state: Option<Dynamic>,
        #[prost(bytes, tag = "3")] private: Vec<u8>,
        #[prost(message, optional, tag = "4")] identity: Option<Identity>,
    }
    PlanRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] prior: Option<Dynamic>,
        #[prost(message, optional, tag = "3")] proposed: Option<Dynamic>,
        #[prost(message, optional, tag = "4")] config: Option<Dynamic>,
        #[prost(bytes, tag = "5")] private: Vec<u8>,
        #[prost(message, optional, tag = "6")] meta: Option<Dynamic>,
        #[prost(message, optional, tag = "7")] abilities: Option<Abilities>,
        #[prost(message, optional, tag = "8")] identity: Option<Identity>,
    }
    PlanResponse {
        #[prost(message, optional, tag = "1")] state: Option<Dynamic>,
        #[prost(message, repeated, tag = "2")] requires_replace: Vec<Path>,
        #[prost(bytes, tag = "3")] private: Vec<u8>,
        #[prost(message, repeated, tag = "4")] diagnostics: Vec<Problem>,
        #[prost(bool, tag = "5")] legacy: bool,
        #[prost(message, optional, tag = "6")] deferred: Option<Deferred>,
        #[prost(message, optional, tag = "7")] identity: Option<Identity>,
    }
    ApplyRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] prior: Option<Dynamic>,
        #[prost(message, optional, tag = "3")] planned: Option<Dynamic>,
        #[prost(message, optional, tag = "4")] config: Option<Dynamic>,
        #[prost(bytes, tag = "5")] private: Vec<u8>,
        #[prost(message, optional, tag = "6")] meta: Option<Dynamic>,
        #[prost(message, optional, tag = "7")] identity: Option<Identity>,
    }
    ApplyResponse {
        #[prost(message, optional, tag = "1")] state: Option<Dynamic>,
        #[prost(bytes, tag = "2")] private: Vec<u8>,
        #[prost(message, repeated, tag = "3")] diagnostics: Vec<Problem>,
        #[prost(bool, tag = "4")] legacy: bool,
        #[prost(message, optional, tag = "5")] identity: Option<Identity>,
    }
    ReadDataRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<Dynamic>,
        #[prost(message, optional, tag = "3")] meta: Option<Dynamic>,
        #[prost(message, optional, tag = "4")] abilities: Option<Abilities>,
    }
    ReadDataResponse {
        #[prost(message, optional, tag = "1")] state: Option<Dynamic>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
        #[prost(message, optional, tag = "3")] deferred: Option<Deferred>,
    }
    OpenResponse {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Problem>,
        #[prost(message, optional, tag = "2")] renew_at: Option<Timestamp>,
        #[prost(message, optional, tag = "3")] result: Option<Dynamic>,
        #[prost(bytes, tag = "4")] private: Vec<u8>,
        #[prost(message, optional, tag = "5")] deferred: Option<Deferred>,
    }
    /// Renews or closes an ephemeral resource.
    LeaseRequest {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(bytes, tag = "2")] private: Vec<u8>,
    }
    RenewResponse {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Problem>,
        #[prost(message, optional, tag = "2")] renew_at: Option<Timestamp>,
        #[prost(bytes, optional, tag = "3")] private: Option<Vec<u8>>,
    }
    FunctionRequest {
        #[prost(string, tag = "1")] name: String,
        #[prost(message, repeated, tag = "2")] arguments: Vec<Dynamic>,
    }
    FunctionResponse {
        #[prost(message, optional, tag = "1")] result: Option<Dynamic>,
        #[prost(message, optional, tag = "2")] error: Option<FunctionProblem>,
    }
    FunctionProblem {
        #[prost(string, tag = "1")] text: String,
        #[prost(int64, optional, tag = "2")] argument: Option<i64>,
    }
    /// What a plugin printed after its handshake.
    Printed {
        #[prost(bytes, tag = "2")] data: Vec<u8>,
    }
}
