//! Tests when content is repaired, reported or left alone.

use serde_json::{Value as Json, json};
use trueup_model::Rules;
use trueup_model::drift::{Baseline, FindingKind, Repair, RepairRequest, Response, Upload};
use trueup_testkit::World;
use trueup_value::{Marks, Path, Type, Value};

use super::{Object, TempFile, code, rules, sha256, value, with};
use FindingKind::{Edited, PackageChanged, Unverified};
use Response::{Offered, Overwritten, Repaired, Reported};

pub(super) const FUNCTION: &str = "aws_lambda_function";
const MD5_OF_A: &str = "0cc175b9c0f1b6a831c399e269772661";

/// A function that runs `live`, and has no baseline.
pub(super) fn inherited(config: &Json, live: &[u8]) -> Object {
    let observed = json!({"code_sha256": sha256(live), "source_code_size": live.len()});
    Object::new(FUNCTION, &with(config, observed), config)
}

/// Gives `object` the baseline of an upload of its declared content, which resulted in `witness`.
fn uploaded(object: Object, witness: &str) -> Object {
    let absent = Value::null(Type::Dynamic);
    let upload = rules("").upload(&object.address.resource, &absent, &object.planned);
    let Upload::Content(baseline) = upload else { panic!("a create gave {upload:?}") };
    Object { baseline: Some(Baseline { witness: witness.into(), ..baseline }), ..object }
}

/// A function that was deployed with the first code, and now runs `live`.
pub(super) fn deployed(config: &Json, live: &[u8]) -> Object {
    uploaded(inherited(config, live), &sha256(&code("first", 2020)))
}

pub(super) fn verdict(
    settings: &str,
    object: &Object,
    demand: RepairRequest,
) -> Option<(FindingKind, Response)> {
    let seen = rules(settings).examine(&object.existing(), demand);
    let verdict = seen.finding.map(|it| (it.kind, it.response));
    assert_eq!(seen.repair.is_some(), verdict.is_some_and(|it| it.1 == Repaired));
    assert!(verdict.is_none() || seen.baseline.is_none(), "drift moved the baseline");
    verdict
}

pub(super) fn usual(object: &Object) -> Option<(FindingKind, Response)> {
    verdict("", object, RepairRequest::None)
}

pub(super) fn first_code() -> (TempFile, Json) {
    let temp = TempFile::holding(&code("first", 2020));
    let config = json!({"filename": temp.path()});
    (temp, config)
}

#[test]
fn an_edit_of_pinned_code_is_repaired_unless_the_project_says_otherwise() {
    let (_temp, file) = first_code();
    let config = with(&file, json!({"source_code_hash": "any"}));
    assert_eq!(
        verdict("", &deployed(&config, &code("first", 2020)), RepairRequest::IfDrifted),
        None
    );
    let edited = deployed(&config, b"edit");
    assert_eq!(usual(&edited), Some((Edited, Repaired)));
    assert_eq!(verdict("drift = 'warn'", &edited, RepairRequest::None), Some((Edited, Offered)));
    assert_eq!(
        verdict("drift = 'warn'", &edited, RepairRequest::IfDrifted),
        Some((Edited, Repaired))
    );
    assert_eq!(verdict("off = ['aws.drift.function-code']", &edited, RepairRequest::None), None);
    let ceded = edited.ignoring(Path::attribute("source_code_hash"));
    assert_eq!(verdict("", &ceded, RepairRequest::IfDrifted), None);
}

#[test]
fn an_ordinary_upload_needs_no_repair() {
    let (_temp, file) = first_code();
    let mut edited = deployed(&with(&file, json!({"source_code_hash": "1"})), b"edit");
    edited.planned =
        edited.planned.update_at(&Path::attribute("source_code_hash").0, &|_| "2".into());
    assert_eq!(usual(&edited), Some((Edited, Overwritten)));
}

