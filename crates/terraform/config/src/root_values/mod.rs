//! The values that a run gives to the root module's variables.

mod for_tests;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span, did_you_mean, not_special};
use trueup_hcl::{Attribute, Body, FixedSchema, decode_source, parse_expression};
use trueup_value::{Str, Value};

use crate::files::{self, read_bounded};
use crate::{Module, Variable};
pub use for_tests::RawValues;

/// This many undeclared variables in files get a warning each. Any others share one warning.
const SEPARATE_WARNINGS: usize = 2;

#[derive(Clone, Default)]
pub struct RootValues {
    pub given: BTreeMap<Str, GivenValue>,
}

#[derive(Clone)]
pub struct GivenValue {
    /// The value as it was given, without conversion or marks.
    pub value: Value,
    /// The value's location in a variables file. Do not show that line, because it may also contain
    /// another variable's secret.
    pub span: Option<Span>,
    /// Where it came from, such as `-var`, `TF_VAR_region` or `prod.tfvars`.
    pub origin: String,
}

pub struct VariableSources<'a> {
    /// The root module's directory, against which relative paths are resolved.
    pub dir: &'a Path,
    pub environment: &'a [(String, String)],
    /// The `-var` and `-var-file` options, in command-line order.
    pub arguments: &'a [VariableArgument],
}

#[derive(Clone, PartialEq, Eq)]
pub enum VariableArgument {
    /// `-var NAME=VALUE`
    Assignment(String),
    /// `-var-file PATH`
    File(PathBuf),
}

/// Shows no value, because it may be a secret.
impl std::fmt::Debug for VariableArgument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Assignment(_) => f.write_str("-var"),
            Self::File(path) => write!(f, "-var-file={}", path.display()),
        }
    }
}

impl RootValues {
    /// Collects the values from all sources. In rising order of precedence, they are the
    /// environment, `terraform.tfvars`, `*.auto.tfvars` and the command line.
    pub fn gather(
        root: &Module,
        from: &VariableSources,
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Self {
        let is_declared = |name: &str| root.variables.contains_key(name);
        let collector = ValueCollector::collect(from, is_declared, sources, problems);
        let (mut values, mut undeclared) = (Self::default(), Vec::new());
        for (name, (raw, origin)) in collector.latest {
            match (root.variables.get(&name), raw) {
                (Some(variable), raw) => {
                    problems.extend(deprecation(variable));
                    problems.keep(values.accept(variable, raw, origin, sources));
                }
                (None, RawValue::Text(_)) => {
                    problems.push(not_declared(root, &name, &origin, true));
                }
                (None, RawValue::Attribute(attribute)) => {
                    undeclared
                        .push(not_declared(root, &name, &origin, false).at(attribute.name.span));
                }
            }
        }
        problems.extend(summarized(undeclared));
        values
    }

    /// The values that a saved plan holds.
    pub fn from_values(values: BTreeMap<Str, Value>) -> Self {
        let given = |value| GivenValue { value, span: None, origin: "the saved plan".into() };
        Self { given: values.into_iter().map(|(name, value)| (name, given(value))).collect() }
    }

    /// The required variables that have no value, in the order in which to ask for them.
    pub fn missing<'a>(&self, root: &'a Module) -> Vec<&'a Variable> {
        let required = root.variables.values().filter(|variable| variable.default.is_none());
        required.filter(|variable| !self.given.contains_key(&variable.name)).collect()
    }

    pub fn report_missing(&self, root: &Module, problems: &mut Diagnostics) {
        problems.extend(self.missing(root).into_iter().map(no_value));
    }

    /// Sets a variable from the text that was typed at a prompt, without its line ending.
    pub fn answer(
        &mut self,
        variable: &Variable,
        text: &str,
        sources: &Sources,
    ) -> Result<(), Diagnostics> {
        self.accept(variable, RawValue::Text(text.into()), "the prompt".into(), sources)
    }

    fn accept(
        &mut self,
        variable: &Variable,
        raw: RawValue,
        origin: String,
        sources: &Sources,
    ) -> Result<(), Diagnostics> {
        let (value, span) = match raw {
            RawValue::Text(text) => (parse_text(variable, &text, sources), None),
            RawValue::Attribute(attribute) => {
                (attribute.expr.constant(), Some(attribute.expr.span()))
            }
        };
        let hide = |it: Diagnostic| if span.is_some() { it.hiding_source() } else { it };
        let value = value.map_err(|found| {
            found.into_iter().map(|it| hide(variable.conceal(it))).collect::<Diagnostics>()
        })?;
        if let Err(reason) = variable.prepare(Some(value.clone())) {
            let (name, declared) = (&variable.name, sources.describe(variable.span));
            let detail = format!("The value for var.{name} from {origin} does not fit: {reason}.");
            let hint = format!("Give a value that suits its declaration at {declared}.");
            let problem = Diagnostic::error("Invalid value for input variable", detail);
            return Err(hide(problem.at(span.unwrap_or(variable.span)).hint(hint)).into());
        }
        self.given.insert(variable.name.clone(), GivenValue { value, span, origin });
        Ok(())
    }
}

