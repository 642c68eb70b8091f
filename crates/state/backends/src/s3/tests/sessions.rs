use serde_json::{Value, json};

use super::server::*;
use super::{configure, says, state};

const ROLE: &str = "arn:aws:iam::111111111111:role/r";

fn issued(action: &str, id: &str, expiry: &str) -> Answer {
    ok(&format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{id}</AccessKeyId>\
         <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
         <Expiration>{expiry}-01-01T00:00:00Z</Expiration></Credentials></{action}Result>\
         </{action}Response>"
    ))
}

fn signer(request: &Request) -> Option<&str> {
    request.header("authorization")?.split_once("Credential=")?.1.split('/').next()
}

#[test]
fn a_setting_that_cannot_be_honoured_is_named_before_any_call() {
    let no_keys = json!({"access_key": null, "secret_key": null});
    for (settings, words) in [
        (json!({"key": "/k"}), "\"key\" must not start"),
        (json!({"bucket": ""}), "\"bucket\" must not be empty"),
        (json!({"region": null}), "AWS_REGION"),
        (json!({"region": "auto"}), "skip_region_validation"),
        (json!({"secret_key": null}), "`secret_key` are needed"),
        (json!({"token": "hush\nhush"}), "`token` is malformed"),
        (json!({"profile": "absent"}), "no profile \"absent\""),
        (no_keys, "No credentials were found"),
        (json!({"endpoint": "x.test"}), "beside `endpoints.s3`"),
        (json!({"endpoints": {"s3": "https://u:hush@x.test"}}), "`endpoints.s3` must be"),
        (json!({"https_proxy": "socks5://u:hush@x.test"}), "`https_proxy`"),
        (json!({"custom_ca_bundle": "Cargo.toml"}), "not in PEM form"),
        (json!({"sse_customer_key": "hush"}), "32 bytes"),
        (json!({"sse_customer_key": "hush", "kms_key_id": "a"}), "beside \"kms_key_id\""),
        (json!({"force_path_style": true}), "beside \"use_path_style\""),
        (json!({"max_retries": -1}), "`max_retries`"),
        (json!({"retry_mode": "legacy"}), "`retry_mode`"),
        (json!({"assume_role": {"role_arn": ROLE, "duration": "1m"}}), "`assume_role.duration`"),
        (json!({"assume_role": {"role_arn": ROLE}, "external_id": "hush"}), "`external_id`"),
        (json!({"assume_role_with_web_identity": {"role_arn": ROLE}}), "web_identity_token_file"),
        (json!({"forbidden_account_ids": ["1"], "skip_requesting_account_id": true}), "be checked"),
    ] {
        says(&configure(&Server::start(vec![]), settings, &[]).err().expect(words), words);
    }
}

#[test]
fn a_role_is_assumed_again_only_when_it_expires() {
    let script = vec![
        issued("AssumeRole", "FIRST", "2001"),
        issued("AssumeRole", "SECOND", "2201"),
        ok(""),
        ok(""),
    ];
    let settings =
        json!({"role_arn": ROLE, "assume_role_duration_seconds": 900, "external_id": "x"});
    let (remote, server) = state(settings, script);
    remote.get().and(remote.get()).unwrap();
    let requests = server.requests();
    let signers: Vec<_> = requests.iter().filter_map(signer).collect();
    assert_eq!(signers, ["AKID", "AKID", "SECOND", "SECOND"]);
    for member in ["&DurationSeconds=900", "&ExternalId=x"] {
        assert!(requests[0].body.contains(member), "{}", requests[0].body);
    }
}

#[test]
fn keys_in_the_environment_go_before_its_web_identity() {
    let web = [("AWS_ROLE_ARN", ROLE), ("AWS_WEB_IDENTITY_TOKEN_FILE", "Cargo.toml")];
    let keys = [("AWS_ACCESS_KEY_ID", "ENV"), ("AWS_SECRET_ACCESS_KEY", "s")];
    for (variables, script, expected) in [
        (&web[..], vec![issued("AssumeRoleWithWebIdentity", "WEB", "2201"), ok("")], "WEB"),
        (&[web, keys].concat(), vec![ok("")], "ENV"),
    ] {
        let server = Server::start(script);
        let backend =
            configure(&server, json!({"access_key": null, "secret_key": null}), variables);
        backend.unwrap().state("default").unwrap().get().unwrap();
        assert_eq!(server.requests().iter().filter_map(signer).collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn a_server_that_repeats_a_token_does_not_get_it_printed() {
    let token = "hush-hush-hush";
    let body = format!(
        "<ErrorResponse><Error><Code>X</Code><Message>bad {token}</Message></Error></ErrorResponse>"
    );
    let web = json!({"role_arn": ROLE, "web_identity_token": token});
    let cases: [Value; 2] = [
        json!({"token": token, "skip_credentials_validation": false}),
        json!({"assume_role_with_web_identity": web}),
    ];
    for settings in cases {
        let server = Server::start(vec![Answer::Whole(403, String::new(), body.clone())]);
        says(&configure(&server, settings, &[]).err().unwrap(), "bad (sensitive)");
    }
}

#[test]
fn a_proxy_gets_the_requests_and_its_own_login() {
    let proxy = Server::start(vec![ok("")]);
    let settings = json!({"endpoints": {"s3": "http://store.test"}, "use_path_style": false, "bucket": "states"});
    let address = proxy.url.replace("://", "://u:p@");
    let backend =
        configure(&proxy, settings, &[("http_proxy", &address), ("NO_PROXY", "other.test")]);
    backend.unwrap().state("default").unwrap().get().unwrap();
    assert_eq!(proxy.names(), "GET http://states.store.test/k");
    assert_eq!(proxy.requests()[0].header("proxy-authorization"), Some("Basic dTpw"));
}

#[test]
fn fips_is_not_dropped_in_silence_for_an_endpoint_that_has_none() {
    let (remote, _server) = state(json!({"use_fips_endpoint": true}), vec![]);
    let fault = remote.get().unwrap_err();
    says(&fault.diagnostic, "FIPS");
    assert!(!fault.is_transient);
}
