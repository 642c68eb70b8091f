//! Compares syntax and layout with the OpenTofu binary. The values of expressions are compared in
//! the functions crate.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use trueup_diagnostic::Sources;
use trueup_value::{Value, json};

use super::generate::Generator;
use super::{body, try_body, without_problems};
use crate::FixedSchema;

/// What `tofu` prints, and whether it succeeds, in a folder whose `main.tf` is `configuration`.
fn tofu(arguments: &[&str], configuration: &[u8], input: &str) -> (String, bool) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.tf"), configuration).unwrap();
    tofu_in(folder.path(), arguments, input)
}

fn tofu_in(folder: &Path, arguments: &[&str], input: &str) -> (String, bool) {
    let tools = std::env::var_os("TRUEUP_TOOLS").expect("TRUEUP_TOOLS is unset: run scripts/test");
    std::fs::write(folder.join("input"), input).unwrap();
    let output = Command::new(PathBuf::from(tools).join("env/bin/tofu"))
        .args(arguments)
        .arg("-no-color")
        .current_dir(folder)
        .stdin(Stdio::from(std::fs::File::open(folder.join("input")).unwrap()))
        .output()
        .unwrap();
    (
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        output.status.success(),
    )
}

#[test]
fn heredocs_agree_with_either_line_end() {
    let unix = include_str!("oracle/heredocs.tf");
    for text in [unix.to_owned(), unix.replace('\n', "\r\n")] {
        let schema = FixedSchema { blocks: &[("locals", &[])], ..FixedSchema::EMPTY };
        let locals = without_problems(|problems| {
            body(&text).content(&schema, problems).blocks[0].body.just_attributes(problems)
        });
        let names: String = locals.iter().map(|local| format!("local.{}, ", local.name)).collect();
        let (printed, _) = tofu(&["console"], text.as_bytes(), &format!("jsonencode([{names}])"));
        let printed = printed.lines().next().unwrap();
        let theirs = json::implied(json::implied(printed).unwrap().as_str().unwrap()).unwrap();
        assert_eq!(Value::tuple(locals.iter().map(|local| local.expr.constant().unwrap())), theirs);
    }
}

#[test]
fn the_same_files_are_refused() {
    let files = [
        "a = 1",
        "a { b = 1 }",
        "a {}",
        "a { b = 1\n}",
        "a {\nb = 1 }",
        "a { b {} }",
        "a {} b {}",
        "a { b = 1, c = 2 }",
        "a\n{\n}",
        "a = 1,",
        "a = 1\na = 2",
        "\"a\" = 1",
        "a = 1 +\n2",
        "a = (1 +\n2)",
        "a = \"x\ny\"",
        "a = \"${\n1\n}\"",
        "a = <<E\nx\nE",
        "a = <<E \nx\nE\n",
        "a = [<<E\nx\nE\n]",
        "a = 1 /* x",
        "a = 1\rb = 2",
        "a = <<E\nx\ry\nE\n",
        "a = b.0.1",
        "a = b . c",
        "a = {\nb = 1\n, c = 2}",
        "a = {b\n= 1}",
        "a = f(1...,)",
        "a = f(...)",
        "a = p :: q :: f()",
        "a = p::q",
        "a = b[*\n]",
        "a = b[\n*]",
        "a \"${b}\" {}",
        "a b \"c\" {}",
        "a-b_c = é1",
        "a = b.1e2",
        "a = {\nfor k in b : k => 1\n}",
        "a = [for k in b : k...]",
        "a = 1\n\u{feff}b = 2",
        "a = 1.",
    ];
    for text in files {
        let mut problems = Default::default();
        try_body(text, &mut problems);
        assert_eq!(
            problems.is_empty(),
            tofu(&["fmt"], text.as_bytes(), "").1,
            "{text:?}: {problems:?}"
        );
    }
}

#[test]
fn layout_agrees() {
    let sample = include_str!("oracle/unformatted.txt");
    let mut files = vec![
        sample.into(),
        sample.replace('\n', "\r\n").into(),
        format!("\u{feff}{sample}").into(),
    ];
    files.extend(
        [&b"a=1 # caf\xe9\nbb=2 /* \xff */ # x"[..], b"a = 1 \t", b"  ", b"", b"\xef\xbb\xbf"]
            .map(Vec::from),
    );
    files.extend((0..300).map(|seed| Generator::new(seed).file().into_bytes()));
    let folder = tempfile::tempdir().unwrap();
    let path = |number| folder.path().join(format!("{number}.tf"));
    for (number, bytes) in files.iter().enumerate() {
        std::fs::write(path(number), bytes).unwrap();
    }
    let (output, succeeded) = tofu_in(folder.path(), &["fmt", "-list=false"], "");
    assert!(succeeded, "{output}");
    for (number, bytes) in files.iter().enumerate() {
        let ours = crate::format(&Sources::default(), "test.tf", bytes).unwrap();
        let theirs = std::fs::read(path(number)).unwrap();
        let lines = |bytes: &[u8]| {
            bytes
                .split(|&b| b == b'\n')
                .map(|line| line.escape_ascii().to_string())
                .collect::<Vec<_>>()
        };
        let (ours, theirs) = (lines(&ours), lines(&theirs));
        let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
        assert_eq!(
            (difference, ours.len()),
            (None, theirs.len()),
            "{}",
            String::from_utf8_lossy(bytes)
        );
    }
}
