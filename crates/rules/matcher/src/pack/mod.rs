//! Loads pack files into one [`RuleSet`].
//!
//! All packs share one set of names, so a project's pack can use the kinds and links of the
//! built-in packs, and add to their groups.

mod checks;
mod definitions;
mod drift;
mod ordering;
mod reader;
mod syntax;
mod toml_file;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::cloud::Cloud;
use crate::definitions::{ObjectKind, PLAIN_TEXT};
use crate::rule::drift::DriftRule;
use crate::rule::{Rule, RuleBody, RuleSet};
use reader::{PackReader, SharedNames};
pub(crate) use syntax::Seconds;
use syntax::{Pack, Text};
pub(crate) use toml_file::TomlFile;

/// The settling waits from `trueup.toml`, by rule id.
pub(crate) struct SettlingWaits<'a> {
    pub default: Duration,
    pub by_rule: HashMap<&'a str, Duration>,
}

/// `files` starts with the packs of the `clouds`, and the project's own packs follow them.
pub(crate) fn load(
    clouds: &[&'static Cloud],
    files: &[TomlFile],
    waits: &SettlingWaits<'_>,
) -> Result<RuleSet, Diagnostics> {
    let mut problems = Diagnostics::new();
    let parsed = files.iter().map(|file| {
        let pack: Pack = file.parse()?;
        file.check_format(pack.format.as_ref()).map(|()| pack)
    });
    let packs: Vec<Pack> = parsed.filter_map(|pack| problems.keep(pack)).collect();
    if problems.has_errors() {
        return Err(problems);
    }
    let (names, mut rules, mut ids) =
        (SharedNames::of(files, &packs), RuleSet::default(), HashSet::new());
    rules.definitions.conventions = clouds.iter().map(|it| &it.conventions).collect();
    rules.definitions.scopes = clouds.iter().flat_map(|it| it.conventions.scopes).collect();
    rules.definitions.kinds.insert(PLAIN_TEXT.into(), ObjectKind::default());
    let built_in: usize = clouds.iter().map(|it| it.packs.len()).sum();
    for (at, (file, pack)) in files.iter().zip(&packs).enumerate() {
        let reader = PackReader { file, names: &names, clouds, validates_patterns: at >= built_in };
        problems.keep(reader.add_definitions(pack, &mut rules.definitions));
        for (id, reason, body) in read_rules(&reader, pack, waits) {
            let heading = problems.keep(validate_heading(&reader, id, reason, &mut ids));
            rules.all.extend(problems.keep(body).zip(heading).map(|(body, ())| Rule {
                id: id.get_ref().as_str().into(),
                reason: reason.get_ref().as_str().into(),
                pack: file.0.name.clone(),
                is_off: false,
                body,
            }));
        }
    }
    if problems.has_errors() { Err(problems.deduplicated()) } else { Ok(rules) }
}

/// The id, the reason and the body of each rule in a pack.
fn read_rules<'p>(
    reader: &PackReader<'_>,
    pack: &'p Pack,
    waits: &SettlingWaits<'_>,
) -> Vec<(&'p Text, &'p Text, Result<RuleBody, Diagnostic>)> {
    let mut all = Vec::new();
    macro_rules! read {
        ($table:ident, |$it:ident| $body:expr) => {
            all.extend(pack.$table.iter().map(|$it| (&$it.id, &$it.reason, $body)))
        };
    }
    let drift = |rule: DriftRule| RuleBody::Drift(rule.into());
    read!(recovery, |it| reader.recovery(it));
    read!(order, |it| reader.order(it, waits));
    read!(name_only, |it| reader.name_only(it));
    read!(same_object, |it| reader.same_object(it));
    read!(lost_on_replace, |it| reader.lost_parts(it));
    all.extend(pack.quota.iter().filter_map(|it| {
        let body = reader.quota(it).map(|quota| RuleBody::Quota { holders: quota.holders });
        Some((it.id.as_ref()?, it.reason.as_ref()?, body))
    }));
    read!(permissions, |it| reader.permissions(it));
    read!(settings, |it| reader.settings(it));
    read!(content, |it| reader.content(it).map(drift));
    read!(equivalent, |it| reader.equivalent(it).map(drift));
    read!(addition, |it| reader.addition(it).map(drift));
    read!(source, |it| reader.source(it).map(drift));
    read!(unobserved, |it| reader.unlinked(&it.types).map(DriftRule::Unobserved).map(drift));
    read!(recheck, |it| reader.unlinked(&it.types).map(DriftRule::Recheck).map(drift));
    read!(check, |it| reader.check(it));
    all
}

fn validate_heading(
    reader: &PackReader<'_>,
    id: &Text,
    reason: &Text,
    ids: &mut HashSet<String>,
) -> Result<(), Diagnostic> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let (name, line) = (id.get_ref(), reason.get_ref());
    if name.is_empty() || name == "default" || !name.chars().all(is_allowed) {
        reader.fail(id, "An id is made of letters, digits, `.`, `_` and `-`.")
    } else if !ids.insert(name.clone()) {
        reader.fail(id, format!("Another rule has the id {name:?}."))
    } else if line.trim().is_empty() || line.contains(char::is_control) {
        reader.fail(reason, "A reason is one line of text.")
    } else {
        Ok(())
    }
}
