use trueup_model::Ignored;
use trueup_value::Marks;

use super::*;
use crate::ignore_changes;

/// Ignored paths, prior, configuration and result.
#[rustfmt::skip]
const CASES: &[[&str; 4]] = &[
    ["name", "'name':'a','zone':'y'", "'name':'?','zone':'z'", "'name':'a','zone':'z'"],
    ["name zone", "'zone':'y'", "'name':'a'", "'zone':'y'"],
    ["list", "'list':[{}]", "'list':'?'", "'list':[{}]"],
    ["list.0.name", "'list':[{'name':'a'}]", "'list':[{},{}]", "'list':[{'name':'a'},{}]"],
    ["list.0.name", "", "'list':[{'name':'b'}]", "'list':[{'name':'b'}]"],
    ["list.0.name", "'list':[{'name':'a'}]", "", ""],
    ["map.[k].name", "'map':{'k':{'name':'a'}}", "'map':{'k':{}}", "'map':{'k':{'name':'a'}}"],
    ["tags", "'tags':{'a':'1'}", "'tags':{'a':'?'}", "'tags':{'a':'1'}"],
    ["tags.[a]", "'tags':{'a':'1','b':'1'}", "'tags':{'a':'2'}", "'tags':{'a':'1'}"],
    ["tags.[a] tags.[b]", "'tags':{'a':'1'}", "'tags':{'b':'2'}", "'tags':{'a':'1'}"],
    ["tags.[a]", "'tags':{'a':'1'}", "", "'tags':{'a':'1'}"],
    ["tags.[a]", "", "'tags':{'a':'1'}", "'tags':{}"],
    ["tags.[a]", "'tags':{}", "", ""],
    ["any.o.a", "'any':{'o':{'a':1}}", "'any':{'o':{'a':'x','b':2}}", "'any':{'o':{'a':1,'b':2}}"],
    // The rest are quirks, each confirmed with OpenTofu 1.11.5.
    ["tags tags.[a]", "'tags':{'a':'1'}", "'tags':'?'", "'tags':'?'"],
    ["tags.a", "'tags':{'a':'1'}", "'tags':{'a':'2'}", "'tags':{'a':'2'}"],
    ["tags.0", "'tags':{'0':'1'}", "'tags':{'0':'2'}", "'tags':{'0':'2'}"],
    ["any.[o].a", "'any':{'o':{'a':1}}", "'any':{'o':{'a':2}}", "'any':{'o':{'a':2}}"],
    ["any.[a]", "'any':{'a':1,'b':1}", "'any':{'a':1,'b':2}", "'any':{'a':1,'b':1}"],
    ["any.[0]", "'any':[1,1]", "'any':[1,2]", "'any':[1,1]"],
    ["ports.0", "'ports':[1]", "'ports':[2]", "'ports':[2]"],
];

fn ignoring(paths: &str, prior: &Value, config: &Value) -> Value {
    let ignored = Ignored::Paths(paths.split(' ').map(path).collect());
    ignore_changes(Some(&schema()), &ignored, prior, config)
}

#[test]
fn ignored_paths_take_their_prior_values() {
    for case @ [paths, prior, config, expected] in CASES {
        let config = value(config);
        assert_eq!(ignoring(paths, &value(prior), &config), value(expected), "{case:?}");
        assert_eq!(ignoring(paths, &Value::null(config.ty()), &config), config);
    }
}

#[test]
fn all_leaves_out_what_only_a_provider_sets() {
    let (prior, config) = (value("'id':'1','zone':'z','set':[{'id':'2'}]"), value("'name':'a'"));
    let all = |block: Option<&Block>| ignore_changes(block, &Ignored::All, &prior, &config);
    assert_eq!(all(Some(&schema())), value("'zone':'z','set':[{}]"));
    assert_eq!(all(None), prior);
}

#[test]
fn a_prior_element_of_another_type_is_converted_or_left_out() {
    let any = |list: Value| Value::object([("any", list)]);
    let numbers = |first: i64| any(Value::list(Type::Number, [first.into(), 2.into()]));
    for (before, first) in [("7", 7), ("seven", 1)] {
        let prior = any(Value::tuple([before.into()]));
        assert_eq!(ignoring("any.0", &prior, &numbers(1)), numbers(first));
    }
}

#[test]
fn an_ignored_value_is_as_sensitive_as_the_prior_one() {
    let secret = |text, at| {
        value(text).update_at(&path(at).0, &|it| it.clone().with_marks(&Marks::sensitive()))
    };
    let (plain, marked) = (value("'tags':{'a':'2'}"), secret("'tags':{'a':'1'}", "tags"));
    assert!(ignoring("tags.[a]", &marked, &plain).at(&path("tags.a")).unwrap().marks().sensitive);
    let newly_marked = secret("'tags':{'a':'2'}", "tags.a");
    assert_eq!(ignoring("tags.[a]", &plain, &newly_marked).sensitive_paths(), []);
}
