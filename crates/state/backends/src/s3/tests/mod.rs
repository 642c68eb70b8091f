mod locks;
mod server;
mod sessions;
mod states;

use std::sync::Arc;

use serde_json::{Value, json};
use trueup_diagnostic::Diagnostic;
use trueup_store::{RemoteBackend, StateClient};

use server::{Answer, Server};

/// Every service is the server, and the environment holds only `variables`.
fn configure(
    server: &Server,
    more: Value,
    variables: &[(&str, &str)],
) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let url = &server.url;
    let Value::Object(mut settings) = json!({
        "bucket": "b", "key": "k", "region": "us-east-1", "use_path_style": true, "max_retries": 1,
        "access_key": "AKID", "secret_key": "hush", "skip_credentials_validation": true,
        "endpoints": {"s3": url, "dynamodb": url, "sts": url},
    }) else {
        unreachable!()
    };
    settings.extend(more.as_object().unwrap().clone());
    let fixed = [("HOME", "/nonexistent"), ("AWS_EC2_METADATA_DISABLED", "true")];
    let env =
        |name: &str| fixed.iter().chain(variables).find(|it| it.0 == name).map(|it| it.1.into());
    crate::configure("s3", &settings, &env)
}

fn state(more: Value, script: Vec<Answer>) -> (Arc<dyn StateClient>, Server) {
    let server = Server::start(script);
    (configure(&server, more, &[]).unwrap().state("default").unwrap(), server)
}

#[track_caller]
fn says(diagnostic: &Diagnostic, words: &str) {
    let text = format!("{} {}", diagnostic.detail, diagnostic.hint.as_deref().unwrap_or_default());
    assert!(text.contains(words), "{text}");
    assert!(!text.contains("hush"), "{text}");
}
