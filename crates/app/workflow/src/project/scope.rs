//! The part of a project that a run may touch.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::{AddressError, Import, InstanceAddress, Target};

use crate::args::{Arguments, Flag, flags};
use crate::context::{Context, cannot};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub(crate) targets: Vec<Target>,
    pub(crate) excludes: Vec<Target>,
    /// The one object that the `import` command adopts.
    #[serde(skip)]
    pub(crate) import: Option<(InstanceAddress, Import)>,
    /// The targets are empty blocks, whose objects are fetched to generate them from.
    #[serde(skip)]
    pub(crate) only_fetches: bool,
}

impl Scope {
    pub(crate) fn from_flags(context: &Context) -> Result<Self, Diagnostics> {
        let targets = named(context, &flags::TARGET, &flags::TARGET_FILE)?;
        let excludes = named(context, &flags::EXCLUDE, &flags::EXCLUDE_FILE)?;
        // A script that found nothing to target must not get a plan of everything.
        if let Some(path) = context.args.value(&flags::TARGET_FILE).filter(|_| targets.is_empty()) {
            let problem = flags::TARGET_FILE.invalid(format!("{path} holds no address"));
            return Err(problem.hint("To plan everything, leave the flag out.").into());
        }
        Arguments::exclusive(!targets.is_empty() && !excludes.is_empty(), "-target", "-exclude")?;
        Ok(Self { targets, excludes, ..Self::default() })
    }
}

pub(crate) fn addresses<'a, T: FromStr<Err = AddressError>>(
    texts: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<T>, Diagnostics> {
    let mut problems = Diagnostics::new();
    let parsed = texts.into_iter().filter_map(|text| problems.keep(address(text))).collect();
    if problems.is_empty() { Ok(parsed) } else { Err(problems) }
}

fn address<T: FromStr<Err = AddressError>>(text: &str) -> Result<T, Diagnostic> {
    text.parse().map_err(|error| {
        Diagnostic::error("Invalid address", format!("{error}.")).hint(
            "Quote a key so that the shell keeps its quotes: 'module.app.aws_sqs_queue.q[\"a\"]'.",
        )
    })
}

fn named(context: &Context, flag: &Flag, file_flag: &Flag) -> Result<Vec<Target>, Diagnostics> {
    let mut targets = addresses(context.args.values(flag))?;
    for path in context.args.values(file_flag) {
        targets.extend(listed_in(context, path)?);
    }
    Ok(targets)
}

fn listed_in(context: &Context, path: &str) -> Result<Vec<Target>, Diagnostics> {
    let bytes = std::fs::read(path).map_err(cannot("read", path))?;
    let file = trueup_hcl::decode_source(&context.ui.sources, path, &bytes)?;
    let (mut targets, mut problems) = (Vec::new(), Diagnostics::new());
    let mut start = 0;
    for line in file.text.split(['\r', '\n']) {
        let span = Span::new(file.id, start, start + line.len());
        start += line.len() + 1;
        let text = line.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() && !text.starts_with('#') {
            let placed = |it: Diagnostic| it.at(span).hint("Write one address on each line.");
            targets.extend(problems.keep(address::<Target>(text).map_err(placed)));
        }
    }
    if problems.is_empty() { Ok(targets) } else { Err(problems) }
}
