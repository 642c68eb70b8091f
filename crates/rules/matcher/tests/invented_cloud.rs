//! Shows that the matcher works for a cloud that has nothing in common with the built-in ones.
//!
//! The invented cloud Nimbus has realms that are divided into cells. Its identifiers look like
//! `//REALM/CELL/NAME`, and its policies are lists of `+verb` and `-verb` with commas between them.

use serde_json::{Value as Json, json};
use trueup_diagnostic::Sources;
use trueup_matcher::check_operator::{CheckOperator, TestedValue};
use trueup_matcher::policy::{Access, Policy, PolicyDialect, PolicyDiff, Statement};
use trueup_matcher::{Cloud, Conventions, RuleFiles, Rulebook, Scope};
use trueup_model::{InstanceAddress, Rules};
use trueup_testkit::{Outcome, World};
use trueup_value::Value;

const PACK: &str = r#"
[places]
realm = ["nimbus_vault.home"]
realm_pattern = '^realms/(.+)$'
cell = ["nimbus_*.cell"]

[kinds.vault]
scope = "cell"
patterns = ['^//(?<realm>[^/]+)/(?<cell>[^/]+)/(?<name>.+)$']
defined_by = ["nimbus_vault.name"]

[grants]
nimbus_permit = { document = "verbs", widen_up_to = 100 }

[[order]]
id = "nimbus.permits"
reason = "A job needs the permits of its vault."
match = "vault"
first = ["nimbus_permit.vault"]
then = ["nimbus_job.vault"]

[[check]]
id = "nimbus.job-names"
reason = "Nimbus refuses other names."
fix = "Rename the job."
severity = "error"
test = [{ values = ["nimbus_job.name"], must.start_with = "job-" }]
"#;

static NIMBUS: Cloud = Cloud {
    packs: &[("nimbus.toml", PACK)],
    conventions: Conventions {
        type_prefixes: &["nimbus_"],
        scopes: &[
            Scope { name: "realm", within: &[], argument: None },
            Scope { name: "cell", within: &["realm"], argument: Some("cell") },
        ],
        policy_dialect: Some(&Verbs),
        ..Conventions::NONE
    },
    checks: &[("start_with", |argument| {
        CheckOperator::with_argument(argument, |value: &mut TestedValue<'_>, start: &String| {
            if value.leaf.known_text().is_some_and(|text| !text.starts_with(start)) {
                value.fail(format!("does not start with {start}"));
            }
        })
    })],
    ..Cloud::EMPTY
};

/// Nimbus's policy dialect. Each statement holds one word of the list.
struct Verbs;

fn words(policy: &Policy) -> Vec<&str> {
    policy.statements.iter().filter_map(|it| it["word"].as_str()).collect()
}

fn policy(text: &str) -> Policy {
    let statement = |word: &str| Statement::from_iter([("word".into(), word.into())]);
    Policy { version: None, statements: text.split(',').map(statement).collect() }
}

impl PolicyDialect for Verbs {
    fn parse(&self, document: &Value) -> Option<Policy> {
        Some(policy(document.as_str()?.trim_matches('"')))
    }

    fn unreadable(&self) -> Policy {
        policy("+*")
    }

    fn compare(&self, old: &Policy, new: &Policy) -> PolicyDiff {
        let added = |old: &Policy, new: &Policy, sign: char| {
            let new = words(new).into_iter().filter(|word| !words(old).contains(word));
            let access = |verb: &str| Access {
                actions: vec![verb.into()],
                resources: vec!["*".into()],
                is_assumed: false,
            };
            new.filter_map(|word| word.strip_prefix(sign)).map(access).collect()
        };
        PolicyDiff {
            allows_added: added(old, new, '+'),
            allows_removed: added(new, old, '+'),
            denials_added: added(old, new, '-'),
            denials_removed: added(new, old, '-'),
        }
    }

    fn are_equivalent(&self, old: &str, new: &str) -> bool {
        let diff = self.compare(&policy(old), &policy(new));
        !diff.gains() && !diff.loses()
    }

