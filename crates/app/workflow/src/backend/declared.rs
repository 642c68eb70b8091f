//! Reads the backend that a project declares: a `backend` block, or for a Pulumi program a
//! `[backend.TYPE]` table in `trueup.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use trueup_config::{BackendArgument, Config};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_value::json;

use super::settings::{LOCAL, SettingsBuilder};
use crate::Result;
use crate::context::{Context, is_flag_error};
use crate::system::read_if_present;

const SETTINGS_FILE: &str = "trueup.toml";
const INVALID: &str = "Invalid backend configuration";

type DeclaredBackend = Option<trueup_config::Backend>;

/// A declared backend whose arguments are valid for its type. Required arguments may still be
/// missing, since `init` can supply them.
pub(super) struct BackendBlock {
    pub(super) builder: SettingsBuilder,
    pub(super) span: Span,
}

impl BackendBlock {
    /// `config` is the configuration if it is already loaded. Otherwise the root module is read.
    pub(super) fn find(context: &Context, config: Option<&Config>) -> Result<Option<Self>> {
        let sources = &context.sources;
        if context.stack()?.is_some() {
            return Self::of_stacks("".as_ref(), sources);
        }
        // Other errors in `trueup.toml` are ignored here. Loading the rules reports them.
        if let Ok(Some(table)) = table("".as_ref(), sources) {
            let detail = format!("The backend in {SETTINGS_FILE} is for a Pulumi program.");
            let problem = Diagnostic::error(INVALID, detail).at(table.span).hiding_source();
            return Err(problem.hint("Write a backend block inside `terraform { }`.").into());
        }
        let declared = config.map_or_else(|| read(context), |it| Ok(it.backend.clone()))?;
        declared.map(Self::checked).transpose()
    }

    /// The backend that the Pulumi project in `dir` declares.
    pub(super) fn of_stacks(dir: &Path, sources: &Sources) -> Result<Option<Self>> {
        let Some(block) = table(dir, sources)?.map(Self::checked).transpose()? else {
            return Ok(None);
        };
        if block.builder.kind == LOCAL && block.builder.is_set("path") {
            let problem = Diagnostic::error(
                INVALID,
                "\"path\" cannot be set for a Pulumi program, because all its stacks would share that file.",
            );
            return Err(problem.at(block.span).hint("Set workspace_dir.").into());
        }
        Ok(Some(block))
    }

    fn checked(declared: trueup_config::Backend) -> Result<Self> {
        let span = declared.span;
        let mut builder =
            SettingsBuilder::new(&declared.kind).map_err(|it| it.at(span).hiding_source())?;
        builder.set_all(&declared.arguments?)?;
        Ok(Self { builder, span })
    }
}

/// Reads the `backend` block without loading any child module. Variables are evaluated only if
/// there is such a block.
fn read(context: &Context) -> Result<DeclaredBackend> {
    let (loader, root) = context.load_root(context.files())?;
    let mut declared = None;
    if root.backend.is_some() {
        let (values, problems) = context.variable_values(&root);
        declared = loader.backend(&root, &values, context.workspace()?);
        let all_matter = declared.as_ref().is_some_and(|it| it.arguments.is_err());
        let problems = problems.into_iter().filter(|it| all_matter || is_flag_error(it));
        context.check(problems.collect::<Diagnostics>())?;
    }
    // Discard the configuration's warnings, which do not concern a command that only needs the
    // state.
    context.take_warnings();
    Ok(declared)
}

/// The type of the project's backend, or `None` if it is local or cannot be determined.
pub(super) fn remote_kind(context: &Context, config: Option<&Config>) -> Option<String> {
    let declared = match context.stack().ok()? {
        Some(_) => table("".as_ref(), &context.sources).ok()?,
        None => config?.backend.clone(),
    };
    declared.map(|it| it.kind.to_string()).filter(|kind| kind != LOCAL)
}

type Arguments = BTreeMap<Spanned<String>, serde_json::Value>;

#[derive(Deserialize)]
struct SettingsFile {
    #[serde(default)]
    backend: BTreeMap<Spanned<String>, Arguments>,
}

/// Reads the `[backend.TYPE]` table from the `trueup.toml` in `dir`.
fn table(dir: &Path, sources: &Sources) -> Result<DeclaredBackend, Diagnostic> {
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
    // The TOML parser's message is not shown, because it could quote a password.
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
