//! The calls of the Blob Storage API, on the blobs of one container.

use std::collections::BTreeMap;
use std::sync::Arc;

use azure_core::time::{OffsetDateTime, to_rfc7231};
use serde::Deserialize;
use trueup_http::{Response, Url};

use crate::account::Account;
use crate::authorization::{Authorization, Headers, Unsigned};
use crate::encryption::Encryption;
use crate::error::REQUEST_FAILED;
use crate::settings::invalid;
use crate::transport::{Transport, escaped, parse_url};
use crate::{Error, ErrorKind, Result, Settings};

const API_VERSION: &str = "2023-11-03";
const METADATA_PREFIX: &str = "x-ms-meta-";

pub struct Container {
    transport: Arc<Transport>,
    url: Url,
    authorization: Authorization,
    encryption: Encryption,
}

pub struct Blob {
    pub bytes: Vec<u8>,
    pub etag: String,
}

pub struct Properties {
    /// It changes with the blob's content and with its metadata, but not with its lease.
    pub etag: String,
    pub is_empty: bool,
    pub is_leased: bool,
    pub metadata: Metadata,
}

/// The names are in lower case.
pub type Metadata = BTreeMap<String, String>;

/// What must be true of a blob for a call to succeed.
#[derive(Clone, Copy, Default)]
pub struct Conditions<'a> {
    pub etag: Option<&'a str>,
    pub is_new: bool,
    /// The id of its lease. Without one, a leased blob can be read but not changed.
    pub lease: Option<&'a str>,
}

/// One call of the API.
struct Operation<'a> {
    /// Follows "Cannot" in an error, and comes before the address.
    action: &'a str,
    method: &'a str,
    /// `None` for a call on the container itself.
    blob: Option<&'a str>,
    query: &'a [(&'a str, &'a str)],
    headers: Headers,
    body: &'a [u8],
}

impl Container {
    /// Validates the settings and logs in. This call blocks, and may contact Azure.
    pub fn connect(settings: &Settings) -> Result<Self> {
        let name = settings.text("container_name").filter(|it| is_container_name(it));
        let name = name.ok_or_else(|| {
            let rule = "must be 3 to 63 lower-case letters and digits, with single hyphens between";
            invalid("container_name", rule)
        })?;
        let (encryption, transport) = (Encryption::read(settings)?, Transport::new(settings)?);
        let transport = Arc::new(transport);
        let Account { blob_endpoint, authorization } = Account::find(settings, &transport)?;
        Ok(Self { transport, url: blob_endpoint.below(&name), authorization, encryption })
    }

    /// A blob's address, as it is shown in messages.
    pub fn address_of(&self, blob: &str) -> String {
        format!("{}/{blob}", self.url)
    }

    pub fn get(&self, blob: &str) -> Result<Option<Blob>> {
        let operation = Operation::on(blob, "read", "GET").with(&self.encryption.for_reading);
        let Some(response) = unless_missing(self.send(operation))? else { return Ok(None) };
        Ok(Some(Blob { etag: etag_of(&response)?, bytes: response.body }))
    }

    pub fn properties(&self, blob: &str, conditions: Conditions) -> Result<Option<Properties>> {
        let operation = Operation::on(blob, "read", "HEAD").only_if(conditions);
        let response = self.send(operation.with(&self.encryption.for_reading));
        let Some(response) = unless_missing(response)? else { return Ok(None) };
        let metadata = response.headers().filter_map(|(name, value)| {
            Some((name.strip_prefix(METADATA_PREFIX)?.into(), value.into()))
        });
        Ok(Some(Properties {
            etag: etag_of(&response)?,
            is_empty: response.header("content-length") == Some("0"),
            is_leased: response.header("x-ms-lease-status") == Some("locked"),
            metadata: metadata.collect(),
        }))
    }

    /// Replaces the blob's content and all of its metadata, and returns its new ETag.
    pub fn put(
        &self,
        blob: &str,
        bytes: &[u8],
        metadata: &Metadata,
        conditions: Conditions,
    ) -> Result<String> {
        let operation =
            Operation { body: bytes, ..self.write(blob, "write", metadata, conditions) };
        let operation = operation.header("x-ms-blob-type", "BlockBlob");
        etag_of(&self.send(operation.header("content-type", "application/json"))?)
    }

    /// Replaces all of the blob's metadata, and returns its new ETag.
    pub fn set_metadata(
        &self,
        blob: &str,
        metadata: &Metadata,
        conditions: Conditions,
    ) -> Result<String> {
        let operation = self.write(blob, "set the metadata of", metadata, conditions);
        etag_of(&self.send(Operation { query: &[("comp", "metadata")], ..operation })?)
    }

    pub fn snapshot(&self, blob: &str, conditions: Conditions) -> Result<()> {
        let operation = self.write(blob, "take a snapshot of", &Metadata::new(), conditions);
        self.send(Operation { query: &[("comp", "snapshot")], ..operation }).map(drop)
    }

    /// Succeeds if there is no such blob, and fails if the blob has snapshots.
    pub fn delete(&self, blob: &str, conditions: Conditions) -> Result<()> {
        let operation = Operation::on(blob, "delete", "DELETE").only_if(conditions);
        unless_missing(self.send(operation)).map(drop)
    }

    /// Takes a lease that does not expire. `id` must be a UUID.
    pub fn acquire_lease(&self, blob: &str, id: &str, conditions: Conditions) -> Result<()> {
        let operation = Operation::lease(blob, "lease", "acquire").only_if(conditions);
        let operation = operation.header("x-ms-lease-duration", "-1");
        self.send(operation.header("x-ms-proposed-lease-id", id)).map(drop)
    }

