//! Describes rules for `trueup rules`, and tells whether the installed providers have the resource
//! types and attributes that the rules name.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::slice::from_ref;

use trueup_model::{Catalog, ProviderSource};
use trueup_value::{Str, Type};

use crate::Rulebook;
use crate::definitions::Link;
use crate::pattern::TypePattern;
use crate::rule::drift::DriftRule;
use crate::rule::{OwnedAttribute, RecoveryRule, Rule, RuleBody};
use crate::selector::{AttributePath, Selector};

type Catalogs = BTreeMap<ProviderSource, Rc<dyn Catalog>>;

pub struct ListedRule {
    pub id: Str,
    pub reason: Str,
    pub pack: String,
    pub is_off: bool,
    pub support: ProviderSupport,
    /// The rule's keys, each with the lines that show its value.
    pub parts: Vec<(&'static str, Vec<String>)>,
}

/// The lists hold the types and attributes that an installed provider lacks.
#[derive(Debug, PartialEq, Eq)]
pub enum ProviderSupport {
    Full,
    /// The rest of the rule still works.
    Partial(Vec<String>),
    Skipped(Vec<String>),
}

impl Rulebook {
    /// A type is looked up in the provider whose name it starts with. If that provider is not among
    /// the `catalogs`, the type counts as supported.
    pub fn list(&self, catalogs: &Catalogs) -> Vec<ListedRule> {
        let listed = self.rules.all.iter().map(|rule| ListedRule {
            id: rule.id.clone(),
            reason: rule.reason.clone(),
            pack: rule.pack.clone(),
            is_off: rule.is_off,
            support: self.support(rule, catalogs),
            parts: parts(&rule.body),
        });
        listed.collect()
    }

    fn support(&self, rule: &Rule, catalogs: &Catalogs) -> ProviderSupport {
        let (mut all, mut is_skipped) = (BTreeSet::new(), false);
        for (_, list) in selector_lists(&rule.body) {
            let lacks =
                Vec::from_iter(list.iter().map(|it| missing(&it.types, it.paths(), catalogs)));
            is_skipped |= lacks.iter().all(|it| !it.is_empty());
            all.extend(lacks.into_iter().flatten());
            for name in list.iter().flat_map(|selector| &selector.links) {
                all.extend(missing_in_link(&self.rules.definitions.links[name], catalogs));
            }
        }
        match Vec::from_iter(all) {
            all if all.is_empty() => ProviderSupport::Full,
            all if is_skipped => ProviderSupport::Skipped(all),
            all => ProviderSupport::Partial(all),
        }
    }

    /// The types and attributes that the packs' shared definitions name, and a provider lacks.
    pub fn missing_definitions(&self, catalogs: &Catalogs) -> BTreeSet<String> {
        let (definitions, mut all) = (&self.rules.definitions, BTreeSet::new());
        for (types, paths) in definitions.kinds.values().flat_map(|kind| &kind.defined_by) {
            all.extend(missing(types, paths, catalogs));
        }
        let of_scopes = definitions.scope_sources.iter().flat_map(|it| &it.selectors);
        for selector in of_scopes.chain(&definitions.inert) {
            all.extend(missing(&selector.types, selector.paths(), catalogs));
        }
        for quota in &definitions.quotas {
            for holder in &quota.holders {
                let paths = holder.paths().into_iter().chain(&quota.measured);
                all.extend(missing(&holder.types, paths, catalogs));
            }
        }
        all.extend(definitions.links.values().flat_map(|link| missing_in_link(link, catalogs)));
        for attribute in self.rules.all.iter().flat_map(|rule| owned_attributes(&rule.body)) {
            all.extend(missing(&attribute.owner.types, [&attribute.path], catalogs));
        }
        for (name, grant) in &definitions.grants {
            let Ok(types) = TypePattern::parse(name) else { continue };
            let paths =
                grant.document.iter().chain(&grant.members).map(|it| AttributePath::own(it));
            all.extend(missing(&types, &Vec::from_iter(paths), catalogs));
        }
        all
    }
}

fn missing_in_link(link: &Link, catalogs: &Catalogs) -> impl Iterator<Item = String> {
    let through = link.through.iter();
    through
        .flat_map(|(from, to)| missing(&from.types, [from.paths(), to.paths()].concat(), catalogs))
}

fn missing<'a>(
    types: &TypePattern,
    paths: impl IntoIterator<Item = &'a AttributePath>,
    catalogs: &Catalogs,
) -> Vec<String> {
    let provider = types.name.split('_').next().unwrap_or_default();
    let catalog = catalogs.iter().find(|(source, _)| *source.name == *provider).map(|it| it.1);
    let Some(catalog) = catalog.filter(|_| !types.is_wildcard()) else { return Vec::new() };
    let Ok(Some(schema)) = catalog.resource(types.mode, &types.name) else {
        return vec![types.to_string()];
    };
    let lacking = paths.into_iter().filter(|path| match path {
        AttributePath::Own(names) => !has_path(schema.block.ty(), names),
        AttributePath::Provider(names) => !has_path(catalog.provider().ty(), names),
        AttributePath::Anywhere(_) => false,
    });
    lacking.map(|path| format!("{types}.{path}")).collect()
}

