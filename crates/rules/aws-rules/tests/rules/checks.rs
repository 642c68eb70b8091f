//! Tests when checks run, how severe their findings are, how they hide secrets, and a project's own
//! checks.

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_matcher::{RuleFiles, Rulebook};
use trueup_model::rules::RuleSubject;
use trueup_model::{
    Action, CheckStage, InstanceAddress, ProviderAddress, ProviderSource, Rules, Violation,
};
use trueup_testkit::{Outcome, Verb, World};
use trueup_value::{Encoding, Marks, Origin, Path, Shape, Type, Unknown, Value};

use super::check_cases::expanded;
use super::with_checks;

const AT_PLAN: CheckStage = CheckStage::Plan { runs_commands: false };
const BAD_MAP: &str = r#"<AUTH> data.mapRoles=[{"rolearn":"<ARN>","groups":"g"}]"#;
const PACK: &str = r#"
[[check]]
id = "acme.disks"
reason = "Disks are small, and have an owner."
fix = "Ask the storage team."
severity = "error"
test = [
  { values = ["acme_disk.size unless tier ~ ^big$"], must.be_at_most = 100 },
  { values = ["acme_disk.tags.owner"], must = "be_set" },
  { values = ["acme_disk.tags.owner"], must.match = '^team-' },
]
"#;

fn with_pack(settings: &str, pack: &str) -> Result<Rulebook, Diagnostics> {
    let files =
        [("trueup.toml", format!("packs = ['p.toml']\n{settings}")), ("p.toml", pack.into())];
    let project = RuleFiles { files: files.map(|(name, text)| (name.to_owned(), text)).into() };
    trueup_builtin_rules::load(&project, &Sources::default())
}

/// Whether each finding of the plan is an error.
fn severities(outcome: &Outcome) -> Vec<bool> {
    outcome.plan.inspection.violations.iter().map(|it| it.is_error).collect()
}

#[test]
fn what_does_not_change_is_never_an_error() {
    let rules = with_checks();
    let again = |stack: &str, added: &str| {
        let stack = expanded(stack);
        severities(&World::with(Some(&rules), &stack).apply(&(stack + added)))
    };
    assert_eq!(again(BAD_MAP, ""), [false]);
    assert_eq!(again(BAD_MAP, " data.mapUsers=[]"), [false]);
    assert_eq!(again("aws_iam_policy.p policy={}", " tags.a=b"), [false; 0]);
    assert_eq!(again("aws_lambda_function.f filename=gone.zip", " timeout=9"), [false; 0]);
    assert_eq!(again("aws_lambda_function.f filename=gone.zip", " source_code_hash=2"), [false]);
    assert_eq!(again("aws_iam_role.a name=r\naws_iam_role.b name=r", ""), [false]);
    assert_eq!(again("aws_iam_role.b name=r", "\naws_iam_role.a name=r"), [true]);
}

#[test]
fn a_destroy_is_not_checked() {
    let (rules, stack) = (with_checks(), expanded(BAD_MAP));
    assert_eq!(World::with(Some(&rules), &stack).destroy(&stack).summaries(), [""; 0]);
}

/// Asserts that the plan passes, and that the last resource of the stack is refused before its
/// call.
fn refused_late(stack: &str, summary: &str) {
    let outcome = World::new(Some(&with_checks())).apply(&expanded(stack));
    let last = outcome.plan.changes.iter().find(|it| it.address.to_string().ends_with(".last"));
    assert!(!outcome.plan.errored && !outcome.calls.is_empty());
    assert!(outcome.call(Verb::Create, &last.unwrap().address.to_string()).is_none());
    assert!(outcome.summaries().contains(&summary), "{:?}", outcome.diagnostics);
}

#[test]
fn final_values_are_checked_before_the_call() {
    refused_late(
        "x_y.z out~{}\naws_iam_policy.last policy=${x_y.z.out}",
        "Malformed policy document",
    );
    refused_late(
        "archive_file.z\naws_lambda_function.last filename=gone.zip",
        "File to upload is missing",
    );
}

#[test]
fn the_final_values_of_what_a_resource_uses_are_checked_before_its_call() {
    refused_late(
        r#"x_y.z out~<TRUST>"ec2.amazonaws.com"}}}
        aws_iam_role.r name=r arn~<ARN> assume_role_policy=${x_y.z.out}
        aws_lambda_function.last role=${aws_iam_role.r.arn}"#,
        "Role does not trust its service",
    );
    refused_late(
        "x_y.z out~31
        aws_sqs_queue.q name=q arn~arn:aws:sqs:r:1:q
        aws_lambda_function.f function_name=f timeout=${x_y.z.out}
        aws_lambda_event_source_mapping.last event_source_arn=${aws_sqs_queue.q.arn} function_name=${aws_lambda_function.f.function_name}",
        "Queue's visibility timeout is too short",
    );
}

const LATE_BAD_MAP: &str = r#"x_y.z out~[{"rolearn":"<ARN>","groups":"g"}]
    <AUTH> data.mapRoles=${x_y.z.out} generation=2"#;

