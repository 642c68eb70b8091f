//! The old and new values at one path, and the ways to pair up their elements.

use std::collections::{BTreeSet, HashMap, VecDeque};

use trueup_value::{Step, Str, Value};

use super::{Edit, PathTree, align};

#[derive(Clone, Copy)]
pub(crate) struct Pair<'a> {
    /// `None` means that the element is absent, which is different from null.
    pub(super) before: Option<&'a Value>,
    pub(super) after: Option<&'a Value>,
    /// The paths below this one that force a replacement.
    pub(super) replace: Option<&'a PathTree>,
    /// If this is set, everything outside these paths counts as unchanged.
    pub(super) relevant: Option<&'a PathTree>,
}

impl<'a> Pair<'a> {
    /// Pairs two values. A null on either side counts as absent.
    pub(crate) fn new(before: &'a Value, after: &'a Value) -> Self {
        Self::of(Some(before), Some(after)).without(Value::is_null)
    }

    pub(super) fn of(before: Option<&'a Value>, after: Option<&'a Value>) -> Self {
        Self { before, after, replace: None, relevant: None }
    }

    pub(crate) fn replaced_by(self, paths: &'a PathTree) -> Self {
        Self { replace: Some(paths), ..self }
    }

    pub(crate) fn only(self, relevant: Option<&'a PathTree>) -> Self {
        Self { relevant, ..self }
    }

    pub(super) fn without(self, is_nothing: impl Fn(&Value) -> bool) -> Self {
        let keep = |side: Option<&'a Value>| side.filter(|value| !is_nothing(value));
        Self { before: keep(self.before), after: keep(self.after), ..self }
    }

    pub(super) fn forces_replacement(&self) -> bool {
        self.replace.is_some_and(|paths| paths.ends_here)
    }

    pub(super) fn has_secret(&self) -> bool {
        self.before.into_iter().chain(self.after).any(|side| side.marks().is_secret())
    }

    pub(super) fn edit(&self) -> Edit {
        match (self.before, self.after) {
            (None, Some(_)) => Edit::Add,
            (Some(_), None) => Edit::Remove,
            (before, after) if before == after => Edit::Same,
            _ => Edit::Change,
        }
    }

    pub(super) fn keys(&self) -> BTreeSet<&'a Str> {
        let sides = self.before.into_iter().chain(self.after);
        sides.filter_map(Value::as_entries).flat_map(|entries| entries.keys()).collect()
    }

    pub(super) fn key(&self, key: &Str) -> Self {
        let entry = |side: Option<&'a Value>| side?.as_entries()?.get(key);
        self.inside(&Step::Key(key.clone()), entry(self.before), entry(self.after))
    }

    pub(super) fn by_position(&self) -> Vec<Self> {
        let (before, after) = self.items();
        let positions = 0..before.len().max(after.len());
        positions.map(|at| self.inside(&Step::Index(at), before.get(at), after.get(at))).collect()
    }

    /// Pairs the elements of two lists: equal elements in order, and between those the ones that
    /// are `comparable`.
    pub(super) fn aligned(&self, comparable: impl Fn(&Value, &Value) -> bool) -> Vec<Self> {
        let (before, after) = self.items();
        let rows = align::rows(before, after, comparable).into_iter().map(|(old, new)| Self {
            replace: old.or(new).and_then(|at| self.replace?.step(&Step::Index(at))),
            ..Self::of(old.map(|at| &before[at]), new.map(|at| &after[at]))
        });
        rows.collect()
    }

    /// Pairs the equal elements of two sets. The old elements come first, followed by the added
    /// ones.
    pub(super) fn matched(&self) -> Vec<Self> {
        let (before, after) = self.items();
        #[allow(clippy::mutable_key_type, reason = "a value only caches its type and marks")]
        let mut positions = HashMap::<&Value, VecDeque<usize>>::new();
        // Skip unknown elements. They match nothing, and their equal hashes would make this
        // quadratic.
        for (at, item) in after.iter().enumerate().filter(|(_, item)| item.is_wholly_known()) {
            positions.entry(item).or_default().push_back(at);
        }
        let mut unmatched: Vec<_> = after.iter().map(Some).collect();
        let mut partner = |item| unmatched[positions.get_mut(item)?.pop_front()?].take();
        let mut pairs: Vec<_> = before.iter().map(|it| Self::of(Some(it), partner(it))).collect();
        pairs.extend(unmatched.into_iter().flatten().map(|item| Self::of(None, Some(item))));
        pairs
    }

    fn items(&self) -> (&'a [Value], &'a [Value]) {
        let items = |side: Option<&'a Value>| side.and_then(Value::as_items).unwrap_or_default();
        (items(self.before), items(self.after))
    }

    fn inside(&self, step: &Step, before: Option<&'a Value>, after: Option<&'a Value>) -> Self {
        let replace = self.replace.and_then(|paths| paths.step(step));
        match self.relevant.filter(|paths| !paths.ends_here).map(|paths| paths.step(step)) {
            Some(None) => Self::of(before, before),
            relevant => Self { before, after, replace, relevant: relevant.flatten() },
        }
    }
}
