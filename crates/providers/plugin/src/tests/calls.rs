use trueup_model::Import;
use trueup_model::provider::{Json, MoveSource, Stored, StoredAttributes, StoredIdentity};
use trueup_value::{Path, Type};

use super::*;

fn stored(schema_version: u64, text: &str) -> Stored {
    let attributes = StoredAttributes::Json(Json::new(text.into()).unwrap());
    Stored { schema_version, attributes, private: Default::default(), identity: None }
}

#[tokio::test]
async fn an_object_is_created_read_replaced_and_deleted() {
    let null = Installed::real("null");
    let plugins = null.plugins();
    let provider = &*null.configured(&plugins, "{}").await;
    let type_name = "null_resource";
    let made = reply(create(provider, type_name, r#"{"triggers":{"a":"é"}}"#).await).object;
    assert!(text(&made.value, "id").parse::<u64>().is_ok());
    assert_eq!(reply(provider.read(type_name, &made, None).await).value, made.value);

    let other = config(provider, ResourceMode::Managed, type_name, r#"{"triggers":{"a":"b"}}"#);
    let replacement = plan(provider, type_name, &made, &other).await;
    assert_eq!(replacement.requires_replace, [Path::attribute("triggers")]);
    assert!(!replacement.legacy);

    let config = &Value::null(other.ty());
    let planned = &plan(provider, type_name, &made, config).await.planned;
    let delete = ApplyRequest { type_name, prior: &made.value, planned, config, meta: None };
    assert!(reply(provider.apply(delete).await).object.value.is_null());
}

#[tokio::test]
async fn a_diagnostic_names_its_attribute() {
    let tls = Installed::real("tls");
    let plugins = tls.plugins();
    let provider = &*tls.configured(&plugins, "{}").await;
    for mode in [ResourceMode::Managed, ResourceMode::Ephemeral] {
        let wrong = config(provider, mode, "tls_private_key", r#"{"algorithm":"ROT13"}"#);
        let answer = provider.validate(mode, "tls_private_key", &wrong).await;
        assert_eq!(answer.diagnostics[0].path, Path::attribute("algorithm"));
        assert!(first_error(answer).detail.contains("ROT13"));
    }
    let mismatch = provider.validate(ResourceMode::Managed, "tls_private_key", &true.into()).await;
    assert_eq!(first_error(mismatch).summary, "Invalid value for a provider");
    let missing = provider.validate(ResourceMode::Data, "tls_nothing", &true.into()).await;
    assert_eq!(first_error(missing).summary, "Invalid resource type");
}

#[tokio::test]
async fn an_ephemeral_key_opens_feeds_a_data_source_and_closes() {
    let tls = Installed::real("tls");
    let plugins = tls.plugins();
    let provider = &*tls.configured(&plugins, "{}").await;
    let type_name = "tls_private_key";
    let wanted = config(provider, ResourceMode::Ephemeral, type_name, r#"{"algorithm":"ED25519"}"#);
    let (key, lease) = reply(provider.open_ephemeral(type_name, &wanted).await);
    assert_eq!(lease.renew_at, None);

    let query = serde_json::json!({"private_key_pem": text(&key, "private_key_pem")});
    let query = config(provider, ResourceMode::Data, "tls_public_key", &query.to_string());
    reply(provider.validate(ResourceMode::Data, "tls_public_key", &query).await);
    let public = reply(provider.read_data("tls_public_key", &query, None).await);
    assert_eq!(text(&public, "public_key_pem"), text(&key, "public_key_pem"));

    let unasked = first_error(provider.renew_ephemeral(type_name, &lease).await);
    assert_eq!(unasked.summary, "Ephemeral Resource Renew Not Implemented");
    reply(provider.close_ephemeral(type_name, &lease).await);
}

#[tokio::test]
async fn stored_objects_are_upgraded_unless_they_are_newer() {
    let random = Installed::real("random");
    let plugins = random.plugins();
    let provider = random.configured(&plugins, "{}").await;
    let old = stored(1, r#"{"id":"abc","result":"abc","length":3,"number":true}"#);
    let upgraded = reply(provider.upgrade("random_string", &old).await).value;
    assert_eq!(upgraded.get("numeric"), Some(true.into()));

    let dropped = stored(0, r#"{"id":"a-b","length":2,"since_dropped":[1]}"#);
    assert_eq!(text(&reply(provider.upgrade("random_pet", &dropped).await).value, "id"), "a-b");

    let newer = first_error(provider.upgrade("random_pet", &stored(99, "{}")).await);
    assert_eq!(newer.summary, "Resource instance managed by newer provider version");
}

#[tokio::test]
async fn an_object_is_imported_by_id_but_not_by_an_identity_it_lacks() {
    let random = Installed::real("random");
    let plugins = random.plugins();
    let provider = random.configured(&plugins, "{}").await;
    let found = reply(provider.import("random_integer", &Import::Id("7,1,9".into())).await);
    assert_eq!(found[0].object.value.get("result"), Some(7.into()));
    let by_identity = Import::Identity(Value::empty_object());
    let refused = first_error(provider.import("random_integer", &by_identity).await);
    assert_eq!(refused.summary, "Unsupported import identity");

    let stored = &stored(0, r#"{"id":"7"}"#);
    let source = MoveSource { provider: &random.source, type_name: "random_integer", stored };
    let unmoved = first_error(provider.move_from("random_pet", source).await);
    assert!(unmoved.detail.contains("random_pet"), "{unmoved}");
}

#[tokio::test]
async fn functions_work_before_configuration_and_blame_their_argument() {
    let time = Installed::real("time");
    let plugins = time.plugins();
    let provider = plugins.open(&time.address()).await.unwrap();
    let parse = |text: &str| provider.call_function("rfc3339_parse", &[text.into()]);
    assert_eq!(parse("2023-07-25T23:43:16Z").unwrap().get("year"), Some(2023.into()));
    assert_eq!(parse("yesterday").unwrap_err().argument, Some(0));
    assert!(provider.call_function("nothing", &[]).unwrap_err().message.contains("no such"));
}

#[tokio::test]
async fn values_beyond_the_default_message_size_pass_both_ways() {
    let null = Installed::real("null");
    let plugins = null.plugins();
    let provider = null.configured(&plugins, "{}").await;
    let large = "x".repeat(5 << 20);
    let triggers = Value::map(Type::String, [("large", large.as_str().into())]);
    let object = ProviderObject::from(Value::object([("id", "1".into()), ("triggers", triggers)]));
    assert!(reply(provider.read("null_resource", &object, None).await).value == object.value);
}

#[tokio::test]
async fn protocol_six_plans_upgrades_identities_and_calls_functions() {
    let kubernetes = Installed::real("kubernetes");
    let plugins = kubernetes.plugins();
    // None of these calls should reach a cluster. Any that tried would come here.
    let cluster = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!(r#"{{"host":"http://{}"}}"#, cluster.local_addr().unwrap());
    let provider = &*kubernetes.configured(&plugins, &settings).await;
    let catalog = provider.catalog();
    let secret = catalog.resource(ResourceMode::Managed, "kubernetes_secret_v1").unwrap().unwrap();
    let attributes = &secret.block.attributes;
    assert!(attributes["data_wo"].write_only && !attributes["data"].write_only);
    assert!(attributes["data"].sensitive && secret.block.blocks["metadata"].max_items == 1);

    let (type_name, written) = ("kubernetes_config_map_v1", r#"{"metadata":[{"name":"a"}]}"#);
    let wanted = config(provider, ResourceMode::Managed, type_name, written);
    reply(provider.validate(ResourceMode::Managed, type_name, &wanted).await);
    let planned = plan(provider, type_name, &Value::null(wanted.ty()).into(), &wanted).await;
    let metadata = planned.planned.value.get("metadata").unwrap().index(0).unwrap();
    assert!(planned.legacy && text(&metadata, "namespace") == "default");

    let version = catalog.resource(ResourceMode::Managed, type_name).unwrap().unwrap().version;
    let identity = r#"{"api_version":"v1","kind":"ConfigMap","name":"a","namespace":"b"}"#;
    let attributes = Json::new(identity.into()).unwrap();
    let identity = Some(StoredIdentity { schema_version: 1, attributes });
    let kept = Stored { identity, ..stored(version, r#"{"id":"b/a","metadata":[{"name":"a"}]}"#) };
    let upgraded = reply(provider.upgrade(type_name, &kept).await);
    assert_eq!(text(&upgraded.identity.unwrap(), "namespace"), "b");

    let manifest = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}";
    let decoded = provider.call_function("manifest_decode", &[manifest.into()]).unwrap();
    assert_eq!(text(&decoded, "kind"), "Namespace");
}
