//! YAML as OpenTofu reads and writes it.

mod leniency;
mod read;
mod scalar;
mod write;

use trueup_value::{Encoding, Value};

use super::encoded_later;
use crate::call::{Call, Outcome, invalid};

pub(super) fn decode(call: &Call) -> Outcome {
    read::document(call.text(0)).or_else(|problem| match call.has_secret() {
        true => invalid(0, format_args!("line {} is not valid YAML", problem.line)),
        false => invalid(0, format_args!("line {}: {}", problem.line, problem.reason)),
    })
}

pub(super) fn encode(call: &Call) -> Outcome {
    Ok(match call.is_wholly_known() {
        true => Value::string(write::document(&call[0])),
        false => call.refined_unknown(encoded_later(call, Encoding::Yaml)),
    })
}
