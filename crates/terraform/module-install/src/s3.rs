//! Fetches a package from S3, as either one archive or all the objects under a prefix.

use std::fs::File;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use trueup_archive::ArchiveFormat;
use trueup_aws_client::{Bucket, BucketOptions, Session};
use trueup_http::Error;

use crate::object_store;

const MAX_BYTES: u64 = 8 << 30;

/// Each query argument of a module source, and the AWS setting that it stands for.
const ARGUMENTS: [(&str, &str); 5] = [
    ("aws_access_key_id", "access_key"),
    ("aws_access_key_secret", "secret_key"),
    ("aws_access_token", "token"),
    ("aws_profile", "profile"),
    ("region", "region"),
];

#[derive(Debug, PartialEq)]
struct S3Address {
    bucket: String,
    key: String,
    region: Option<String>,
    /// The endpoint of an S3-compatible store. It is `None` for AWS itself.
    endpoint: Option<String>,
}

/// Fetches the package into `target`, which must not exist yet.
pub(crate) fn download(
    url: &str,
    arguments: &[(String, String)],
    format: Option<ArchiveFormat>,
    target: &Path,
) -> Result<(), Error> {
    let address = S3Address::parse(url)
        .ok_or_else(|| Error::new("it does not name an S3 bucket and a key in it"))?;
    let (mut settings, mut version) = (Map::new(), None);
    for (name, value) in arguments {
        match ARGUMENTS.iter().find(|it| it.0 == name) {
            Some((_, setting)) => drop(settings.insert((*setting).into(), value.as_str().into())),
            None if name == "version" && format.is_some() => version = Some(value.as_str()),
            None if name == "archive" => {}
            None => return Err(Error::new(format!("trueup does not support {name:?} here"))),
        }
    }
    let bucket = address.open(settings)?;
    let list = |prefix: &str| bucket.list(prefix).map_err(from_aws_error);
    let save = |key: &str, file: &File| {
        bucket.download(key, version, MAX_BYTES, file).map_err(from_aws_error)
    };
    object_store::download(&address.key, format, target, list, save)
}

impl S3Address {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let (host, path) = rest.split_once('/')?;
        let path = percent_decode_str(path).decode_utf8().ok()?;
        let (mut in_host, mut region, mut endpoint) = (String::new(), None, None);
        if let Some(labels) = host.strip_suffix(".amazonaws.com") {
            let labels: Vec<_> = labels.split('.').collect();
            let service = labels.iter().rposition(|it| *it == "s3" || it.starts_with("s3-"))?;
            in_host = labels[..service].join(".");
            region = match labels[service..] {
                [joined] => joined.strip_prefix("s3-").map(String::from),
                ["s3", named] => Some(named.into()),
                _ => return None,
            };
        } else if matches!(scheme, "http" | "https") {
            endpoint = Some(format!("{scheme}://{host}"));
        } else {
            return None;
        }
        let (bucket, key) =
            if in_host.is_empty() { path.split_once('/')? } else { (&*in_host, &*path) };
        let (bucket, key) = (String::from(bucket), key.into());
        (!bucket.is_empty()).then_some(Self { bucket, key, region, endpoint })
    }

    fn open(&self, mut settings: Map<String, Value>) -> Result<Bucket, Error> {
        let region = self.region.as_deref().map(Value::from).or(settings.remove("region"));
        settings.extend([
            ("region".into(), region.unwrap_or("us-east-1".into())),
            ("endpoints".into(), json!({"s3": self.endpoint})),
            ("skip_region_validation".into(), true.into()),
            ("skip_credentials_validation".into(), true.into()),
        ]);
        let session =
            Session::new(&settings, &|name| std::env::var(name).ok()).map_err(from_aws_error)?;
        Ok(session
            .bucket(&self.bucket, BucketOptions { path_style: true, ..BucketOptions::default() }))
    }
}

fn from_aws_error(error: trueup_aws_client::Error) -> Error {
    Error::new(object_store::explanation(&error.diagnostic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_address_gives_its_bucket_and_region() {
        for (start, bucket, region) in [
            ("s3.amazonaws.com/b", "b", None),
            ("s3-eu-west-1.amazonaws.com/b", "b", Some("eu-west-1")),
            ("s3.eu-west-1.amazonaws.com/b", "b", Some("eu-west-1")),
            ("b.s3.amazonaws.com", "b", None),
            ("s3-b.s3-eu-west-1.amazonaws.com", "s3-b", Some("eu-west-1")),
            ("a.b.s3.eu-west-1.amazonaws.com", "a.b", Some("eu-west-1")),
        ] {
            let (bucket, key, region) = (bucket.into(), "x/y z.zip".into(), region.map(Into::into));
            let expected = S3Address { bucket, key, region, endpoint: None };
            assert_eq!(S3Address::parse(&format!("https://{start}/x/y%20z.zip")), Some(expected));
        }
        let other = S3Address::parse("http://store.test:9000/b/k").unwrap();
        assert_eq!(other.endpoint.as_deref(), Some("http://store.test:9000"));
        for url in ["https://s3.amazonaws.com/b", "https://ec2.amazonaws.com/b/k", "s3://b/k/l"] {
            assert_eq!(S3Address::parse(url), None, "{url}");
        }
    }
}
