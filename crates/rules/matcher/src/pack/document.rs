//! One TOML file, and errors that point into it.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use trueup_diagnostic::{Diagnostic, SourceFile, Sources, Span};

/// The version of the pack and settings formats.
const FORMAT: u32 = 1;

pub(crate) struct Document(Arc<SourceFile>);

impl Document {
    pub(crate) fn new(sources: &Sources, name: &str, text: &str) -> Self {
        Self(sources.add(name, text.trim_start_matches('\u{feff}')))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        toml::from_str(&self.0.text).map_err(|error| {
            let mut detail = error.message().trim().trim_end_matches('.').to_owned() + ".";
            detail.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            self.error(error.span().unwrap_or(0..0), detail)
        })
    }

    /// A file that states no format has the first.
    pub(crate) fn check_format(&self, format: Option<&Spanned<u32>>) -> Result<(), Diagnostic> {
        let Some(other) = format.filter(|it| *it.get_ref() != FORMAT) else { return Ok(()) };
        let detail =
            format!("This file has format {other}, and this trueup reads format {FORMAT}.");
        Err(self.error(other.span(), detail).hint("Upgrade trueup."))
    }

    pub(crate) fn error(&self, range: Range<usize>, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error("Invalid rules file", detail)
            .at(Span::new(self.0.id, range.start, range.end))
            .hint("docs/ordering.md describes trueup.toml and rule packs.")
    }
}
