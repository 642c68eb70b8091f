//! Most calls in real modules are `try`, so a failure must not cost more for a larger value.

use trueup_functions::Phase;
use trueup_hcl::parse_expression;
use trueup_testkit::Counting;
use trueup_value::{Marks, Origin, Type, Value};

use crate::scope::Console;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_caught_failure_allocates_little_however_large_the_value() {
    let mut console = Console::new(Phase::Plan);
    let item = |n: u32| Value::from("x").with_marks(&Marks::from_origin(Origin(n)));
    let entries = || (0..10_000).map(|n| (format!("key{n}"), item(n)));
    let large = [
        ("object", Value::object(entries())),
        ("map", Value::map(Type::String, entries())),
        ("tuple", Value::tuple((0..10_000).map(item))),
    ];
    console.variables.extend(large.map(|(name, value)| (name.into(), value)));
    for failing in [
        "var.object.key",
        "var.map[\"key\"].a.b",
        "var.tuple[10000]",
        "var.tuple.a",
        "\"a${var.object}\"",
        "lookup(var.object, \"key\")",
        "lookup(var.map, \"key\")",
        "one(var.tuple)",
        "tostring(var.object)",
        "tolist(var.map)",
        "upper(var.tuple)",
        "merge(var.object, 1)",
        "length(var.null_list)",
        "nope(var.object)",
    ] {
        let source = console.context.sources.add("test.tf", format!("try({failing}, 7)"));
        let expression = parse_expression(&source).unwrap();
        // The first run fills the value's caches.
        assert_eq!(expression.evaluate(&console), Ok(7.into()));
        let before = ALLOCATOR.allocated();
        expression.evaluate(&console).unwrap();
        let bytes = ALLOCATOR.allocated() - before;
        assert!(bytes < 4096, "{failing} allocated {bytes} bytes");
    }
}
