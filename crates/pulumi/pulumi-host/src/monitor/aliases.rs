//! Works out the URNs that a resource may have had before, from its `aliases` option and its
//! parent's.

use super::Resource;
use crate::urn::Urn;
use crate::wire::{AliasSpec, RegisterResourceRequest};

pub(super) fn of(
    request: &RegisterResourceRequest,
    urn: &Urn,
    parent: Option<&Resource>,
) -> Vec<Urn> {
    let texts = request.alias_urns.iter().chain(request.aliases.iter().map(|alias| &alias.urn));
    let specs = request.aliases.iter().filter_map(|alias| alias.spec.as_ref());
    let mut all = vec![urn.clone()];
    all.extend(texts.filter_map(|text| Urn::parse(text)).chain(specs.map(|it| from_spec(it, urn))));
    let through_parent = parent.map(|parent| inherited(&all, &parent.urn, &parent.aliases));
    all.extend(through_parent.into_iter().flatten());
    all.retain(|alias| alias != urn);
    all
}

fn from_spec(spec: &AliasSpec, urn: &Urn) -> Urn {
    let or =
        |given: &String, present: &String| if given.is_empty() { present } else { given }.clone();
    let (token, name) = (or(&spec.token, &urn.token), or(&spec.name, &urn.name));
    match Urn::parse(&spec.parent) {
        None if !spec.no_parent => Urn { ancestors: urn.ancestors.clone(), token, name },
        parent => Urn::under(parent.as_ref(), &token, &name),
    }
}

/// The former URNs that `children` get from their parent's aliases. As in Pulumi, a child whose
/// name starts with its parent's name may have been renamed together with the parent.
pub(super) fn inherited(children: &[Urn], parent: &Urn, parent_aliases: &[Urn]) -> Vec<Urn> {
    let pairs =
        parent_aliases.iter().flat_map(|alias| children.iter().map(move |child| (alias, child)));
    let moved = pairs.flat_map(|(alias, child)| {
        let renamed = child.name.strip_prefix(&parent.name).map(|rest| alias.name.clone() + rest);
        let names = renamed.into_iter().chain([child.name.clone()]);
        names.map(|name| Urn::under(Some(alias), &child.token, &name))
    });
    moved.collect()
}
