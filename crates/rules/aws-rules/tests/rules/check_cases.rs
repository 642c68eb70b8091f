//! Runs each built-in check on a stack that it must report, and on near misses that it must not.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use trueup_matcher::Rulebook;
use trueup_model::Violation;
use trueup_testkit::World;

use super::{ids_of_rules_with, with_checks};

const TEXTS: [(&str, &str); 7] = [
    ("<AUTH>", "kubernetes_config_map.a metadata.name=aws-auth metadata.namespace=kube-system"),
    ("<ARN>", "arn:aws:iam::111111111111:role/r"),
    ("<ALL>", r#""Effect":"Allow","Action":"*","Resource":"*""#),
    (
        "<TRUST>",
        r#"{"Statement":{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"#,
    ),
    ("<EDGE FUNCTION>", "aws_lambda_function.f function_name=f publish=true qualified_arn~f:1"),
    ("<EDGE>", "<DISTRIBUTION>${aws_lambda_function.f.qualified_arn}"),
    (
        "<DISTRIBUTION>",
        "aws_cloudfront_distribution.d default_cache_behavior.lambda_function_association.lambda_arn=",
    ),
];

pub(super) fn expanded(stack: &str) -> String {
    let stack = TEXTS.iter().fold(stack.to_owned(), |all, (name, text)| all.replace(name, text));
    [48, 6075]
        .iter()
        .fold(stack, |all, count| all.replace(&format!("<{count}>"), &"a".repeat(*count)))
}

fn write_packages(dir: &Path) {
    std::fs::write(dir.join("empty"), "").unwrap();
    let mut zip = zip::ZipWriter::new(std::fs::File::create(dir.join("f.zip")).unwrap());
    for name in ["src/main.mjs", "app/main.py"] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(b"code").unwrap();
    }
    zip.finish().unwrap();
}

fn found(rules: &Rulebook, stack: &str, rule: &str) -> Vec<Violation> {
    let outcome = World::new(Some(rules)).apply(stack);
    let all = outcome.plan.inspection.violations;
    assert_eq!(outcome.plan.errored, all.iter().any(|it| it.is_error), "{stack}");
    assert!(!outcome.plan.errored || outcome.calls.is_empty(), "{stack}");
    all.into_iter().filter(|it| *it.rule == *rule).collect()
}

/// Returns the case's rule, and adds what went wrong to `failures`.
fn run<'c>(rules: &Rulebook, case: &'c str, dir: &Path, failures: &mut Vec<String>) -> &'c str {
    let (heading, body) = case.split_once('\n').unwrap();
    let (verdict, words) = heading.split_once(": ").unwrap();
    let (severity, rule) = verdict.split_once(' ').unwrap();
    let (edits, stack): (Vec<_>, Vec<_>) = body.lines().partition(|line| line.contains(" =>"));
    let stack = expanded(&stack.join("\n")).replace("<DIR>", dir.to_str().unwrap());
    let all = found(rules, &stack, rule);
    if !all.iter().any(|it| it.message.contains(words) && it.is_error == (severity == "error")) {
        failures.push(format!("{heading}\n  {all:?}"));
    }
    assert!(edits.iter().any(|edit| edit.starts_with("spared")), "{heading} has no near miss");
    for edit in edits {
        let (expected, change) = edit.split_once(' ').unwrap();
        let (old, new) = change.split_once(" =>").unwrap();
        assert!(stack.contains(old), "{heading}: {edit}");
        let all = found(rules, &stack.replacen(old, &new.trim().replace("\\n", "\n"), 1), rule);
        if all.is_empty() != (expected == "spared") || all.iter().any(|it| it.is_error) {
            failures.push(format!("{heading}\n  {edit}\n  {all:?}"));
        }
    }
    rule
}

#[test]
fn every_check_fires_and_spares_a_near_miss() {
    let (rules, dir, mut failures) = (with_checks(), tempfile::tempdir().unwrap(), Vec::new());
    write_packages(dir.path());
    let cases = include_str!("check_cases.txt").split("\n\n").skip(1);
    let tested: BTreeSet<&str> =
        cases.map(|it| run(&rules, it, dir.path(), &mut failures)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(tested, ids_of_rules_with(&["reads"]).iter().map(String::as_str).collect());
}