pub(crate) fn no_value(Variable { name, span, .. }: &Variable) -> Diagnostic {
    let detail = format!("The root module's variable {name:?} has no default, and is not set.");
    Diagnostic::error("No value for required variable", detail)
        .at(*span)
        .hint(format!("Set it with -var, -var-file or TF_VAR_{name}."))
}

fn deprecation(variable: &Variable) -> Option<Diagnostic> {
    let detail = format!("var.{} is deprecated: {}", variable.name, variable.deprecated.as_ref()?);
    let warning = Diagnostic::warning("Deprecated variable used from the root module", detail);
    Some(warning.at(variable.span).hint("Stop setting it."))
}

/// Interprets text from the environment, a flag or a prompt. It is taken as a string, unless the
/// variable has a type that is not primitive, in which case it is parsed as an expression.
fn parse_text(variable: &Variable, text: &str, sources: &Sources) -> Result<Value, Diagnostics> {
    if variable.constraint.as_ref().is_none_or(|it| it.ty.is_primitive()) {
        return Ok(Value::string(text));
    }
    parse_expression(&sources.add(format!("<value for var.{}>", variable.name), text))?.constant()
}

fn not_declared(root: &Module, name: &str, origin: &str, is_error: bool) -> Diagnostic {
    let new = if is_error { Diagnostic::error } else { Diagnostic::warning };
    let detail = format!("{origin} sets {name:?}, but the root module has no such variable.");
    new("Value for undeclared variable", detail)
        .hint(format!("Remove the value, or declare variable {name:?} {{}}."))
        .maybe_hint(did_you_mean(name, root.variables.keys()))
        .hiding_source()
}

fn summarized(mut warnings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let more = warnings.len().saturating_sub(SEPARATE_WARNINGS);
    warnings.truncate(SEPARATE_WARNINGS);
    if more > 0 {
        let detail = format!("Files set {more} more that the root module does not declare.");
        let hint = "Values that many configurations share can go in TF_VAR_ variables.";
        warnings.push(Diagnostic::warning("Values for undeclared variables", detail).hint(hint));
    }
    warnings
}

const UNREADABLE: &str = "Failed to read variables file";

fn automatic_files(dir: &Path) -> Vec<std::ffi::OsString> {
    let rank = |name: &str| match name.strip_suffix(".json").unwrap_or(name) {
        "terraform.tfvars" => Some(0),
        stem => stem.ends_with(".auto.tfvars").then_some(1),
    };
    let names = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut ranked: Vec<_> =
        names.filter_map(|name| Some((rank(&name.to_string_lossy())?, name))).collect();
    ranked.sort();
    ranked.into_iter().map(|(_, name)| name).collect()
}

/// A variable's value before it is interpreted. Only the last one for each variable is interpreted,
/// so errors in overridden values are not reported.
#[derive(Clone)]
enum RawValue {
    Text(String),
    Attribute(Attribute),
}

struct ValueCollector<'a> {
    /// The last value for each variable, and where it came from.
    latest: BTreeMap<Str, (RawValue, String)>,
    dir: &'a Path,
    sources: &'a Sources,
    problems: &'a mut Diagnostics,
}

