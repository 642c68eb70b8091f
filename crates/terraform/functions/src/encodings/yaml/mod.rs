//! `yamldecode` and `yamlencode`.
//!
//! `saphyr-parser` does the parsing. The rest is hand-written because the results must equal those
//! of the Go library that OpenTofu uses. Rust's YAML libraries resolve scalars differently (`yes`,
//! timestamps, large numbers), and their writers quote and fold lines differently.

mod leniency;
mod read;
mod scalar;
mod write;

use trueup_value::{Encoding, Value};

use super::unknown_encoding;
use crate::call::{Call, CallResult, invalid};

pub(super) fn decode(call: &Call) -> CallResult {
    read::document(call.text(0)).or_else(|problem| match call.has_secret() {
        true => invalid(0, format_args!("line {} is not valid YAML", problem.line)),
        false => invalid(0, format_args!("line {}: {}", problem.line, problem.reason)),
    })
}

pub(super) fn encode(call: &Call) -> CallResult {
    Ok(match call.is_wholly_known() {
        true => Value::string(write::document(&call[0])),
        false => call.refined_unknown(unknown_encoding(call, Encoding::Yaml)),
    })
}
