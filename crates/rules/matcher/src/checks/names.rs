//! Remote names: those that two resources share, and those that must come out too long.

use std::collections::BTreeMap;

use trueup_value::{Shape, Value};

use super::case::{Case, Objection};
use super::leaves::{self, Leaf};
use super::plain::number;
use super::scene::Scene;
use super::{Trial, tree};
use crate::pack::{Scope, Selector};
use crate::survey::text;

/// What the AWS provider appends to a `name_prefix`.
const GENERATED_SUFFIX: usize = 26;
const SHORTEST_ARN: usize = "arn:aws:s3:::abc".len();
const UUID: usize = 36;

/// Whether two texts that are equal now are sure to be equal once they are known.
pub(super) fn is_exact(text: &str) -> bool {
    tree::unknown_attributes(text).all(|attribute| !attribute.is_empty())
}

/// The selector's position, where the name is unique, and the parts of the name.
type Identity = (usize, [Result<String, usize>; 2], Vec<Vec<String>>);

pub(super) fn duplicates(trial: Trial<'_>) -> Vec<Case<'_>> {
    let (scene, mut groups) = (trial.scene, BTreeMap::<Identity, Vec<(usize, Leaf)>>::new());
    let scope = scene.survey.library.kinds[&trial.test.kind].scope;
    for (number, selector) in trial.test.values.iter().enumerate() {
        for (_, at) in scene.survey.each_covered(std::slice::from_ref(selector)) {
            let named = name(scene, selector, at).filter(|_| scene.surely_applies(selector, at));
            if let Some(((parts, leaf), place)) = named.zip(place(scene, at, scope)) {
                groups.entry((number, place, parts)).or_default().push((at, leaf));
            }
        }
    }
    let mut cases = Vec::new();
    for mut group in groups.into_values() {
        // The object belongs to a resource that has it already.
        group.sort_by_key(|(at, leaf)| (leaf.is_new, *at));
        let (owner, is_secret) = (group[0].0, group[0].1.value.marks().is_secret());
        for (at, leaf) in group.into_iter().skip(1) {
            let mut case = Case::new(trial, at, leaf, None);
            case.is_secret |= is_secret;
            let shown = case.leaf.text().filter(|it| text::is_known(it));
            let shown = shown.map(|it| format!("is {}, and ", case.quote(&it))).unwrap_or_default();
            let problem =
                format!("{shown}stands for the same object as {}", scene.subject(owner).address);
            // Two provider configurations may reach different clouds, whatever their names say.
            let is_doubtful = scene.survey.place(at).provider != scene.survey.place(owner).provider
                || !case.subject().action.creates()
                || may_share_bucket(scene, owner);
            if case.leaf.is_new || trial.check.is_standing {
                case.object(Objection {
                    is_doubtful,
                    related: vec![owner],
                    ..Objection::new(problem)
                });
            }
            cases.push(case);
        }
    }
    cases
}

/// In us-east-1, S3 lets an account create its own bucket again. The provider looks for the bucket
/// first, but two creates that run side by side both find none.
fn may_share_bucket(scene: &Scene<'_>, owner: usize) -> bool {
    scene.has_type(owner, "aws_s3_bucket")
        && scene.subject(owner).action.creates()
        && scene.survey.place(owner).region.as_deref().is_none_or(|it| it == "us-east-1")
}

/// The account and the region. Where one is not known, the provider configuration stands for it.
fn place(scene: &Scene<'_>, at: usize, scope: Scope) -> Option<[Result<String, usize>; 2]> {
    let (place, anywhere) = (scene.survey.place(at), || Ok(String::new()));
    let [account, region] =
        [&place.account, &place.region].map(|it| it.clone().ok_or(place.provider));
    let is_region_open = scene.subject(at).config.get("region").is_some_and(|it| !it.is_known());
    match scope {
        Scope::Global => Some([anywhere(), anywhere()]),
        Scope::Account => Some([account, anywhere()]),
        Scope::Region => (!is_region_open).then_some([account, region]),
    }
}

/// The parts of a name, and the last that is set. `None` if it may turn out to be anything.
fn name(scene: &Scene<'_>, selector: &Selector, at: usize) -> Option<(Vec<Vec<String>>, Leaf)> {
    let (mut parts, mut last) = (Vec::new(), None);
    for (path, kind) in selector.reading.holes() {
        let found = leaves::planned(scene.subject(at), path);
        // The provider makes up a name for an empty string too.
        if found.is_empty() && leaves::is_open(scene.subject(at), path) {
            return None;
        }
        let texts = found.iter().map(|leaf| {
            let text = leaf.text().filter(|it| is_exact(it))?;
            Some(kind.map(|kind| object(scene, kind, &text, at)).unwrap_or(text))
        });
        parts.push(texts.collect::<Option<Vec<_>>>()?);
        last = found.into_iter().next().or(last);
    }
    Some((parts, last?))
}

/// A text that is equal only for names of one object. A survey may take objects whose names are
/// computed from the same unknowns to be one, so such an object is known by its resource instead.
fn object(scene: &Scene<'_>, kind: &str, text: &str, user: usize) -> String {
    let id = scene.survey.resolve(kind, text, user);
    let source = scene.source_of(text).filter(|_| !scene.survey.is_certain(kind, id));
    match source.filter(|(at, _)| scene.defines(&scene.subject(*at).address.resource, kind)) {
        Some((at, _)) => format!("made by {at}"),
        None => id.0.to_string(),
    }
}

pub(super) fn length(case: &mut Case<'_>, limit: usize) {
    let least = least_length(case.scene(), &case.leaf.value);
    if least > limit {
        let has = if case.leaf.value.is_known() { "has" } else { "will have at least" };
        case.fail(format!("{has} {} characters, and the limit is {limit}", case.show(least)));
    }
}

/// A function may also be given an ARN or a part of one, to which the name's limit does not apply.
pub(super) fn function_name_length(case: &mut Case<'_>, limit: usize) {
    let Some(name) = case.leaf.text() else { return };
    if !name.contains(':') && !tree::unknown_attributes(&name).any(|it| it.ends_with("arn")) {
        length(case, limit);
    }
}

fn least_length(scene: &Scene<'_>, value: &Value) -> usize {
    let Some(unknown) = value.as_unknown() else {
        return value.as_str().map_or(0, |text| text.chars().count());
    };
    match &unknown.shape {
        Shape::Template(parts) => parts.iter().map(|part| least_length(scene, part)).sum(),
        Shape::Attribute(origin, path) => {
            scene.with_origin(*origin).map_or(0, |at| generated(scene, at, &path.to_string()))
        }
        _ => unknown.refinements.prefix.as_ref().map_or(0, |it| it.chars().count()),
    }
}

/// The least length of an attribute that a provider will make up.
fn generated(scene: &Scene<'_>, at: usize, attribute: &str) -> usize {
    let subject = scene.subject(at);
    let count = |name| {
        leaves::single(subject, name).and_then(|it| number(&it)).map_or(0, |it| it as u16 as usize)
    };
    let given = |name: &str| subject.config.get(name).filter(|it| !it.is_null());
    let prefix = |name: &str| given(name).map(|it| least_length(scene, &it));
    let type_name = &*subject.address.resource.type_name;
    match (type_name, attribute) {
        ("random_id", "hex") => prefix("prefix").unwrap_or(0) + 2 * count("byte_length"),
        ("random_id", "id" | "b64_url" | "b64_std") => (4 * count("byte_length")).div_ceil(3),
        ("random_string", "id" | "result") | ("random_password", "result") => count("length"),
        ("random_uuid", "id" | "result") => UUID,
        _ if !type_name.starts_with("aws_") => 0,
        (_, "arn") => SHORTEST_ARN,
        (_, "name" | "bucket") if given(attribute).is_none() && subject.address.is_managed() => {
            prefix(&format!("{attribute}_prefix")).map_or(0, |length| length + GENERATED_SUFFIX)
        }
        _ => 0,
    }
}
