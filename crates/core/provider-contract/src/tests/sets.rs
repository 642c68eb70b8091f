//! Pairing the elements of large sets must take one comparison for each element, whichever
//! attribute they differ in.

use std::cell::Cell;

use super::*;
use crate::compatible::{known_attributes, unmatched};
use crate::pairing::Candidates;
use crate::propose::exact_members;
use crate::{check_compatible, proposed_new};

const SIZE: usize = 200;
const DIFFERENCES: [&str; 4] = ["'name':'N'", "'zone':'N'", "'ports':[N]", "'tags':{'a':'N'}"];

/// The ids put the elements in another order than their other attributes would.
fn large_set(difference: &str, id: impl Fn(usize) -> String) -> Value {
    let element =
        |n: usize| format!("{{{},'id':{}}}", difference.replace('N', &n.to_string()), id(n));
    value(&format!("'set':[{}]", (0..SIZE).map(element).collect::<Vec<_>>().join(",")))
}

fn applied(difference: &str) -> Value {
    large_set(difference, |n| format!("'{}'", SIZE - n))
}

fn elements(object: &Value) -> &[Value] {
    object.as_entries().unwrap().get("set").unwrap().as_items().unwrap()
}

#[test]
fn a_configured_element_has_one_prior_candidate() {
    for difference in DIFFERENCES {
        let (prior, config) = (applied(difference), large_set(difference, |_| "null".into()));
        assert_eq!(proposed_new(&schema(), &prior, &config), prior);
        let leaf = leaf();
        let (mut candidates, comparisons) = (Candidates::new(elements(&prior)), Cell::new(0));
        for element in elements(&config) {
            candidates.take(exact_members(&leaf, element), element, |_| refuse(&comparisons));
        }
        assert_eq!(comparisons.get(), SIZE, "{difference}");
    }
}

#[test]
fn a_planned_element_has_one_applied_candidate() {
    for difference in DIFFERENCES {
        let (planned, actual) = (large_set(difference, |_| "'?'".into()), applied(difference));
        assert_eq!(check_compatible(&schema(), &planned, &actual), []);
        let (planned, comparisons) = (elements(&planned), Cell::new(0));
        let exact = known_attributes(Some(&leaf()), planned);
        unmatched(planned, elements(&actual), &exact, &|_, _| refuse(&comparisons));
        assert_eq!(comparisons.get(), SIZE, "{difference}");
    }
}

/// Makes the search try every candidate that it has.
fn refuse(comparisons: &Cell<usize>) -> bool {
    comparisons.update(|count| count + 1);
    false
}
