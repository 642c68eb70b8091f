//! Hashes, UUIDs and decryption.

mod private_key;

use std::io::{self, Read};

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use trueup_value::{Type, Value};
use uuid::Uuid;

use crate::Function;
use crate::call::{Call, CallResult, failed, invalid};
use crate::encodings::{from_base64, to_base64, utf8};
use crate::files::with_file;
use crate::signature::{number, string};

pub(crate) fn functions() -> Vec<Function> {
    let hex = |digest: &[u8]| hex::encode(digest);
    let hashes = [
        hashes::<Md5>("md5", "filemd5", hex),
        hashes::<Sha1>("sha1", "filesha1", hex),
        hashes::<Sha256>("sha256", "filesha256", hex),
        hashes::<Sha512>("sha512", "filesha512", hex),
        hashes::<Sha256>("base64sha256", "filebase64sha256", to_base64),
        hashes::<Sha512>("base64sha512", "filebase64sha512", to_base64),
    ];
    let others = [
        Function::fallible_text("bcrypt", ["str"], bcrypt).variadic(number("cost")).impure(),
        Function::fallible_text("rsadecrypt", ["ciphertext", "privatekey"], rsa_decrypt),
        Function::text("uuid", [], |[]| Uuid::new_v4().to_string()).impure(),
        Function::fallible_text("uuidv5", ["namespace", "name"], uuid_v5),
    ];
    hashes.into_iter().flatten().chain(others).collect()
}

/// Builds a pair of functions: one hashes a string, and the other streams a file of any size.
fn hashes<D: Digest>(
    of_text: &'static str,
    of_file: &'static str,
    encode: fn(&[u8]) -> String,
) -> [Function; 2] {
    let file = move |call: &Call| Ok(Value::string(encode(&with_file(call, digest::<D>)?)));
    [
        Function::text(of_text, ["str"], move |[text]| encode(&D::digest(text))),
        Function::new(of_file, [string("path")], Type::String, file).reading_files(),
    ]
}

fn digest<D: Digest>(mut file: std::fs::File) -> io::Result<Vec<u8>> {
    let (mut hasher, mut buffer) = (D::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().to_vec()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

fn bcrypt(call: &Call) -> CallResult {
    const DEFAULT_COST: u32 = 10;
    if call.len() > 2 {
        return invalid(2, "only one cost can be given");
    }
    let cost = match (call.len() == 2).then(|| call.integer(1)).transpose()? {
        None | Some(..4) => DEFAULT_COST,
        Some(cost @ ..=31) => cost as u32,
        Some(_) => return invalid(1, "it can be at most 31"),
    };
    if call.text(0).len() > 72 {
        return invalid(0, "it can be at most 72 bytes long");
    }
    match bcrypt::hash_with_result(call.text(0), cost) {
        Ok(hash) => Ok(Value::string(hash.format_for_version(bcrypt::Version::TwoA))),
        Err(_) => failed("the system gave no random salt"),
    }
}

fn rsa_decrypt(call: &Call) -> CallResult {
    let Some(key) = private_key::parse(call.text(1)) else {
        return invalid(1, "an RSA private key in PEM form, with no passphrase, is required");
    };
    let decrypted = key.decrypt(rsa::Pkcs1v15Encrypt, &from_base64(call)?);
    utf8(decrypted.or_else(|_| failed("the text was not encrypted for this key"))?)
}

fn uuid_v5(call: &Call) -> CallResult {
    let namespace = match call.text(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        text => Uuid::try_parse(text)
            .or_else(|_| invalid(0, "it must be dns, url, oid, x500 or a UUID"))?,
    };
    Ok(Value::string(Uuid::new_v5(&namespace, call.text(1).as_bytes()).to_string()))
}
