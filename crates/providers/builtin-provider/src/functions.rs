//! The functions `encode_expr`, `encode_tfvars` and `decode_tfvars` of `provider::terraform`.

use std::collections::BTreeMap;

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_hcl::{decode_source, is_identifier, parse_file};
use trueup_model::provider::FunctionError;
use trueup_model::{FunctionSchema, Parameter};
use trueup_value::{Data, Str, Type, Value};

use crate::literal;

pub(crate) fn schemas() -> BTreeMap<Str, FunctionSchema> {
    use Type::{Dynamic, String};
    BTreeMap::from([
        schema("decode_tfvars", ("content", String), Dynamic, "Reads the text of a .tfvars file"),
        schema("encode_expr", ("expr", Dynamic), String, "Writes a value as an expression"),
        schema("encode_tfvars", ("input", Dynamic), String, "Writes an object as a .tfvars file"),
    ])
}

fn schema(name: &str, takes: (&str, Type), returns: Type, summary: &str) -> (Str, FunctionSchema) {
    let parameter = Parameter {
        name: takes.0.into(),
        ty: takes.1,
        allows_null: false,
        allows_unknown: false,
        description: String::new(),
    };
    let schema = FunctionSchema {
        parameters: vec![parameter],
        variadic: None,
        returns,
        summary: summary.into(),
        description: String::new(),
        deprecation: None,
    };
    (name.into(), schema)
}

pub(crate) fn call(name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
    let result = match (name, arguments) {
        ("decode_tfvars", [text]) => decode_tfvars(text.as_str().unwrap_or_default()),
        ("encode_expr" | "encode_tfvars", [value]) if !value.is_wholly_known() => {
            Ok(Value::unknown(Type::String))
        }
        ("encode_expr", [value]) => literal::expression(value).map(Value::string),
        ("encode_tfvars", [value]) => encode_tfvars(value).map(Value::string),
        _ => {
            let message = format!("there is no function {name:?} with these parameters");
            return Err(FunctionError { message, argument: None });
        }
    };
    result.map_err(|message| FunctionError { message, argument: Some(0) })
}

fn encode_tfvars(value: &Value) -> Result<String, String> {
    let Data::Object(attributes) = value.data() else {
        return Err("an object is required".into());
    };
    if !attributes.keys().all(|name| is_identifier(name)) {
        return Err("each attribute's name must be valid as the name of a variable".into());
    }
    literal::file(attributes.iter().map(|(name, value)| (&**name, value)))
}

fn decode_tfvars(text: &str) -> Result<Value, String> {
    let sources = Sources::default();
    let file = decode_source(&sources, "the text", text.as_bytes()).map_err(|it| it.to_string())?;
    let mut problems = Diagnostics::new();
    let attributes = parse_file(&file, &mut problems).just_attributes(&mut problems);
    let values = attributes.into_iter().filter_map(|attribute| {
        Some((attribute.name.text, problems.keep(attribute.expr.constant())?))
    });
    let object = Value::object(values);
    // The diagnostic's detail is left out, because it may quote the text, which may be secret.
    match problems.iter().find(|problem| problem.is_error()) {
        Some(problem) => {
            let line = problem.span.map_or(1, |span| file.position(span.start).line);
            Err(format!("line {line} is not valid in a .tfvars file: {}", problem.summary))
        }
        None => Ok(object),
    }
}
