//! Tests each suppression, and the real changes that resemble it.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use trueup_model::Rules;
use trueup_testkit::{Verb, World};
use trueup_value::{Marks, Path, Step};

use super::content::deployed;
use super::{Object, TempFile, code, rules, sha256, value, with};

fn suppressed(object: &Object) -> Vec<String> {
    let found = rules("").equivalences(&object.existing());
    found.inputs.iter().chain(&found.results).map(|it| it.path.to_string()).collect()
}

/// Applies `first`, and then `second` with a reader of `attribute`. Returns the rules that
/// suppressed something, having checked that otherwise both resources were updated.
fn rerun(
    type_name: &str,
    attribute: &str,
    first: &str,
    second: impl FnOnce() -> String,
) -> Vec<String> {
    let stack = |words: &str| {
        format!("{type_name}.it {words}\nreader.it read=${{{type_name}.it.{attribute}}}")
    };
    let rules = rules("");
    let mut world = World::new(Some(&rules));
    assert_eq!(world.apply(&stack(first)).summaries(), [""; 0]);
    let outcome = world.apply(&stack(&second()));
    let updates = outcome.calls.iter().filter(|it| it.verb == Verb::Update).count();
    assert_eq!(updates, if outcome.plan.suppressed.is_empty() { 2 } else { 0 });
    assert_eq!(outcome.plan.has_changes(), updates > 0);
    outcome.plan.suppressed.iter().map(|it| it.rule.to_string()).collect()
}

fn rewritten(type_name: &str, attribute: &str, old: &Json, new: &Json) -> Vec<String> {
    rerun(type_name, attribute, &format!("{attribute}={old}"), || format!("{attribute}={new}"))
}

#[test]
fn a_policy_may_be_reordered_but_not_changed() {
    let read =
        json!({"Effect": "Allow", "Action": ["s3:Get", "s3:List"], "Resource": "arn:aws:s3:::a"});
    let deny = json!({"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": {"Bool": {"k": false}}});
    let policy = |statements: Json| json!({"Version": "2012-10-17", "Statement": statements});
    let old = policy(json!([read, deny]));
    let after = |new: Json| rewritten("aws_iam_policy", "policy", &old, &new);
    let respelt = with(
        &read,
        json!({"Sid": "", "Action": ["s3:List", "s3:Get"], "Resource": ["arn:aws:s3:::a"]}),
    );
    assert_eq!(after(policy(json!([deny, respelt]))), ["aws.phantom.policy"]);
    let twins = [
        policy(json!([deny, with(&read, json!({"Action": ["s3:List", "s3:Put"]}))])),
        policy(json!([deny, with(&read, json!({"Resource": "arn:aws:s3:::A"}))])),
        policy(json!([deny, with(&read, json!({"Sid": "Named"}))])),
        policy(json!([read, with(&deny, json!({"Condition": {"Bool": {"k": true}}}))])),
        policy(json!([read])),
        with(&old, json!({"Version": "2008-10-17"})),
    ];
    twins.into_iter().for_each(|twin| assert!(after(twin).is_empty()));
    let reordered = policy(json!([deny, read]));
    assert!(rewritten("aws_ssm_parameter", "value", &old, &reordered).is_empty());
}

#[test]
fn containers_may_gain_defaults_but_not_change() {
    let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B", "value": "2"}));
    let web = json!({"name": "web", "command": ["x", "y"], "environment": [a, b]});
    let web = with(&web, json!({"portMappings": [{"containerPort": 80}]}));
    let after = |changes: Json| {
        let (old, new) = (json!([web]), json!([with(&web, changes)]));
        rewritten("aws_ecs_task_definition", "container_definitions", &old, &new)
    };
    let filled = json!({
        "cpu": 0, "essential": true, "mountPoints": [], "user": null, "environment": [b, a],
        "portMappings": [{"containerPort": 80, "hostPort": 0, "protocol": "tcp"}],
    });
    assert_eq!(after(filled), ["aws.phantom.containers"]);
    let twins = [
        json!({"command": ["y", "x"]}),
        json!({"essential": false}),
        json!({"environment": [b, with(&a, json!({"value": ""}))]}),
        json!({"portMappings": [{"containerPort": 80, "hostPort": 80}]}),
        json!({"portMappings": [{"containerPort": 80, "protocol": "udp"}]}),
    ];
    twins.into_iter().for_each(|twin| assert!(after(twin).is_empty()));
}

