//! The messages that `-json` streams from `plan`, `apply`, `destroy` and `refresh`.
//!
//! They contain no attribute except an object's id, and no sensitive output.

mod invocations;
mod plan;
mod progress;
mod testing;

use std::collections::BTreeMap;
use std::fmt::Display;

use trueup_diagnostic::{Diagnostic, Sources};
use trueup_model::{InstanceAddress, Mode, Output};
use trueup_value::Str;

use crate::diagnostic_json::diagnostic_json;
use crate::events::{Tally, apply_summary};
use crate::json::{self, JsonObject, LANGUAGE_LEVEL, object};
use crate::style::Color;
pub use testing::TestTally;

/// The version of OpenTofu's format that these messages follow.
const FORMAT: &str = "1.2";

/// One line of the stream.
#[derive(Clone)]
pub struct Message {
    level: &'static str,
    kind: &'static str,
    text: String,
    members: JsonObject,
}

impl Message {
    fn new(kind: &'static str, text: impl Display, members: JsonObject) -> Self {
        Self { level: "info", kind, text: text.to_string(), members }
    }

    /// The message as one line of JSON, without a newline.
    pub fn line(self, timestamp: &str) -> String {
        let heading = object()
            .text("@level", self.level)
            .text("@message", self.text)
            .text("@module", "tofu.ui")
            .text("@timestamp", timestamp);
        json::document(heading.and(self.members).text("type", self.kind))
    }

    pub fn version(release: &str) -> Self {
        let members = object().text("tofu", LANGUAGE_LEVEL).text("trueup", release);
        Self::new("version", format!("trueup {LANGUAGE_LEVEL}"), members.text("ui", FORMAT))
    }

    /// A message for any text that has no message type of its own.
    pub fn log(text: &str) -> Self {
        Self::new("log", text.trim_matches('\n'), object())
    }

    /// Like [`Message::log`], but with the type that OpenTofu uses in `init`.
    pub fn output(text: &str) -> Self {
        Self { kind: "output", ..Self::log(text) }
    }

    pub fn timings(timings: &crate::timings::Timings) -> Self {
        Self::new("timings", timings.headline(), object().raw("timings", timings.json()))
    }

    pub fn diagnostic(problem: &Diagnostic, sources: &Sources) -> Self {
        let (level, word) =
            if problem.is_error() { ("error", "Error") } else { ("warn", "Warning") };
        let members = object().raw("diagnostic", diagnostic_json(problem, sources));
        Self { level, ..Self::new("diagnostic", format!("{word}: {}", problem.summary), members) }
    }

    pub fn applied(tally: &Tally, mode: Mode) -> Self {
        let operation = if mode == Mode::Destroy { "destroy" } else { "apply" };
        summary(apply_summary(tally, mode, Color::Off), tally, operation)
    }

    pub fn outputs(all: &BTreeMap<Str, Output>) -> Self {
        let each = all.iter().map(|(name, output)| {
            let value = (!output.sensitive).then(|| json::known(&output.value, name).ok());
            let members = object().raw("sensitive", output.sensitive);
            (name, members.raw("type", output.value.ty().to_json()).maybe("value", value.flatten()))
        });
        outputs(all.len(), each.collect())
    }
}

fn hook(instance: &InstanceAddress) -> JsonObject {
    object().raw("resource", resource(instance))
}

fn resource(InstanceAddress { module, resource, key }: &InstanceAddress) -> JsonObject {
    let dot = if module.is_root() { "" } else { "." };

    object()
        .text("addr", format_args!("{module}{dot}{resource}{key}"))
        .text("module", module)
        .text("resource", format_args!("{resource}{key}"))
        .text("implied_provider", resource.type_name.split('_').next().unwrap_or_default())
        .text("resource_type", &resource.type_name)
        .text("resource_name", &resource.name)
        .raw("resource_key", json::key_json(key).unwrap_or("null".into()))
}

fn summary(text: String, tally: &Tally, operation: &str) -> Message {
    let changes = object()
        .raw("add", tally.added)
        .raw("change", tally.changed)
        .raw("import", tally.imported)
        .raw("remove", tally.destroyed)
        .raw("forget", tally.forgotten)
        .maybe("action_invocation", Some(tally.invoked).filter(|count| *count > 0))
        .maybe("action_fail", Some(tally.failed_invocations).filter(|count| *count > 0))
        .text("operation", operation);
    Message::new("change_summary", text, object().raw("changes", changes))
}

fn outputs(count: usize, each: JsonObject) -> Message {
    Message::new("outputs", format!("Outputs: {count}"), object().raw("outputs", each))
}
