//! The objects of one S3 bucket.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek, Write};

use aws_sdk_s3::config::{RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::types::{ChecksumAlgorithm, ServerSideEncryption};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest as _, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest as _, Sha256};
use trueup_http::{MAX_ANSWER_BYTES, describe_causes, is_endless_listing, upload_time};

use crate::error::Operation;
use crate::session::{ATTEMPT_TIMEOUT, timeouts};
use crate::{ErrorKind, Result, Session};

const ESCAPED_IN_TAGS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// How often a download is started. The SDK itself does not retry once a body has begun to arrive.
const BODY_ATTEMPTS: usize = 3;

pub struct Bucket {
    session: Session,
    client: aws_sdk_s3::Client,
    name: String,
    options: BucketOptions,
}

#[derive(Default)]
pub struct BucketOptions {
    pub path_style: bool,
    pub skip_checksum: bool,
    pub acl: Option<String>,
    pub encryption: BucketEncryption,
}

/// The server-side encryption that writes ask for.
#[derive(Default)]
pub enum BucketEncryption {
    #[default]
    BucketDefault,
    S3Managed,
    Kms(String),
    CustomerKey([u8; 32]),
}

pub struct S3Object {
    pub bytes: Vec<u8>,
    pub etag: Option<String>,
}

/// What the key must hold for a write to go ahead. Otherwise the write fails with
/// [`ErrorKind::ConditionFailed`], or with [`ErrorKind::NoSuchObject`] if the expected object has
/// gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition<'a> {
    Anything,
    Nothing,
    ETag(&'a str),
}

/// The destination of a download, which can be emptied to start again after a broken transfer.
trait Sink: Write + Send {
    fn restart(&mut self) -> io::Result<()>;
}

impl Sink for Vec<u8> {
    fn restart(&mut self) -> io::Result<()> {
        self.clear();
        Ok(())
    }
}

impl Sink for &File {
    fn restart(&mut self) -> io::Result<()> {
        self.set_len(0)?;
        self.rewind()
    }
}

impl Session {
    pub fn bucket(&self, name: &str, options: BucketOptions) -> Bucket {
        // `put` sends the checksum as a header, which more stores accept than the SDK's trailer.
        let mut config = aws_sdk_s3::config::Builder::from(self.config())
            .force_path_style(options.path_style)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
        if options.skip_checksum {
            config = config.response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        }
        if let Some(endpoint) = self.endpoint("s3") {
            config = config.endpoint_url(endpoint);
        }
        let client = aws_sdk_s3::Client::from_conf(config.build());
        Bucket { session: self.clone(), client, name: name.into(), options }
    }
}

impl Bucket {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns `None` only if the bucket exists and is known to lack the object.
    pub fn get(&self, key: &str) -> Result<Option<S3Object>> {
        let mut bytes = Vec::new();
        match self.read(key, None, MAX_ANSWER_BYTES, &mut bytes) {
            Ok(etag) => Ok(Some(S3Object { bytes, etag })),
            Err(error) if error.kind == ErrorKind::NoSuchObject => Ok(None),
            // Some S3-compatible stores do not say whether the bucket or the object is missing.
            Err(error) if error.kind == ErrorKind::NotFound => match self.list(key) {
                Ok(keys) if !keys.iter().any(|it| it == key) => Ok(None),
                _ => Err(error),
            },
            Err(error) => Err(error),
        }
    }

    /// Fetches the object's ETag without its contents.
    pub fn etag(&self, key: &str) -> Result<Option<String>> {
        let (operation, [algorithm, secret, digest]) =
            (self.operation("s3:GetObject", key), self.customer_key_headers());
        let request = (self.client.head_object().bucket(&self.name).key(key))
            .set_sse_customer_algorithm(algorithm)
            .set_sse_customer_key(secret)
            .set_sse_customer_key_md5(digest);
        Ok(self.session.send(&operation, request.send())?.e_tag)
    }

    /// Replaces the contents of `file` with an object of at most `limit` bytes.
    pub fn download(
        &self,
        key: &str,
        version: Option<&str>,
        limit: u64,
        mut file: &File,
    ) -> Result<()> {
        self.read(key, version, limit, &mut file).map(drop)
    }

