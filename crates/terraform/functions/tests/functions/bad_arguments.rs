//! No argument may make a function panic, leak a secret or build a result of unbounded size.

use fastrand::Rng;
use trueup_functions::{Phase, call, names};
use trueup_value::{Marks, Value};

use crate::scope::Console;

const ARGUMENTS: &str = r#"[
  null, true, 0, 1, 2, -1, 0.5, 64, 1e300, -1/0, 9223372036854775807, -9223372036854775808,
  "", "a", "é\u0301%", "/(a*)*|/", "%[2]5.3q%d", "{[a", "YQ==", "utf-16", "1h", "a: [", "$${x}",
  "10.0.0.0/8", "::/0", "0::00001/128", "9999-12-31T23:59:59-23:59", "2020-01-01T00:00:0éZ",
  [], {}, [null], [[]], ["a", 1], [[1], "a"], {a = null}, {a = ["b"]}, toset([]), tomap({}),
  var.names, var.letters, var.sizes, var.servers, var.null_list, var.null_text,
  var.any, var.text, var.number, var.list, var.set, var.map, var.object, var.tuple,
  [var.any], toset([var.text, "a"]), {a = var.any},
]"#;

/// Calls every function with each value alone, and with random sequences of them.
fn call_all(console: &Console, pool: &[Value], mut check: impl FnMut(&str, &[Value], String)) {
    let mut rng = Rng::with_seed(1);
    for name in names() {
        let alone = pool.iter().map(|value| vec![value.clone()]);
        let runs = (0..1200).map(|round| {
            (0..2 + round % 2).map(|_| rng.choice(pool).unwrap().clone()).collect::<Vec<_>>()
        });
        for arguments in alone.chain(runs) {
            let outcome = match call(name, arguments.clone(), &console.context) {
                Ok(value) => format!("{value:?}"),
                Err(failure) => format!("{:?}", failure.into_diagnostic()),
            };
            check(name, &arguments, outcome);
        }
    }
}

#[test]
fn no_arguments_make_a_function_panic() {
    let console = Console::new(Phase::Plan);
    let pool = console.evaluate(ARGUMENTS).unwrap();
    call_all(&console, pool.as_items().unwrap(), |name, arguments, outcome| {
        assert!(outcome.len() < 10_000, "{name}{arguments:?}");
    });
}

#[test]
fn neither_results_nor_errors_show_a_secret() {
    let console = Console::new(Phase::Plan);
    let secrets = r#"["hunter2", "/hunter2(/", "%hunter2", "[hunter2", "a: *hunter2", "$${hunter2}",
        "hunter2,hunter2", ["hunter2"], {hunter2 = null}, {hunter2 = [1/0]}, {"hunter2 " = 1}]"#;
    let secrets = console.evaluate(secrets).unwrap();
    let secrets = secrets
        .as_items()
        .unwrap()
        .iter()
        .map(|value| value.clone().with_marks(&Marks::sensitive()));
    let plain = console.evaluate(r#"[1, "a", "%s", [], ["a"], {}, var.sizes]"#).unwrap();
    let wrapped = secrets.clone().map(|secret| Value::tuple([secret]));
    let pool: Vec<Value> = plain.children().cloned().chain(secrets).chain(wrapped).collect();
    call_all(&console, &pool, |name, arguments, outcome| {
        assert!(name == "nonsensitive" || !outcome.contains("hunter2"), "{arguments:?} {outcome}");
    });
}

#[test]
fn a_result_too_large_for_memory_is_refused() {
    let wide = r#"format("%100000s", "")"#;
    let aliases: String =
        (0..40).map(|n| format!("a{m}: &a{m} [*a{n}, *a{n}]\\n", m = n + 1)).collect();
    let cases = [
        ("indent(1e15, \"a\\nb\")".into(), "larger than"),
        ("format(\"%9999999999d\", 1)".into(), "at most"),
        (format!("replace({wide}, \" \", {wide})"), "larger than"),
        (format!("join({wide}, split(\"\", {wide}))"), "larger than"),
        (format!("formatlist(\"%1000000s\", split(\"\", {wide}))"), "larger than"),
        ("setproduct(range(999), range(999), range(999))".into(), "more than"),
        ("split(\"\", indent(5e6, \"\\n\"))".into(), "more than"),
        ("range(0, 1, 1e-30)".into(), "more than"),
        ("tonumber(\"1e999999999\")".into(), "cannot convert"),
        (format!("yamldecode(\"a0: &a0 1\\n{aliases}\")"), "too many values"),
        (format!("yamldecode(replace({wide}, \" \", \"[\"))"), "line 1"),
        (format!("jsondecode(replace({wide}, \" \", \"[\"))"), "nested too deeply"),
        (format!("regex(replace({wide}, \" \", \"(\"), \"\")"), "too large"),
        (format!("fileset(\".\", \"{}\")", "{a,b}".repeat(40)), "not a valid pattern"),
        ("templatefile(\"files/endless.tftpl\", {})".into(), "levels deep"),
    ];
    // The engine's thread has a stack of this size.
    let thread = std::thread::Builder::new().stack_size(256 << 20).spawn(move || {
        let console = Console::new(Phase::Apply);
        for (text, reason) in cases {
            let problems = console.evaluate(&text).map(|_| ()).expect_err(&text);
            assert!(problems[0].detail.contains(reason), "{text}: {}", problems[0].detail);
        }
    });
    thread.unwrap().join().unwrap();
}