impl<'a> ValueCollector<'a> {
    /// Reads all sources in rising order of precedence. An environment variable is used only if
    /// `is_wanted` accepts its name.
    fn collect(
        from: &VariableSources<'a>,
        is_wanted: impl Fn(&str) -> bool,
        sources: &'a Sources,
        problems: &'a mut Diagnostics,
    ) -> Self {
        let mut collector = Self { latest: BTreeMap::new(), dir: from.dir, sources, problems };
        for (key, text) in from.environment {
            if let Some(name) = key.strip_prefix("TF_VAR_").filter(|name| is_wanted(name)) {
                collector.latest.insert(name.into(), (RawValue::Text(text.clone()), key.clone()));
            }
        }
        collector.files_and_flags(from.arguments);
        collector
    }

    fn files_and_flags(&mut self, arguments: &[VariableArgument]) {
        for name in automatic_files(self.dir) {
            match not_special(&self.dir.join(&name)) {
                Ok(_) => self.file(name.as_ref()),
                Err(error) => self.problems.push(
                    Diagnostic::error(UNREADABLE, format!("{}: {error}.", name.display()))
                        .hint("Remove it. To read from a pipe, name that with -var-file."),
                ),
            }
        }
        for argument in arguments {
            match argument {
                VariableArgument::Assignment(text) => self.assignment(text),
                VariableArgument::File(path) => self.file(path),
            }
        }
    }

    fn assignment(&mut self, text: &str) {
        let detail = match text.split_once('=') {
            None => "A -var option has no \"=\" between the name and the value.",
            Some((name, _)) if name.ends_with(' ') => "A -var option has a space before its \"=\".",
            Some((name, value)) => {
                self.latest.insert(name.into(), (RawValue::Text(value.into()), "-var".into()));
                return;
            }
        };
        let problem = Diagnostic::error("Invalid -var option", detail);
        self.problems.push(problem.hint("Write -var 'NAME=VALUE'."));
    }

    fn file(&mut self, path: &Path) {
        let name = path.display().to_string();
        let mut found = Diagnostics::new();
        if let Some(body) = self.parse(path, &name, &mut found).filter(|_| found.is_empty()) {
            for attribute in assignments(&body, &mut found) {
                let key = attribute.name.text.clone();
                self.latest.insert(key, (RawValue::Attribute(attribute), name.clone()));
            }
        }
        self.problems.extend(found.into_iter().map(Diagnostic::hiding_source));
    }

    fn parse(&self, path: &Path, name: &str, problems: &mut Diagnostics) -> Option<Body> {
        let bytes = problems.keep(read_bounded(&self.dir.join(path)).map_err(|error| {
            Diagnostic::error(UNREADABLE, format!("{name}: {error}."))
                .hint("Check the path, which starts from the root module's directory.")
        }))?;
        let source = problems.keep(decode_source(self.sources, name, &bytes))?;
        // As in OpenTofu, the content decides the syntax if the name has neither extension, as with a
        // pipe.
        let looks_like_json =
            source.text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        let is_json = name.ends_with(".json") || (looks_like_json && !name.ends_with(".tfvars"));
        let mut syntax = Diagnostics::new();
        let body = files::parse(&source, is_json, &mut syntax);
        problems.extend(syntax.into_iter().map(|mut problem| {
            // Replace the parser's message, which quotes what it found and so may reveal part of a
            // secret.
            let column = problem.span.map_or(1, |span| source.position(span.start).column);
            problem.detail = format!("{name} cannot be read at column {column} of this line. Its text is not shown, as it may be secret.");
            problem.hint("Give each variable one literal value, with any text in double quotes.")
        }));
        Some(body)
    }
}

fn assignments(body: &Body, problems: &mut Diagnostics) -> Vec<Attribute> {
    let mut found = Diagnostics::new();
    let attributes = body.just_attributes(&mut found);
    let schema = FixedSchema { blocks: &[("variable", &["name"])], ..FixedSchema::EMPTY };
    let (declarations, _) = body.partial_content(&schema, &mut Diagnostics::new());
    match declarations.blocks.first().filter(|_| !found.is_empty()) {
        Some(block) => problems.push(
            Diagnostic::error(
                "Variable declaration in .tfvars file",
                "This file only sets values.",
            )
            .at(block.header)
            .hint(format!("Write {} = VALUE, and declare it in a .tf file.", block.labels[0])),
        ),
        None => problems.extend(found),
    }
    attributes
}
