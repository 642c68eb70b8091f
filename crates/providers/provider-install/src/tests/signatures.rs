//! Signatures that GnuPG made of `signed/list`, each beside its public key.

use std::fs;

use crate::openpgp::{Signer, verify};

fn read(name: &str) -> Vec<u8> {
    fs::read(format!("{}/src/tests/signed/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn key(name: &str) -> String {
    String::from_utf8(read(&format!("{name}.asc"))).unwrap()
}

fn check(name: &str, document: &[u8], keys: &[&str]) -> Result<Signer, String> {
    verify(document, &read(&format!("{name}.sig")), keys)
}

#[test]
fn each_kind_of_key_vouches_for_its_own_document_alone() {
    let (list, stranger) = (read("list"), key("expired"));
    for name in ["rsa-subkey", "rsa-text", "ed25519", "p256", "p384"] {
        let own = key(name);
        let signer = check(name, &list, &[&stranger, &own.replace('\n', "\r\n")]).unwrap();
        assert!(own.contains(&format!("Comment: {}", signer.id)) && signer.expires.is_none());
        assert!(check(name, &list[1..], &[&own]).unwrap_err().contains("not signed"), "{name}");
        assert!(check(name, &list, &[&stranger, "no key"]).unwrap_err().contains("not signed"));
    }
}

#[test]
fn a_key_is_read_however_it_was_pasted() {
    let own = key("ed25519");
    let without_headers: Vec<_> =
        own.lines().filter(|it| !it.is_empty() && !it.contains(':')).collect();
    for pasted in [own.replace('\n', "\n    "), without_headers.join("\n"), format!("Ours\n{own}")]
    {
        check("ed25519", &read("list"), &[&pasted]).unwrap();
    }
}

#[test]
fn what_is_wrong_with_a_key_is_named() {
    let of = |name| check(name, &read("list"), &[&key(name)]);
    assert!(of("revoked").unwrap_err().contains("revoked"));
    assert!(of("dsa").unwrap_err().contains("DSA"));
    let (new_year_2020, day) = (1_577_836_800, 86_400);
    assert_eq!(of("expired").unwrap().expires, Some(new_year_2020 + day));
}

#[test]
fn a_signature_that_is_cut_short_or_altered_is_refused() {
    let (list, signature, key) = (read("list"), read("ed25519.sig"), key("ed25519"));
    for at in 0..signature.len() {
        assert!(verify(&list, &signature[..at], &[&key]).is_err());
    }
    // Its signed fields come first, and its value last.
    for at in (0..20).chain(signature.len() - 20..signature.len()) {
        let mut altered = signature.clone();
        altered[at] ^= 1;
        assert!(verify(&list, &altered, &[&key]).is_err(), "{at}");
    }
}
