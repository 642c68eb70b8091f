//! From the text of a configuration to ciphers. `tests/acceptance/team` compares them with OpenTofu's.

use serde_json::{Value, json};
use trueup_config::encryption::Settings;
use trueup_config::{Loader, RootValues, Snapshot};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_encryption::{Encryption, TargetCipher};
use trueup_store::Cipher;

const KEY: &str = r#"
key_provider "pbkdf2" "a" {
  passphrase    = "sixteen letters or more"
  iterations    = 200000
  hash_function = "sha256"
}
method "aes_gcm" "a" { keys = key_provider.pbkdf2.a }
method "unencrypted" "plain" {}
state { method = method.aes_gcm.a }
"#;
const STATE: &[u8] = br#"{"serial": 3, "lineage": "one"}"#;

/// Builds the state's cipher from `KEY` in the configuration, with `environment` as `TF_ENCRYPTION`
/// over it.
fn state(environment: &str) -> Result<TargetCipher, Diagnostic> {
    let (sources, mut problems) = (Sources::default(), Diagnostics::new());
    let text = format!("variable \"unset\" {{}}\nterraform {{\nencryption {{{KEY}}}\n}}");
    let root = Loader::new(Snapshot::of_files([("main.tf", text)]), &sources).root(&mut problems);
    let given = (&RootValues::default(), "default");
    let settings = Settings::evaluate(&root.unwrap(), environment, given, &sources, &mut problems);
    let settings = settings.ok_or_else(|| problems[0].clone())?;
    Ok(Encryption::new(settings, Box::new(|_| None)).state()?.unwrap())
}

#[test]
fn each_fault_in_the_settings_is_named_and_placed() {
    let key = |inside: &str| format!("key_provider \"pbkdf2\" \"a\" {{\n{inside}\n}}");
    let method = |inside: &str| format!("method \"aes_gcm\" \"a\" {{\n{inside}\n}}");
    let kms = |inside: &str| {
        format!("key_provider \"aws_kms\" \"k\" {{\n{inside}\n}}\n")
            + &method("keys = key_provider.aws_kms.k")
    };
    for (environment, words) in [
        (
            method("keys = key_provider.gcp_kms.b") + "\nkey_provider \"gcp_kms\" \"b\" {}",
            "support the \"gcp_kms\" key provider",
        ),
        (
            "method \"external\" \"b\" {}\nstate { method = method.external.b }".into(),
            "support the \"external\" encryption method",
        ),
        ("key_provider \"pbkdf\" \"b\" {}".into(), "no \"pbkdf\" key provider"),
        ("state {}\nstate {}".into(), "already a block for state"),
        ("plan {}".into(), "must name a method"),
        ("state { method = method.aes_gcm.b }".into(), "No block declares method.aes_gcm.b"),
        (
            "state {\nenforced = true\nfallback { method = method.unencrypted.plain }\n}".into(),
            "enforced",
        ),
        (key("passphrase = \"short\""), "at least 16 bytes"),
        (key("passphrase = null"), "needs a passphrase"),
        (key("passphrase = var.unset"), "\"unset\" has no default"),
        (key("passphrase = timestamp()"), "known before planning"),
        (key("passphrase = null\nchain = key_provider.pbkdf2.a"), "chained to itself"),
        (key("iterations = 1000"), "from 200000"),
        (key("salt_length = 1.5"), "whole number"),
        (key("key_length = 20"), "16, 24 or 32 bytes"),
        (key("hash_function = \"md5\""), "\"sha256\" or \"sha512\""),
        (method("aad = [256]"), "from 0 to 255"),
        (method("keys = key_provider.pbkdf2.b"), "No block declares key_provider.pbkdf2.b"),
        (method("keys = { encryption_key = [1] }"), "must refer to a key provider"),
        (kms("key_spec = \"AES_256\""), "needs kms_key_id"),
        (kms("kms_key_id = \"k\"\nkey_spec = \"RSA\""), "\"AES_128\" or \"AES_256\""),
    ] {
        let problem = state(&environment).err().unwrap_or_else(|| panic!("{environment}"));
        assert!(problem.detail.contains(words) && problem.span.is_some(), "{problem:?}");
    }
}

#[test]
fn a_fallback_needs_its_key_only_when_its_turn_comes() {
    let retired = r#"
        key_provider "pbkdf2" "b" { passphrase = var.unset }
        method "aes_gcm" "b" { keys = key_provider.pbkdf2.b }
        state {
          fallback { method = method.aes_gcm.b }
        }"#;
    let cipher = state(retired).unwrap();
    let sealed = cipher.seal(STATE, "one", 3).unwrap();
    let opened = cipher.open(&sealed).unwrap();
    assert_eq!((&*opened.plain, opened.by_fallback), (STATE, false));
    let of_b = String::from_utf8(sealed).unwrap().replace("pbkdf2.a", "pbkdf2.b");
    assert_eq!(
        cipher.open(of_b.as_bytes()).err().unwrap().summary,
        "No value for required variable"
    );
}

#[test]
fn a_damaged_envelope_is_refused_without_a_panic_or_a_long_wait() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let cipher = state("").unwrap();
    let sealed = cipher.seal(STATE, "one", 3).unwrap();
    assert_ne!(sealed, cipher.seal(STATE, "one", 3).unwrap(), "a nonce is used once");
    let meta = |iterations: i64, key_length: i64| {
        let inside = json!({
            "salt": "AA==", "iterations": iterations, "hash_function": "sha256", "key_length": key_length
        });
        json!({"key_provider.pbkdf2.a": BASE64_STANDARD.encode(inside.to_string())})
    };
    for (member, value) in [
        ("encrypted_data", json!("")),
        ("encrypted_data", json!("not base64")),
        ("encrypted_data", Value::Null),
        ("encryption_version", Value::Null),
        ("lineage", json!("another")),
        ("meta", json!({})),
        ("meta", meta(0, 32)),
        ("meta", meta(4_000_000_000, 32)),
        ("meta", meta(1, 4_000_000_000)),
        ("meta", meta(1, 0)),
    ] {
        let mut envelope: Value = serde_json::from_slice(&sealed).unwrap();
        envelope[member] = value;
        assert!(cipher.open(envelope.to_string().as_bytes()).is_err(), "{envelope}");
    }
    assert_eq!(cipher.open(STATE).err().unwrap().summary, "Unencrypted state");
}