#[test]
fn only_an_upload_moves_the_baseline() {
    let prior = json!({"filename": "f", "code_sha256": "x", "source_code_hash": "", "timeout": 1});
    let upload = |changes| {
        let object = Object::new(FUNCTION, &prior, &changes);
        rules("").upload(&object.address.resource, &object.prior, &object.planned)
    };
    assert_eq!(upload(json!({"timeout": 2, "source_code_hash": null})), Upload::Nothing);
    assert!(matches!(upload(json!({"filename": "g"})), Upload::Content(_)));
}

#[test]
fn without_a_baseline_nothing_is_overwritten_unasked() {
    let (_temp, file) = first_code();
    let first = code("first", 2020);
    let s3 = json!({"s3_bucket": "b", "s3_key": "k"});
    for config in [file, with(&s3, json!({"source_code_hash": sha256(&first)}))] {
        let seen = rules("").examine(&inherited(&config, &first).existing(), RepairRequest::None);
        assert_eq!((seen.finding, seen.baseline.unwrap().witness), (None, sha256(&first)));
        let other = inherited(&config, b"release");
        assert_eq!(usual(&other), Some((Unverified, Offered)));
        assert_eq!(verdict("", &other, RepairRequest::IfDrifted), Some((Unverified, Repaired)));
    }
    let seen = rules("").examine(&inherited(&s3, &first).existing(), RepairRequest::None);
    assert_eq!((seen.finding, seen.baseline), (None, None));
}

#[test]
fn a_changed_package_is_offered_if_no_hash_is_configured() {
    let (temp, file) = first_code();
    let live = code("first", 2020);
    let hashed = deployed(&with(&file, json!({"source_code_hash": "any"})), &live);
    let plain = deployed(&file, &live);
    temp.write(&code("first", 2021));
    assert_eq!(usual(&plain), None);
    temp.write(&code("second", 2020));
    assert_eq!(usual(&plain), Some((PackageChanged, Offered)));
    assert_eq!(
        verdict("drift = 'repair'", &plain, RepairRequest::None),
        Some((PackageChanged, Repaired))
    );
    assert_eq!(usual(&hashed), None);
}

#[test]
fn a_package_that_cannot_be_compared_is_never_deployed() {
    let (temp, file) = first_code();
    let (intact, edited) = (deployed(&file, &code("first", 2020)), deployed(&file, b"edit"));
    let spoilers: [&dyn Fn(); 2] =
        [&|| temp.write(b"no zip"), &|| std::fs::remove_file(temp.path()).unwrap()];
    for spoil in spoilers {
        spoil();
        assert_eq!(usual(&intact), None);
        assert_eq!(usual(&inherited(&file, b"release")), None);
        assert_eq!(verdict("", &edited, RepairRequest::IfDrifted), Some((Edited, Reported)));
    }
}

#[test]
fn a_sensitive_path_is_not_shown() {
    let mut edited = deployed(&json!({"filename": "hunter2.zip"}), b"edit");
    let detail = |it: &Object| {
        rules("").examine(&it.existing(), RepairRequest::None).finding.unwrap().detail
    };
    assert!(detail(&edited).contains("\"hunter2.zip\" is missing"));
    edited.planned = edited.planned.with_marks(&Marks::sensitive());
    assert!(!detail(&edited).contains("hunter2"));
}

#[test]
fn an_image_or_an_object_is_restored_only_on_demand() {
    let image = json!({"package_type": "Image", "image_uri": "r:tag", "code_sha256": "new"});
    let object = json!({"content": "a", "etag": "new"});
    for (type_name, prior) in [(FUNCTION, image), ("aws_s3_object", object)] {
        let edited = uploaded(Object::new(type_name, &prior, &json!({})), "old");
        assert_eq!(usual(&edited), Some((Edited, Offered)));
        assert_eq!(verdict("", &edited, RepairRequest::IfDrifted), Some((Edited, Repaired)));
        assert_eq!(
            verdict("drift = 'repair'", &edited, RepairRequest::None),
            Some((Edited, Repaired))
        );
    }
}

