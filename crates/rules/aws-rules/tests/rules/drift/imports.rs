//! Tests the first plan for an imported function.

use serde_json::{Value as Json, json};
use trueup_model::Rules;
use trueup_model::drift::FindingKind::Unverified;
use trueup_model::drift::RepairRequest;
use trueup_model::drift::Response::{Offered, Overwritten};
use trueup_testkit::World;
use trueup_value::Path;

use super::content::{FUNCTION, first_code, usual};
use super::{Object, code, rules, sha256, with};

#[test]
fn an_import_adopts_its_inputs_and_uploads_only_on_demand() {
    let (_temp, file) = first_code();
    let imported = |live: &[u8], config| {
        let prior = json!({"filename": null, "s3_key": null, "code_sha256": sha256(live)});
        Object::new(FUNCTION, &prior, config)
    };
    let adopts =
        |it: &Object, demand| !rules("").examine(&it.existing(), demand).adopted.is_empty();
    let (same, other) = (imported(&code("first", 2020), &file), imported(b"release", &file));
    let remote = imported(b"release", &json!({"s3_key": "k"}));
    assert_eq!(usual(&same), None);
    assert_eq!([usual(&other), usual(&remote)], [Some((Unverified, Offered)); 2]);
    assert!([&same, &other, &remote].iter().all(|it| adopts(it, RepairRequest::None)));
    assert!(!adopts(&other, RepairRequest::IfDrifted));
    assert!(adopts(&other.ignoring(Path::attribute("source_code_hash")), RepairRequest::None));
}

#[test]
fn an_import_that_cannot_avoid_an_upload_says_what_it_overwrites() {
    let (_temp, file) = first_code();
    let prior = json!({"filename": null, "architectures": ["x86_64"], "code_sha256": "release"});
    let moved = Object::new(FUNCTION, &prior, &with(&file, json!({"architectures": ["arm64"]})));
    assert_eq!(usual(&moved), Some((Unverified, Overwritten)));
}

#[test]
fn an_import_whose_hash_is_unknown_uploads_nothing_then_or_later() {
    let (temp, _) = first_code();
    let function = |words: &str| format!("{FUNCTION}.it code_sha256~release {words}");
    let declared = function(&format!("filename={} source_code_hash=${{a.build.id}}", temp.path()));
    let rules = rules("");
    let mut world = World::with(Some(&rules), &function(""));
    for _ in 0..3 {
        let calls = world.apply(&format!("a.build\n{declared}")).calls;
        assert!(calls.iter().all(|it| it.address == "a.build"), "{calls:?}");
    }
    assert!(serde_json::to_string(&world.state).unwrap().contains(&temp.path()));
}

/// What the first plan does, for a function that runs `live` and is declared as `config`.
fn first_plan(settings: &str, live: &[u8], config: &Json) -> String {
    let prior = json!({
        "filename": null, "s3_key": null, "source_code_hash": null,
        "code_sha256": sha256(live), "source_code_size": live.len(),
        "handler": "app.main", "environment": [], "timeout": 3,
    });
    let seen = rules(settings)
        .examine(&Object::new(FUNCTION, &prior, config).existing(), RepairRequest::None);
    let withheld: Vec<_> = seen.withheld.iter().map(Path::to_string).collect();
    match (seen.adopted.is_empty(), withheld.is_empty()) {
        (true, true) => "uploads".into(),
        (false, true) => "adopts".into(),
        (true, false) => format!("withholds {}", withheld.join(" ")),
        (false, false) => panic!("an input is both adopted and withheld"),
    }
}

#[test]
fn an_import_never_puts_new_settings_on_old_code() {
    let (_temp, file) = first_code();
    let (declared, application) = (code("first", 2020), [0; 5000]);
    let variables = json!({"environment": [{"variables": {"A": "1"}}]});
    let renamed = with(&file, json!({"handler": "index.handler"}));
    for config in [&renamed, &with(&file, variables), &with(&file, json!({"handler": "?"}))] {
        assert_eq!(first_plan("", b"old", config), "uploads");
        assert_eq!(first_plan("", &declared, config), "adopts");
    }
    assert_eq!(first_plan("", b"old", &json!({"s3_key": "k", "handler": "new"})), "uploads");
    let rebuilt_later = with(&renamed, json!({"source_code_hash": "?"}));
    assert_eq!(first_plan("", &declared, &rebuilt_later), "uploads");

    for (settings, live) in [("", &application[..]), ("drift = 'warn'", b"old")] {
        assert_eq!(first_plan(settings, live, &renamed), "withholds handler filename");
    }
    let harmless = json!({"timeout": 9, "environment": [{"variables": null}]});
    assert_eq!(first_plan("", b"old", &with(&file, harmless)), "adopts");
}

#[test]
fn settings_that_an_import_withholds_go_out_together_with_the_code() {
    let (temp, _) = first_code();
    let function = |words: &str| format!("{FUNCTION}.it code_sha256~old {words}");
    let declared = function(&format!("handler=index.handler timeout=9 filename={}", temp.path()));
    let (warns, usual) = (rules("drift = 'warn'"), rules(""));
    let mut world = World::with(Some(&warns), &function("handler=old"));
    let calls = |world: &mut World<'_>| world.apply(&declared).calls.len();
    let stored = |world: &World<'_>| {
        let state = serde_json::to_string(&world.state).unwrap();
        [state.contains("index.handler"), state.contains(&temp.path())]
    };
    assert_eq!([calls(&mut world), calls(&mut world)], [1, 0]);
    assert_eq!(stored(&world), [false, false]);
    world.rules = Some(&usual);
    assert_eq!([calls(&mut world), calls(&mut world)], [1, 0]);
    assert_eq!(stored(&world), [true, true]);
}
