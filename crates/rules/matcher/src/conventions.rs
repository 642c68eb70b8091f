//! The facts about a cloud that the matcher's own rules and checks depend on.

use trueup_model::rules::RuleSubject;
use trueup_value::{Str, Value};

use crate::policy::PolicyDialect;

/// A division of a cloud within which names are unique, such as a project or a zone.
///
/// A pack's `[places]` table says which attributes and provider settings give a resource's value
/// for the scope. A kind's patterns read it from an identifier, with a capture group of this name.
pub struct Scope {
    pub name: &'static str,
    /// The names of the scopes that contain this one, outermost first.
    pub within: &'static [&'static str],
    /// The argument with which a single resource can choose its own value. Without one, all
    /// resources of a provider configuration have the same value.
    pub argument: Option<&'static str>,
}

/// Returns one resource's value for the scope with the given name, if the plan shows it.
pub type ScopeLookup<'a> = &'a dyn Fn(&str) -> Option<Str>;

/// Returns the fewest characters that a string, which may be partly unknown, can end up with.
pub type LeastLength<'a> = &'a dyn Fn(&Value) -> usize;

pub struct Conventions {
    /// The prefixes of the cloud's resource types. They select `policy_dialect` and
    /// `is_identified_by` for a resource. A type that no cloud claims gets those of the first
    /// cloud. The other fields of all clouds apply to every resource.
    pub type_prefixes: &'static [&'static str],
    pub scopes: &'static [Scope],
    pub policy_dialect: Option<&'static dyn PolicyDialect>,
    /// Whether a text is certainly an identifier of the resource. It returns `None` for a bare
    /// name, which then stands for an object in the same scopes as the resource that uses it.
    pub is_identified_by: fn(&RuleSubject<'_>, &str) -> Option<bool>,
    /// The last words, besides `name` and `id`, of attributes that hold a non-empty identifier.
    pub identifier_suffixes: &'static [&'static str],
    /// The fewest characters that the provider will generate for an attribute, or 0 if unknown.
    pub least_generated_length: fn(&RuleSubject<'_>, &str, LeastLength<'_>) -> usize,
    /// Whether a second create with the same name as this new resource may succeed.
    pub allows_second_create: fn(&RuleSubject<'_>, ScopeLookup<'_>) -> bool,
    /// The prefixes of the types that never write a local file, other than through a provisioner.
    pub types_writing_no_files: &'static [&'static str],
    /// The arguments whose change makes a provider read and upload a resource's file again.
    pub upload_triggers: &'static [&'static str],
}

impl Conventions {
    pub const NONE: Self = Self {
        type_prefixes: &[],
        scopes: &[],
        policy_dialect: None,
        is_identified_by: |_, _| None,
        identifier_suffixes: &[],
        least_generated_length: |_, _, _| 0,
        allows_second_create: |_, _| false,
        types_writing_no_files: &[],
        upload_triggers: &[],
    };
}
