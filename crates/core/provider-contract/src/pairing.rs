//! Groups the elements of sets by hash, so that pairing two sets does not compare every element
//! with every other.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use trueup_value::{Data, Str, Value};

/// The elements of a set, each of which can be taken once.
pub(crate) struct Candidates<'a> {
    items: &'a [Value],
    taken: Vec<bool>,
    /// An index for each list of attribute names that has been asked for. A set's elements usually
    /// set the same attributes, so there are few such lists.
    by_names: HashMap<Vec<&'a Str>, Groups>,
}

type Groups = HashMap<u64, VecDeque<usize>>;

impl<'a> Candidates<'a> {
    pub(crate) fn new(items: &'a [Value]) -> Self {
        Self { items, taken: vec![false; items.len()], by_names: HashMap::new() }
    }

    /// Takes the first element that `fits`, among those that equal `like` in the attributes
    /// `names`.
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
    hash_value(value, &mut hasher);
    hasher.finish()
}

/// The fingerprint of some attributes of an object.
pub(crate) fn fingerprint_of(names: &[&Str], object: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    for value in names.iter().filter_map(|name| object.as_entries()?.get(*name)) {
        hash_value(value, &mut hasher);
    }
    hasher.finish()
}

/// Groups the positions of `items` by key, keeping their order.
pub(crate) fn grouped(items: &[Value], key: impl Fn(&Value) -> u64) -> Groups {
    let mut groups = Groups::new();
    for (position, item) in items.iter().enumerate() {
        groups.entry(key(item)).or_default().push_back(position);
    }
    groups
}

fn hash_value(value: &Value, hasher: &mut DefaultHasher) {
    std::mem::discriminant(value.data()).hash(hasher);
    match value.data() {
        Data::Bool(flag) => flag.hash(hasher),
        // Adding zero turns -0.0 into 0.0, so that the two hash alike.
        Data::Number(number) => (number.to_f64() + 0.0).to_bits().hash(hasher),
        Data::String(text) => text.hash(hasher),
        Data::Map(entries) => entries.keys().for_each(|key| key.hash(hasher)),
        _ => {}
    }
    value.children().for_each(|child| hash_value(child, hasher));
}
