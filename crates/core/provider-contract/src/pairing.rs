//! Hashes that sort the elements of two sets into small groups, so that pairing them does not
//! compare each with all.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use trueup_value::{Data, Str, Value};

/// The elements of a set, each of which can be taken once.
pub(crate) struct Candidates<'a> {
    items: &'a [Value],
    taken: Vec<bool>,
    /// A set's elements are mostly written alike, so few lists of names are ever asked for.
    by_names: HashMap<Vec<&'a Str>, Groups>,
}

type Groups = HashMap<u64, VecDeque<usize>>;

impl<'a> Candidates<'a> {
    pub(crate) fn new(items: &'a [Value]) -> Self {
        Self { items, taken: vec![false; items.len()], by_names: HashMap::new() }
    }

    /// The first that `fits`, among those that equal `like` in the attributes `names`.
    pub(crate) fn take(
        &mut self,
        names: Vec<&'a Str>,
        like: &Value,
        fits: impl Fn(&Value) -> bool,
    ) -> Option<&'a Value> {
        let wanted = fingerprint_of(&names, like);
        let index = |names: &Vec<&Str>| grouped(self.items, |item| fingerprint_of(names, item));
        let group = self.by_names.entry(names).or_insert_with_key(index).get_mut(&wanted)?;
        let found = group.iter().position(|&at| !self.taken[at] && fits(&self.items[at]))?;
        let at = group.remove(found)?;
        self.taken[at] = true;
        Some(&self.items[at])
    }
}

/// Equal values have equal fingerprints.
pub(crate) fn fingerprint(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    feed(value, &mut hasher);
    hasher.finish()
}

/// The fingerprint of some attributes of an object.
pub(crate) fn fingerprint_of(names: &[&Str], object: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    for value in names.iter().filter_map(|name| object.as_entries()?.get(*name)) {
        feed(value, &mut hasher);
    }
    hasher.finish()
}

/// The positions of `items`, in order, under the key of each.
pub(crate) fn grouped(items: &[Value], key: impl Fn(&Value) -> u64) -> Groups {
    let mut groups = Groups::new();
    for (position, item) in items.iter().enumerate() {
        groups.entry(key(item)).or_default().push_back(position);
    }
    groups
}

fn feed(value: &Value, hasher: &mut DefaultHasher) {
    std::mem::discriminant(value.data()).hash(hasher);
    match value.data() {
        Data::Bool(flag) => flag.hash(hasher),
        // Adding zero gives both zeros one sign.
        Data::Number(number) => (number.to_f64() + 0.0).to_bits().hash(hasher),
        Data::String(text) => text.hash(hasher),
        Data::Map(entries) => entries.keys().for_each(|key| key.hash(hasher)),
        _ => {}
    }
    value.children().for_each(|child| feed(child, hasher));
}
