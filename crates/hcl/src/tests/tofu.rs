//! Compares values, types, sensitivity and layout with the OpenTofu binary.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use trueup_diagnostic::Sources;
use trueup_value::{Data, Marks, Type, Value};

use super::generate::Generator;
use super::{Variables, body, try_body, try_expression, without_problems};
use crate::FixedSchema;

const VARIABLES: &str = include_str!("oracle/main.tf");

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

fn declared_variables() -> Variables {
    let file =
        FixedSchema { blocks: &[("variable", &["name"]), ("locals", &[])], ..FixedSchema::EMPTY };
    let settings =
        FixedSchema { optional: &["type", "default", "sensitive"], ..FixedSchema::EMPTY };
    let blocks = without_problems(|problems| body(VARIABLES).content(&file, problems)).blocks;
    let values = blocks.iter().map(|block| {
        let content = without_problems(|problems| block.body.content(&settings, problems));
        let setting = |name| content.attribute(name).map(|found| &found.expr);
        let constraint =
            setting("type").map_or(Type::Dynamic.into(), |ty| ty.type_constraint().unwrap());
        let value =
            setting("default").map_or(Value::unknown(Type::Dynamic), |e| e.constant().unwrap());
        let value = constraint.apply_defaults(value).convert(&constraint.ty).unwrap();
        let marks = Marks { sensitive: setting("sensitive").is_some(), ..Marks::default() };
        (block.labels[0].to_string(), value.with_marks(&marks))
    });
    Variables(values.collect())
}

/// A value as the console prints it, but for spaces.
fn shown(value: &Value) -> String {
    let items = || value.children().map(|item| shown(item) + ",").collect::<String>();
    let entries = || {
        let entries = value.as_entries().into_iter().flatten();
        entries.map(|(key, value)| format!("{key:?}={}", shown(value))).collect::<String>()
    };
    match value.data() {
        Data::Unknown(_) => "(known after apply)".into(),
        _ if value.marks().sensitive => "(sensitive value)".into(),
        Data::Null(Type::Dynamic) => "null".into(),
        Data::Null(ty) if ty.is_primitive() => format!("to{ty}(null)"),
        Data::Null(ty) => match ty.to_string().replace("any type", "dynamic").split_once(' ') {
            Some((kind, element)) => format!("to{kind}(null)/*{element}*/"),
            None => format!("null/*{ty}*/"),
        },
        Data::List(_) => format!("tolist([{}])", items()),
        Data::Set(_) => format!("toset([{}])", items()),
        Data::Tuple(_) => format!("[{}]", items()),
        Data::Map(_) => format!("tomap({{{}}})", entries()),
        Data::Object(_) => format!("{{{}}}", entries()),
        _ => format!("{value:?}"),
    }
}

fn shown_type(ty: &Type) -> String {
    let parts = || ty.parts().map(|part| shown_type(part) + ",").collect::<String>();
    match ty {
        Type::Dynamic => "dynamic".into(),
        Type::List(_) => format!("list({})", parts()),
        Type::Set(_) => format!("set({})", parts()),
        Type::Map(_) => format!("map({})", parts()),
        Type::Tuple(_) => format!("tuple([{}])", parts()),
        Type::Object(object) => {
            let attributes =
                object.attributes.iter().map(|(name, ty)| format!("{name}:{},", shown_type(ty)));
            format!("object({{{}}})", attributes.collect::<String>())
        }
        _ => ty.to_string(),
    }
}

/// Questions for the console about `text`, each with the answer that trueup expects.
fn questions(text: &str, variables: &Variables) -> Vec<(String, String)> {
    let Ok(value) = variables.evaluate(text) else {
        return vec![(format!("can({text})"), "false".into())];
    };
    // The console does not show the mark of an unknown, but a conditional passes it on.
    let marked = format!("issensitive(true ? null : ({text}))");
    vec![
        (format!("({text})"), shown(&value)),
        (format!("type({text})"), shown_type(&value.ty())),
        (marked, value.marks().sensitive.to_string()),
    ]
}

fn assert_console_agrees(configuration: &str, questions: &[(String, String)]) {
    let input: String =
        questions.iter().map(|(question, _)| format!("{question}\n\"@@\"\n")).collect();
    let (output, _) = tofu(&["console"], configuration.as_bytes(), &input);
    let squeezed = |text: &str| text.split_whitespace().collect::<String>().replace(",)", ")");
    let answers = output.split("\"@@\"").collect::<Vec<_>>();
    let differences = questions
        .iter()
        .zip(&answers)
        .filter(|((_, ours), theirs)| squeezed(ours) != squeezed(theirs));
    let report: String = differences
        .map(|((question, ours), theirs)| {
            format!("{question}\n  trueup: {ours}\n  tofu:   {}\n", squeezed(theirs))
        })
        .collect();
    assert!(report.is_empty() && answers.len() == questions.len() + 1, "{report}");
}

#[test]
fn listed_expressions_agree() {
    let variables = declared_variables();
    let lines = include_str!("oracle/expressions.txt").lines();
    let (valid, invalid): (Vec<_>, Vec<_>) = lines.partition(|text| try_expression(text).is_ok());
    let all: Vec<_> = valid.iter().flat_map(|text| questions(text, &variables)).collect();
    assert_console_agrees(VARIABLES, &all);
    for text in invalid {
        assert!(!tofu(&["fmt"], format!("a = {text}\n").as_bytes(), "").1, "tofu parses {text}");
    }
}

#[test]
fn random_expressions_agree() {
    let variables = declared_variables();
    let texts = (0..40000).map(|seed| Generator::new(seed).expression());
    let all: Vec<_> = texts.flat_map(|text| questions(&text, &variables)).collect();
    assert_console_agrees(VARIABLES, &all);
}

#[test]
fn heredocs_agree_with_either_line_end() {
    let unix = include_str!("oracle/heredocs.tf");
    for text in [unix.to_owned(), unix.replace('\n', "\r\n")] {
        let schema = FixedSchema { blocks: &[("locals", &[])], ..FixedSchema::EMPTY };
        let locals = without_problems(|problems| {
            body(&text).content(&schema, problems).blocks[0].body.just_attributes(problems)
        });
        let questions = locals.iter().map(|local| {
            let value = local.expr.constant().unwrap();
            let spelt: String =
                value.as_str().unwrap().chars().map(|c| format!("\\U{:08x}", c as u32)).collect();
            let name = &local.name;
            (
                format!("local.{name} == \"{spelt}\" ? \"same\" : jsonencode(local.{name})"),
                "\"same\"".into(),
            )
        });
        assert_console_agrees(&text, &questions.collect::<Vec<_>>());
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
    files.extend((0..9000).map(|seed| Generator::new(seed).file().into_bytes()));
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
