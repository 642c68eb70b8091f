//! The objects of one S3 bucket.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::time::Duration;

use aws_sdk_s3::config::{RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::types::{ChecksumAlgorithm, ServerSideEncryption};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest as _, Md5};
use sha2::{Digest as _, Sha256};

use crate::error::{Call, causes};
use crate::session::{PATIENCE, timeouts};
use crate::{Error, Kind, Session};

/// The slowest upload that is waited for.
const BYTES_PER_SECOND: u64 = 50_000;
/// The SDK does not retry once a body has begun to arrive.
const BODY_ATTEMPTS: usize = 3;

pub struct Bucket {
    session: Session,
    client: aws_sdk_s3::Client,
    name: String,
    options: Options,
}

#[derive(Default)]
pub struct Options {
    pub path_style: bool,
    pub skip_checksum: bool,
    pub acl: Option<String>,
    pub encryption: Encryption,
}

/// How S3 encrypts what is written.
#[derive(Default)]
pub enum Encryption {
    #[default]
    BucketDefault,
    S3Managed,
    Kms(String),
    CustomerKey([u8; 32]),
}

pub struct Object {
    pub bytes: Vec<u8>,
    pub tag: Option<String>,
}

/// What must be in place for a write to happen. Otherwise it fails as [`Kind::Unmet`], or as
/// [`Kind::NoObject`] if a tagged object has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect<'a> {
    Anything,
    Nothing,
    Tag(&'a str),
}

