//! The access that statements allow or deny, and whether two statements can cover the same request.
//!
//! Conditions and principals are left out, so statements may be reported to overlap when they do
//! not. That only adds order which was not needed.

use std::collections::{BTreeMap, BTreeSet};

use crate::placeholder;

/// Some actions on some resources. Both are patterns with the wildcards `*` and `?`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub actions: Vec<String>,
    /// These may contain placeholders for unknown parts.
    pub resources: Vec<String>,
    /// The access is assumed for a policy whose text is not available. The real policy probably
    /// allows far less.
    pub is_assumed: bool,
}

/// What one change of a policy adds and removes.
#[derive(Clone, Debug, Default)]
pub struct PolicyDiff {
    pub allows_added: Vec<Access>,
    pub allows_removed: Vec<Access>,
    pub denials_added: Vec<Access>,
    pub denials_removed: Vec<Access>,
}

impl Access {
    pub(crate) fn everything() -> Self {
        Self { actions: vec!["*".into()], resources: vec!["*".into()], is_assumed: false }
    }

    /// An unknown part of a resource is treated as a wildcard, since it may turn out to be
    /// anything.
    pub(crate) fn overlaps(&self, other: &Access) -> bool {
        self.shares_action(other)
            && self.resources.iter().any(|own| {
                let own = placeholder::fill(own, "*");
                other.resources.iter().any(|it| intersect(&own, &placeholder::fill(it, "*")))
            })
    }

    fn shares_action(&self, other: &Access) -> bool {
        self.actions.iter().any(|own| other.actions.iter().any(|it| intersect(own, it)))
    }
}

impl PolicyDiff {
    /// Whether the change permits something that was not permitted.
    pub fn gains(&self) -> bool {
        !self.allows_added.is_empty() || !self.denials_removed.is_empty()
    }

    /// Whether the change forbids something that was permitted.
    pub fn loses(&self) -> bool {
        !self.allows_removed.is_empty() || !self.denials_added.is_empty()
    }

    /// What the change means if the policy is a permissions boundary, which grants nothing and
    /// denies everything that it does not allow.
    pub(crate) fn as_boundary(&self) -> Self {
        Self {
            denials_added: [&self.allows_removed[..], &self.denials_added].concat(),
            denials_removed: [&self.allows_added[..], &self.denials_removed].concat(),
            ..Self::default()
        }
    }
}

/// Finds the statements that overlap a given one, without comparing it with all of them. Here an
/// unknown part of a resource matches only the same unknown, or a wildcard.
#[derive(Default)]
pub(crate) struct AccessIndex<'a> {
    /// Each resource pattern with its access and number, by the text before its first wildcard.
    by_prefix: BTreeMap<&'a str, Vec<(&'a str, &'a Access, usize)>>,
    prefix_lengths: BTreeSet<usize>,
}

impl<'a> AccessIndex<'a> {
    pub(crate) fn add(&mut self, access: &'a Access, number: usize) {
        for resource in &access.resources {
            let prefix = literal_prefix(resource);
            self.by_prefix.entry(prefix).or_default().push((resource, access, number));
            self.prefix_lengths.insert(prefix.len());
        }
    }

    /// Returns the numbers with which the overlapping statements were added.
    pub(crate) fn overlapping(&self, wanted: &Access) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        for resource in &wanted.resources {
            // Two patterns can match the same text only if one's prefix starts with the other's.
            let prefix = literal_prefix(resource);
            let lengths = self.prefix_lengths.range(..prefix.len());
            let shorter = lengths.filter_map(|&length| self.by_prefix.get(prefix.get(..length)?));
            let longer = self.by_prefix.range(prefix..).take_while(|it| it.0.starts_with(prefix));
            let candidates = shorter.chain(longer.map(|it| it.1)).flatten();
            let overlapping = candidates.filter(|(own, access, _)| {
                access.shares_action(wanted) && intersect(own, resource)
            });
            found.extend(overlapping.map(|(.., number)| number));
        }
        found
    }
}

fn literal_prefix(pattern: &str) -> &str {
    pattern.split(['*', '?']).next().unwrap_or(pattern)
}

/// Whether some text matches both patterns.
fn intersect(left: &str, right: &str) -> bool {
    let [left_start, right_start] = [left, right].map(literal_prefix);
    if !left_start.starts_with(right_start) && !right_start.starts_with(left_start) {
        return false;
    }
    let (left, right) = (left.as_bytes(), right.as_bytes());
    // `row[j]` says whether some text matches both `left[..i]` and `right[..j]`.
    let mut row = vec![false; right.len() + 1];
    for i in 0..=left.len() {
        let mut diagonal = false;
        for j in 0..=right.len() {
            let above = row[j];
            let (a, b) =
                (i.checked_sub(1).map(|at| left[at]), j.checked_sub(1).map(|at| right[at]));
            row[j] = match (a, b) {
                (None, None) => true,
                (Some(b'*'), _) | (_, Some(b'*')) => above || j > 0 && row[j - 1],
                (Some(a), Some(b)) => diagonal && (a == b || a == b'?' || b == b'?'),
                _ => false,
            };
            diagonal = above;
        }
    }
    row[right.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pattern::wildcard_matches;

    fn words(alphabet: &str, longest: usize) -> Vec<String> {
        let mut all = vec![String::new()];
        for at in 0.. {
            let Some(word) = all.get(at).filter(|it| it.len() < longest).cloned() else { break };
            all.extend(alphabet.chars().map(|letter| format!("{word}{letter}")));
        }
        all
    }

    #[test]
    fn patterns_intersect_exactly_when_some_text_matches_both() {
        let (patterns, texts) = (words("ab*?", 3), words("ab", 5));
        for left in &patterns {
            for right in &patterns {
                let matches_both =
                    |it: &String| [left, right].iter().all(|p| wildcard_matches(p, it));
                assert_eq!(
                    intersect(left, right),
                    texts.iter().any(matches_both),
                    "{left} and {right}"
                );
            }
        }
    }

    #[test]
    fn the_index_finds_what_comparing_each_pair_finds() {
        let access = |resource| Access { resources: vec![resource], ..Access::everything() };
        let all = Vec::from_iter(words("ab*", 3).into_iter().map(access));
        let mut index = AccessIndex::default();
        all.iter().enumerate().for_each(|(number, access)| index.add(access, number));
        for wanted in &all {
            let expected = (0..all.len()).filter(|&it| all[it].overlaps(wanted)).collect();
            assert_eq!(index.overlapping(wanted), expected, "{wanted:?}");
        }
    }
}
