use super::generate::Generator;
use super::*;
use crate::format::{Document, LANGUAGE_LEVEL, decode, encode_content, with_header};

const SMALL: &str = r#"{"version":4,"terraform_version":"1.11.0","serial":3,"lineage":"l",
"outputs":{"o":{"value":"hunter2","type":"string"}},"resources":[{"mode":"managed","type":"t",
"name":"a","provider":"provider[\"registry.terraform.io/hashicorp/null\"]","instances":[
{"schema_version":0,"attributes":{"id":"hunter2"},"sensitive_attributes":[]}]}],"check_results":null}"#;

fn encoded(document: &Document) -> String {
    let content = encode_content(document).unwrap();
    String::from_utf8(with_header(&document.lineage, document.serial, &content)).unwrap()
}

fn decoded(text: &str) -> Document {
    decode(text.as_bytes(), Path::new(STATE)).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn random_document(seed: u64) -> Document {
    let state = Generator::new(seed).state();
    Document { lineage: format!("lineage-{seed}"), serial: seed, state, ..Document::default() }
}

/// With trueup's release in place of the writer's.
fn as_ours(text: &str) -> String {
    let file: serde_json::Value = serde_json::from_str(text).unwrap();
    text.replacen(file["terraform_version"].as_str().unwrap(), LANGUAGE_LEVEL, 1)
}

#[test]
fn what_opentofu_wrote_is_written_again_byte_for_byte() {
    let project = Project::new();
    project.write("main.tf", include_str!("varied.tf"));
    fs::create_dir(project.path("child")).unwrap();
    project.write("child/main.tf", r#"resource "terraform_data" "x" {}"#);
    for command in ["init", "apply -auto-approve", "taint terraform_data.tainted"] {
        project.tofu(command).unwrap();
    }
    let theirs = as_ours(&String::from_utf8(project.bytes(STATE)).unwrap());
    let document = decoded(&theirs);
    assert_eq!(document.state.instances.len(), 20);
    assert_eq!(encoded(&document), theirs);
}

#[test]
fn opentofu_writes_random_states_again_byte_for_byte() {
    let project = Project::new();
    for seed in 0..12 {
        let mut document = random_document(seed);
        project.write(STATE, encoded(&document));
        let theirs = as_ours(&project.tofu("state pull").unwrap());
        // OpenTofu drops trueup's own key, and at this release an object's identity.
        document.state.in_flight.clear();
        let objects = document.state.instances.values_mut();
        for object in objects.flat_map(|it| it.current.iter_mut().chain(it.deposed.values_mut())) {
            Arc::make_mut(object).stored.identity = None;
        }
        let ours = encoded(&document);
        for (ours, theirs) in ours.trim_end().split('{').zip(theirs.trim_end().split('{')) {
            assert_eq!(ours, theirs, "seed {seed}");
        }
    }
}

#[test]
fn no_digest_is_written_beside_a_sealed_object() {
    let key = r#""trueup":{"version":1,"unmet":{"t.a":{"id":"digest-1"}},
        "baselines":{"t.a":{"attribute":"etag","witness":"digest-2"}}},"check_results""#;
    let plain = SMALL.replace(r#""check_results""#, key);
    assert_eq!(encoded(&decoded(&plain)).matches("digest-").count(), 2);
    let sealed = plain.replace(r#""schema_version":0"#, r#""schema_version":1000000"#);
    assert_eq!(encoded(&decoded(&sealed)).matches("digest-").count(), 0);
}

#[test]
fn random_states_survive_a_round_trip_however_they_are_spaced() {
    for seed in 0..300 {
        let document = random_document(seed);
        let text = encoded(&document);
        assert_eq!(decoded(&text), document, "seed {seed}");
        let json: serde_json::Value = serde_json::from_str(&text).unwrap();
        let edited = format!("\u{feff}{json:#}").replace('\n', "\r\n");
        assert_eq!(encoded(&decoded(&edited)), text, "seed {seed}");
    }
}

#[test]
fn a_file_damaged_at_random_is_refused_or_can_be_written_again() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for seed in 0..100 {
        let sound = encoded(&random_document(seed)).into_bytes();
        for _ in 0..10 {
            let mut bytes = sound.clone();
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b"\"[]{},:.-09a\\\xff").unwrap();
            assert!(decode(&sound[..at.clamp(1, sound.len() - 2)], Path::new(STATE)).is_err());
            if let Ok(document) = decode(&bytes, Path::new(STATE)) {
                let text = encoded(&document);
                assert_eq!(encoded(&decoded(&text)), text);
                accepted += 1;
            }
        }
    }
    assert!(accepted > 0);
}

#[test]
fn older_spellings_are_understood() {
    let old = SMALL
        .replace(r#""mode""#, r#""module":"module.m[0]","each":"list","mode""#)
        .replace(r#""sensitive_attributes":[]"#, r#""index_key":0,"depends_on":["t.b"]"#);
    let state = decoded(&old).state;
    let (address, provider, object) = state.objects().next().unwrap();
    assert_eq!(address.to_string(), "module.m[0].t.a[0]");
    assert_eq!(object.dependencies[0].to_string(), "module.m.t.b");
    assert!(provider.to_string().contains("registry.terraform.io"));
}

#[tokio::test]
async fn a_corrupt_or_newer_state_is_refused_untouched_and_unquoted() {
    let changed = |from: &str, to: &str| SMALL.replacen(from, to, 1).into_bytes();
    let cases = [
        (SMALL[..120].into(), "line 2, column 52: the file ends too early"),
        (b"  \n".into(), "does not hold a JSON object"),
        (b"\xff\xfe{\0".into(), "UTF-16"),
        (b"{}".into(), "no \"version\""),
        (br#"{"encrypted_data":"hunter2"}"#.into(), "encrypted"),
        (format!("{SMALL}\n>>>>>>> theirs").into(), "line 5"),
        (changed(":4,", ":5,"), "version 5"),
        (changed(":4,", ":3,"), "version 3"),
        (changed(":3,", r#":"hunter2","#), "expected u64"),
        (changed("null}", r#"null,"trueup":{"version":2}}"#), "\"trueup\" key is version 2"),
        (changed("[]", r#"[],"novel":1"#), "the field \"novel\""),
        (changed("[]", r#"[],"index_key":-1"#), "index_key"),
        (changed("[]", r#"[],"private":"hunter2!""#), "line 4"),
        (changed("[]", "[]},{"), "t.a is listed twice"),
        (changed(r#""string""#, r#""number""#), "output \"o\""),
        (changed(r#""string""#, &"[".repeat(100_000)), "line 2"),
        (changed("registry.terraform.io/hashicorp", "registry.terraform.io/-"), "old way"),
    ];
    for (bytes, expected) in cases {
        let project = Project::new();
        project.write(STATE, &bytes);
        let error = Store::open(&project.options(Access::Apply)).await.err().expect(expected);
        assert!(error.detail.contains(expected) && error.detail.contains(STATE), "{error}");
        assert!(!error.detail.contains("hunter2") && error.hint.is_some(), "{error}");
        assert_eq!(project.location().read().unwrap_err().detail, error.detail);
        assert_eq!((project.bytes(STATE), project.listing()), (bytes, vec![STATE.into()]));
    }
}