fn has_path(ty: &Type, names: &[String]) -> bool {
    match (ty, names, ty.element()) {
        (_, [], _) | (Type::Dynamic | Type::Map(_), ..) => true,
        (.., Some(element)) => has_path(element, names),
        (_, [name, rest @ ..], None) => ty.attribute(name).is_some_and(|it| has_path(it, rest)),
    }
}

fn parts(body: &RuleBody) -> Vec<(&'static str, Vec<String>)> {
    let written = |list: &[Selector]| list.iter().map(|it| it.written.clone()).collect();
    let mut parts =
        Vec::from_iter(selector_lists(body).into_iter().map(|(key, it)| (key, written(it))));
    if let RuleBody::Order(order) = body {
        let on = order.on.iter().map(|event| format!("{event:?}").to_lowercase());
        parts.push(("match", vec![order.kind.clone()]));
        parts.push(("on", vec![Vec::from_iter(on).join(", ")]));
        parts.push(("settle", vec![format!("{}s", order.settle.as_secs_f64())]));
    }
    parts
}

/// The lists of selectors that a rule needs, each under its key. If a provider supports none of the
/// selectors in some list, the rule can never apply.
fn selector_lists(body: &RuleBody) -> Vec<(&'static str, &[Selector])> {
    match body {
        RuleBody::Order(order) => vec![("first", &order.first), ("then", &order.then)],
        RuleBody::Check(check) => vec![("reads", &check.selectors)],
        RuleBody::Recovery(RecoveryRule { ids, labels, generated }) => {
            let all = [("ids", &ids[..]), ("labels", labels), ("generated", generated)];
            all.into_iter().filter(|(_, list)| !list.is_empty()).collect()
        }
        RuleBody::NameOnly { readers, targets } => vec![("readers", readers), ("targets", targets)],
        RuleBody::SameObject { identities, .. } => vec![("identities", identities)],
        RuleBody::LostOnReplace { owners, parts, .. } => vec![("owners", owners), ("parts", parts)],
        RuleBody::Quota { holders } => vec![("holders", holders)],
        RuleBody::Permissions(rule) => vec![("policies", &rule.selectors)],
        RuleBody::Settings { selectors, .. } => vec![("pairs", selectors)],
        RuleBody::Drift(drift) => match &**drift {
            DriftRule::Content(it) => vec![("witness", &it.witnesses)],
            DriftRule::Equivalent { attributes, .. } => vec![("attributes", attributes)],
            DriftRule::Addition(it) => vec![("listed_by", from_ref(&it.listed_by.holder))],
            DriftRule::Source(it) => vec![("users", &it.users), ("sources", &it.sources)],
            DriftRule::Unobserved(types) | DriftRule::Recheck(types) => vec![("types", types)],
        },
    }
}

/// The attributes that a rule reads, besides those in its selectors.
fn owned_attributes(body: &RuleBody) -> Vec<&OwnedAttribute> {
    match body {
        RuleBody::Permissions(it) => {
            let lists = [&it.identity_policies, &it.resource_policies, &it.trust_policies];
            lists.into_iter().flatten().collect()
        }
        RuleBody::Settings { pairs, .. } => pairs.iter().flat_map(|it| &it.arguments).collect(),
        _ => Vec::new(),
    }
}