    fn union(&self, old: Policy, mut new: Policy) -> Result<Policy, &'static str> {
        new.merge(old);
        let denies = words(&new).iter().any(|word| word.starts_with('-'));
        if denies { Err("it forbids a verb") } else { Ok(new) }
    }

    fn to_json(&self, policy: Policy) -> Json {
        json!(words(&policy).join(","))
    }

    fn allowed_principals(&self, _: &Policy) -> Vec<String> {
        Vec::new()
    }

    fn may_apply_to(&self, _: &Statement, _: &dyn Fn(&str) -> bool) -> bool {
        true
    }

    fn is_only_for_services(&self, _: &Statement) -> bool {
        false
    }

    fn service<'a>(&self, action: &'a str) -> &'a str {
        action
    }
}

fn load(pack: &str) -> Result<Rulebook, String> {
    let files = [("trueup.toml".into(), "packs = ['p']".into()), ("p".into(), pack.into())];
    let loaded =
        Rulebook::load(&[&NIMBUS], &RuleFiles { files: files.into() }, &Sources::default());
    loaded.map_err(|problems| problems[0].detail.to_string())
}

fn apply(before: &str, after: &str) -> Outcome {
    World::with(Some(&load("").unwrap()), before).apply(after)
}

fn called(outcome: &Outcome) -> Vec<&str> {
    outcome.calls.iter().map(|call| &*call.address).collect()
}

#[test]
fn names_match_only_within_the_clouds_own_scopes() {
    for (vault, waits) in [
        ("vault=v cell=c1", true),
        ("vault=//north/c1/v cell=c2", true),
        ("vault=v", true),
        ("vault=v cell=c2", false),
        ("vault=//north/c2/v cell=c1", false),
        ("vault=//south/c1/v cell=c1", false),
    ] {
        let stack = format!(
            "nimbus_vault.v name=v cell=c1 home=realms/north
            nimbus_permit.p vault=v cell=c1 verbs=+read
            nimbus_job.j {vault}"
        );
        assert_eq!(!apply("", &stack).plan.order.inferred.is_empty(), waits, "{vault}");
    }
}

#[test]
fn the_clouds_own_dialect_decides_what_is_a_grant_and_what_is_a_revocation() {
    let stack = |verbs: &str, version: u8| {
        format!("nimbus_permit.p vault=v verbs={verbs}\nnimbus_job.j vault=v version={version}")
    };
    let (permit, job) = ("nimbus_permit.p", "nimbus_job.j");
    for (old, new, calls) in [
        ("+read", "+read,+write", &[permit, job][..]),
        ("+read,+write", "+read", &[job, permit]),
        ("+read", "+read,-write", &[job, permit]),
        ("+read", "+write", &[permit, job, permit]),
    ] {
        assert_eq!(called(&apply(&stack(old, 1), &stack(new, 2))), calls, "{old} to {new}");
    }

    let resource = permit.parse::<InstanceAddress>().unwrap().resource;
    let [old, new] = ["+read", "+write"].map(|it| Value::object([("verbs", it.into())]));
    let interim = load("").unwrap().widen(&resource, &old, &new).unwrap();
    assert_eq!(words(&Verbs.parse(&interim.get("verbs").unwrap()).unwrap()), ["+write", "+read"]);

    let outcome = apply(&stack("+read,-erase", 1), &stack("+write,-erase", 2));
    assert!(outcome.diagnostics.iter().any(|it| it.detail.contains("it forbids a verb")));
}

#[test]
fn a_check_can_use_the_clouds_own_operator() {
    assert!(!apply("", "nimbus_job.j name=job-a").plan.errored);
    let plan = apply("", "nimbus_job.j name=a").plan;
    assert!(plan.errored && plan.inspection.violations[0].message.contains("start with job-"));
}

#[test]
fn a_pack_can_name_only_the_scopes_and_operators_that_a_cloud_supplies() {
    let check = |must: &str| {
        format!("[[check]]\nid='x'\nreason='y'\nfix='z'\ntest=[{{values=['a_b.c'], {must}}}]")
    };
    for (pack, expected) in [
        ("kinds.k.scope = 'region'".into(), "No scope is named \"region\""),
        ("places.account = ['a_b.c']".into(), "No scope is named \"account\""),
        ("places.cell = 3".into(), "expected a sequence"),
        (check("must.trust = 'x'"), "`match_hash`, `start_with`"),
        (check("must = 'start_with'"), "needs an argument"),
        (check("must.start_with = 3"), "expected a string"),
    ] {
        let detail = load(&pack).err().unwrap();
        assert!(detail.contains(expected), "{detail}");
    }
}
