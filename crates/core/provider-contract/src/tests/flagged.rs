use super::*;
use crate::{
    is_write_only, mark_sensitive, normalize_legacy, set_write_only_paths, without_write_only,
};

#[test]
fn sensitive_attributes_are_marked_at_any_depth_and_mark_their_set() {
    let marked = mark_sensitive(&schema(), &value("'list':[{}],'one_attr':{},'set':[{}]"));
    let expected = ["list.0.secrets", "one_attr.secrets", "secrets", "set"];
    assert_eq!(marked.sensitive_paths(), expected.map(path));
}

#[test]
fn write_only_values_are_found_and_removed_at_any_depth() {
    let written =
        value("'token':'t','map':{'k':{'token':'?'}},'one':{},'set_attr':[{'token':'t'}]");
    let expected = ["map.[k].token", "set_attr", "token"];
    assert_eq!(set_write_only_paths(&schema(), &written), expected.map(path));
    let stored = without_write_only(&schema(), &written);
    assert_eq!(stored, value("'map':{'k':{}},'one':{},'set_attr':[{}]"));
}

#[test]
fn a_path_is_write_only_where_its_attribute_is() {
    for text in ["token", "one.token", "list.0.token", "map_attr.[k].token"] {
        assert!(is_write_only(&schema(), &path(text)), "{text}");
    }
    for text in ["name", "list", "tags.[token]", "map.[token]", "absent.token"] {
        assert!(!is_write_only(&schema(), &path(text)), "{text}");
    }
}

#[test]
fn a_legacy_answer_gets_its_blocks_repaired() {
    let repaired = normalize_legacy(&schema(), &value("'list':'?','set':null,'tags':null"));
    let unknowns =
        "'name':'?','zone':'?','id':'?','token':'?','tags':'?','secrets':'?','ports':'?'";
    assert_eq!(repaired, value(&format!("'list':[{{{unknowns}}}]")));
}
