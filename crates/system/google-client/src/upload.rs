//! The body of a multipart upload, which carries an object's metadata and content in one request.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::json;

const CONTENT_TYPE: &str = "application/json";

/// Returns the body's media type and its bytes. The server refuses content that does not match the
/// digest in the metadata.
pub(crate) fn multipart(name: &str, content: &[u8]) -> (String, Vec<u8>) {
    let digest = Md5::digest(content);
    // No content can be expected to contain its own digest.
    let boundary = hex::encode(digest);
    let md5 = BASE64_STANDARD.encode(digest);
    let metadata = json!({"name": name, "contentType": CONTENT_TYPE, "md5Hash": md5});
    let part = format!("--{boundary}\r\nContent-Type: {CONTENT_TYPE}\r\n\r\n");
    let (head, tail) = (format!("{part}{metadata}\r\n{part}"), format!("\r\n--{boundary}--\r\n"));
    let body = [head.as_bytes(), content, tail.as_bytes()].concat();
    (format!("multipart/related; boundary={boundary}"), body)
}
