//! Fetches a package from Google Cloud Storage.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use trueup_config::{Package, RemoteSource};
use trueup_google_client::{Bucket, Encryption, Identity, Login, Settings};
use trueup_http::{Error, OnProgress, RetryPolicy};

use crate::object_store;

const RETRIES: RetryPolicy = RetryPolicy {
    max_retries: 3,
    min_delay: Duration::from_millis(500),
    max_delay: Duration::from_secs(4),
};

/// Fetches the package into `target`, which must not exist yet. As in OpenTofu, the login is an
/// access token from the environment, or else the application default credentials.
pub(crate) fn download(
    source: &RemoteSource,
    target: &Path,
    on_progress: OnProgress,
) -> Result<(), Error> {
    let (url, source, generation) = split_generation(source);
    let (bucket, key) = bucket_and_key(&url).ok_or_else(|| {
        Error::new("it is not of the form https://www.googleapis.com/storage/v1/BUCKET/PATH")
    })?;
    let format = crate::format_of(&url, &source)?;
    // A folder has no generation.
    let generation = generation.filter(|_| format.is_some());
    if generation.as_ref().is_some_and(|it| it.parse::<u64>().is_err()) {
        return Err(Error::new("what follows # in it is not the number of a generation"));
    }
    let env = |name: &str| std::env::var(name).ok().filter(|it| !it.is_empty());
    let identity = env("GOOGLE_OAUTH_ACCESS_TOKEN").map(Identity::AccessToken).unwrap_or_default();
    let settings =
        Settings { login: Login { identity, impersonation: None }, ..Default::default() };
    let bucket = Bucket::new(&bucket, settings, &env).map_err(from_google_error)?;
    let list =
        |prefix: &str| RETRIES.run(on_progress, || bucket.list(prefix).map_err(from_google_error));
    let save = |key: &str, mut file: &File| {
        let read = || bucket.download(key, generation.as_deref(), &Encryption::BucketDefault);
        let object = RETRIES.run(on_progress, || read().map_err(from_google_error))?;
        Ok(file.write_all(&object.bytes)?)
    };
    object_store::download(&key, format, target, list, save)
}

/// Returns the URL and the source without `#GENERATION`, which follows the path or the query, and
/// then that generation.
fn split_generation(source: &RemoteSource) -> (String, RemoteSource, Option<String>) {
    let (mut source, mut address, mut generation) = (source.clone(), String::new(), None);
    if let Package::Url { url, query, .. } = &mut source.package {
        for part in [&mut *url, query] {
            if let Some((rest, fragment)) = part.clone().split_once('#') {
                (*part, generation) = (rest.into(), Some(fragment.to_owned()));
            }
        }
        address.clone_from(url);
    }
    (address, source, generation.filter(|it| !it.is_empty()))
}

/// The URL only names the object. Requests go to the usual endpoint, whichever host it has.
fn bucket_and_key(url: &str) -> Option<(String, String)> {
    let (host, path) = url.split_once("://")?.1.split_once('/')?;
    host.strip_suffix(".googleapis.com").filter(|service| !service.contains('.'))?;
    let path = percent_decode_str(path).decode_utf8().ok()?;
    match Vec::from_iter(path.splitn(4, '/'))[..] {
        [_service, _version, bucket, key] => Some((bucket.into(), key.into())),
        _ => None,
    }
}

fn from_google_error(error: trueup_google_client::Error) -> Error {
    let text = object_store::explanation(&error.diagnostic);
    if error.is_transient { Error::transient(text) } else { Error::new(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<(String, String, Option<String>)> {
        let (url, _, generation) = split_generation(&RemoteSource::parse(text)?);
        bucket_and_key(&url).map(|(bucket, key)| (bucket, key, generation))
    }

    #[test]
    fn each_form_of_address_gives_its_object_and_generation() {
        for (text, generation) in [
            ("gcs::https://www.googleapis.com/storage/v1/b/x/y%20z.zip", None),
            ("www.googleapis.com/storage/v1/b/x/y%20z.zip#12//inner", Some("12")),
            ("storage.googleapis.com/storage/v1/b/x/y%20z.zip?archive=zip#12", Some("12")),
        ] {
            let expected = ("b".into(), "x/y z.zip".into(), generation.map(String::from));
            assert_eq!(read(text), Some(expected), "{text}");
        }
        for text in ["gcs::https://h.test/storage/v1/b/k", "gcs::https://www.googleapis.com/b/k"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
