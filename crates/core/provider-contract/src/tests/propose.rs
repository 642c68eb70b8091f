use super::*;
use crate::{planned_data, proposed_new};

/// Prior, configuration and proposal.
#[rustfmt::skip]
const CASES: &[[&str; 3]] = &[
    ["'name':'a','zone':'z','id':'1'", "", "'zone':'z','id':'1'"],
    ["'zone':'z'", "'zone':'y','name':'?'", "'zone':'y','name':'?'"],
    ["'any':[1]", "'any':'a'", "'any':'a'"],
    ["'one':{'id':'1'}", "'one':{'name':'a'}", "'one':{'id':'1','name':'a'}"],
    ["'one':{'id':'1'},'list':[{'id':'1'}]", "", ""],
    ["'list':[{'id':'1'}]", "'list':[{},{}]", "'list':[{'id':'1'},{}]"],
    ["'list':[{'id':'1'}],'one':{}", "'list':'?','one':'?'", "'list':'?','one':'?'"],
    ["'map':{'a':{'id':'1'}}", "'map':{'a':{},'b':{}}", "'map':{'a':{'id':'1'},'b':{}}"],
    // An element of a set keeps what was computed only if all else is the same.
    [
        "'set':[{'name':'a','id':'1'},{'name':'b','id':'2'}]",
        "'set':[{'name':'b'},{'name':'c'},{'name':'?'}]",
        "'set':[{'name':'b','id':'2'},{'name':'c'},{'name':'?'}]",
    ],
    ["'set':[{'zone':'y','id':'1'}]", "'set':[{'zone':'z'}]", "'set':[{'zone':'z'}]"],
    ["'set':[{'ports':[1],'id':'1'}]", "'set':[{'ports':[2]}]", "'set':[{'ports':[2]}]"],
    // No prior element is used twice.
    [
        "'set':[{'zone':'z','id':'1'}]",
        "'set':[{'zone':'z'},{}]",
        "'set':[{'zone':'z','id':'1'},{}]",
    ],
    ["'set_attr':[{'id':'1'}]", "'set_attr':[{}]", "'set_attr':[{'id':'1'}]"],
    ["'list_attr':[{'id':'1'}]", "'list_attr':[null]", "'list_attr':[null]"],
    // An unset attribute keeps what was computed, but not what a configuration put there.
    ["'one_attr':{'id':'1'}", "", "'one_attr':{'id':'1'}"],
    ["'one_attr':{'id':'1','name':'a'},'map_attr':{'k':{'name':'a'}}", "", ""],
];

#[test]
fn computed_values_are_carried_over() {
    for case in CASES {
        let [prior, config, expected] = case.map(value);
        assert_eq!(proposed_new(&schema(), &prior, &config), expected, "{case:?}");
    }
}

#[test]
fn a_create_proposes_its_configuration() {
    let nothing = Value::null(schema().ty().clone());
    for config in CASES.iter().map(|case| value(case[1])) {
        assert_eq!(proposed_new(&schema(), &nothing, &config), config);
    }
}

#[test]
fn a_deferred_read_leaves_computed_values_unknown_except_in_sets() {
    let planned = planned_data(&schema(), &value("'zone':'z','list':[{}],'set':[{}]"));
    let expected = "'zone':'z','id':'?','list':[{'id':'?','zone':'?'}],'set':[{}],\
        'one_attr':'?','list_attr':'?','set_attr':'?','map_attr':'?'";
    assert_eq!(planned, value(expected));
}
