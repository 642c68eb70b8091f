//! Hashes that sort the elements of two sets into small groups, so that pairing them does not
//! compare each with all.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use trueup_value::{Data, Str, Value};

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
pub(crate) fn grouped(
    items: &[Value],
    key: impl Fn(&Value) -> u64,
) -> HashMap<u64, VecDeque<usize>> {
    let mut groups = HashMap::<u64, VecDeque<usize>>::new();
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