#[test]
fn a_late_error_fails_the_run_but_leaves_no_replaced_object_deleted() {
    let rules = with_checks();
    let creates = |old: &str, new: &str, address: &str| {
        let outcome = World::with(Some(&rules), &expanded(old)).apply(&expanded(new));
        assert_eq!(outcome.summaries(), ["Malformed aws-auth mapping"]);
        assert!(outcome.diagnostics.has_errors());
        outcome.call(Verb::Create, address).is_some()
    };
    let (old, map) = ("<AUTH> generation=1", "kubernetes_config_map.a");
    assert!(creates(old, LATE_BAD_MAP, map));
    let nodes = |name| format!("\nx_y.nodes name={name} after={map}");
    assert!(creates("x_y.nodes name=a", &(LATE_BAD_MAP.to_owned() + &nodes("b")), "x_y.nodes"));
    // Nothing is deleted yet, so the call is held back.
    assert!(!creates(old, &format!("{LATE_BAD_MAP} create_first"), map));
}

#[test]
fn a_late_error_in_a_grant_leaves_no_replaced_consumer_deleted() {
    let rules = with_checks();
    let stack = "x_y.z out~{}
        aws_iam_role_policy.p role=r policy=${x_y.z.out}
        aws_lambda_function.f role=r function_name=new";
    let old = "aws_lambda_function.f role=r function_name=old";
    let outcome = World::with(Some(&rules), old).apply(stack);
    assert_eq!(outcome.summaries(), ["Malformed policy document"]);
    let is_made = |verb| outcome.call(verb, "aws_lambda_function.f").is_some();
    assert!(is_made(Verb::Delete) && is_made(Verb::Create), "{:?}", outcome.timeline());
}

#[test]
fn a_replacement_that_waits_for_its_inputs_is_checked_before_its_delete() {
    let rules = with_checks();
    let stack = "data.x_y.z deferred id~other out~{}
        aws_iam_policy.p name=${data.x_y.z.id} policy=${data.x_y.z.out}";
    let outcome = World::with(Some(&rules), "aws_iam_policy.p name=p policy=old").apply(stack);
    assert_eq!(outcome.summaries(), ["Malformed policy document"]);
    assert!(outcome.call(Verb::Delete, "aws_iam_policy.p").is_none());
}

#[test]
fn an_unknown_that_may_be_empty_is_judged_by_its_final_value() {
    let stack = |layer: &str| {
        let edge = "<EDGE FUNCTION> arn~f layers=${x_y.z.out}\n<EDGE>";
        let stack = expanded(&format!("x_y.z out~{layer}\n{edge}"));
        let outcome = World::new(Some(&with_checks())).apply(&stack);
        (severities(&outcome), outcome.diagnostics.has_errors())
    };
    assert_eq!(stack(""), (vec![false], false));
    assert_eq!(stack("layer"), (vec![false], true));
}

