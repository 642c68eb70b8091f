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
    let of_rsa = ["rsa-subkey", "rsa-text", "rsa1024", "rsa-sha224"];
    let of_dsa = ["dsa", "dsa1024-sha1", "dsa3072"];
    // The signature on secp256k1 has a high `s`.
    let of_curves =
        ["ed25519", "p256", "p384", "p521", "secp256k1", "brainpool256", "brainpool384"];
    for name in of_rsa.into_iter().chain(of_dsa).chain(of_curves) {
        let own = key(name);
        let signer = check(name, &list, &[&stranger, &own.replace('\n', "\r\n")]).expect(name);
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
    let checksum = own.lines().find(|it| it.starts_with('=')).unwrap();
    let (indented, miscounted) = (own.replace('\n', "\n    "), own.replace(checksum, "=AAAA"));
    for pasted in [indented, miscounted, without_headers.join("\n"), format!("Ours\n{own}")] {
        check("ed25519", &read("list"), &[&pasted]).unwrap();
    }
}

#[test]
fn what_is_wrong_with_a_key_is_named() {
    let of = |name| check(name, &read("list"), &[&key(name)]);
    assert!(of("revoked").unwrap_err().contains("revoked"));
    assert!(of("ripemd").unwrap_err().contains("RIPEMD160"));
    assert!(of("brainpool512").unwrap_err().contains("curve brainpoolP512r1"));
    let (new_year_2020, day) = (1_577_836_800, 86_400);
    assert_eq!(of("expired").unwrap().expires, Some(new_year_2020 + day));
}

#[test]
fn a_signature_that_is_cut_short_or_altered_is_refused() {
    for name in ["ed25519", "dsa", "secp256k1", "brainpool256"] {
        let (list, signature, key) = (read("list"), read(&format!("{name}.sig")), key(name));
        for at in 0..signature.len() {
            assert!(verify(&list, &signature[..at], &[&key]).is_err());
        }
        // Its signed fields come first, and its value last.
        for at in (2..20).chain(signature.len() - 4..signature.len()) {
            let mut altered = signature.clone();
            altered[at] ^= 1;
            assert!(verify(&list, &altered, &[&key]).is_err(), "{name} at {at}");
        }
    }
}
