//! The values that a run gives to the root module's variables.

mod for_tests;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span, did_you_mean, not_special};
use trueup_hcl::{Attribute, Body, FixedSchema, decode_source, parse_expression};
use trueup_value::{Str, Value};

use crate::snapshot::read_bounded;
use crate::{Module, Variable, files};
pub use for_tests::OfferedValues;

/// After this many, undeclared names in files share one warning.
const SEPARATE_WARNINGS: usize = 2;

#[derive(Clone, Default)]
pub struct RootValues {
    pub given: BTreeMap<Str, GivenValue>,
}

#[derive(Clone)]
pub struct GivenValue {
    /// As it was given: unconverted and unmarked.
    pub value: Value,
    /// Its place in a variables file. The line may hold other variables' secrets.
    pub span: Option<Span>,
    /// Where it came from, such as `-var`, `TF_VAR_region` or `prod.tfvars`.
    pub origin: String,
}

pub struct VariableSources<'a> {
    /// The root module's directory, against which relative paths are resolved.
    pub dir: &'a Path,
    pub environment: &'a [(String, String)],
    /// In the order of the command line.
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
    /// Later sources win: the environment, `terraform.tfvars`, `*.auto.tfvars`, then the arguments.
    pub fn gather(
        root: &Module,
        from: &VariableSources,
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Self {
        let mut offers = Offers { latest: BTreeMap::new(), dir: from.dir, sources, problems };
        for (key, text) in from.environment {
            if let Some(name) =
                key.strip_prefix("TF_VAR_").filter(|it| root.variables.contains_key(*it))
            {
                offers.latest.insert(name.into(), (Offer::Text(text.clone()), key.clone()));
            }
        }
        offers.files_and_flags(from.arguments);
        let (mut values, mut undeclared) = (Self::default(), Vec::new());
        for (name, (offer, origin)) in offers.latest {
            match (root.variables.get(&name), offer) {
                (Some(variable), offer) => {
                    problems.extend(deprecation(variable));
                    problems.keep(values.accept(variable, offer, origin, sources));
                }
                (None, Offer::Text(_)) => {
                    problems.push(not_declared(root, &name, &origin, true));
                }
                (None, Offer::Written(attribute)) => {
                    undeclared
                        .push(not_declared(root, &name, &origin, false).at(attribute.name.span));
                }
            }
        }
        problems.extend(summarised(undeclared));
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

    /// Takes what was typed at a prompt, without its line end.
    pub fn answer(
        &mut self,
        variable: &Variable,
        text: &str,
        sources: &Sources,
    ) -> Result<(), Diagnostics> {
        self.accept(variable, Offer::Text(text.into()), "the prompt".into(), sources)
    }

    fn accept(
        &mut self,
        variable: &Variable,
        offer: Offer,
        origin: String,
        sources: &Sources,
    ) -> Result<(), Diagnostics> {
        let (value, span) = match offer {
            Offer::Text(text) => (parse_text(variable, &text, sources), None),
            Offer::Written(attribute) => (attribute.expr.constant(), Some(attribute.expr.span())),
        };
        let hide = |it: Diagnostic| if span.is_some() { it.hiding_source() } else { it };
        let value = value.map_err(|found| {
            found.into_iter().map(|it| hide(variable.conceal(it))).collect::<Diagnostics>()
        })?;
        if let Err(reason) = variable.prepare(Some(value.clone())) {
            let detail = format!(
                "The value for var.{} from {origin} does not fit: {reason}.",
                variable.name
            );
            let hint = format!(
                "Give a value that suits its declaration at {}.",
                sources.describe(variable.span)
            );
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

/// Text is taken as it stands, unless the variable declares a type that is not primitive.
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

fn summarised(mut warnings: Vec<Diagnostic>) -> Vec<Diagnostic> {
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

/// A value that is not read until it is known to be the last for its variable.
#[derive(Clone)]
enum Offer {
    Text(String),
    Written(Attribute),
}

struct Offers<'a> {
    /// Each with its origin.
    latest: BTreeMap<Str, (Offer, String)>,
    dir: &'a Path,
    sources: &'a Sources,
    problems: &'a mut Diagnostics,
}

impl Offers<'_> {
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
                self.latest.insert(name.into(), (Offer::Text(value.into()), "-var".into()));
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
                self.latest.insert(key, (Offer::Written(attribute), name.clone()));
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
        let looks_like_json =
            source.text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        let is_json = name.ends_with(".json") || (looks_like_json && !name.ends_with(".tfvars"));
        let mut syntax = Diagnostics::new();
        let body = files::parse(&source, is_json, &mut syntax);
        problems.extend(syntax.into_iter().map(|mut problem| {
            // The parser quotes what it found, which may be part of a secret.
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
