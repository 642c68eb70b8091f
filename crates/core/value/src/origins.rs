use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

/// Identifies a resource instance whose data can flow into values. The engine assigns the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(pub u32);

/// A set of origins. A union shares its operands, so its cost does not grow with their size.
#[derive(Clone, Default)]
pub struct Origins(Option<Arc<Node>>);

enum Node {
    /// A small set, which is sorted and has at most [`FLAT_LIMIT`] elements.
    Flat(Vec<Origin>),
    Union(Vec<Origins>),
}

const FLAT_LIMIT: usize = 8;

impl Origins {
    pub fn one(origin: Origin) -> Self {
        Self(Some(Arc::new(Node::Flat(vec![origin]))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn union(&self, other: &Origins) -> Origins {
        match (&self.0, &other.0) {
            (None, _) => other.clone(),
            (_, None) => self.clone(),
            (Some(a), Some(b)) if Arc::ptr_eq(a, b) => self.clone(),
            _ => [self.clone(), other.clone()].into_iter().collect(),
        }
    }

    pub fn to_set(&self) -> BTreeSet<Origin> {
        let (mut found, mut seen) = (BTreeSet::new(), HashSet::new());
        let mut stack: Vec<&Arc<Node>> = self.0.iter().collect();
        while let Some(node) = stack.pop() {
            match &**node {
                Node::Flat(origins) => found.extend(origins),
                Node::Union(parts) if seen.insert(Arc::as_ptr(node)) => {
                    stack.extend(parts.iter().filter_map(|part| part.0.as_ref()));
                }
                Node::Union(_) => {}
            }
        }
        found
    }

    pub(crate) fn is_copy_of(&self, other: &Origins) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    fn flat(&self) -> Option<&[Origin]> {
        match self.0.as_deref()? {
            Node::Flat(origins) => Some(origins),
            Node::Union(_) => None,
        }
    }
}

/// Picks a limited number of matching origins from each of many sets. Results are cached, so the
/// parts that the sets share are examined only once.
pub struct OriginPicker {
    limit: usize,
    /// The result for each node, by the node's address. The `Arc` keeps the node alive, so that no
    /// other node can reuse the address.
    picked: HashMap<*const Node, (Arc<Node>, Vec<Origin>)>,
}

impl OriginPicker {
    pub fn new(limit: usize) -> Self {
        Self { limit, picked: HashMap::new() }
    }

    /// Returns the lowest origins that pass `keep`, up to the limit. Because results are cached,
    /// `keep` must be the same test in every call.
    pub fn pick(&mut self, origins: &Origins, keep: impl Fn(Origin) -> bool) -> Vec<Origin> {
        let Some(root) = &origins.0 else { return Vec::new() };
        let mut stack = vec![(root, false)];
        while let Some((node, has_parts_done)) = stack.pop() {
            let found: BTreeSet<Origin> = match &**node {
                _ if self.picked.contains_key(&Arc::as_ptr(node)) => continue,
                Node::Flat(origins) => origins.iter().copied().filter(|it| keep(*it)).collect(),
                Node::Union(parts) => {
                    let parts = parts.iter().filter_map(|part| part.0.as_ref());
                    if !has_parts_done {
                        stack.push((node, true));
                        stack.extend(parts.map(|part| (part, false)));
                        continue;
                    }
                    parts.flat_map(|part| &self.picked[&Arc::as_ptr(part)].1).copied().collect()
                }
            };
            let found = found.into_iter().take(self.limit).collect();
            self.picked.insert(Arc::as_ptr(node), (node.clone(), found));
        }
        self.picked[&Arc::as_ptr(root)].1.clone()
    }
}

impl FromIterator<Origins> for Origins {
    fn from_iter<I: IntoIterator<Item = Origins>>(sets: I) -> Self {
        let mut parts: Vec<Origins> = sets.into_iter().filter(|set| !set.is_empty()).collect();
        parts.dedup_by_key(|part| part.0.as_ref().map(Arc::as_ptr));
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        Self(Some(Arc::new(flatten(&parts).map_or(Node::Union(parts), Node::Flat))))
    }
}

fn flatten(parts: &[Origins]) -> Option<Vec<Origin>> {
    let mut merged = Vec::new();
    for part in parts {
        for origin in part.flat()? {
            if let Err(at) = merged.binary_search(origin) {
                merged.insert(at, *origin);
            }
        }
        if merged.len() > FLAT_LIMIT {
            return None;
        }
    }
    Some(merged)
}

/// Drops iteratively. Repeated unions build a long chain of nodes, and dropping that recursively
/// would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let Node::Union(parts) = self else { return };
        while let Some(mut part) = parts.pop() {
            if let Some(Node::Union(inner)) = part.0.as_mut().and_then(Arc::get_mut) {
                parts.append(inner);
            }
        }
    }
}

impl fmt::Debug for Origins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.to_set().iter().map(|origin| origin.0)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picker_tests_a_shared_origin_once() {
        let shared: Origins = (0..1000).map(|n| Origins::one(Origin(n))).collect();
        let (mut picker, tests) = (OriginPicker::new(2), std::cell::Cell::new(0));
        for own in 1000..1100 {
            let keep = |origin: Origin| tests.replace(tests.get() + 1) < 2000 && origin.0 >= 997;
            let picked = picker.pick(&shared.union(&Origins::one(Origin(own))), keep);
            assert_eq!(picked, [Origin(997), Origin(998)]);
        }
        assert_eq!(tests.get(), 1100);
    }

    #[test]
    fn a_long_fold_keeps_every_origin_and_drops_without_recursion() {
        let all =
            (0..200_000).fold(Origins::default(), |set, n| set.union(&Origins::one(Origin(n))));
        assert_eq!(all.union(&Origins::one(Origin(7))).to_set().len(), 200_000);
    }
}
