//! Tests that no rule loses a change that OpenTofu's plan would have made.

use trueup_testkit::Verb;

use super::allowing;
use super::ordering::{attachment, change, function, policy, short};

/// A queue whose separate policy names the function's role, and the function that uses the queue.
fn queue(own_words: &str, url: Option<&str>, version: u8) -> String {
    let document = r#"{"Statement":{"Effect":"Allow","Action":"a","Principal":{"AWS":"r"}}}"#;
    let separate =
        url.map(|url| format!("aws_sqs_queue_policy.p queue_url={url} policy={document}"));
    format!(
        "aws_sqs_queue.q name=q url~https://sqs.example/1/q {own_words}\n{}\n{} x=${{aws_sqs_queue.q.url}}",
        separate.unwrap_or_default(),
        function(version).trim()
    )
}

#[test]
fn a_setting_that_moves_into_its_object_is_deleted_before_the_object_is_written() {
    for url in ["${aws_sqs_queue.q.url}", "https://sqs.example/1/q"] {
        let inline = format!("policy={}", allowing(&["b"]));
        let outcome = change(&queue("", Some(url), 1), &queue(&inline, None, 2));
        assert_eq!(short(&outcome), ["0-1 delete p", "1-2 update q", "2-3 update f"]);
        assert!(outcome.plan.order.cuts.is_empty());
    }
}

#[test]
fn a_settings_delete_passes_its_objects_update_only_if_that_is_of_tags() {
    let before = queue("tags.a=1 delay=1", Some("${aws_sqs_queue.q.url}"), 1);
    assert_eq!(
        short(&change(&before, &queue("tags.a=1 delay=2", None, 2))),
        ["0-1 delete p", "1-2 update q", "2-3 update f"]
    );
    assert_eq!(
        short(&change(&before, &queue("tags.a=2 delay=1", None, 2))),
        ["0-1 update q", "1-2 update f", "2-3 delete p"]
    );
}

#[test]
fn a_setting_never_goes_before_the_update_of_its_object() {
    // The topic runs as the role, so it would wait for a policy that names the role.
    let stack = |version: u8| {
        format!(
            r#"aws_sns_topic.t name=t feedback_role_arn=r version={version}
            aws_sns_topic_policy.p arn=${{aws_sns_topic.t.name}} policy={{"Statement":{{"Action":"a{version}","Principal":"r"}}}}"#
        )
    };
    let outcome = change(&stack(1), &stack(2));
    assert_eq!(short(&outcome), ["0-1 update t", "1-2 update p"]);
}

#[test]
fn a_setting_that_moves_with_the_same_value_is_warned_of() {
    let before = queue("policy=same", Some("${aws_sqs_queue.q.url}"), 1);
    let outcome = change(&before, &queue("policy=same", None, 1));
    assert_eq!(outcome.summaries(), ["Destroy removes a setting that should stay"]);
}

#[test]
fn a_rule_that_moves_to_another_type_is_not_removed_after_its_successor_is_made() {
    let instance =
        |n| format!("\naws_instance.i vpc_security_group_ids=g generation={n} create_first");
    let outcome = change(
        &("aws_security_group_rule.old security_group_id=g".to_owned() + &instance(1)),
        &("aws_vpc_security_group_ingress_rule.new security_group_id=g".to_owned() + &instance(2)),
    );
    assert_eq!(short(&outcome)[..2], ["0-1 delete old", "0-1 create new"]);
}

#[test]
fn a_revocation_that_blocks_the_replacement_of_its_role_is_not_put_off() {
    let before = "aws_iam_role.r name=r\n".to_owned() + &attachment("a", "p") + &function(1);
    let after = "aws_iam_role.r name=s\n".to_owned()
        + &function(1).replace("role=r", "role=${aws_iam_role.r.name}");
    assert_eq!(
        short(&change(&before, &after)),
        ["0-1 delete a", "1-2 delete r", "2-3 create r", "3-4 update f"]
    );
}

#[test]
fn a_grant_that_blocks_the_replacement_of_its_role_is_not_created_first() {
    let stack = |name: &str| {
        format!("aws_iam_role.r name={name}\n")
            + &attachment("a", name).replace("role=r", &format!("role={name}"))
    };
    assert_eq!(
        short(&change(&stack("r"), &stack("s"))),
        ["0-1 delete a", "1-2 delete r", "2-3 create r", "3-4 create a"]
    );
}

/// Whether `reader` is replaced when `source` changes and then gives the value that it gave before.
fn is_replaced(source: impl Fn(u8) -> String, reader: &str) -> bool {
    let stack =
        |version| format!("{}\n{reader} name=${{data.a.value.out}} create_first", source(version));
    let outcome = change(&stack(1), &stack(2));
    outcome.call(Verb::Create, reader.split(' ').next().unwrap()).is_some()
}

#[test]
fn a_replacement_is_made_if_it_is_for_its_effect_or_follows_another() {
    let source = |input: &'static str| {
        move |version| {
            format!("a.source {input}={version}\ndata.a.value after=a.source deferred out~same")
        }
    };
    assert!(!is_replaced(source("version"), "aws_sqs_queue.it"));
    assert!(is_replaced(source("generation"), "aws_sqs_queue.it"));
    for reader in [
        "aws_api_gateway_deployment.it",
        "aws_lambda_invocation.it",
        "aws_lambda_layer_version.it",
        "aws_sqs_queue.it triggers.redeploy=yes",
    ] {
        assert!(is_replaced(source("version"), reader), "{reader}");
    }
}

#[test]
fn a_consumer_that_was_destroyed_is_made_again_though_its_grant_fails() {
    let failing = policy("p", &["a"]).trim().to_owned() + " fails=create\n";
    let consumer = |generation| format!("{} generation={generation}", function(1).trim());
    let outcome = change(&consumer(1), &(failing + &consumer(2)));
    assert_eq!(short(&outcome), ["0-1 create p", "0-1 delete f", "1-2 create f"]);
}
