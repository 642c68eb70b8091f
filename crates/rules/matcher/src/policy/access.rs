//! What statements are about, and whether two of them can be about the same request.
//!
//! Conditions and principals are left out, so statements may be said to overlap when they do not.

use std::collections::{BTreeMap, BTreeSet};

use crate::survey::text;

/// Some actions on some resources, both as patterns with `*` and `?`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Access {
    actions: Vec<String>,
    /// With a placeholder for each unknown part.
    resources: Vec<String>,
    /// It stands for a policy whose text is not available, which is far more likely to allow little.
    pub is_guess: bool,
}

/// What one change of a policy adds and removes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Difference {
    pub allows_added: Vec<Access>,
    pub allows_removed: Vec<Access>,
    pub denials_added: Vec<Access>,
    pub denials_removed: Vec<Access>,
}

impl Access {
    /// An empty text stands for a statement that lacks the key, or has its `Not` form.
    pub(super) fn new(actions: &[&str], resources: &[&str]) -> Self {
        let pattern = |text: &&str| if text.is_empty() { "*".into() } else { open_variables(text) };
        let action = |text| text::filled(&pattern(text), "*").to_lowercase();
        Self {
            actions: actions.iter().map(action).collect(),
            resources: resources.iter().map(pattern).collect(),
            is_guess: false,
        }
    }

    pub(crate) fn everything() -> Self {
        Self::new(&["*"], &["*"])
    }

    /// An unknown part of a resource may turn out to be anything.
    pub(crate) fn overlaps(&self, other: &Access) -> bool {
        self.shares_action(other)
            && self.resources.iter().any(|own| {
                let own = text::filled(own, "*");
                other.resources.iter().any(|it| intersect(&own, &text::filled(it, "*")))
            })
    }

    fn shares_action(&self, other: &Access) -> bool {
        self.actions.iter().any(|own| other.actions.iter().any(|it| intersect(own, it)))
    }

    /// The service of each action, such as `s3`. It is `None` where it could be any.
    pub(crate) fn services(&self) -> impl Iterator<Item = Option<&str>> {
        let services = self.actions.iter().map(|it| it.split(':').next().unwrap_or(it));
        services.map(|it| (!it.contains(['*', '?'])).then_some(it))
    }
}

impl Difference {
    pub(crate) fn gains(&self) -> bool {
        !self.allows_added.is_empty() || !self.denials_removed.is_empty()
    }

    pub(crate) fn loses(&self) -> bool {
        !self.allows_removed.is_empty() || !self.denials_added.is_empty()
    }

    /// What the change means where the policy is a permissions boundary, which grants nothing and
    /// denies all that it does not allow.
    pub(crate) fn as_boundary(&self) -> Self {
        Self {
            denials_added: [&self.allows_removed[..], &self.denials_added].concat(),
            denials_removed: [&self.allows_added[..], &self.denials_removed].concat(),
            ..Self::default()
        }
    }
}

/// Finds the statements that overlap a given one, without comparing it with all of them. Unknown
/// parts of resources match only the same unknown, or a wildcard.
#[derive(Default)]
pub(crate) struct AccessIndex<'a> {
    /// By the text before a resource's first wildcard. Each has the number that it was added with.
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

    pub(crate) fn overlapping(&self, wanted: &Access) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        for resource in &wanted.resources {
            // Two patterns can fit one text only if the prefix of one starts with that of the other.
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

/// Replaces each policy variable, such as `${aws:username}`, by a wildcard.
fn open_variables(pattern: &str) -> String {
    let mut pieces = pattern.split("${");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, rest| all + "*" + rest.split_once('}').map_or("", |it| it.1))
}

/// Whether some text fits both patterns.
fn intersect(left: &str, right: &str) -> bool {
    let [left_start, right_start] = [left, right].map(literal_prefix);
    if !left_start.starts_with(right_start) && !right_start.starts_with(left_start) {
        return false;
    }
    let (left, right) = (left.as_bytes(), right.as_bytes());
    // `row[j]` says whether some text fits both `left[..i]` and `right[..j]`.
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
    use crate::pack::fits;

    fn words(alphabet: &str, longest: usize) -> Vec<String> {
        let mut all = vec![String::new()];
        for at in 0.. {
            let Some(word) = all.get(at).filter(|it| it.len() < longest).cloned() else { break };
            all.extend(alphabet.chars().map(|letter| format!("{word}{letter}")));
        }
        all
    }

    #[test]
    fn patterns_intersect_exactly_when_some_text_fits_both() {
        let (patterns, texts) = (words("ab*?", 3), words("ab", 5));
        for left in &patterns {
            for right in &patterns {
                let shared = texts.iter().any(|text| fits(left, text) && fits(right, text));
                assert_eq!(intersect(left, right), shared, "{left} and {right}");
            }
        }
    }

    #[test]
    fn the_index_finds_what_comparing_each_pair_finds() {
        let all = Vec::from_iter(words("ab*", 3).iter().map(|it| Access::new(&["x"], &[it])));
        let mut index = AccessIndex::default();
        all.iter().enumerate().for_each(|(number, access)| index.add(access, number));
        for wanted in &all {
            let expected = (0..all.len()).filter(|&it| all[it].overlaps(wanted)).collect();
            assert_eq!(index.overlapping(wanted), expected, "{wanted:?}");
        }
    }
}
