//! A scope with the variables and the files of the `recorded` folder.

use std::collections::HashMap;
use std::path::PathBuf;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_functions::{Context, Phase};
use trueup_hcl::{Failure, FixedSchema, Scope, Traversal, parse_expression, parse_file};
use trueup_value::{Marks, Type, Value};

pub(crate) fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/functions/recorded")
}

pub(crate) struct Console {
    pub(crate) variables: HashMap<String, Value>,
    pub(crate) context: Context,
}

impl Console {
    pub(crate) fn new(phase: Phase) -> Self {
        let mut context = Context::new(folder(), Sources::default(), phase);
        context.home_dir = Some("/home/someone".into());
        Self { variables: declared_variables(), context }
    }

    pub(crate) fn evaluate(&self, text: &str) -> Result<Value, Diagnostics> {
        parse_expression(&self.context.sources.add("test.tf", text))?.evaluate(self)
    }
}

impl Scope for Console {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        let name = reference.attribute(0).filter(|_| reference.root.as_str() == "var");
        match name.and_then(|name| self.variables.get(name)) {
            Some(value) => Ok((value.clone(), 1)),
            None => Err(Diagnostic::error("Undeclared", reference.to_string()).into()),
        }
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        trueup_functions::call(name, arguments, &self.context)
    }
}

fn declared_variables() -> HashMap<String, Value> {
    const FILE: FixedSchema =
        FixedSchema { blocks: &[("variable", &["name"])], ..FixedSchema::EMPTY };
    let mut problems = Diagnostics::new();
    let source = Sources::default().add("main.tf", include_str!("recorded/main.tf"));
    let blocks = parse_file(&source, &mut problems).content(&FILE, &mut problems).blocks;
    let values = blocks.iter().map(|block| {
        let settings = block.body.just_attributes(&mut problems);
        let setting = |name| Some(&settings.iter().find(|s| s.name.as_str() == name)?.expr);
        let constraint =
            setting("type").map_or(Type::Dynamic.into(), |ty| ty.type_constraint().unwrap());
        let value =
            setting("default").map_or(Value::unknown(Type::Dynamic), |e| e.constant().unwrap());
        let value = constraint.apply_defaults(value).convert(&constraint.ty).unwrap();
        let [sensitive, ephemeral] = ["sensitive", "ephemeral"].map(|mark| setting(mark).is_some());
        let marks = Marks { sensitive, ephemeral, ..Marks::default() };
        (block.labels[0].to_string(), value.with_marks(&marks))
    });
    let values = values.collect();
    assert_eq!(problems, Diagnostics::new());
    values
}
