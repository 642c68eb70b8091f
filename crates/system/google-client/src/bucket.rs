//! Reads, writes, lists and deletes the objects of one bucket.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use sha2::{Digest, Sha256};
use trueup_http::{Response, Url};

use crate::error::Operation;
use crate::service::{Call, Service};
use crate::{Environment, Error, ErrorKind, Result, Settings, upload};

/// The characters that are escaped in one segment of a URL's path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const NO_GENERATION: &str = "the answer does not give the object's generation";

pub struct Bucket {
    service: Service,
    name: String,
}

pub struct Object {
    pub bytes: Vec<u8>,
    /// The decimal number that Cloud Storage gives to each version of an object.
    pub generation: String,
}

/// The key with which Cloud Storage encrypts an object.
pub enum Encryption {
    BucketDefault,
    /// A customer-supplied AES-256 key, which reading the object needs too.
    CustomerKey([u8; 32]),
    /// The resource name of a Cloud KMS key.
    Kms(String),
}

/// What must be stored for a write or a delete to take effect.
#[derive(Clone, Copy)]
pub enum Precondition<'a> {
    Anything,
    Nothing,
    Generation(&'a str),
}

impl Bucket {
    /// Reads the credentials from the disk, and does not use the network.
    pub fn new(name: &str, settings: Settings, env: Environment) -> Result<Self> {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_.:".contains(it);
        if !name.starts_with(|it: char| it.is_ascii_alphanumeric()) || !name.chars().all(is_allowed)
        {
            let hint = "Give only the bucket's name, without gs:// or a path.";
            return Err(Error::invalid(format!("{name:?} is not the name of a bucket."), hint));
        }
        let env = |name: &str| env(name).filter(|it| !it.is_empty());
        Ok(Self { service: Service::new(settings, &env)?, name: name.into() })
    }

    /// The address by which Google's tools and OpenTofu name an object.
    pub fn address_of(&self, object: &str) -> String {
        format!("gs://{}/{object}", self.name)
    }

    /// Returns `None` if there is no such object.
    pub fn get(&self, object: &str, encryption: &Encryption) -> Result<Option<Object>> {
        unless_missing(self.download(object, None, encryption))
    }

    /// Reads the given generation of an object, or else its current one.
    pub fn download(
        &self,
        object: &str,
        generation: Option<&str>,
        encryption: &Encryption,
    ) -> Result<Object> {
        let operation = self.operation("read", object, "storage.objects.get");
        let url = self.object_url(&operation, object)?.with_parameter("alt", "media");
        let url = generation.iter().fold(url, |url, it| url.with_parameter("generation", it));
        let call = Call { method: "GET", url, secret_headers: &encryption.headers(), body: None };
        let response = self.service.send(&operation, &call)?;
        let generation = as_generation(response.header("x-goog-generation"));
        let generation = generation.ok_or_else(|| unexpected(&operation, NO_GENERATION))?;
        if is_damaged(&response) {
            return Err(unexpected(&operation, "what arrived does not match its checksum"));
        }
        Ok(Object { bytes: response.body, generation })
    }

    /// The object's generation, or `None` if there is no such object.
    pub fn generation(&self, object: &str) -> Result<Option<String>> {
        let operation = self.operation("read", object, "storage.objects.get");
        let url = self.object_url(&operation, object)?.with_parameter("fields", "generation");
        let response = unless_missing(self.service.send(&operation, &without_body("GET", url)))?;
        response.map(|it| generation_in(&operation, &it)).transpose()
    }

    /// Stores the whole object or nothing, and returns its new generation.
    pub fn put(
        &self,
        object: &str,
        bytes: &[u8],
        encryption: &Encryption,
        precondition: Precondition,
    ) -> Result<String> {
        let permissions = "storage.objects.create and storage.objects.delete";
        let operation = self.operation("write", object, permissions);
        let url = self.url(&operation, &format!("/upload/storage/v1/b/{}/o", self.name))?;
        let mut url = url.with_parameter("uploadType", "multipart").with_parameter("name", object);
        if let Encryption::Kms(key) = encryption {
            url = url.with_parameter("kmsKeyName", key);
        }
        let (media_type, body) = upload::multipart(object, bytes);
        let call = Call {
            method: "POST",
            url: precondition.added_to(url),
            secret_headers: &encryption.headers(),
            body: Some((&media_type, &body)),
        };
        generation_in(&operation, &self.service.send(&operation, &call)?)
    }

    /// Succeeds if there is no such object.
    pub fn delete(&self, object: &str, precondition: Precondition) -> Result<()> {
        let operation = self.operation("delete", object, "storage.objects.delete");
        let url = precondition.added_to(self.object_url(&operation, object)?);
        unless_missing(self.service.send(&operation, &without_body("DELETE", url))).map(drop)
    }

