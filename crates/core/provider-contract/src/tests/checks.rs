use trueup_value::{Refinements, Unknown};

use super::*;
use crate::{Breach, check_compatible, check_plan};

/// `expected` is the start of the first breach's text, or is empty if there must be no breach.
#[track_caller]
fn assert_finds(breaches: &[Breach], expected: &str, case: &[&str]) {
    let first = breaches.first().map(Breach::to_string).unwrap_or_default();
    assert!(
        first.starts_with(expected) && first.is_empty() == expected.is_empty(),
        "{case:?}: {first}"
    );
}

/// Prior, configuration, plan and breach.
#[rustfmt::skip]
const PLANS: &[[&str; 4]] = &[
    ["", "'name':'?'", "'name':'?','id':'?','zone':'z','one_attr':'?'", ""],
    ["'name':'A'", "'name':'a'", "'name':'A'", ""],
    ["", "'name':'a'", "'name':'A'", "name was planned with a value other"],
    ["", "'zone':'a'", "'zone':'?'", "zone is configured, but was planned as unknown"],
    ["", "'name':'a'", "", "name is configured, but was planned as null"],
    ["'name':'a'", "", "'name':'a'", "name is not computed"],
    ["", "'name':'?'", "'name':'a'", "name was planned with a value other"],
    ["", "'token':'t'", "", ""],
    ["", "'token':'t'", "'token':'t'", "token is write-only"],
    ["", "'one':{}", "'one':{'id':'?'}", ""],
    ["", "'one':{}", "", "one is configured"],
    ["", "", "'one':{}", "one is not configured"],
    ["", "'list':'?'", "'list':'?'", ""],
    ["", "'list':'?'", "", "list comes from an unknown dynamic block"],
    ["", "", "'list':'?'", "list was planned as an unknown block"],
    ["", "'list':[{}]", "'list':['?']", "list[0] was planned as an unknown block"],
    ["", "", "'list':null", "list was planned as null"],
    ["", "'list':[{}]", "'list':[{},{}]", "list has 1 in the configuration, but 2"],
    ["", "'list':[{}]", "'list':[{'name':'a'}]", "list[0].name is not computed"],
    ["'list':[{'name':'A'}]", "'list':[{'name':'a'}]", "'list':[{'name':'A'}]", ""],
    ["", "'map':{'a':{}}", "'map':{'b':{}}", "map[\"b\"] is not configured"],
    ["", "'set':[{}]", "'set':[{'name':'a'},{'name':'b'}]", ""],
    ["", "'set':[{}]", "'set':['?']", "set was planned as an unknown block"],
    ["", "'one_attr':{}", "'one_attr':{'id':'1'}", ""],
    ["", "'one_attr':{}", "'one_attr':{'name':'a'}", "one_attr.name is not computed"],
    ["", "'list_attr':'?'", "'list_attr':[]", "list_attr is unknown"],
    ["", "'set_attr':[{}]", "'set_attr':[{'id':'?'},{'id':'?'}]", ""],
    ["", "'set_attr':[{}]", "'set_attr':[{'id':'1'},{'id':'2'}]", "set_attr has 1"],
];

#[test]
fn a_plan_is_held_against_its_configuration() {
    for case @ [prior, config, planned, expected] in PLANS {
        let breaches = check_plan(&schema(), &value(prior), &value(config), &value(planned));
        assert_finds(&breaches, expected, case);
    }
}

/// Plan, later answer and breach.
#[rustfmt::skip]
const RESULTS: &[[&str; 3]] = &[
    ["'id':'?','name':'?','tags':{'a':'?'}", "'id':'1','tags':{'a':'1'}", ""],
    ["'any':'?','list':'?','one':'?'", "'any':[1],'list':[{},{}]", ""],
    ["'name':'a'", "'name':'b'", "name now has a value other"],
    ["'name':'a'", "'name':'?'", "name was known"],
    ["'name':'a'", "", "name was planned with a value, but is now null"],
    ["", "'tags':{}", "tags was planned as null"],
    ["'any':1", "'any':'1'", "any was planned as number"],
    ["'tags':{'a':'1'}", "'tags':{}", "tags[\"a\"] was planned, but is gone"],
    ["'tags':{}", "'tags':{'a':'1'}", "tags[\"a\"] was not planned"],
    ["'secrets':{'k':'1'}", "'secrets':{'k':'2'}", "secrets differs somewhere inside"],
    ["'one':{}", "", "one was planned with a value"],
    ["'list':[{}]", "'list':[{},{}]", "list[1] was not planned"],
    ["'map':{'a':{}}", "'map':{'a':{'id':'1'}}", "map[\"a\"].id was planned as null"],
    ["'ports':[1,'?','?']", "'ports':[1]", ""],
    ["'ports':[1,'?']", "'ports':[2,3]", "ports no longer has 1"],
    ["'ports':[1]", "'ports':[1,2]", "ports has elements that were not planned"],
    ["'ports':['?']", "'ports':[1,2]", "ports grew from 1 to 2"],
    [
        "'set':[{'name':'a','id':'?'},{'name':'?','id':'?'}]",
        "'set':[{'name':'a','id':'2'},{'name':'b','id':'1'}]",
        "",
    ],
    ["'set':[{'ports':[1],'id':'?'}]", "'set':[{'ports':[2],'id':'1'}]", "set no longer has 1"],
];

#[test]
fn a_later_answer_is_held_against_the_plan() {
    for case @ [planned, actual, expected] in RESULTS {
        let breaches = check_compatible(&schema(), &value(planned), &value(actual));
        assert_finds(&breaches, expected, case);
    }
}

#[test]
fn an_unknown_must_come_out_within_its_limits() {
    let refinements = Refinements { prefix: Some("arn:".into()), ..Refinements::default() };
    let arn = Value::from(Unknown { refinements, ..Unknown::new(Type::String) });
    let planned = value("").update_at(&path("id").0, &|_| arn.clone());
    for (actual, expected) in [("'id':'arn:x'", ""), ("'id':'x'", "id is outside the limits")] {
        assert_finds(&check_compatible(&schema(), &planned, &value(actual)), expected, &[actual]);
    }
}

#[test]
fn a_whole_object_that_vanishes_is_one_breach() {
    let (object, nothing) = (value(""), Value::null(schema().ty().clone()));
    let plan = check_plan(&schema(), &nothing, &object, &nothing);
    for breaches in [plan, check_compatible(&schema(), &object, &nothing)] {
        assert_eq!(breaches.iter().map(|it| &it.path).collect::<Vec<_>>(), [&Path::root()]);
    }
}
