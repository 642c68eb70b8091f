//! The output formats of the `output` command.

use std::collections::BTreeMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::Output;
use trueup_value::{Data, Str, Value};

use crate::escape::one_line;
use crate::json::{self, object};
use crate::value_text;

/// One `name = value` line for each output.
pub fn outputs_text(outputs: &BTreeMap<Str, Output>) -> String {
    let lines = outputs.iter().map(|(name, output)| {
        let value = if output.sensitive { "<sensitive>".into() } else { value_text(&output.value) };
        format!("{} = {value}\n", one_line(name))
    });
    lines.collect()
}

/// The JSON includes sensitive values, as Terraform's does.
pub fn outputs_json(outputs: &BTreeMap<Str, Output>) -> Result<String, Diagnostic> {
    let mut all = object();
    for (name, output) in outputs {
        let members = object()
            .raw("sensitive", output.sensitive)
            .raw("type", output.value.ty().to_json())
            .raw("value", json::known(&output.value, &format_args!("output {name:?}"))?);
        all = all.raw(name, members);
    }
    Ok(json::indented_document(all))
}

pub fn output_json(value: &Value) -> Result<String, Diagnostic> {
    json::known(value, &"the output").map(json::document)
}

/// The exact text, for a pipe. Pass it through [`crate::printable`] before it goes to a terminal.
pub fn output_raw(name: &str, value: &Value) -> Result<String, Diagnostic> {
    let what = match value.data() {
        Data::String(text) => return Ok(text.to_string()),
        Data::Number(number) => return Ok(number.to_string()),
        Data::Bool(flag) => return Ok(flag.to_string()),
        Data::Null(_) => "null".into(),
        Data::Unknown(_) => "not known until after apply".into(),
        _ => value.ty().to_string(),
    };
    let detail = format!(
        "The -raw option only supports strings, numbers, and boolean values, but output value {name:?} is {what}."
    );
    Err(Diagnostic::error("Unsupported value for raw output", detail)
        .hint("Use the -json option, which can show a value of any type."))
}