#[test]
fn a_zip_may_be_rebuilt_but_not_changed() {
    let first = code("first", 2020);
    let after = |bytes: &[u8], hash: &str| {
        let temp = TempFile::holding(&first);
        let words =
            |hash| format!("filename={} code_sha256~x source_code_hash={hash}", temp.path());
        rerun("aws_lambda_function", "source_code_hash", &words(&*sha256(&first)), || {
            temp.write(bytes);
            words(hash)
        })
    };
    let (rebuilt, changed) = (code("first", 2021), code("second", 2020));
    assert_eq!(after(&rebuilt, &sha256(&rebuilt)), ["aws.phantom.rebuilt-zip"]);
    assert!(after(&changed, &sha256(&changed)).is_empty());
    assert!(after(b"no zip", &sha256(b"no zip")).is_empty());
    assert!(after(&rebuilt, "deploy-again").is_empty());
}

#[test]
fn a_block_may_be_empty_but_not_emptied() {
    let after = |old: Json, new: Json| {
        let (prior, config) = (json!({"environment": old}), json!({"environment": new}));
        suppressed(&Object::new("aws_lambda_function", &prior, &config))
    };
    assert_eq!(after(json!([]), json!([{"variables": null}])), ["environment"]);
    assert!(after(json!([{"variables": {"A": "1"}}]), json!([{"variables": null}])).is_empty());
    assert!(after(json!([]), json!([{"variables": {"A": "1"}}])).is_empty());
    assert!(after(json!([]), json!([{"variables": "?"}])).is_empty());
}

#[test]
fn a_log_level_may_be_left_to_the_default_but_not_reset() {
    let after = |old, format, new: Json| {
        let block = |format, level| json!({"logging_config": [{"log_format": format, "system_log_level": level}]});
        suppressed(&Object::new(
            "aws_lambda_function",
            &block("JSON", json!(old)),
            &block(format, new),
        ))
    };
    assert_eq!(after("INFO", "JSON", Json::Null), ["logging_config[0].system_log_level"]);
    assert!(after("DEBUG", "JSON", Json::Null).is_empty());
    assert!(after("INFO", "Text", Json::Null).is_empty());
    assert!(after("INFO", "JSON", json!("WARN")).is_empty());
}

#[test]
fn only_a_tag_that_is_ignored_may_differ() {
    let prior = json!({"tags": {"Own": "1"}, "tags_all": {"Own": "1", "Build": "1", "Team": "1"}});
    let planned = value(&with(&prior, json!({"tags_all": {"Build": "2", "Team": "2"}})));
    let queue =
        || Object { planned: planned.clone(), ..Object::new("aws_sqs_queue", &prior, &json!({})) };
    let tags = Path::attribute("tags");
    assert!(suppressed(&queue()).is_empty());
    let one = queue().ignoring(tags.join(Step::Key("Build".into())));
    assert_eq!(suppressed(&one), ["tags_all[\"Build\"]"]);
    assert_eq!(suppressed(&queue().ignoring(tags)), ["tags_all[\"Own\"]"]);
}

#[test]
fn a_new_default_tag_is_applied_though_tags_are_ignored() {
    let prior = json!({"tags": {}, "tags_all": {"Team": "1"}});
    let shared = json!({"Team": "2", "Cost": "1"});
    let queue = |ignored| {
        let planned = value(&with(&prior, json!({"tags_all": shared})));
        Object { planned, ..Object::new("aws_sqs_queue", &prior, &json!({"tags": shared})) }
            .ignoring(ignored)
    };
    let tags = Path::attribute("tags");
    assert!(suppressed(&queue(tags.join(Step::Key("Cost".into())))).is_empty());
    assert!(suppressed(&queue(tags)).is_empty());
}