    fn read(
        &self,
        key: &str,
        version: Option<&str>,
        limit: u64,
        sink: &mut dyn Sink,
    ) -> Result<Option<String>> {
        let (operation, [algorithm, secret, digest]) =
            (self.operation("s3:GetObject", key), self.customer_key_headers());
        let request = (self.client.get_object().bucket(&self.name).key(key))
            .set_version_id(version.map(Into::into))
            .set_sse_customer_algorithm(algorithm)
            .set_sse_customer_key(secret)
            .set_sse_customer_key_md5(digest);
        let unsaved = |error: io::Error| operation.failed(&format!("it cannot be saved: {error}"));
        let too_large = || operation.failed(&format!("it is larger than {} MiB", limit >> 20));
        self.session.run(async {
            let mut why = String::new();
            for _ in 0..BODY_ATTEMPTS {
                let mut response =
                    request.clone().send().await.map_err(|it| operation.error(it))?;
                sink.restart().map_err(unsaved)?;
                if response.content_length.is_some_and(|it| it.unsigned_abs() > limit) {
                    return Err(too_large());
                }
                let mut size = 0;
                why = loop {
                    match tokio::time::timeout(ATTEMPT_TIMEOUT, response.body.try_next()).await {
                        Ok(Ok(None)) => return Ok(response.e_tag),
                        Ok(Ok(Some(chunk))) => {
                            size += chunk.len() as u64;
                            if size > limit {
                                return Err(too_large());
                            }
                            sink.write_all(&chunk).map_err(unsaved)?;
                        }
                        Ok(Err(error)) => break describe_causes(&error),
                        Err(_) => break "the transfer stalled".into(),
                    }
                };
            }
            Err(operation.transient(&why))
        })
    }

    /// Writes a JSON document, and returns its ETag.
    pub fn put(
        &self,
        key: &str,
        bytes: &[u8],
        tags: &BTreeMap<String, String>,
        precondition: Precondition,
    ) -> Result<Option<String>> {
        let (operation, [algorithm, secret, digest]) =
            (self.operation("s3:PutObject", key), self.customer_key_headers());
        let escaped = |text| utf8_percent_encode(text, ESCAPED_IN_TAGS);
        let tags = tags.iter().map(|(key, value)| format!("{}={}", escaped(key), escaped(value)));
        let mut request = (self.client.put_object().bucket(&self.name).key(key))
            .content_type("application/json")
            .body(bytes.to_vec().into())
            .set_acl(self.options.acl.as_deref().map(Into::into))
            .set_tagging(tags.reduce(|all, tag| format!("{all}&{tag}")))
            .set_sse_customer_algorithm(algorithm)
            .set_sse_customer_key(secret)
            .set_sse_customer_key_md5(digest);
        request = match precondition {
            Precondition::Anything => request,
            Precondition::Nothing => request.if_none_match("*"),
            Precondition::ETag(etag) => request.if_match(etag),
        };
        request = match &self.options.encryption {
            BucketEncryption::S3Managed => {
                request.server_side_encryption(ServerSideEncryption::Aes256)
            }
            BucketEncryption::Kms(id) => {
                request.server_side_encryption(ServerSideEncryption::AwsKms).ssekms_key_id(id)
            }
            BucketEncryption::BucketDefault | BucketEncryption::CustomerKey(_) => request,
        };
        if !self.options.skip_checksum {
            let sum = BASE64_STANDARD.encode(Sha256::digest(bytes));
            request = request.checksum_algorithm(ChecksumAlgorithm::Sha256).checksum_sha256(sum);
        }
        let longer = aws_sdk_s3::Config::builder().timeout_config(timeouts(upload_time(bytes)));
        let request = request.customize().config_override(longer);
        Ok(self.session.send(&operation, request.send())?.e_tag)
    }

    /// Given an `etag`, this deletes only that version, and otherwise fails as a write with
    /// [`Precondition::ETag`] does.
    pub fn delete(&self, key: &str, etag: Option<&str>) -> Result<()> {
        let operation = self.operation("s3:DeleteObject", key);
        let request = self.client.delete_object().bucket(&self.name).key(key);
        let request = request.set_if_match(etag.map(Into::into));
        self.session.send(&operation, request.send()).map(drop)
    }

    /// Lists every key that starts with `prefix`, across all pages.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let operation = self.operation("s3:ListBucket", prefix);
        // An IAM policy may require the page size that OpenTofu asks for.
        let request =
            self.client.list_objects_v2().bucket(&self.name).prefix(prefix).max_keys(1000);
        let (mut keys, mut token, mut seen) = (Vec::new(), None, BTreeSet::new());
        loop {
            let next = request.clone().set_continuation_token(token);
            let page = self.session.send(&operation, next.send())?;
            keys.extend(page.contents.into_iter().flatten().filter_map(|it| it.key));
            token = match (page.is_truncated, page.next_continuation_token) {
                (Some(true), _) if is_endless_listing(seen.len(), &keys) => {
                    return Err(operation.failed("the listing does not end"));
                }
                (Some(true), Some(token)) if seen.insert(token.clone()) => Some(token),
                (Some(false), _) => return Ok(keys),
                _ => return Err(operation.failed("the listing does not say how it goes on")),
            };
        }
    }

    /// The algorithm, key and key digest that SSE-C sends with every request.
    fn customer_key_headers(&self) -> [Option<String>; 3] {
        let BucketEncryption::CustomerKey(key) = &self.options.encryption else {
            return [None, None, None];
        };
        ["AES256".into(), BASE64_STANDARD.encode(key), BASE64_STANDARD.encode(Md5::digest(key))]
            .map(Some)
    }

    fn operation(&self, action: &'static str, key: &str) -> Operation {
        Operation { action, resource: format!("s3://{}/{key}", self.name) }
    }
}