#[test]
fn a_warning_is_given_once() {
    let stack = expanded(r#"<AUTH> data.mapRoles=[{"rolearn":"<ARN>","group":[]}] after=x_y.z"#);
    let outcome = World::new(Some(&with_checks())).apply(&format!("x_y.z\n{stack}"));
    assert_eq!((outcome.summaries(), outcome.calls.len()), (vec!["Misspelling in aws-auth"], 2));
}

#[test]
fn a_project_states_checks_as_data_and_switches_them_off() {
    let messages = |settings, stack| {
        let rules = with_pack(settings, PACK).unwrap_or_else(|it| panic!("{it:?}"));
        let found = World::new(Some(&rules)).apply(stack).plan.inspection.violations;
        Vec::from_iter(found.iter().map(|it| it.diagnostic().detail.clone()))
    };
    let [size, owner] = &messages("", "acme_disk.d size=101")[..] else { panic!() };
    assert!(size.starts_with("size of acme_disk.d is 101, and must be at most 100. Disks are"));
    assert!(size.contains(r#"off = ["acme.disks"]"#) && owner.starts_with("tags.owner of"));
    assert_eq!(messages("", "acme_disk.d size=101 tier=big tags.owner=team-a"), [""; 0]);
    assert_eq!(messages("", "acme_disk.d tags.owner=me").len(), 1);
    assert_eq!(messages("off = ['acme.disks']", "acme_disk.d size=101"), [""; 0]);
}

#[test]
fn a_mistake_in_a_check_is_reported() {
    for (old, new, words) in [
        ("be_at_most", "be_below", "be_below"),
        ("^team-", "(", "not a valid regular expression"),
        ("acme_disk.size", "acme_disk", "as `TYPE.ATTRIBUTE`"),
        ("must.match", "used_by = ['acme_vm.disk'], must.match", "needs `match`"),
    ] {
        let problems = with_pack("", &PACK.replace(old, new)).err().unwrap();
        assert!(problems[0].detail.contains(words) && problems[0].span.is_some(), "{problems:?}");
    }
}

fn about_map_roles(map_roles: Value) -> Vec<Violation> {
    about_data(Value::map(Type::String, [("mapRoles", map_roles)]))
}

fn about_data(data: Value) -> Vec<Violation> {
    let metadata = [("name", "aws-auth".into()), ("namespace", "kube-system".into())];
    let config = Value::object([("metadata", Value::object(metadata)), ("data", data)]);
    let address = "kubernetes_config_map_v1_data.a".parse().unwrap();
    let provider = ProviderAddress::default_for(ProviderSource::implied("kubernetes"));
    with_checks().inspect(&[created(&address, &provider, 0, &config)], AT_PLAN).violations
}

fn created<'a>(
    address: &'a InstanceAddress,
    provider: &'a ProviderAddress,
    origin: u32,
    config: &'a Value,
) -> RuleSubject<'a> {
    let (action, origin) = (Action::Create, Some(Origin(origin)));
    let prior = Box::leak(Box::new(Value::null(Type::Dynamic)));
    RuleSubject {
        address,
        provider,
        settings: None,
        action,
        origin,
        prior,
        planned: config,
        config,
    }
}

fn unknown(shape: Shape) -> Value {
    Unknown { shape, ..Unknown::new(Type::String) }.into()
}

#[test]
fn an_encoded_structure_is_read_around_its_unknowns() {
    let paths = |groups: Value| {
        let entry = Value::object([("rolearn", Value::unknown(Type::String)), ("groups", groups)]);
        let found = about_map_roles(unknown(Shape::Encoded(Encoding::Yaml, Value::tuple([entry]))));
        Vec::from_iter(found.iter().map(|it| it.path.to_string()))
    };
    assert_eq!(paths("g".into()), ["data.mapRoles[0].groups"]);
    assert_eq!(paths(Value::unknown(Type::list(Type::String))), [""; 0]);
}

#[test]
fn yaml_that_cannot_be_read_for_sure_is_no_error() {
    let rest = Value::unknown(Type::String);
    let template = unknown(Shape::Template(vec!["- username: a\n  groups: ".into(), rest]));
    let deep = "[".repeat(5000);
    let texts =
        ["- &a {rolearn: 'arn:a'}\n- <<: *a\n- *a", "# none", " ", "- a: b\n c", &deep, "\u{1}"];
    for value in texts.map(Value::from).into_iter().chain([template]) {
        assert!(about_map_roles(value.clone()).iter().all(|it| !it.is_error), "{value:?}");
    }
}

#[test]
fn a_sensitive_value_stays_out_of_findings() {
    let text = "- {rolearn: 'arn:aws:iam::1:role/hush/r', username: '{{hush}}', groupz: []}\n- {rol_arn: hush}";
    assert!(format!("{:?}", about_map_roles(text.into())).contains("hush"));
    let found =
        about_data(Value::object([("mapRoles", text.into())]).with_marks(&Marks::sensitive()));
    assert!(found.len() == 4 && found.iter().all(|it| it.diagnostic().hides_source), "{found:?}");
    assert!(["hush", "groupz", "rol_arn"].iter().all(|it| !format!("{found:?}").contains(it)));
}

#[test]
fn names_computed_from_one_unknown_are_not_taken_to_be_equal() {
    let addresses =
        ["aws_s3_bucket.a", "aws_s3_bucket.b", "aws_s3_bucket_policy.a", "aws_s3_bucket_policy.b"];
    let addresses = addresses.map(|it| it.parse().unwrap());
    let provider = ProviderAddress::default_for(ProviderSource::implied("aws"));
    let computed = || Value::unknown(Type::String).with_marks(&Marks::from_origin(Origin(9)));
    let id_of = |bucket| unknown(Shape::Attribute(Origin(bucket), Path::attribute("id")));
    let clashes = |second_bucket| {
        let names = [computed(), computed(), id_of(0), id_of(second_bucket)];
        let configs = names.map(|name| Value::object([("bucket", name)]));
        let subjects = (0..4).map(|at| created(&addresses[at], &provider, at as u32, &configs[at]));
        with_checks().inspect(&Vec::from_iter(subjects), AT_PLAN).violations.len()
    };
    assert_eq!((clashes(1), clashes(0)), (0, 1));
}

#[test]
fn names_that_the_provider_makes_up_are_not_taken_to_be_equal() {
    let addresses = ["aws_security_group.a", "aws_security_group.b"].map(|it| it.parse().unwrap());
    let provider = ProviderAddress::default_for(ProviderSource::implied("aws"));
    let group = |name: Value| Value::object([("vpc_id", "vpc-1".into()), ("name", name)]);
    let clashes = |config: Value, planned: Value| {
        let (config, planned) = (group(config), group(planned));
        let subject = |at: usize| RuleSubject {
            planned: &planned,
            ..created(&addresses[at], &provider, at as u32, &config)
        };
        with_checks().inspect(&[subject(0), subject(1)], AT_PLAN).violations.len()
    };
    assert_eq!(clashes("".into(), Value::unknown(Type::String)), 0);
    assert_eq!(clashes("web".into(), "web".into()), 1);
}
