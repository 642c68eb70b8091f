//! Tests who is taken to own a function's code, given hashes, stubs and the project's drift modes.

use serde_json::{Value as Json, json};
use trueup_diagnostic::Sources;
use trueup_matcher::RuleFiles;
use trueup_model::Rules;
use trueup_model::drift::FindingKind::{Edited, Unverified};
use trueup_model::drift::Response::{Offered, Overwritten, Repaired};
use trueup_model::drift::{Baseline, RepairRequest};
use trueup_value::Path;

use super::content::{deployed, first_code, inherited, usual, verdict};
use super::{Object, code, rules, sha256, value, with};

const APPLICATION: [u8; 5000] = [0; 5000];

fn hashed(config: &Json) -> Json {
    with(config, json!({"source_code_hash": "any"}))
}

fn detail(object: &Object) -> String {
    rules("").examine(&object.existing(), RepairRequest::None).finding.unwrap().detail
}

#[test]
fn code_that_no_hash_pins_is_restored_only_on_request() {
    let (_temp, file) = first_code();
    let blank = with(&file, json!({"source_code_hash": ""}));
    for config in [file, blank, json!({"s3_bucket": "b", "s3_key": "k"})] {
        let shipped = deployed(&config, b"release");
        assert_eq!(usual(&shipped), Some((Edited, Offered)));
        assert_eq!(verdict("", &shipped, RepairRequest::IfDrifted), Some((Edited, Repaired)));
        assert_eq!(
            verdict("drift = 'repair'", &shipped, RepairRequest::None),
            Some((Edited, Repaired))
        );
    }
}

#[test]
fn a_pinned_stub_is_not_put_over_an_application() {
    let (_temp, file) = first_code();
    let shipped = deployed(&hashed(&file), &APPLICATION);
    assert_eq!(usual(&shipped), Some((Edited, Offered)));
    assert!(detail(&shipped).contains("the live one has 5000"));
    assert_eq!(
        verdict("drift = 'repair'", &shipped, RepairRequest::None),
        Some((Edited, Repaired))
    );
    // A few more lines multiply the size of a tiny package.
    assert_eq!(usual(&deployed(&hashed(&file), &[0; 500])), Some((Edited, Repaired)));
}

#[test]
fn a_package_in_s3_is_judged_by_the_size_that_it_had_when_it_was_deployed() {
    let config = hashed(&json!({"s3_bucket": "b", "s3_key": "k"}));
    let after = |witness: String, size: u32| {
        let recorded = Some(value(&json!({"code_sha256": witness, "source_code_size": size})));
        usual(&Object { recorded, ..deployed(&config, &APPLICATION) }).unwrap().1
    };
    let uploaded = || sha256(&code("first", 2020));
    assert_eq!([after(uploaded(), 1667), after(uploaded(), 1666)], [Repaired, Offered]);
    assert_eq!(after("an earlier release".into(), 5000), Offered);
    assert!(detail(&deployed(&config, b"edit")).contains("may be a stub"));
}

#[test]
fn a_repair_does_not_deploy_a_file_that_the_hash_no_longer_describes() {
    let (temp, file) = first_code();
    let edited = deployed(&hashed(&file), b"edit");
    temp.write(&code("first", 2021));
    assert_eq!(usual(&edited), Some((Edited, Repaired)));
    temp.write(&code("unfinished", 2020));
    assert_eq!(usual(&edited), Some((Edited, Offered)));
}

#[test]
fn the_provider_repeats_an_upload_unless_that_puts_back_a_stub() {
    let (temp, file) = first_code();
    let changing = |live: &[u8], name: &str, hash: String| {
        let (old, config) = (deployed(&file, live), with(&file, json!({name: hash})));
        let prior = json!({
            "source_code_hash": "", "code_sha256": sha256(live), "source_code_size": live.len(),
        });
        let prior = with(&file, prior);
        Object { baseline: old.baseline, ..Object::new("aws_lambda_function", &prior, &config) }
    };
    let outcome = |settings, object: &Object| {
        let seen = rules(settings).examine(&object.existing(), RepairRequest::None);
        (seen.finding.unwrap().response, seen.withheld)
    };
    for (name, year) in [("code_sha256", 2020), ("source_code_hash", 2021)] {
        let package = code("first", year);
        let [edited, shipped] =
            [&b"edit"[..], &APPLICATION].map(|live| changing(live, name, sha256(&package)));
        temp.write(&package);
        assert_eq!(outcome("", &edited), (Overwritten, vec![]));
        assert_eq!(outcome("drift = 'repair'", &shipped), (Overwritten, vec![]));
        for (settings, object) in [("", &shipped), ("drift = 'warn'", &edited)] {
            assert_eq!(outcome(settings, object), (Offered, vec![Path::attribute(name)]));
        }
    }
    let new_code = changing(&APPLICATION, "code_sha256", sha256(b"new"));
    assert_eq!(outcome("drift = 'warn'", &new_code), (Overwritten, vec![]));
}

#[test]
fn no_mode_overwrites_code_that_has_no_baseline_or_is_ignored() {
    let (_temp, file) = first_code();
    let always = |object| verdict("drift = 'repair'", &object, RepairRequest::None);
    assert_eq!(always(inherited(&hashed(&file), b"release")), Some((Unverified, Offered)));
    assert_eq!(always(deployed(&file, b"release").ignoring(Path::attribute("filename"))), None);
}

#[test]
fn a_project_pack_may_repair_content_that_nothing_pins() {
    let pack = "[[content]]\nid = 'x'\nreason = 'y'\nwitness = ['a_b.sum']\n\
        upload = { inputs = ['body'], repair = 'always' }";
    let files = [("trueup.toml".into(), "packs = ['p']".into()), ("p".into(), pack.into())];
    let rules = trueup_builtin_rules::load(&RuleFiles { files: files.into() }, &Sources::default())
        .unwrap();
    let baseline =
        Baseline { attribute: "sum".into(), witness: "old".into(), ..Baseline::default() };
    let edited = Object::new("a_b", &json!({"body": "text", "sum": "new"}), &json!({}));
    let edited = Object { baseline: Some(baseline), ..edited };
    assert!(rules.examine(&edited.existing(), RepairRequest::None).repair.is_some());
}

#[test]
fn a_mistake_in_a_mode_is_explained() {
    let mistakes = [
        ("drift = 'always'", "auto, repair and warn"),
        ("drift = true", "or a table of these"),
        ("drift = { 'a.b' = 'never' }", "`repair`"),
        ("drift = { 'data.a.b' = 'warn' }", "not a managed resource"),
        ("drift.a.b = 'warn'", "in quotes"),
    ];
    for (settings, complaint) in mistakes {
        let project = RuleFiles { files: [("trueup.toml".into(), settings.into())].into() };
        let problems = trueup_builtin_rules::load(&project, &Sources::default()).err().unwrap();
        let problem = problems.iter().next().unwrap();
        assert!(problem.detail.contains(complaint) && problem.span.is_some(), "{problem:?}");
    }
}
