//! The cases in `cases/`, each given to both trueup and OpenTofu.
//!
//! A blank line separates the cases, and a case's first line is its name. Each further line is
//! `FILE: TEXT`, where `;` stands for a line break, or one of these:
//!
//! - `option: OPTION`, for the command line;
//! - `says: SUMMARIES`, sorted and without repeats, with warnings in parentheses;
//! - `tofu: SUMMARIES`, where OpenTofu's differ, or `tofu: not asked` where it would go online.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::support::Project;

fn summaries<'a>(all: impl Iterator<Item = (bool, &'a str)>) -> String {
    let all = all.map(|(is_error, it)| if is_error { it.into() } else { format!("({it})") });
    let joined = Vec::from_iter(all.collect::<BTreeSet<String>>()).join(" | ");
    if joined.is_empty() { "nothing".into() } else { joined }
}

fn ours(project: &Project) -> String {
    let problems = project.load().problems;
    for problem in problems.iter() {
        assert!(problem.hint.is_some(), "{problem:?}");
    }
    summaries(problems.iter().map(|it| (it.is_error(), it.summary.as_str())))
}

fn theirs(project: &Project, has_modules: bool) -> String {
    let run = |command: &[&str]| {
        let options = project.arguments.iter().map(String::as_str);
        project.try_tofu(&command.iter().copied().chain(options).collect::<Vec<_>>())
    };
    let failed = has_modules.then(|| run(&["get", "-json"])).filter(|(succeeded, _)| !succeeded);
    let (_, output) = failed.unwrap_or_else(|| run(&["plan", "-json", "-input=false"]));
    let lines: Vec<Json> = output.lines().filter_map(|line| line.parse().ok()).collect();
    let found = lines.iter().map(|line| &line["diagnostic"]);
    summaries(found.filter_map(|it| Some((it["severity"] == "error", it["summary"].as_str()?))))
}

fn check(cases: &str) {
    let mut wrong = String::new();
    for case in cases.split("\n\n") {
        let (name, lines) = case.split_once('\n').unwrap();
        let (mut project, mut says, mut tofu) = (Project::new::<&str>(&[]), "", None);
        for line in lines.lines() {
            match line.split_once(": ").unwrap() {
                ("says", text) => says = text,
                ("tofu", text) => tofu = Some(text),
                ("option", text) => project.arguments.push(text.into()),
                (path, text) => project.write(path, text.replace(';', "\n")),
            }
        }
        let ours = ours(&project);
        let theirs = match tofu {
            Some(text @ "not asked") => text.into(),
            _ => theirs(&project, lines.contains("module \"")),
        };
        if ours != says || theirs != tofu.unwrap_or(says) {
            wrong += &format!("{name}\nsays: {ours}\ntofu: {theirs}\n\n");
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn blocks() {
    check(include_str!("cases/blocks.txt"));
}

#[test]
fn modules_and_providers() {
    check(include_str!("cases/modules.txt"));
}

#[test]
fn settings_overrides_and_variables() {
    check(include_str!("cases/settings.txt"));
}