/// Where a download goes. It starts again after a broken transfer.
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
    pub fn bucket(&self, name: &str, options: Options) -> Bucket {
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

    /// Nothing only if the bucket exists and is known to lack the object.
    pub fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        let mut bytes = Vec::new();
        match self.read(key, None, u64::MAX, &mut bytes) {
            Ok(tag) => Ok(Some(Object { bytes, tag })),
            Err(error) if error.kind == Kind::NoObject => Ok(None),
            // Some S3-compatible stores do not say whether the bucket or the object is missing.
            Err(error) if error.kind == Kind::NotFound => match self.list(key) {
                Ok(keys) if !keys.iter().any(|it| it == key) => Ok(None),
                _ => Err(error),
            },
            Err(error) => Err(error),
        }
    }

    /// The object's tag, without its contents.
    pub fn tag(&self, key: &str) -> Result<Option<String>, Error> {
        let (call, [algorithm, secret, digest]) = (self.call("s3:GetObject", key), self.own_key());
        let request = (self.client.head_object().bucket(&self.name).key(key))
            .set_sse_customer_algorithm(algorithm)
            .set_sse_customer_key(secret)
            .set_sse_customer_key_md5(digest);
        self.session.run(async { Ok(request.send().await.map_err(|it| call.error(it))?.e_tag) })
    }

    /// Replaces the contents of `file` with an object of at most `limit` bytes.
    pub fn download(
        &self,
        key: &str,
        version: Option<&str>,
        limit: u64,
        mut file: &File,
    ) -> Result<(), Error> {
        self.read(key, version, limit, &mut file).map(drop)
    }

    fn read(
        &self,
        key: &str,
        version: Option<&str>,
        limit: u64,
        sink: &mut dyn Sink,
    ) -> Result<Option<String>, Error> {
        let (call, [algorithm, secret, digest]) = (self.call("s3:GetObject", key), self.own_key());
        let request = (self.client.get_object().bucket(&self.name).key(key))
            .set_version_id(version.map(Into::into))
            .set_sse_customer_algorithm(algorithm)
            .set_sse_customer_key(secret)
            .set_sse_customer_key_md5(digest);
        let unsaved = |error: io::Error| call.failed(&format!("it cannot be saved: {error}"));
        self.session.run(async {
            let mut why = String::new();
            for _ in 0..BODY_ATTEMPTS {
                let mut answer = request.clone().send().await.map_err(|it| call.error(it))?;
                sink.restart().map_err(unsaved)?;
                let mut size = 0;
                why = loop {
                    match tokio::time::timeout(PATIENCE, answer.body.try_next()).await {
                        Ok(Ok(None)) => return Ok(answer.e_tag),
                        Ok(Ok(Some(chunk))) => {
                            size += chunk.len() as u64;
                            if size > limit {
                                return Err(call.failed("it is too large"));
                            }
                            sink.write_all(&chunk).map_err(unsaved)?;
                        }
                        Ok(Err(error)) => break causes(&error),
                        Err(_) => break "the transfer stalled".into(),
                    }
                };
            }
            Err(call.interrupted(&why))
        })
    }

    /// Writes a JSON document, and returns its tag.
    pub fn put(
        &self,
        key: &str,
        bytes: &[u8],
        tags: &BTreeMap<String, String>,
        expect: Expect,
    ) -> Result<Option<String>, Error> {
        let (call, [algorithm, secret, digest]) = (self.call("s3:PutObject", key), self.own_key());
        let tags = tags.iter().map(|(key, value)| format!("{}={}", escaped(key), escaped(value)));
        let mut request = (self.client.put_object().bucket(&self.name).key(key))
            .content_type("application/json")
            .body(bytes.to_vec().into())
            .set_acl(self.options.acl.as_deref().map(Into::into))
            .set_tagging(tags.reduce(|all, tag| format!("{all}&{tag}")))
            .set_sse_customer_algorithm(algorithm)
            .set_sse_customer_key(secret)
            .set_sse_customer_key_md5(digest);
        request = match expect {
            Expect::Anything => request,
            Expect::Nothing => request.if_none_match("*"),
            Expect::Tag(tag) => request.if_match(tag),
        };
        request = match &self.options.encryption {
            Encryption::S3Managed => request.server_side_encryption(ServerSideEncryption::Aes256),
            Encryption::Kms(id) => {
                request.server_side_encryption(ServerSideEncryption::AwsKms).ssekms_key_id(id)
            }
            Encryption::BucketDefault | Encryption::CustomerKey(_) => request,
        };
        if !self.options.skip_checksum {
            let sum = BASE64_STANDARD.encode(Sha256::digest(bytes));
            request = request.checksum_algorithm(ChecksumAlgorithm::Sha256).checksum_sha256(sum);
        }
        let sending = Duration::from_secs(bytes.len() as u64 / BYTES_PER_SECOND);
        let longer = aws_sdk_s3::Config::builder().timeout_config(timeouts(sending));
        let request = request.customize().config_override(longer);
        self.session.run(async { Ok(request.send().await.map_err(|it| call.error(it))?.e_tag) })
    }

    /// With a `tag`, fails as a write does with [`Expect::Tag`].
    pub fn delete(&self, key: &str, tag: Option<&str>) -> Result<(), Error> {
        let call = self.call("s3:DeleteObject", key);
        let request = self.client.delete_object().bucket(&self.name).key(key);
        let request = request.set_if_match(tag.map(Into::into));
        self.session.run(async { request.send().await.map(drop).map_err(|it| call.error(it)) })
    }

    /// Every key that starts with `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let call = self.call("s3:ListBucket", prefix);
        // A policy may demand the page size that OpenTofu asks for.
        let request =
            self.client.list_objects_v2().bucket(&self.name).prefix(prefix).max_keys(1000);
        let (mut keys, mut token, mut seen) = (Vec::new(), None, BTreeSet::new());
        loop {
            let next = request.clone().set_continuation_token(token);
            let page =
                self.session.run(async { next.send().await.map_err(|it| call.error(it)) })?;
            keys.extend(page.contents.into_iter().flatten().filter_map(|it| it.key));
            token = match (page.is_truncated, page.next_continuation_token) {
                (Some(true), Some(token)) if seen.insert(token.clone()) => Some(token),
                (Some(false), _) => return Ok(keys),
                _ => return Err(call.failed("the listing does not say how it goes on")),
            };
        }
    }

    /// The three headers of a customer's key.
    fn own_key(&self) -> [Option<String>; 3] {
        let Encryption::CustomerKey(key) = &self.options.encryption else {
            return [None, None, None];
        };
        ["AES256".into(), BASE64_STANDARD.encode(key), BASE64_STANDARD.encode(Md5::digest(key))]
            .map(Some)
    }

    fn call(&self, action: &'static str, key: &str) -> Call {
        Call { action, resource: format!("s3://{}/{key}", self.name) }
    }
}

fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'_' | b'.' => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}