#[test]
fn a_renamed_package_is_not_left_out_of_an_update_that_may_upload() {
    let (old, new) =
        (TempFile::holding(&code("first", 2020)), TempFile::holding(&code("first", 2021)));
    let prior = json!({"filename": old.path(), "code_sha256": "x", "architectures": ["x86_64"]});
    let after = |architecture| {
        let config = json!({"filename": new.path(), "architectures": [architecture]});
        let baseline = deployed(&json!({"filename": old.path()}), b"").baseline;
        suppressed(&Object { baseline, ..Object::new("aws_lambda_function", &prior, &config) })
    };
    assert_eq!(after("x86_64"), ["filename"]);
    assert!(after("?").is_empty());
}

#[test]
fn a_rebuilt_zip_is_uploaded_if_the_function_runs_other_code() {
    let (old, new) =
        (TempFile::holding(&code("first", 2020)), TempFile::holding(&code("first", 2021)));
    let function =
        |temp: &TempFile| format!("aws_lambda_function.it code_sha256~x filename={}", temp.path());
    let rules = rules("");
    let mut world = World::new(Some(&rules));
    world.apply(&function(&old));
    assert!(!world.plan(&function(&new)).has_changes());
    let object = world.state.instances.values_mut().next().unwrap().current.as_mut().unwrap();
    Arc::make_mut(Arc::make_mut(object).baseline.as_mut().unwrap()).witness = "earlier".into();
    let outcome = world.apply(&function(&new));
    assert_eq!((outcome.calls.len(), outcome.plan.suppressed.len()), (1, 0));
}

#[test]
fn a_value_that_becomes_sensitive_is_not_kept() {
    let policy = |text| json!({"policy": text});
    let (old, new) = (policy(r#"{"Statement":[{"A":1}]}"#), policy(r#"{"Statement":{"A":1}}"#));
    let mut object = Object::new("aws_iam_policy", &old, &new);
    assert_eq!(suppressed(&object), ["policy"]);
    object.config = object.config.with_marks(&Marks::sensitive());
    assert!(suppressed(&object).is_empty());
}

/// The calls that result from an update of `a.source`. A data source has to wait for that update,
/// which makes the queue's name unknown. The name then turns out to be `name`.
fn after_deferred_read(settings: &str, words: &str, name: &str) -> Vec<String> {
    let stack = |version, name| {
        format!(
            "a.source v={version}
            data.a.name after=a.source deferred out~{name}
            aws_sqs_queue.it name=${{data.a.name.out}} {words}
            aws_sns_topic.reader queue=${{aws_sqs_queue.it.id}}"
        )
    };
    let rules = rules(settings);
    let mut world = World::with(Some(&rules), &stack(1, "old"));
    let outcome = world.apply(&stack(2, name));
    assert!(outcome.diagnostics.is_empty(), "{:?}", outcome.diagnostics);
    assert_eq!(world.state.objects().count(), 4);
    let calls = outcome.calls.iter().filter(|it| it.verb != Verb::Read);
    calls.map(|it| format!("{:?} {}", it.verb, it.address.rsplit('.').next().unwrap())).collect()
}

#[test]
fn a_replacement_is_skipped_only_if_its_inputs_turn_out_the_same() {
    for words in ["", "create_first"] {
        assert_eq!(after_deferred_read("", words, "old"), ["Update source"]);
    }
    assert_eq!(
        after_deferred_read("", "", "new"),
        ["Update source", "Delete it", "Create it", "Update reader"]
    );
    assert_eq!(
        after_deferred_read("", "create_first", "new"),
        ["Update source", "Create it", "Update reader", "Delete it"]
    );
    assert_eq!(
        after_deferred_read("off = ['aws.phantom.same-inputs']", "", "old"),
        ["Delete it", "Update source", "Create it", "Update reader"]
    );
}