    /// The names of all objects that start with `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        self.list_pages(prefix, None)
    }

    /// The names of the objects that start with `prefix` and have no further slash.
    pub fn list_folder(&self, prefix: &str) -> Result<Vec<String>> {
        self.list_pages(prefix, Some("/"))
    }

    fn list_pages(&self, prefix: &str, delimiter: Option<&str>) -> Result<Vec<String>> {
        let operation = self.operation("list", prefix, "storage.objects.list");
        let url = self.url(&operation, &format!("b/{}/o", self.name))?;
        let url = url.with_parameter("prefix", prefix);
        let url = url.with_parameter("fields", "kind,items(name),nextPageToken");
        let mut url = delimiter.iter().fold(url, |url, it| url.with_parameter("delimiter", it));
        let (mut names, mut tokens) = (Vec::new(), std::collections::BTreeSet::new());
        loop {
            let response = self.service.send(&operation, &without_body("GET", url.clone()))?;
            let page = serde_json::from_slice::<Value>(&response.body).ok();
            let page = page.filter(|it| it["kind"] == "storage#objects");
            let page = page.ok_or_else(|| unexpected(&operation, "the answer is not a listing"))?;
            let items = page["items"].as_array().into_iter().flatten();
            names.extend(items.filter_map(|it| it["name"].as_str().map(String::from)));
            match page["nextPageToken"].as_str().filter(|it| !it.is_empty()) {
                None => return Ok(names),
                Some(_) if trueup_http::is_endless_listing(tokens.len(), &names) => {
                    return Err(unexpected(&operation, "the listing does not end"));
                }
                Some(token) if tokens.insert(token.to_owned()) => {
                    url = url.with_parameter("pageToken", token);
                }
                Some(_) => return Err(unexpected(&operation, "the listing repeats its pages")),
            }
        }
    }

    fn operation(&self, verb: &str, object: &str, permissions: &'static str) -> Operation {
        Operation { action: format!("{verb} {}", self.address_of(object)), permissions }
    }

    fn object_url(&self, operation: &Operation, object: &str) -> Result<Url> {
        self.url(operation, &format!("b/{}/o/{}", self.name, utf8_percent_encode(object, ESCAPED)))
    }

    fn url(&self, operation: &Operation, reference: &str) -> Result<Url> {
        self.service.base.join(reference).map_err(|error| operation.failed(error))
    }
}

impl Encryption {
    fn headers(&self) -> Vec<(&'static str, String)> {
        let Self::CustomerKey(key) = self else { return Vec::new() };
        vec![
            ("x-goog-encryption-algorithm", "AES256".into()),
            ("x-goog-encryption-key", BASE64_STANDARD.encode(key)),
            ("x-goog-encryption-key-sha256", BASE64_STANDARD.encode(Sha256::digest(key))),
        ]
    }
}

impl Precondition<'_> {
    fn added_to(self, url: Url) -> Url {
        match self {
            Self::Anything => url,
            Self::Nothing => url.with_parameter("ifGenerationMatch", "0"),
            Self::Generation(generation) => url.with_parameter("ifGenerationMatch", generation),
        }
    }
}

fn without_body(method: &str, url: Url) -> Call<'_> {
    Call { method, url, secret_headers: &[], body: None }
}

fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn generation_in(operation: &Operation, response: &Response) -> Result<String> {
    let metadata = serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
    as_generation(metadata["generation"].as_str())
        .ok_or_else(|| unexpected(operation, NO_GENERATION))
}

fn as_generation(text: Option<&str>) -> Option<String> {
    text.filter(|it| it.parse::<u64>().is_ok()).map(String::from)
}

/// A success that is not Cloud Storage's whole answer, such as a gateway's page.
fn unexpected(operation: &Operation, why: &str) -> Error {
    operation.failed(trueup_http::Error::transient(why))
}

/// The checksum is that of the stored bytes, so it says nothing of an object that is stored
/// compressed.
fn is_damaged(response: &Response) -> bool {
    let encodings = ["content-encoding", "x-goog-stored-content-encoding"];
    let is_compressed = encodings.iter().any(|it| response.header(it) == Some("gzip"));
    let hashes = response.header("x-goog-hash").unwrap_or_default().split(',');
    let mut expected = hashes.filter_map(|it| it.trim().strip_prefix("crc32c="));
    !is_compressed && expected.any(|it| it != crc32c(&response.body))
}

fn crc32c(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(crc_fast::crc32_iscsi(bytes).to_be_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_is_castagnolis_with_its_high_byte_first() {
        let standard_check_value = [0xe3, 0x06, 0x92, 0x83];
        assert_eq!(crc32c(b"123456789"), BASE64_STANDARD.encode(standard_check_value));
    }
}
