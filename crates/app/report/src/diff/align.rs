//! Aligns two sequences for a diff, in close to linear time however long they are.
//!
//! It is hand-written because a plan must pair the same elements as OpenTofu's, which takes one
//! particular longest common subsequence. Myers' algorithm, as in the `similar` crate, breaks ties
//! differently. Only for very long inputs does this fall back to patience diff.

use std::collections::HashMap;
use std::hash::Hash;

/// The largest table for which the exact longest common subsequence is computed.
const LARGEST_TABLE: usize = 250_000;

/// A position in the old sequence and one in the new. One is `None` for an element that is added or
/// removed.
type Row = (Option<usize>, Option<usize>);

/// Aligns `before` with `after`. Equal elements share a row. Between two such rows, elements that
/// are `comparable` also share one.
pub(super) fn rows<T: Eq + Hash>(
    before: &[T],
    after: &[T],
    comparable: impl Fn(&T, &T) -> bool,
) -> Vec<Row> {
    let (old, new) = numbered(before, after);
    let mut common = Vec::new();
    subsequence(&old, &new, true, &mut common);

    let (mut rows, mut i, mut j) = (Vec::new(), 0, 0);
    for anchor in common.into_iter().map(Some).chain([None]) {
        let differs = |ids: &[usize], at: usize| ids.get(at).is_some_and(|id| Some(*id) != anchor);
        while differs(&old, i) {
            let pairs = differs(&new, j) && comparable(&before[i], &after[j]);
            rows.push((Some(i), pairs.then_some(j)));
            (i, j) = (i + 1, j + usize::from(pairs));
        }
        while differs(&new, j) {
            rows.push((None, Some(j)));
            j += 1;
        }
        rows.extend(anchor.map(|_| (Some(i), Some(j))));
        (i, j) = (i + 1, j + 1);
    }
    rows
}

/// Replaces elements with numbers, so that equal elements get equal numbers. Elements that are only
/// in `after` get a number that matches nothing.
fn numbered<T: Eq + Hash>(before: &[T], after: &[T]) -> (Vec<usize>, Vec<usize>) {
    if before.is_empty() || after.is_empty() {
        return (vec![0; before.len()], vec![0; after.len()]);
    }
    let mut ids = HashMap::new();
    let old = before.iter().enumerate().map(|(at, item)| *ids.entry(item).or_insert(at)).collect();
    (old, after.iter().map(|item| ids.get(item).copied().unwrap_or(usize::MAX)).collect())
}

/// Appends a common subsequence of `old` and `new` to `common`. If `may_split`, long inputs are
/// first split at elements that are unique in both.
fn subsequence(old: &[usize], new: &[usize], may_split: bool, common: &mut Vec<usize>) {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    common.extend(&old[..head]);
    let (old, new) = (&old[head..], &new[head..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let ((old, end), new) = (old.split_at(old.len() - tail), &new[..new.len() - tail]);

    if old.len().saturating_mul(new.len()) <= LARGEST_TABLE {
        common.extend(longest(old, new));
    } else if may_split {
        let (mut i, mut j) = (0, 0);
        for (at_old, at_new) in unique_anchors(old, new) {
            subsequence(&old[i..=at_old], &new[j..=at_new], false, common);
            (i, j) = (at_old + 1, at_new + 1);
        }
        subsequence(&old[i..], &new[j..], false, common);
    } else {
        common.extend(old.iter().zip(new).filter(|(a, b)| a == b).map(|(id, _)| id));
    }
    common.extend(end);
}

fn longest(old: &[usize], new: &[usize]) -> Vec<usize> {
    let cell = |i: usize, j: usize| i * (new.len() + 1) + j;
    let mut lengths = vec![0u32; cell(old.len() + 1, 0)];
    for (i, a) in old.iter().enumerate() {
        for (j, b) in new.iter().enumerate() {
            let skipping = lengths[cell(i, j + 1)].max(lengths[cell(i + 1, j)]);
            lengths[cell(i + 1, j + 1)] = if a == b { lengths[cell(i, j)] + 1 } else { skipping };
        }
    }
    let (mut found, mut i, mut j) = (Vec::new(), old.len(), new.len());
    while i > 0 && j > 0 {
        if old[i - 1] == new[j - 1] {
            found.push(old[i - 1]);
            (i, j) = (i - 1, j - 1);
        } else if lengths[cell(i - 1, j)] > lengths[cell(i, j - 1)] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    found.reverse();
    found
}

/// The positions of the longest sequence of elements that occur exactly once in each input, and in
/// the same order.
fn unique_anchors(old: &[usize], new: &[usize]) -> Vec<(usize, usize)> {
    let (in_old, in_new) = (sole_positions(old), sole_positions(new));
    let candidates: Vec<_> = old.iter().filter_map(|id| in_old[id].zip(*in_new.get(id)?)).collect();
    // `ends[n]` is the last candidate of the sequence of length n + 1 that ends earliest in `new`.
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::new());
    for (candidate, (_, at_new)) in candidates.iter().enumerate() {
        let length = ends.partition_point(|end| candidates[*end].1 < *at_new);
        previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = candidate,
            None => ends.push(candidate),
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |at| previous[*at]);
    let mut run: Vec<_> = backwards.map(|at| candidates[at]).collect();
    run.reverse();
    run
}

fn sole_positions(ids: &[usize]) -> HashMap<usize, Option<usize>> {
    let mut positions = HashMap::new();
    for (at, id) in ids.iter().enumerate() {
        positions.entry(*id).and_modify(|position| *position = None).or_insert(Some(at));
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that the rows hold both sequences in order, and returns the number of shared rows.
    fn shared(before: &[u32], after: &[u32]) -> usize {
        let rows = rows(before, after, |_, _| false);
        assert!(rows.iter().filter_map(|row| row.0).eq(0..before.len()));
        assert!(rows.iter().filter_map(|row| row.1).eq(0..after.len()));
        let pairs: Vec<_> = rows.iter().filter_map(|(old, new)| old.zip(*new)).collect();
        assert!(pairs.iter().all(|(old, new)| before[*old] == after[*new]));
        pairs.len()
    }

    #[test]
    fn rows_hold_both_sequences_at_any_size() {
        let mut random = fastrand::Rng::with_seed(7);
        for round in 0..200 {
            let (longest, kinds) = (if round % 20 == 0 { 3000 } else { 12 }, 2 + round * round / 9);
            let mut sequence =
                || Vec::from_iter((0..random.usize(..longest)).map(|_| random.u32(..kinds)));
            shared(&sequence(), &sequence());
        }
    }

    #[test]
    fn scattered_edits_of_a_huge_sequence_keep_the_rest() {
        let before = Vec::from_iter(0..30_000);
        let after = Vec::from_iter(before.iter().copied().filter(|it| it % 100 != 0).chain([7]));
        assert_eq!(shared(&before, &after), 29_700);
        assert_eq!(shared(&before, &Vec::from_iter((0..30_000).rev())), 1);
    }
}
