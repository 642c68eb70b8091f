//! The definitions that all rules share: scopes, kinds of object, links, grants and quotas.

use std::collections::HashMap;

use serde::Deserialize;
use trueup_model::{Resource, ResourceMode};
use trueup_value::Str;

use crate::conventions::{Conventions, Scope};
use crate::pattern::{Pattern, TypePattern};
use crate::policy::PolicyDialect;
use crate::selector::{AttributePath, Extractor, Selector};

/// The kind that a rule uses if it names none. Two objects of it match if their texts are equal.
pub(crate) const PLAIN_TEXT: &str = "text";

#[derive(Default)]
pub(crate) struct Definitions {
    pub conventions: Vec<&'static Conventions>,
    /// The scopes of all clouds. Elsewhere a scope is named by its position in this list.
    pub scopes: Vec<&'static Scope>,
    pub scope_sources: Vec<ScopeSource>,
    pub kinds: HashMap<String, ObjectKind>,
    pub links: HashMap<String, Link>,
    /// The managed resource types that give a permission.
    pub grants: HashMap<String, Grant>,
    pub quotas: Vec<Quota>,
    /// The arguments whose change cannot alter what a resource needs, such as tags.
    pub inert: Vec<Selector>,
}

/// The attributes from which a scope's value is read. The first known value is used.
pub(crate) struct ScopeSource {
    pub scope: usize,
    pub selectors: Vec<Selector>,
    /// If there is a pattern, the value is its first capture group and not the whole attribute.
    pub pattern: Option<Pattern>,
}

/// A kind of remote object, such as a role or a queue, and the ways to name one.
#[derive(Default)]
pub(crate) struct ObjectKind {
    /// The scopes within which a name is unique, outermost first. A global name has none.
    pub scopes: Vec<usize>,
    pub ignore_case: bool,
    /// Patterns for the kind's identifiers. Each captures `name`, and may capture scopes.
    pub patterns: Vec<Pattern>,
    /// The types that stand for such an object, each with the attributes that name it.
    pub defined_by: Vec<(TypePattern, Vec<AttributePath>)>,
}

/// A relation from objects of one kind to objects of another, such as from a function to its role.
pub(crate) struct Link {
    pub from: String,
    pub to: String,
    /// The resources that join two objects. The selector reads one end, and the extractor the
    /// other.
    pub through: Vec<(Selector, Extractor)>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Grant {
    /// The attribute that holds a policy document.
    pub document: Option<String>,
    /// The attributes that list things, each of which is granted.
    pub members: Vec<String>,
    /// An exclusive resource removes whatever it does not list, and deleting it changes nothing.
    pub exclusive: Option<Exclusive>,
    /// An interim document may be written if it has at most this many characters.
    pub widen_up_to: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Exclusive {
    OnlyRemoves,
    AlsoAdds,
}

/// A limit on how much can be attached to one object at a time.
pub(crate) struct Quota {
    /// The id of the rule that puts removals before additions if both do not fit.
    pub rule: Option<Str>,
    pub kind: String,
    /// The resources that each use up a part of the quota.
    pub holders: Vec<Selector>,
    /// The object's own list of what is attached, which includes other configurations' resources.
    pub listed_by: Option<(Selector, Extractor)>,
    pub count: Option<usize>,
    pub size: Option<usize>,
    /// A holder's size is this number, plus the sizes of its document and `measured` attributes.
    pub overhead: usize,
    pub measured: Vec<AttributePath>,
    /// Matches the error that the cloud returns when a call would exceed the limit.
    pub refusal: Option<Pattern>,
}

impl Definitions {
    pub(crate) fn grant(&self, resource: &Resource) -> Option<&Grant> {
        self.grants.get(&*resource.type_name).filter(|_| resource.mode == ResourceMode::Managed)
    }

    /// Whether resources of this type stand for objects of `kind`.
    pub(crate) fn defines(&self, resource: &Resource, kind: &str) -> bool {
        self.kinds[kind].defined_by.iter().any(|(types, _)| types.matches(resource))
    }

    pub(crate) fn scope_named(&self, name: &str) -> Option<usize> {
        self.scopes.iter().position(|scope| scope.name == name)
    }

    /// The conventions of the cloud that has this resource type. A project's pack may describe a
    /// provider that no cloud claims, and then the first cloud's conventions apply.
    pub(crate) fn conventions_for(&self, type_name: &str) -> Option<&'static Conventions> {
        let is_prefix = |prefix: &&str| type_name.starts_with(prefix);
        let owner = self.conventions.iter().find(|it| it.type_prefixes.iter().any(is_prefix));
        owner.or(self.conventions.first()).copied()
    }

    pub(crate) fn dialect(&self, type_name: &str) -> Option<&'static dyn PolicyDialect> {
        self.conventions_for(type_name)?.policy_dialect
    }

    /// Whether an attribute holds an identifier, which is a plain word and is never empty.
    pub(crate) fn is_identifier(&self, attribute: &str) -> bool {
        let of_clouds = self.conventions.iter().flat_map(|it| it.identifier_suffixes);
        let is_last_word = |word: &&str| attribute.rsplit('_').next() == Some(word);
        !attribute.contains('.') && ["name", "id"].iter().chain(of_clouds).any(is_last_word)
    }
}
