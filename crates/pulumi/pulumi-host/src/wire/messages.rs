//! The messages, with only the fields that trueup reads or writes.

use std::collections::BTreeMap;

use prost::Message;

use super::Struct;
use super::structs::Item;

/// A request or reply of one string: a feature, or the URN of the root.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Text {
    #[prost(string, tag = "1")]
    pub(crate) text: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Flag {
    #[prost(bool, tag = "1")]
    pub(crate) is_set: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Register {
    #[prost(string, tag = "1")]
    pub(crate) token: String,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
    #[prost(string, tag = "3")]
    pub(crate) parent: String,
    #[prost(bool, tag = "4")]
    pub(crate) custom: bool,
    #[prost(message, optional, tag = "5")]
    pub(crate) object: Option<Struct>,
    #[prost(bool, optional, tag = "6")]
    pub(crate) protect: Option<bool>,
    #[prost(string, repeated, tag = "7")]
    pub(crate) dependencies: Vec<String>,
    #[prost(string, tag = "8")]
    pub(crate) provider: String,
    #[prost(btree_map = "string, message", tag = "9")]
    pub(crate) property_dependencies: BTreeMap<String, Urns>,
    #[prost(bool, tag = "10")]
    pub(crate) delete_before_replace: bool,
    #[prost(string, tag = "11")]
    pub(crate) version: String,
    #[prost(string, repeated, tag = "12")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(string, repeated, tag = "14")]
    pub(crate) additional_secret_outputs: Vec<String>,
    #[prost(string, repeated, tag = "15")]
    pub(crate) alias_urns: Vec<String>,
    #[prost(string, tag = "16")]
    pub(crate) import_id: String,
    #[prost(message, optional, tag = "17")]
    pub(crate) timeouts: Option<Timeouts>,
    #[prost(bool, tag = "20")]
    pub(crate) remote: bool,
    #[prost(btree_map = "string, string", tag = "22")]
    pub(crate) providers: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "23")]
    pub(crate) replace_on_changes: Vec<String>,
    #[prost(bool, optional, tag = "25")]
    pub(crate) retain_on_delete: Option<bool>,
    #[prost(message, repeated, tag = "26")]
    pub(crate) aliases: Vec<Alias>,
    #[prost(string, tag = "27")]
    pub(crate) deleted_with: String,
    #[prost(message, optional, tag = "29")]
    pub(crate) position: Option<Position>,
    #[prost(bytes, repeated, tag = "31")]
    pub(crate) transforms: Vec<Vec<u8>>,
    /// Left encoded, as are `transforms`: it is enough to know that there are some.
    #[prost(bytes, tag = "34")]
    pub(crate) hooks: Vec<u8>,
    #[prost(message, optional, tag = "35")]
    pub(crate) trace: Option<Trace>,
    #[prost(string, repeated, tag = "37")]
    pub(crate) hide_diffs: Vec<String>,
    #[prost(string, repeated, tag = "38")]
    pub(crate) replace_with: Vec<String>,
    #[prost(message, optional, tag = "39")]
    pub(crate) replacement_trigger: Option<Item>,
    #[prost(btree_map = "string, string", tag = "41")]
    pub(crate) env_var_mappings: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Urns {
    #[prost(string, repeated, tag = "1")]
    pub(crate) urns: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Timeouts {
    #[prost(string, tag = "1")]
    pub(crate) create: String,
    #[prost(string, tag = "2")]
    pub(crate) update: String,
    #[prost(string, tag = "3")]
    pub(crate) delete: String,
    #[prost(string, tag = "4")]
    pub(crate) read: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Alias {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) spec: Option<AliasSpec>,
}

/// What is empty is as it is now.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct AliasSpec {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) token: String,
    #[prost(string, tag = "5")]
    pub(crate) parent: String,
    #[prost(bool, tag = "6")]
    pub(crate) no_parent: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Position {
    #[prost(string, tag = "1")]
    pub(crate) uri: String,
    #[prost(int32, tag = "2")]
    pub(crate) line: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Trace {
    #[prost(message, repeated, tag = "1")]
    pub(crate) frames: Vec<Frame>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Frame {
    #[prost(message, optional, tag = "1")]
    pub(crate) position: Option<Position>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Registered {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) object: Option<Struct>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Read {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) token: String,
    #[prost(string, tag = "3")]
    pub(crate) name: String,
    #[prost(string, tag = "4")]
    pub(crate) parent: String,
    #[prost(message, optional, tag = "5")]
    pub(crate) object: Option<Struct>,
    #[prost(string, repeated, tag = "6")]
    pub(crate) dependencies: Vec<String>,
    #[prost(string, tag = "7")]
    pub(crate) provider: String,
    #[prost(string, tag = "8")]
    pub(crate) version: String,
    #[prost(string, repeated, tag = "10")]
    pub(crate) additional_secret_outputs: Vec<String>,
    #[prost(message, optional, tag = "14")]
    pub(crate) position: Option<Position>,
    #[prost(message, optional, tag = "17")]
    pub(crate) trace: Option<Trace>,
}

/// A component's outputs, or the reply to a read.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Outputs {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) object: Option<Struct>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Invoke {
    #[prost(string, tag = "1")]
    pub(crate) token: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) arguments: Option<Struct>,
    #[prost(string, tag = "3")]
    pub(crate) provider: String,
    #[prost(string, tag = "4")]
    pub(crate) version: String,
    #[prost(message, optional, tag = "7")]
    pub(crate) position: Option<Position>,
    #[prost(message, optional, tag = "10")]
    pub(crate) trace: Option<Trace>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Invoked {
    #[prost(message, optional, tag = "1")]
    pub(crate) result: Option<Struct>,
}

/// A call of a component's method.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Method {
    #[prost(string, tag = "1")]
    pub(crate) token: String,
    #[prost(message, optional, tag = "15")]
    pub(crate) position: Option<Position>,
    #[prost(message, optional, tag = "18")]
    pub(crate) trace: Option<Trace>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Log {
    #[prost(int32, tag = "1")]
    pub(crate) severity: i32,
    #[prost(string, tag = "2")]
    pub(crate) message: String,
}

impl Log {
    pub(crate) const INFO: i32 = 1;
    pub(crate) const WARNING: i32 = 2;
    pub(crate) const ERROR: i32 = 3;
}
