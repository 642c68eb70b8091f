//! A memo saves work, and changes no result.

use std::cell::Cell;

use fastrand::Rng;
use trueup_diagnostic::Diagnostics;
use trueup_value::{Marks, Origin, Type, Value};

use super::generate::Generator;
use super::{Variables, body, expression};
use crate::{Failure, Memo, Scope, Traversal};

/// A scope with a memo. It adds the function `dice`, which acts like `echo` but is not pure.
struct MemoScope {
    variables: Variables,
    memo: Memo,
    look_ups: Cell<usize>,
    calls: Cell<usize>,
}

impl MemoScope {
    fn new(variables: Variables, memo: fn(fn(&str) -> bool) -> Memo) -> Self {
        let (look_ups, calls) = Default::default();
        Self { variables, memo: memo(|name| name != "dice"), look_ups, calls }
    }

    fn set(&mut self, name: &str, value: Value) {
        self.variables.0.insert(name.into(), value);
    }
}

impl Scope for MemoScope {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        self.look_ups.update(|count| count + 1);
        self.variables.resolve(reference)
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.calls.update(|count| count + 1);
        self.variables.call(&name.replace("dice", "echo"), arguments)
    }

    fn memo(&self) -> Option<&Memo> {
        Some(&self.memo)
    }
}

fn hundred() -> MemoScope {
    let many = Value::tuple((0..100).map(|id| Value::object([("id", id.into())])));
    MemoScope::new(Variables::of([("many", many), ("name", "id".into())]), Memo::new)
}

#[test]
fn what_does_not_vary_is_computed_twice_however_often_it_is_needed() {
    for (text, calls) in [
        ("echo(var.many[*].id)[0][var.index]", 2),
        ("try(echo(var.many)[0][var.index].id, 0)", 2),
        ("[for it in var.many : echo(it.id)[0]][var.index]", 200),
        ("dice(var.many[*].id)[0][var.index]", 100),
        ("echo(dice(), var.many)[1][var.index].id", 200),
    ] {
        let (mut scope, expr) = (hundred(), expression(text));
        for index in (0..100).map(Value::from) {
            scope.set("index", index.clone());
            assert_eq!(expr.evaluate(&scope), Ok(index), "{text}");
        }
        assert_eq!(scope.calls.get(), calls, "{text}");
    }
}

#[test]
fn a_loop_reuses_what_its_own_variables_do_not_enter() {
    let scope = hundred();
    let text = "[for i, it in var.many : echo(var.many[*][var.name])[0][i] == it.id]";
    assert_eq!(expression(text).evaluate(&scope), Ok(Value::tuple(vec![true.into(); 100])));
    assert_eq!(scope.calls.get(), 2);
    assert!(scope.look_ups.get() < 500);
}

/// Values for the names that generated text uses.
const SAMPLES: [(&[&str], &[&str]); 4] = [
    (&["number"], &["0", "1", "2.5"]),
    (&["flag", "secret_flag"], &["true", "false", "null"]),
    (&["text", "secret", "secret_text"], &["\"a\"", "\"id\"", "\"1\""]),
    (
        &["names", "no_names", "letters", "sizes", "servers", "list", "map", "secret_list", "any"],
        &["[]", "[1, 2]", "{a = 1, id = 2}", "[{id = \"a\"}, {id = \"b\"}]", "null"],
    ),
];

fn sample(rng: &mut Rng, texts: &[&str]) -> Value {
    let value = expression(rng.choice(texts).unwrap()).constant().unwrap();
    match rng.u8(..8) {
        0 => Value::unknown(value.ty()),
        1 => Value::unknown(Type::Dynamic),
        2 => value.with_marks(&Marks::sensitive()),
        3 | 4 => value.with_marks(&Marks::from_origin(Origin(rng.u32(..3)))),
        _ => value,
    }
}

/// Describes a result with its marks, which a comparison of values would ignore.
fn in_full(result: Result<Value, Diagnostics>) -> String {
    fn marks(value: &Value) -> String {
        format!("{:?} [{}]", value.marks(), value.children().map(marks).collect::<String>())
    }
    format!("{:?}", result.map(|it| (it.unmarked_deep(), it.ty(), marks(&it))))
}

#[test]
fn results_and_problems_are_the_same_while_the_variables_change() {
    let mut successes = 0;
    for seed in 0..150 {
        let (mut rng, text) = (Rng::with_seed(seed), Generator::new(seed).file());
        let (file, mut scope) =
            (body(&text), MemoScope::new(Variables::default(), Memo::of_everything));
        for round in 0..8 {
            for (names, texts) in SAMPLES {
                for name in names {
                    if round == 0 || rng.u8(..4) == 0 {
                        scope.set(name, sample(&mut rng, texts));
                    }
                }
            }
            for expr in file.expressions() {
                let plain = expr.evaluate(&scope.variables);
                successes += usize::from(plain.is_ok());
                assert_eq!(in_full(expr.evaluate(&scope)), in_full(plain), "{text}");
            }
        }
    }
    assert!(successes > 1000);
}
