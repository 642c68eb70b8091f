//! One TOML file, and errors that point into it.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use trueup_diagnostic::{Diagnostic, SourceFile, Sources, Span};

/// The version of the format of packs and of `trueup.toml`.
const FORMAT: u32 = 1;

pub(crate) struct TomlFile(pub(super) Arc<SourceFile>);

impl TomlFile {
    pub(crate) fn new(sources: &Sources, name: &str, text: &str) -> Self {
        Self(sources.add(name, text.trim_start_matches('\u{feff}')))
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        let failed =
            |it: toml::de::Error| self.error(it.span().unwrap_or(0..0), sentence(it.message()));
        toml::from_str(&self.0.text).map_err(failed)
    }

    /// A file that states no format is taken to have the first one.
    pub(crate) fn check_format(&self, format: Option<&Spanned<u32>>) -> Result<(), Diagnostic> {
        let Some(other) = format.filter(|it| *it.get_ref() != FORMAT) else { return Ok(()) };
        let detail =
            format!("This file has format {other}, and this trueup reads format {FORMAT}.");
        Err(self.error(other.span(), detail).hint("Upgrade trueup."))
    }

    pub(crate) fn error(&self, range: Range<usize>, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error("Invalid rules file", detail)
            .at(Span::new(self.0.id, range.start, range.end))
            .hint("See docs/reference/trueup-toml.md and docs/custom-rules/packs.md.")
    }
}

/// Gives a deserializer's message a capital letter and a full stop.
pub(super) fn sentence(message: &str) -> String {
    let mut sentence = message.trim().trim_end_matches('.').to_owned() + ".";
    sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    sentence
}
