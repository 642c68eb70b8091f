//! Checks on local files that a provider opens only when it uploads them.

use std::io::ErrorKind;

use trueup_model::CheckStage;
use trueup_model::rules::RuleSubject;

use crate::check_operator::{CheckContext, Problem, TestedValue, leaves};
use crate::package::{Digest, Package};
use crate::rule::check::Requirement;
use crate::values::{non_null, string_at};

const SHA256_LENGTH_IN_BASE64: usize = 44;

/// Whether the operator checks a file, and the plan uses that file again under the same name.
pub(super) fn is_read_again(
    context: &CheckContext<'_>,
    subject: &RuleSubject<'_>,
    must: &Requirement,
) -> bool {
    let own_triggers = match must {
        Requirement::Exist | Requirement::MatchHash(_) => Some([].as_slice()),
        Requirement::OfCloud(operator) => operator.file_triggers,
        _ => None,
    };
    // An unknown value does not count as a change, because it may turn out to be the old value.
    let changes = |name: &&str| {
        non_null(subject.config, name).is_some()
            && leaves::all(subject, name).iter().any(|it| it.is_new && it.value.is_known())
    };
    let triggers = context.index.definitions.conventions.iter().flat_map(|it| it.upload_triggers);
    own_triggers.is_some_and(|own| triggers.chain(own).any(changes))
}

pub(super) fn check_exists(value: &TestedValue<'_>) {
    let Some(file) = value.finished_file() else { return };
    let problem = match std::fs::metadata(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => "does not exist",
        Ok(found) if found.is_dir() => "is a folder",
        _ => return,
    };
    // The file may be built between the plan and its apply, which checks again.
    let is_plan = matches!(value.context.stage, CheckStage::Plan { .. });
    let problem = format!("is {}, which {problem}", value.quote(&file));
    value.report(Problem::new(problem).uncertain(is_plan));
}

/// Users may put any string in `attribute` to trigger an upload, so it is compared with the file
/// only if it looks like a SHA-256.
pub(super) fn check_hash(value: &TestedValue<'_>, attribute: &str) {
    let declared = string_at(value.subject().config, attribute);
    let declared = declared.filter(|it| it.len() == SHA256_LENGTH_IN_BASE64 && it.ends_with('='));
    let Some((declared, file)) = declared.zip(value.finished_file()) else { return };
    let actual = Package::open(&file).and_then(|package| package.digest(Digest::Sha256));
    if actual.is_ok_and(|actual| !actual.is(declared)) {
        let name = value.quote(&file);
        value.fail(format!("is {name}, whose SHA-256 is not the one in {attribute}"));
    }
}
