use trueup_diagnostic::Diagnostics;

use super::{body, summaries, without_problems};
use crate::{Body, FixedSchema};

const SCHEMA: FixedSchema = FixedSchema {
    required: &["name"],
    optional: &["size", "both"],
    blocks: &[
        ("rule", &[]),
        ("both", &[]),
        ("dynamic", &["type"]),
        ("resource", &["type", "name"]),
    ],
};

/// The body on one line, in native syntax.
fn on_one_line(body: &Body) -> String {
    let content = without_problems(|problems| body.content(&SCHEMA, problems));
    let attributes = |all: &[crate::Attribute]| -> String {
        all.iter()
            .map(|found| format!("{}={:?} ", found.name, found.expr.constant().unwrap()))
            .collect()
    };
    let blocks = content.blocks.iter().map(|block| {
        let labels: String = block.labels.iter().map(|label| format!(" {label}")).collect();
        let inside = attributes(&without_problems(|problems| block.body.just_attributes(problems)));
        format!("{}{labels} {{{}}} ", block.kind, inside.trim_end())
    });
    (attributes(&content.attributes) + &blocks.collect::<String>()).trim_end().into()
}

fn problems_of(body: &Body) -> Diagnostics {
    let mut problems = Diagnostics::new();
    body.content(&SCHEMA, &mut problems);
    problems
}

#[test]
fn both_syntaxes_give_the_same_content() {
    let native = body(
        "name = 1\nrule { a = 1 }\nrule {}\nresource t x { b = 2 }\nresource t y {}\nresource u z {}",
    );
    let json = body(
        r#"{"//": "note", "name": 1, "rule": [{"a": 1, "//": "note"}, {}], "dynamic": {"rule": null},
            "resource": [{"t": {"x": {"b": 2}, "y": {}}}], "resource": {"u": {"z": {}}}}"#,
    );
    assert_eq!(
        on_one_line(&native),
        "name=1 rule {a=1} rule {} resource t x {b=2} resource t y {} resource u z {}"
    );
    assert_eq!(on_one_line(&json), on_one_line(&native));
}

#[test]
fn a_name_of_both_kinds_is_an_attribute_in_json() {
    assert_eq!(on_one_line(&body("name = 1\nboth {}")), "name=1 both {}");
    assert_eq!(on_one_line(&body(r#"{"name": 1, "both": []}"#)), "name=1 both=[]");
}

#[test]
fn what_the_schema_lacks_is_reported_with_a_hint() {
    let problems = problems_of(&body("nmae = 1\nrule = 1\nsize {}\nresource a {}\nrule a {}"));
    let hints: Vec<_> = problems.iter().map(|problem| problem.hint.as_deref().unwrap()).collect();
    assert_eq!(
        hints,
        [
            "Write resource \"TYPE\" \"NAME\" { ... }.",
            "Write rule { ... }.",
            "Add name = ... here.",
            "Did you mean \"name\"?",
            "This is a block type: write rule { ... } without \"=\".",
            "To set an argument, write size = ... with \"=\".",
        ]
    );
    let problems =
        problems_of(&body(r#"{"name": 1, "name": 2, "rule": 1, "resource": {"t": {}}, "x": 1}"#));
    assert_eq!(
        summaries(&problems),
        [
            "Incorrect JSON value type",
            "Missing block label",
            "Attribute redefined",
            "Unsupported argument"
        ]
    );
}

#[test]
fn the_rest_of_a_partial_read_lacks_what_was_taken() {
    let meta =
        FixedSchema { optional: &["count"], blocks: &[("lifecycle", &[])], ..FixedSchema::EMPTY };
    for text in ["count = 1\nname = 2\nlifecycle {}", r#"{"count": 1, "name": 2, "lifecycle": {}}"#]
    {
        let (content, rest) =
            without_problems(|problems| body(text).partial_content(&meta, problems));
        assert_eq!((content.attributes.len(), content.blocks_of("lifecycle").count()), (1, 1));
        assert_eq!(on_one_line(&rest), "name=2");
    }
}

#[test]
fn an_override_replaces_attributes_and_whole_block_types() {
    let base = body("size = 1\nrule { a = 1 }\ndynamic rule {}\ndynamic both {}");
    let merged = base.overridden_by(&body(r#"{"name": 1, "size": 2, "rule": {"a": 2}}"#));
    assert_eq!(on_one_line(&merged), "size=2 name=1 dynamic both {} rule {a=2}");
    let again = merged.overridden_by(&body("dynamic rule {}"));
    assert_eq!(on_one_line(&again), "size=2 name=1 dynamic both {} dynamic rule {}");
    assert_eq!(
        summaries(&problems_of(&merged.overridden_by(&body("x = 1")))),
        ["Unsupported argument"]
    );
}

#[test]
fn joined_bodies_may_not_repeat_an_attribute() {
    let first = body("name = 1\nrule {}");
    assert_eq!(
        on_one_line(&first.joined_with(&body("size = 2\nrule {}"))),
        "name=1 size=2 rule {} rule {}"
    );
    assert_eq!(summaries(&problems_of(&first.joined_with(&first))), ["Attribute redefined"]);
}
