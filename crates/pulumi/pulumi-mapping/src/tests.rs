use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value as Json, json};
use trueup_model::{Attribute, Block, NestedBlock, Nesting};
use trueup_value::{Origin, Origins, Shape, Type, Value};

use super::*;

const FUNCTION: &str = "aws:lambda/function:Function";

fn block(attributes: &[(&str, Type)], blocks: Vec<(&str, Block)>) -> Block {
    let attributes = attributes.iter().map(|(name, ty)| {
        ((*name).into(), Attribute { optional: true, ..Attribute::of(ty.clone()) })
    });
    let blocks = blocks.into_iter().map(|(name, block)| {
        (name.into(), NestedBlock { nesting: Nesting::List, block, min_items: 0, max_items: 1 })
    });
    Block::new(attributes.collect(), blocks.collect())
}

fn function_schema() -> Block {
    let strings =
        ["function_name", "filename", "source_code_hash", "role"].map(|it| (it, Type::String));
    let tags = ["tags", "tags_all"].map(|it| (it, Type::map(Type::String)));
    let environment = block(&[("variables", Type::map(Type::String))], vec![]);
    let network = block(&[("subnet_ids", Type::set(Type::String))], vec![]);
    let attributes = [&strings[..], &tags, &[("memory_size", Type::Number)]].concat();
    block(&attributes, vec![("environment", environment), ("vpc_config", network)])
}

fn properties(json: Json) -> Properties {
    Property::from_json(&json).as_object().cloned().unwrap()
}

fn function(given: &Properties, assets: &Assets) -> (Value, Vec<InvalidInput>) {
    let conversion = ConversionContext { assets, origins: &|_| Origins::one(Origin(7)) };
    Mapping::find(FUNCTION, "7.31.0").unwrap().value(&function_schema(), given, &conversion)
}

fn no_assets() -> Assets {
    Assets::new("missing".into(), "missing".into())
}

#[test]
fn tokens_find_their_types_under_old_and_new_names() {
    for (token, version, type_name) in [
        ("aws:s3/bucketObjectv2:BucketObjectv2", "7.0.0", "aws_s3_object"),
        ("aws:s3/bucketV2:BucketV2", "6.83.4", "aws_s3_bucket"),
        ("aws:alb/loadBalancer:LoadBalancer", "", "aws_lb"),
        ("aws:rds/instance:Instance", "", "aws_db_instance"),
        ("aws:index/getCallerIdentity:getCallerIdentity", "", "aws_caller_identity"),
        ("aws:ec2/getVpcIamPool:getVpcIamPool", "6.83.4", "aws_vpc_ipam_pool"),
        ("aws-native:lambda:EventSourceMapping", "1.0.0", "aws_lambda_event_source_mapping"),
        ("random:index/randomPet:RandomPet", "", "random_pet"),
    ] {
        assert_eq!(Mapping::find(token, version).unwrap().type_name, type_name);
    }
    assert!(Mapping::find("aws-native:s3:Bucket", "").is_none());
    let property =
        |token, version, name| Mapping::find(token, version).unwrap().layout.field(name).property;
    assert_eq!(property("aws:s3/bucket:Bucket", "6.83.4", "logging"), "loggings");
    assert_eq!(property("aws:s3/bucket:Bucket", "7.31.0", "logging"), "logging");
    let website = "aws:s3/bucketWebsiteConfiguration:BucketWebsiteConfiguration";
    assert_eq!(property(website, "", "routing_rules"), "routingRuleDetails");
}

