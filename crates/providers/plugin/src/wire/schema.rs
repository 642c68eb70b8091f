use std::collections::BTreeMap;

use super::Problem;

messages! {
    /// Each resource type's [`Schema`] is left encoded until it is needed.
    SchemasResponse {
        #[prost(message, optional, tag = "1")] provider: Option<Schema>,
        #[prost(btree_map = "string, bytes", tag = "2")] managed: BTreeMap<String, Vec<u8>>,
        #[prost(btree_map = "string, bytes", tag = "3")] data: BTreeMap<String, Vec<u8>>,
        #[prost(message, repeated, tag = "4")] diagnostics: Vec<Problem>,
        #[prost(message, optional, tag = "5")] provider_meta: Option<Schema>,
        #[prost(message, optional, tag = "6")] capabilities: Option<Capabilities>,
        #[prost(btree_map = "string, message", tag = "7")] functions: BTreeMap<String, Function>,
        #[prost(btree_map = "string, bytes", tag = "8")] ephemeral: BTreeMap<String, Vec<u8>>,
    }
    IdentitySchemasResponse {
        #[prost(btree_map = "string, message", tag = "1")] schemas: BTreeMap<String, IdentitySchema>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Problem>,
    }
    Capabilities {
        #[prost(bool, tag = "1")] plan_destroy: bool,
        #[prost(bool, tag = "2")] schema_call_optional: bool,
        #[prost(bool, tag = "3")] move_state: bool,
    }
    Schema {
        #[prost(int64, tag = "1")] version: i64,
        #[prost(message, optional, tag = "2")] block: Option<Block>,
    }
    /// Each attribute is an [`Attribute`], and also an [`AttributeEnd5`] or [`AttributeEnd6`].
    Block {
        #[prost(bytes, repeated, tag = "2")] attributes: Vec<Vec<u8>>,
        #[prost(message, repeated, tag = "3")] blocks: Vec<NestedBlock>,
        #[prost(string, tag = "4")] description: String,
        #[prost(bool, tag = "5")] markdown: bool,
        #[prost(bool, tag = "6")] deprecated: bool,
    }
    Attribute {
        #[prost(string, tag = "1")] name: String,
        #[prost(bytes, tag = "2")] ty: Vec<u8>,
        #[prost(string, tag = "3")] description: String,
        #[prost(bool, tag = "4")] required: bool,
        #[prost(bool, tag = "5")] optional: bool,
        #[prost(bool, tag = "6")] computed: bool,
        #[prost(bool, tag = "7")] sensitive: bool,
        #[prost(bool, tag = "8")] markdown: bool,
        #[prost(bool, tag = "9")] deprecated: bool,
    }
    AttributeEnd5 {
        #[prost(bool, tag = "10")] write_only: bool,
    }
    AttributeEnd6 {
        #[prost(message, optional, tag = "10")] nested: Option<NestedType>,
        #[prost(bool, tag = "11")] write_only: bool,
    }
    NestedType {
        #[prost(bytes, repeated, tag = "1")] attributes: Vec<Vec<u8>>,
        #[prost(int32, tag = "3")] nesting: i32,
    }
    NestedBlock {
        #[prost(string, tag = "1")] name: String,
        #[prost(message, optional, tag = "2")] block: Option<Block>,
        #[prost(int32, tag = "3")] nesting: i32,
        #[prost(int64, tag = "4")] min_items: i64,
        #[prost(int64, tag = "5")] max_items: i64,
    }
    IdentitySchema {
        #[prost(int64, tag = "1")] version: i64,
        #[prost(message, repeated, tag = "2")] attributes: Vec<IdentityAttribute>,
    }
    IdentityAttribute {
        #[prost(string, tag = "1")] name: String,
        #[prost(bytes, tag = "2")] ty: Vec<u8>,
        #[prost(bool, tag = "3")] required: bool,
        #[prost(bool, tag = "4")] optional: bool,
        #[prost(string, tag = "5")] description: String,
    }
    Function {
        #[prost(message, repeated, tag = "1")] parameters: Vec<Parameter>,
        #[prost(message, optional, tag = "2")] variadic: Option<Parameter>,
        #[prost(message, optional, tag = "3")] returns: Option<Return>,
        #[prost(string, tag = "4")] summary: String,
        #[prost(string, tag = "5")] description: String,
        #[prost(string, tag = "7")] deprecation: String,
    }
    Parameter {
        #[prost(string, tag = "1")] name: String,
        #[prost(bytes, tag = "2")] ty: Vec<u8>,
        #[prost(bool, tag = "3")] allows_null: bool,
        #[prost(bool, tag = "4")] allows_unknown: bool,
        #[prost(string, tag = "5")] description: String,
    }
    Return {
        #[prost(bytes, tag = "1")] ty: Vec<u8>,
    }
}
