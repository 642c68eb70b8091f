//! Tests the drift that shows only when several resources are looked at together.

use serde_json::{Value as Json, json};
use trueup_model::drift::{Baseline, Review, ReviewContext};
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, ProviderAddress, ProviderSource, Rules};
use trueup_value::Path;

use super::{Object, TempFile, rules, sha256, with};

fn review(objects: &[Object]) -> Review {
    let (rules, provider) =
        (rules(""), ProviderAddress::default_for(ProviderSource::implied("aws")));
    let objects: Vec<_> = objects.iter().filter(|it| rules.reviews(&it.address.resource)).collect();
    let subjects = objects.iter().map(|it| RuleSubject {
        address: &it.address,
        provider: &provider,
        settings: None,
        action: if it.prior == it.planned { Action::NoOp } else { Action::Update },
        origin: None,
        prior: &it.prior,
        planned: &it.planned,
        config: &it.config,
    });
    let backgrounds = objects
        .iter()
        .map(|it| ReviewContext { ignored: &it.ignored, baseline: it.baseline.as_ref() });
    rules.review(&subjects.collect::<Vec<_>>(), &backgrounds.collect::<Vec<_>>())
}

fn settled(type_name: &str, prior: Json) -> Object {
    Object::new(type_name, &prior, &json!({}))
}

fn added(objects: &[Object]) -> Vec<String> {
    review(objects).findings.into_iter().flat_map(|it| it.members).collect()
}

fn role() -> Object {
    let inline = json!([{"name": "own"}, {"name": "hotfix"}]);
    let prior =
        json!({"name": "r", "managed_policy_arns": ["a", "b", "c"], "inline_policy": inline});
    settled("aws_iam_role", prior)
}

#[test]
fn what_the_configuration_gives_a_role_is_subtracted() {
    let objects = [
        role(),
        settled("aws_iam_role_policy_attachment", json!({"role": "r", "policy_arn": "a"})),
        settled("aws_iam_policy_attachment", json!({"roles": ["x", "R"], "policy_arn": "b"})),
        settled("aws_iam_role_policy_attachment", json!({"role": "other", "policy_arn": "c"})),
        settled("aws_iam_role_policy", json!({"role": "r", "name": "own"})),
    ];
    assert_eq!(added(&objects), ["c", "hotfix"]);
}

#[test]
fn a_list_that_is_enforced_or_ignored_is_not_reported() {
    let exclusive = settled("aws_iam_role_policies_exclusive", json!({"role_name": "r"}));
    assert_eq!(added(&[role(), exclusive]), ["a", "b", "c"]);
    assert_eq!(
        added(&[role().ignoring(Path::attribute("managed_policy_arns"))]),
        ["hotfix", "own"]
    );
    assert!(added(&[Object { config: role().prior, ..role() }]).is_empty());
}

#[test]
fn firewall_rules_match_however_they_are_grouped_and_spelt() {
    let ingress = json!([
        {"protocol": "tcp", "from_port": 1, "to_port": 2, "cidr_blocks": ["10.0.0.0/8", "0.0.0.0/0"]},
        {"protocol": "-1", "from_port": 0, "to_port": 0, "self": true, "security_groups": ["123/sg-2"]},
        {"protocol": "udp", "from_port": 53, "to_port": 53, "ipv6_cidr_blocks": ["2001:db8::/32"]},
    ]);
    let rule =
        |type_name, terms| settled(type_name, with(&json!({"security_group_id": "sg-1"}), terms));
    let (old, new) = ("aws_security_group_rule", "aws_vpc_security_group_ingress_rule");
    let tcp = json!({"protocol": "6", "from_port": 1, "to_port": 2});
    let objects = [
        settled("aws_security_group", json!({"id": "sg-1", "ingress": ingress})),
        rule(old, with(&tcp, json!({"type": "ingress", "cidr_blocks": ["10.0.0.0/8"]}))),
        rule(old, with(&tcp, json!({"type": "egress", "cidr_blocks": ["0.0.0.0/0"]}))),
        rule(
            old,
            json!({"type": "ingress", "protocol": "all", "to_port": 9, "source_security_group_id": "sg-2"}),
        ),
        rule(new, json!({"ip_protocol": "-1", "referenced_security_group_id": "sg-1"})),
        rule(
            new,
            json!({"ip_protocol": "UDP", "from_port": 53, "to_port": 53, "cidr_ipv6": "2001:0DB8:0::/32"}),
        ),
    ];
    assert_eq!(added(&objects), ["tcp 1-2 0.0.0.0/0"]);
}

