//! Rules as people read them, and whether the installed providers have what they name.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use trueup_model::{Catalog, ProviderSource};
use trueup_value::{Str, Type};

use crate::Rulebook;
use crate::pack::{AttributePath, Body, Occasion, Rule, Selector, Types};

type Catalogs = BTreeMap<ProviderSource, Rc<dyn Catalog>>;

pub struct ListedRule {
    pub id: Str,
    pub reason: Str,
    pub pack: String,
    pub is_off: bool,
    pub support: ProviderSupport,
    /// What it consists of, as headings with their lines.
    pub parts: Vec<(&'static str, Vec<String>)>,
}

/// The lists hold the types and attributes that an installed provider lacks.
#[derive(Debug, PartialEq, Eq)]
pub enum ProviderSupport {
    Full,
    /// The rest of the rule works.
    Partial(Vec<String>),
    Skipped(Vec<String>),
}

impl Rulebook {
    /// A type belongs to the provider that its name starts with. Others are not judged.
    pub fn list(&self, catalogs: &Catalogs) -> Vec<ListedRule> {
        let listed = self.library.rules.iter().map(|rule| ListedRule {
            id: rule.id.clone(),
            reason: rule.reason.clone(),
            pack: rule.pack.clone(),
            is_off: rule.is_off,
            support: self.support(rule, catalogs),
            parts: parts(rule),
        });
        listed.collect()
    }

    fn support(&self, rule: &Rule, catalogs: &Catalogs) -> ProviderSupport {
        let (mut all, mut is_skipped) = (BTreeSet::new(), false);
        for (_, side) in rule.body.sides() {
            let lacks: Vec<_> =
                side.iter().map(|it| missing(&it.types, &it.paths(), catalogs)).collect();
            is_skipped |= lacks.iter().all(|it| !it.is_empty());
            all.extend(lacks.into_iter().flatten());
            for name in side.iter().flat_map(|selector| &selector.hops) {
                for (from, to) in &self.library.links[name].through {
                    all.extend(missing(
                        &from.types,
                        &[from.paths(), to.paths()].concat(),
                        catalogs,
                    ));
                }
            }
        }
        match Vec::from_iter(all) {
            all if all.is_empty() => ProviderSupport::Full,
            all if is_skipped => ProviderSupport::Skipped(all),
            all => ProviderSupport::Partial(all),
        }
    }

    /// What the packs' shared definitions name and an installed provider lacks.
    pub fn missing_definitions(&self, catalogs: &Catalogs) -> BTreeSet<String> {
        let library = &self.library;
        let mut all = BTreeSet::new();
        for (types, paths) in library.kinds.values().flat_map(|kind| &kind.defined_by) {
            all.extend(missing(types, &Vec::from_iter(paths), catalogs));
        }
        let places = library.places.iter().flat_map(|it| it.account.iter().chain(&it.region));
        for selector in places.chain(&library.inert) {
            all.extend(missing(&selector.types, &selector.paths(), catalogs));
        }
        for quota in &library.quotas {
            for holder in &quota.holders {
                let paths = [holder.paths(), Vec::from_iter(&quota.measured)].concat();
                all.extend(missing(&holder.types, &paths, catalogs));
            }
        }
        for (from, to) in library.links.values().flat_map(|link| &link.through) {
            all.extend(missing(&from.types, &[from.paths(), to.paths()].concat(), catalogs));
        }
        for held in library.rules.iter().flat_map(|rule| rule.body.held()) {
            all.extend(missing(&held.holder.types, &[&held.path], catalogs));
        }
        for (name, grant) in &library.grants {
            let names = grant.document.iter().chain(&grant.members);
            let paths: Vec<_> = names.map(|it| AttributePath::Own(vec![it.clone()])).collect();
            if let Ok(types) = Types::parse(name) {
                all.extend(missing(&types, &Vec::from_iter(&paths), catalogs));
            }
        }
        all
    }
}

fn missing(types: &Types, paths: &[&AttributePath], catalogs: &Catalogs) -> Vec<String> {
    let provider = types.name.split('_').next().unwrap_or_default();
    let catalog = catalogs.iter().find(|(source, _)| *source.name == *provider).map(|it| it.1);
    let Some(catalog) = catalog.filter(|_| !types.is_wildcard()) else { return Vec::new() };
    let Ok(Some(schema)) = catalog.resource(types.mode, &types.name) else {
        return vec![types.to_string()];
    };
    let lacking = paths.iter().filter(|path| match path {
        AttributePath::Own(names) => !has(schema.block.ty(), names),
        AttributePath::Provider(names) => !has(catalog.provider().ty(), names),
        AttributePath::Anywhere(_) => false,
    });
    lacking.map(|path| format!("{types}.{path}")).collect()
}

fn has(ty: &Type, names: &[String]) -> bool {
    match (ty, names) {
        (_, []) | (Type::Dynamic | Type::Map(_), _) => true,
        (_, [name, rest @ ..]) => match ty.element() {
            Some(element) => has(element, names),
            None => ty.attribute(name).is_some_and(|inner| has(inner, rest)),
        },
    }
}

fn parts(rule: &Rule) -> Vec<(&'static str, Vec<String>)> {
    let written = |side: &[Selector]| side.iter().map(|it| it.written.clone()).collect();
    let mut parts: Vec<_> =
        rule.body.sides().into_iter().map(|(name, side)| (name, written(side))).collect();
    if let Body::Order(order) = &rule.body {
        let on = order.on.iter().map(|occasion| match occasion {
            Occasion::Create => "create",
            Occasion::Update => "update",
            Occasion::Destroy => "destroy",
            Occasion::Release => "release",
        });
        parts.push(("match", vec![order.kind.clone()]));
        parts.push(("on", vec![Vec::from_iter(on).join(", ")]));
        parts.push(("settle", vec![format!("{}s", order.settle.as_secs_f64())]));
    }
    parts
}