#[test]
fn an_inherited_object_is_judged_only_by_a_true_md5() {
    let object = |prior| Object::new("aws_s3_object", &prior, &json!({"content": "a"}));
    let stored = json!({"content": "a", "etag": "0".repeat(32)});
    assert_eq!(usual(&object(stored.clone())), Some((Unverified, Offered)));
    assert_eq!(usual(&object(with(&stored, json!({"etag": MD5_OF_A})))), None);
    assert_eq!(usual(&object(with(&stored, json!({"etag": "00-2"})))), None);
    assert_eq!(usual(&object(with(&stored, json!({"server_side_encryption": "aws:kms"})))), None);
}

#[test]
fn no_digest_is_kept_of_a_file_that_is_stored_under_a_kms_key() {
    let temp = TempFile::holding(b"4821");
    let config = json!({"source": temp.path()});
    let revised = |encryption| {
        let prior = with(&config, json!({"etag": "1", "server_side_encryption": encryption}));
        let object = uploaded(Object::new("aws_s3_object", &prior, &config), "1");
        rules("").examine(&object.existing(), RepairRequest::None).baseline
    };
    assert_eq!(revised("AES256"), None);
    let redacted = revised("aws:kms").unwrap();
    assert_eq!((&*redacted.witness, redacted.package), ("1", None));
}

#[test]
fn a_superseded_secret_is_written_anew_on_demand() {
    let version = |stages| {
        let prior = json!({"secret_string": "s", "version_stages": stages});
        Object::new("aws_secretsmanager_secret_version", &prior, &json!({"secret_string": "s"}))
    };
    assert_eq!(usual(&version(json!(["AWSCURRENT", "other"]))), None);
    let old = version(json!(["AWSPREVIOUS"]));
    assert_eq!(usual(&old), Some((Edited, Offered)));
    assert_eq!(
        rules("").examine(&old.existing(), RepairRequest::IfDrifted).repair,
        Some(Repair::Replace)
    );
    let config = value(&json!({"version_stages": ["AWSPREVIOUS"]}));
    assert_eq!(usual(&Object { config, ..old }), None);
    assert_eq!(usual(&version(json!([])).ignoring(Path::attribute("secret_string"))), None);
}

/// The test provider answers a failed update with the prior object that it was given.
#[test]
fn a_failed_repair_leaves_the_state_as_it_was() {
    let (temp, _) = first_code();
    let stack = format!("{FUNCTION}.it filename={} code_sha256~x fails=update", temp.path());
    let rules = rules("drift = 'repair'");
    let mut world = World::new(Some(&rules));
    world.apply(&stack);
    let before = world.state.clone();
    temp.write(&code("second", 2020));
    for _ in 0..2 {
        assert_eq!(world.apply(&stack).summaries(), ["Call failed"]);
        assert_eq!(world.state, before);
    }
}

#[test]
fn a_mistake_in_a_rule_about_drift_is_explained() {
    let mistakes = [
        ("[[content]]\nwitness = ['a_b']\nupload.inputs = ['c']", "Write `TYPE.ATTRIBUTE`"),
        ("[[content]]\nwitness = ['a_b.c']\nupload = {}", "`inputs` must name"),
        ("[[equivalent]]\nattributes = ['a_b.c']\nby = 'luck'", "Unknown variant `luck`"),
        ("[[addition]]\nlisted_by = 'a_b.c'\ndeclared_by = []", "-> ATTRIBUTE"),
    ];
    for (rule, complaint) in mistakes {
        let pack = rule.replacen('\n', "\nid = 'x'\nreason = 'y'\n", 1);
        let files = [("trueup.toml".into(), "packs = ['p']".into()), ("p".into(), pack)];
        let project = trueup_matcher::RuleFiles { files: files.into() };
        let problems = trueup_builtin_rules::load(&project, &Default::default()).err().unwrap();
        let problem = problems.iter().next().unwrap();
        assert!(problem.detail.contains(complaint) && problem.span.is_some(), "{problem:?}");
    }
}