#[test]
fn properties_come_back_in_the_shape_that_the_sdk_expects() {
    let mut given = properties(json!({"name": "f", "memorySize": 0.1, "tags": {"a_b": "c"}}));
    let variables = Property::object([("KEY", Property::from("hunter2").secret())]);
    given.insert("environment".into(), Property::object([("variables", variables)]));
    let (value, invalid_inputs) = function(&given, &no_assets());
    assert_eq!(invalid_inputs, []);
    assert_eq!(value.sensitive_paths()[0].to_string(), r#"environment[0].variables["KEY"]"#);
    let mut back = Mapping::find(FUNCTION, "").unwrap().properties(&value);
    back.retain(|_, property| !property.is_null());
    assert_eq!(back, given);
}

#[test]
fn an_unknown_inside_a_document_keeps_the_structure_and_its_origin() {
    let role = Property::object([("Action", "a".into()), ("Resource", Property::Unknown)]);
    let (value, _) = function(&BTreeMap::from([("role".into(), role)]), &no_assets());
    let role = value.get("role").unwrap();
    assert!(
        matches!(&role.as_unknown().unwrap().shape, Shape::Encoded(_, it) if it.get("Action") == Some("a".into()))
    );
    assert_eq!(Vec::from_iter(role.awaited_origins().to_set()), [Origin(7)]);
}

#[test]
fn what_does_not_fit_is_named_by_its_path() {
    let given = properties(json!({"memorySize": "lots", "vpcConfig": [{"subnetId": "s"}]}));
    let (_, invalid_inputs) = function(&given, &no_assets());
    let told: Vec<_> =
        invalid_inputs.iter().map(|it| format!("{} {}", it.path, it.reason)).collect();
    assert_eq!(
        told,
        [
            "memorySize must be a number, but is a string",
            "vpcConfig[0].subnetId is not known to the provider"
        ]
    );
    assert_eq!(invalid_inputs[1].hint.as_deref(), Some(r#"Did you mean "subnetIds"?"#));
}

#[test]
fn option_paths_become_attribute_paths() {
    let (config, _) = function(&Properties::new(), &no_assets());
    let paths = |text| {
        let found = Mapping::find(FUNCTION, "").unwrap().paths(&config, text);
        found.map(|paths| paths.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(paths("code").unwrap(), "filename source_code_hash");
    assert_eq!(paths("tags_all.version").unwrap(), r#"tags_all["version"] tags["version"]"#);
    assert_eq!(
        paths(r#"environment.variables["a.]"]"#).unwrap(),
        r#"environment[0].variables["a.]"]"#
    );
    assert_eq!(paths("vpcConfig.subnetIds[0]").unwrap(), "vpc_config[0].subnet_ids");
    assert_eq!(paths("tags.*").unwrap(), "tags");
    for bad in ["", "nope", "tags[", "tags..a", "role.inner"] {
        assert!(paths(bad).is_err(), "{bad}");
    }
}

#[test]
fn generated_names_fit_their_types() {
    let name = |token, attribute, logical: &str, given: Json| {
        let schema = block(
            &[(attribute, Type::String), ("name_prefix", Type::String), ("fifo_queue", Type::Bool)],
            vec![],
        );
        let (mapping, assets) = (Mapping::find(token, "").unwrap(), no_assets());
        let conversion = ConversionContext { assets: &assets, origins: &|_| Origins::default() };
        let (config, _) = mapping.value(&schema, &properties(given), &conversion);
        mapping.named(&schema, config, logical).0.get(attribute).unwrap().as_str().map(String::from)
    };
    assert_eq!(name(FUNCTION, "function_name", &"x".repeat(99), json!({})).unwrap().len(), 64);
    assert!(name("aws:s3/bucket:Bucket", "bucket", "My", json!({})).unwrap().starts_with("my-"));
    let queue = |given| name("aws:sqs/queue:Queue", "name", "q", given);
    assert!(queue(json!({"fifoQueue": true})).unwrap().ends_with(".fifo"));
    assert_ne!(queue(json!({})), queue(json!({})));
    assert_eq!(queue(json!({"namePrefix": "p"})), None);
    assert_eq!(
        name("aws:s3/bucketObjectv2:BucketObjectv2", "key", "a.html", json!({})).unwrap(),
        "a.html"
    );
}

#[test]
fn the_same_files_make_the_same_zip_however_they_are_given() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("app/.terraform")).unwrap();
    fs::write(root.path().join("app/.terraform/state"), "left out").unwrap();
    fs::write(root.path().join("app/index.js"), "e\u{301}").unwrap();
    let assets = Assets::new(root.path().into(), root.path().join("made"));
    let code = |fields: Properties| {
        let given = BTreeMap::from([("code".into(), Property::Archive(fields))]);
        let (value, invalid_inputs) = function(&given, &assets);
        (["filename", "source_code_hash"].map(|it| value.get(it).unwrap()), invalid_inputs)
    };
    let of_text = |text: &str| {
        let member = Property::Asset(properties(json!({"text": text})));
        code(BTreeMap::from([("assets".into(), Property::object([("./index.js", member)]))])).0
    };
    let (of_folder, _) = code(properties(json!({"path": "app"})));
    assert_eq!(of_folder, of_text("e\u{301}"));
    assert_ne!(of_folder[1], of_text("\u{e9}")[1]);
    assert_eq!(of_folder, code(properties(json!({"path": of_folder[0].as_str()}))).0);

    std::os::unix::fs::symlink(".", root.path().join("app/loop")).unwrap();
    for (given, reason) in [
        (json!({"path": "app"}), "links to a folder"),
        (json!({"path": "app/index.js"}), "not a zip"),
        (json!({"path": "gone"}), "gone: No such file"),
        (json!({"uri": "https://example.com/a.zip"}), "remote"),
    ] {
        assert!(code(properties(given)).1[0].reason.contains(reason), "{reason}");
    }
    drop(assets);
    assert_eq!(fs::read_dir(root.path().join("made")).unwrap().count(), 0);
}
