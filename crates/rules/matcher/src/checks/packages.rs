//! Files that a provider opens only when it uploads them.

use std::io::ErrorKind;

use trueup_model::rules::RuleSubject;
use trueup_model::{Action, CheckStage};

use super::case::{Case, Objection};
use super::leaves;
use super::scene::Scene;
use crate::drift::package::{MAX_INDEX_BYTES, Package};
use crate::pack::check::Requirement;
use crate::pack::drift::Digest;

/// A change of one of these makes the provider read the file again.
const UPLOAD_TRIGGERS: [&str; 6] = [
    "source_code_hash",
    "code_sha256",
    "architectures",
    "source_kms_key_arn",
    "source_hash",
    "etag",
];
/// Types that write no local file, unless a provisioner does. A `time_sleep` may wait for a build.
const NO_BUILDERS: [&str; 10] = [
    "aws_",
    "kubernetes_",
    "helm_",
    "random_",
    "tls_",
    "time_offset",
    "time_rotating",
    "time_static",
    "null_",
    "terraform_",
];
const SHA256_IN_BASE64: usize = 44;

/// Whether an update that leaves the file's name alone still puts the file to use.
pub(super) fn is_uploaded(subject: &RuleSubject<'_>, must: &Requirement) -> bool {
    let is_configured = |name: &str| subject.config.get(name).is_some_and(|it| !it.is_null());
    // What is unknown now may come out as it was.
    let changes = |name: &str| {
        is_configured(name)
            && leaves::planned(subject, &leaves::own(name))
                .iter()
                .any(|it| it.is_new && it.value.is_known())
    };
    UPLOAD_TRIGGERS.into_iter().any(changes)
        || matches!(must, Requirement::HoldHandler) && changes("handler")
}

/// The case's file, unless a step that is still to come may write it.
fn settled_file(case: &Case<'_>) -> Option<String> {
    // The provider expands `~` itself.
    let name = case.leaf.value.as_str().filter(|name| !name.starts_with('~'))?;
    (!may_build_files(case.scene())).then(|| name.into())
}

fn may_build_files(scene: &Scene<'_>) -> bool {
    let (CheckStage::Plan { runs_commands } | CheckStage::Start { runs_commands }) = scene.moment
    else {
        return false;
    };
    let may_build = |subject: &RuleSubject<'_>| {
        let type_name = &subject.address.resource.type_name;
        subject.action != Action::NoOp && !NO_BUILDERS.iter().any(|it| type_name.starts_with(it))
    };
    runs_commands
        || *scene.may_build_files.get_or_init(|| scene.survey.subjects.iter().any(may_build))
}

pub(super) fn exists(case: &mut Case<'_>) {
    let Some(file) = settled_file(case) else { return };
    let problem = match std::fs::metadata(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => "does not exist",
        Ok(found) if found.is_dir() => "is a folder",
        _ => return,
    };
    // The file may be built between the plan and its apply, which checks again.
    let is_doubtful = matches!(case.scene().moment, CheckStage::Plan { .. });
    let problem = format!("is {}, which {problem}", case.quote(&file));
    case.object(Objection { is_doubtful, ..Objection::new(problem) });
}

/// Any string works as a trigger, so only one that looks like a SHA-256 is compared.
pub(super) fn hash(case: &mut Case<'_>, attribute: &str) {
    let configured = case.subject().config.get(attribute);
    let declared = configured.as_ref().and_then(|it| it.as_str());
    let declared = declared.filter(|it| it.len() == SHA256_IN_BASE64 && it.ends_with('='));
    let Some((declared, file)) = declared.zip(settled_file(case)) else { return };
    let actual = Package::open(&file).and_then(|package| package.digest(Digest::Sha256));
    if actual.is_ok_and(|actual| !actual.is(declared)) {
        let name = case.quote(&file);
        case.fail(format!("is {name}, whose SHA-256 is not the one in {attribute}"));
    }
}

pub(super) fn handler(case: &mut Case<'_>) {
    let subject = case.subject();
    let (Some(handler), Some(runtime)) =
        (leaves::single(subject, "handler"), leaves::known_text(subject, "runtime"))
    else {
        return;
    };
    let Some((stem, endings)) = handler.value.as_str().and_then(|it| module(&runtime, it)) else {
        return;
    };
    let has_layers = !leaves::planned(subject, &leaves::own("layers")).is_empty();
    let Some(file) = settled_file(case).filter(|_| !has_layers) else { return };
    let Ok(package) = Package::open(&file) else { return };
    case.is_secret |= handler.value.marks().is_secret();
    let name = case.quote(&file);
    let Ok(archive) = package.archive(MAX_INDEX_BYTES) else {
        let objection = Objection::new(format!("is {name}, which cannot be read as a zip archive"));
        return case.object(objection.fix("Build the package again.").doubtful());
    };
    let is_module = |entry: &str| {
        let entry = entry.trim_start_matches("./").trim_start_matches("node_modules/");
        entry
            .strip_prefix(&stem)
            .is_some_and(|rest| endings.iter().any(|it| crate::pack::fits(it, rest)))
    };
    if !archive.file_names().any(|entry| entry.is_ok_and(|it| is_module(&it))) {
        let wanted = case.quote(&format!("{stem}{}", endings[0]));
        case.fail(format!("is {name}, which lacks the handler's file {wanted}"));
    }
}

/// The path that a runtime loads for a handler, and what may follow it in a file's name.
fn module(runtime: &str, handler: &str) -> Option<(String, &'static [&'static str])> {
    let handler = handler.trim_start_matches("./");
    if handler.starts_with(['/', '.']) {
        return None;
    }
    let name_starts = handler.rfind('/').map_or(0, |at| at + 1);
    let before_first_dot =
        || Some(handler[..name_starts + handler[name_starts..].find('.')?].to_owned());
    Some(match runtime.split(|c: char| !c.is_ascii_alphabetic()).next()? {
        "nodejs" => {
            (before_first_dot()?, &[".js", ".mjs", ".cjs", "", "/index.*", "/package.json"])
        }
        "python" => (
            handler.rsplit_once('.')?.0.replace('.', "/"),
            &[".py", ".pyc", ".*so", "/__init__.py*"],
        ),
        "ruby" => (before_first_dot()?, &[".rb"]),
        "provided" => ("bootstrap".into(), &[""]),
        _ => return None,
    })
}