fn rules_that_report(function: &Json, source: Object) -> Vec<String> {
    let findings = review(&[settled("aws_lambda_function", function.clone()), source]).findings;
    findings.iter().map(|it| it.rule.to_string()).collect()
}

#[test]
fn a_moved_tag_is_reported() {
    let uri = "123456789012.dkr.ecr.us-east-1.amazonaws.com/team/app:live";
    let function =
        json!({"package_type": "Image", "image_uri": uri, "code_sha256": "a".repeat(64)});
    let beside = |tag, digit: &str| {
        let digest = format!("sha256:{}", digit.repeat(64));
        let image =
            json!({"repository_name": "team/app", "image_tag": tag, "image_digest": digest});
        rules_that_report(&function, settled("data.aws_ecr_image", image))
    };
    assert_eq!(beside("live", "b"), ["aws.drift.moved-tag"]);
    assert!(beside("live", "a").is_empty() && beside("next", "b").is_empty());
}

#[test]
fn a_replaced_package_is_reported() {
    let (live, time) = (sha256(b"old"), "2026-02-01T10:00:00.000+0000");
    let function =
        json!({"s3_bucket": "b", "s3_key": "k", "code_sha256": live, "last_modified": time});
    let object = |terms| with(&json!({"bucket": "b", "key": "k", "etag": ""}), terms);
    let read = |terms| settled("data.aws_s3_object", object(terms));
    let later = json!({"last_modified": "Sun, 01 Feb 2026 10:00:01 GMT"});
    let temp = TempFile::holding(b"a");
    let managed =
        object(json!({"source": temp.path(), "etag": "0cc175b9c0f1b6a831c399e269772661"}));
    let cases = [
        (read(later.clone()), true),
        (read(json!({"last_modified": "Sat, 31 Jan 2026 11:00:00 GMT"})), false),
        (read(with(&later, json!({"checksum_sha256": live}))), false),
        (read(json!({"checksum_sha256": sha256(b"new")})), true),
        (settled("aws_s3_object", managed.clone()), true),
        (settled("aws_s3_object", with(&managed, json!({"etag": "of another file"}))), false),
        (Object::new("aws_s3_object", &object(json!({})), &json!({"etag": "new"})), true),
    ];
    for (at, (source, is_replaced)) in cases.into_iter().enumerate() {
        assert_eq!(rules_that_report(&function, source).len(), usize::from(is_replaced), "{at}");
    }
    let pinned = with(&function, json!({"s3_object_version": "1"}));
    assert!(rules_that_report(&pinned, read(later)).is_empty());
}

#[test]
fn what_cannot_be_seen_is_named_for_the_objects_that_have_it() {
    let objects = [
        settled("aws_db_instance", json!({})),
        settled("aws_lambda_function", json!({"image_uri": "app@sha256:0", "s3_key": null})),
    ];
    let rules: Vec<_> = review(&objects).unobserved.iter().map(|it| it.rule.to_string()).collect();
    assert_eq!(rules, ["aws.unobserved.password"]);
}

#[test]
fn the_version_that_was_deployed_outweighs_the_times() {
    let beside = |deployed: Option<&str>, time| {
        let prior =
            json!({"s3_bucket": "b", "s3_key": "k", "code_sha256": "x", "last_modified": time});
        let baseline = Some(Baseline { source: deployed.map(Into::into), ..Baseline::default() });
        let object = json!({"bucket": "b", "key": "k", "etag": "2", "last_modified": "2026-01-02T00:00:00Z"});
        let function = Object { baseline, ..settled("aws_lambda_function", prior) };
        let review = review(&[function, settled("data.aws_s3_object", object)]);
        (review.findings.len(), review.sources.len())
    };
    let (earlier, later) = ("2026-01-01T00:00:00Z", "2026-01-03T00:00:00Z");
    assert_eq!([beside(Some("1"), later), beside(None, earlier)], [(1, 0); 2]);
    assert_eq!([beside(Some("2"), earlier), beside(None, later)], [(0, 1); 2]);
}
