//! What a project says about its state: a `backend` block, or for stacks a table in `trueup.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use trueup_config::BackendArgument;
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_value::json;

use super::settings::{Draft, LOCAL};
use crate::context::{Context, is_flag_error};
use crate::system::read_if_present;

const SETTINGS_FILE: &str = "trueup.toml";
const INVALID: &str = "Invalid backend configuration";

pub(crate) type Declared = Option<trueup_config::Backend>;

/// A declaration that suits its type of backend, though it may leave settings to `init`.
pub(super) struct Block {
    pub(super) draft: Draft,
    pub(super) span: Span,
}

impl Block {
    pub(super) fn of_directory(
        context: &Context,
        declared: impl FnOnce() -> Result<Declared, Diagnostics>,
    ) -> Result<Option<Self>, Diagnostics> {
        let sources = &context.sources;
        if context.stack()?.is_some() {
            return Self::of_stacks("".as_ref(), sources);
        }
        // Any other mistake in the file is for those who read its rules to report.
        if let Ok(Some(table)) = table("".as_ref(), sources) {
            let detail = format!("The backend in {SETTINGS_FILE} is for a Pulumi program.");
            let problem = Diagnostic::error(INVALID, detail).at(table.span).hiding_source();
            return Err(problem.hint("Write a backend block inside `terraform { }`.").into());
        }
        declared()?.map(Self::checked).transpose()
    }

    /// That of the Pulumi project in `dir`.
    pub(super) fn of_stacks(dir: &Path, sources: &Sources) -> Result<Option<Self>, Diagnostics> {
        let Some(block) = table(dir, sources)?.map(Self::checked).transpose()? else {
            return Ok(None);
        };
        if block.draft.kind == LOCAL && block.draft.is_set("path") {
            let problem = Diagnostic::error(INVALID, "Stacks cannot share one \"path\".");
            return Err(problem.at(block.span).hint("Set workspace_dir.").into());
        }
        Ok(Some(block))
    }

    fn checked(declared: trueup_config::Backend) -> Result<Self, Diagnostics> {
        let span = declared.span;
        let mut draft = Draft::new(&declared.kind).map_err(|it| it.at(span).hiding_source())?;
        draft.set_all(&declared.arguments?)?;
        Ok(Self { draft, span })
    }
}

/// Reads no more than it takes to find the state.
pub(super) fn read(context: &Context) -> Result<Declared, Diagnostics> {
    let (loader, root) = context.load_root(context.files())?;
    let mut declared = None;
    if root.backend.is_some() {
        let (values, problems) = context.variable_values(&root);
        declared = loader.backend(&root, &values, context.workspace()?);
        let all_matter = declared.as_ref().is_some_and(|it| it.arguments.is_err());
        let problems = problems.into_iter().filter(|it| all_matter || is_flag_error(it));
        context.check(problems.collect::<Diagnostics>())?;
    }
    // Warnings about the configuration are for the commands that use it.
    context.take_warnings();
    Ok(declared)
}

/// The type of the project's backend, unless that is local or the project cannot be read.
pub(super) fn remote_kind(context: &Context, declared: Declared) -> Option<String> {
    let declared = match context.stack().ok()? {
        Some(_) => table("".as_ref(), &context.sources).ok()?,
        None => declared,
    };
    declared.map(|it| it.kind.to_string()).filter(|kind| kind != LOCAL)
}

type Arguments = BTreeMap<Spanned<String>, serde_json::Value>;

#[derive(Deserialize)]
struct SettingsFile {
    #[serde(default)]
    backend: BTreeMap<Spanned<String>, Arguments>,
}

/// `[backend.TYPE]`.
fn table(dir: &Path, sources: &Sources) -> Result<Declared, Diagnostic> {
    let path = dir.join(SETTINGS_FILE);
    let Some(text) = read_if_present(&path)? else { return Ok(None) };
    let file = sources.add(path.display().to_string(), text.trim_start_matches('\u{feff}'));
    let span = |range: std::ops::Range<usize>| Span::new(file.id, range.start, range.end);
    let invalid = |detail: &str, at: Option<Span>| {
        Diagnostic::error(format!("Invalid {SETTINGS_FILE}"), detail)
            .at(at)
            .hiding_source()
            .hint("Write one table such as [backend.s3], and its settings as NAME = \"VALUE\".")
    };
    // The parser's own message could quote a password.
    let parsed: SettingsFile = toml::from_str(&file.text)
        .map_err(|error| invalid("This line cannot be read.", error.span().map(span)))?;
    let mut tables = parsed.backend.into_iter();
    let Some((kind, given)) = tables.next() else { return Ok(None) };
    if let Some((other, _)) = tables.next() {
        return Err(invalid("A project has only one backend.", Some(span(other.span()))));
    }
    let arguments = given.into_iter().map(|(name, value)| {
        let span = span(name.span());
        let value = json::implied(&value.to_string())
            .map_err(|_| invalid("This value cannot be used.", Some(span)))?;
        Ok(BackendArgument { name: name.into_inner().into(), value, span })
    });
    let arguments = Ok(arguments.collect::<Result<_, Diagnostic>>()?);
    let span = span(kind.span());
    Ok(Some(trueup_config::Backend { kind: kind.into_inner().into(), span, arguments }))
}