    pub fn release_lease(&self, blob: &str, id: &str) -> Result<()> {
        let operation = Operation::lease(blob, "release the lease on", "release");
        self.send(operation.header("x-ms-lease-id", id)).map(drop)
    }

    /// The names of the blobs that start with `prefix`, with the prefix removed. Names that have a
    /// slash after it are left out.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let (mut names, mut marker) = (Vec::new(), String::new());
        let mut pages = 0;
        while !trueup_http::is_endless_listing(pages, &names) {
            let mut query = vec![("restype", "container"), ("comp", "list"), ("prefix", prefix)];
            query.extend(Some(("marker", &*marker)).filter(|_| !marker.is_empty()));
            let operation = Operation::on("", "list the blobs of", "GET");
            let response = self.send(Operation { blob: None, query: &query, ..operation })?;
            let page = azure_core::xml::from_xml::<_, Page>(&response.body).ok();
            let page = page.ok_or_else(|| malformed(&response, "a list of blobs"))?;
            let found = page.blobs.blob.iter().filter_map(|it| it.name.strip_prefix(prefix));
            names.extend(found.filter(|it| !it.is_empty() && !it.contains('/')).map(String::from));
            if page.next_marker.is_empty() {
                return Ok(names);
            } else if page.next_marker == marker {
                break;
            }
            (marker, pages) = (page.next_marker, pages + 1);
        }
        Err(Error::new(REQUEST_FAILED, format!("The list of blobs in {} does not end.", self.url)))
    }

    fn write<'a>(
        &self,
        blob: &'a str,
        action: &'a str,
        metadata: &Metadata,
        conditions: Conditions,
    ) -> Operation<'a> {
        let operation = Operation::on(blob, action, "PUT").only_if(conditions);
        metadata.iter().fold(operation.with(&self.encryption.for_writing), |it, (name, value)| {
            it.header(&format!("{METADATA_PREFIX}{name}"), value)
        })
    }

    /// Fails for any status but success.
    fn send(&self, operation: Operation) -> Result<Response> {
        let now = to_rfc7231(&OffsetDateTime::now_utc());
        let Operation { action, method, blob, query, mut headers, body } =
            operation.header("x-ms-version", API_VERSION).header("x-ms-date", &now);
        if method == "PUT" {
            headers.insert("content-length".into(), body.len().to_string());
        }
        // The slashes in a name are escaped too, as OpenTofu's are, so that no part of the name is
        // taken for "." or "..".
        let target = blob.map_or(self.url.clone(), |it| self.url.below(&escaped(it)));
        let address = target.unredacted();
        let path = &address["https://".len() + target.host_and_port().len()..];
        let proof =
            self.authorization.header(&Unsigned { method, path, query, headers: &headers })?;
        headers.extend(proof.map(|it| ("authorization".into(), it)));

        let pairs = query.iter().map(|(name, value)| format!("{name}={}", escaped(value)));
        let pairs = Vec::from_iter(pairs.chain(self.authorization.query().map(Into::into)));
        let url = match pairs.is_empty() {
            true => target,
            false => parse_url(&format!("{address}?{}", pairs.join("&")), "\"sas_token\"")?,
        };
        let headers = Vec::from_iter(headers.iter().map(|(name, value)| (&**name, &**value)));
        let response = self.transport.send_to_blob_service(method, &url, &headers, body)?;
        if matches!(response.status(), 200..=202) {
            return Ok(response);
        }
        let shown = blob.map_or(self.url.to_string(), |it| self.address_of(it));
        Err(Error::of_blob_service(&format!("{action} {shown}"), &response))
    }
}

impl<'a> Operation<'a> {
    fn on(blob: &'a str, action: &'a str, method: &'a str) -> Self {
        Self { action, method, blob: Some(blob), query: &[], headers: Headers::new(), body: &[] }
    }

    fn lease(blob: &'a str, action: &'a str, lease_action: &str) -> Self {
        let operation = Self { query: &[("comp", "lease")], ..Self::on(blob, action, "PUT") };
        operation.header("x-ms-lease-action", lease_action)
    }

    fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    fn with(mut self, headers: &Headers) -> Self {
        self.headers.extend(headers.clone());
        self
    }

    fn only_if(self, Conditions { etag, is_new, lease }: Conditions) -> Self {
        let all = [
            ("if-match", etag),
            ("if-none-match", is_new.then_some("*")),
            ("x-ms-lease-id", lease),
        ];
        let given = all.into_iter().filter_map(|(name, value)| Some((name, value?)));
        given.fold(self, |it, (name, value)| it.header(name, value))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    blobs: Entries,
    #[serde(default)]
    next_marker: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entries {
    #[serde(default)]
    blob: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    name: String,
}

fn is_container_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    (3..=63).contains(&name.len()) && name.split('-').all(is_word)
}

/// A missing container is an error, and so is a 404 that did not come from Blob Storage. Taking
/// either for a missing state would lead to a plan that creates everything again.
fn unless_missing(outcome: Result<Response>) -> Result<Option<Response>> {
    match outcome {
        Err(error) if error.kind == ErrorKind::NoSuchBlob => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn etag_of(response: &Response) -> Result<String> {
    response.header("etag").map(Into::into).ok_or_else(|| malformed(response, "an ETag"))
}

fn malformed(response: &Response, expected: &str) -> Error {
    let detail = format!("{} did not answer with {expected}.", response.url);
    Error { is_transient: true, ..Error::new(REQUEST_FAILED, detail) }
}
