//! Decides what a plan does about live content that differs from the declared content.
//!
//! Many teams declare a stub and let a pipeline deploy the real code. So trueup restores content by
//! itself only if the configuration clearly owns it. When in doubt, it offers a repair instead.

use trueup_model::drift::{
    DriftMode, Examination, ExistingObject, FindingKind, RepairRequest, Response,
};
use trueup_value::{Path, Value};

use super::content::{ContentStatus, Drift, TrackedContent};
use super::{finding, phantoms};
use crate::package::Digest;
use crate::rule::RuleSet;
use crate::rule::drift::AutoRepair;
use crate::values::{scalar_text, string_at};

/// The declared package looks like a stub if the live one is this many times as large.
const STUB_RATIO: u64 = 3;
/// The live one must also be this many bytes larger, since a few lines can triple a tiny package.
const STUB_MARGIN: u64 = 512;

pub(crate) fn examine(
    rules: &RuleSet,
    object: &ExistingObject<'_>,
    request: RepairRequest,
) -> Examination {
    let Some(content) = TrackedContent::of(rules, &object.address.resource, object.planned) else {
        return Examination::default();
    };
    let check =
        ContentCheck { content, object, request, mode: rules.drift_modes.of(object.address) };
    let result = if check.content.is_imported(object.prior) {
        check.examine_import()
    } else if check.content.is_owned_elsewhere(object.ignored) {
        Examination::default()
    } else {
        check.examine(rules)
    };
    let baseline = result.baseline.or_else(|| check.content.redacted_baseline(object));
    Examination { baseline, ..result }
}

/// One object with tracked content, and what the user wants done about its drift.
pub(super) struct ContentCheck<'a> {
    pub(super) content: TrackedContent<'a>,
    pub(super) object: &'a ExistingObject<'a>,
    request: RepairRequest,
    mode: DriftMode,
}

impl ContentCheck<'_> {
    fn examine(&self, rules: &RuleSet) -> Examination {
        let Self { content, object, .. } = self;
        let changed = content.changed(object.prior, object.planned);
        // The provider would upload, but only the same content that it uploaded last time.
        let repeats = !changed.is_empty()
            && (self.only_reverts(&changed) || phantoms::is_only_rebuilt(rules, object));
        let uploads = !changed.is_empty() && !repeats;
        match content.status(object, uploads) {
            ContentStatus::Drifted(drift) if repeats => self.upload_or_withhold(drift, &changed),
            ContentStatus::Drifted(drift) if uploads => self.conclude(drift, Response::Overwritten),
            _ if uploads => Examination::default(),
            status => self.respond(status),
        }
    }

    /// Whether the only change is the provider setting a configured witness back to its baseline.
    fn only_reverts(&self, changed: &[&String]) -> bool {
        let Self { content, object, .. } = self;
        let configured = string_at(object.config, content.witness);
        content.upload.repair == AutoRepair::Pinned
            && changed == [content.witness]
            && object.baseline.is_some_and(|it| configured == Some(&it.witness))
    }

    /// Decides for an object whose provider plans no upload.
    pub(super) fn respond(&self, status: ContentStatus) -> Examination {
        let Self { content, object, .. } = self;
        let Drift(kind, mut detail) = match status {
            ContentStatus::Drifted(drift) => drift,
            _ if self.request == RepairRequest::Certain => {
                Drift(FindingKind::SourceMoved, "Its source has changed.".into())
            }
            ContentStatus::Declared(baseline) => {
                return Examination { baseline, ..Default::default() };
            }
            ContentStatus::Unknown if self.request == RepairRequest::IfDrifted => not_comparable(),
            ContentStatus::Unknown => return Examination::default(),
        };
        let problem = content.file_problem(object.planned);
        let (response, why) =
            match problem.map(|it| format!("It cannot be written again, because {it}.")) {
                Some(why) => (Response::Reported, Some(why)),
                None => self.repair_or_offer(kind),
            };
        detail.extend(why.map(|why| format!(" {why}")));
        let may_upload =
            !content.is_imported(object.prior) && content.has_unknown_declaration(object.config);
        if response != Response::Repaired && may_upload {
            detail += " An argument that declares the content is not known yet. If it changes, the update overwrites the live content.";
        }
        self.conclude(Drift(kind, detail), response)
    }

    /// Also returns the reason for the choice, unless the request or the drift mode decided it.
    fn repair_or_offer(&self, kind: FindingKind) -> (Response, Option<String>) {
        match (self.mode, self.content.upload.repair) {
            _ if self.request != RepairRequest::None => (Response::Repaired, None),
            // Without a baseline, nothing shows that the declared content was ever the live one.
            _ if kind == FindingKind::Unverified => (Response::Offered, None),
            (DriftMode::Warn, _) | (DriftMode::Auto, AutoRepair::OnDemand) => {
                (Response::Offered, None)
            }
            (DriftMode::Repair, _) | (_, AutoRepair::Always) => (Response::Repaired, None),
            (DriftMode::Auto, AutoRepair::Pinned) => match self.pinning_hash() {
                Ok(hash) => {
                    (Response::Repaired, Some(format!("{hash} pins the declared content.")))
                }
                Err(doubt) => (Response::Offered, Some(doubt)),
            },
        }
    }

    /// The argument that shows that the configuration owns the content, or the reason for doubt.
    fn pinning_hash(&self) -> Result<&str, String> {
        let Self { content, object, .. } = self;
        let hash =
            content.configured_hash(object.config).ok_or("No hash pins the declared content.")?;
        if content.upload.size.is_some() {
            self.sizes()
                .ok_or("The size of the declared package is not known, so it may be a stub.")?;
        }
        self.stub_warning().map_or(Ok(()), Err)?;
        if !self.is_package_as_uploaded() {
            let file = content.file_name(object.planned);
            return Err(format!(
                "Since the last upload, the {file} has changed and {hash} has not."
            ));
        }
        Ok(hash)
    }

    /// A hash argument may hold any text, so an unchanged hash does not prove an unchanged file.
    fn is_package_as_uploaded(&self) -> bool {
        let package = self.content.package(self.object.planned);
        let Some((Ok(package), baseline)) = package.zip(self.object.baseline) else { return true };
        match &baseline.package {
            Some(old) => self.content.has_changed(&package, old) == Ok(false),
            None => package.digest(Digest::Sha256).is_ok_and(|it| it.is(&baseline.witness)),
        }
    }

    /// Returns a sentence if the declared package looks like a stub beside the live one.
    fn stub_warning(&self) -> Option<String> {
        let (declared, live) = self.sizes()?;
        let is_stub = live / STUB_RATIO >= declared && live - declared >= STUB_MARGIN;
        is_stub.then(|| {
            format!("The declared package looks like a stub: it has {declared} bytes, and the live one has {live}.")
        })
    }

    /// The sizes of the declared and the live package. A remote package is never downloaded, so its
    /// size is known only while the state still describes the object as it was after the upload.
    fn sizes(&self) -> Option<(u64, u64)> {
        let Self { content, object, .. } = self;
        let size =
            |value: &Value| scalar_text(&value.get(content.upload.size.as_ref()?)?)?.parse().ok();
        let declared = match content.package(object.planned) {
            Some(package) => package.ok()?.size,
            None => {
                let (recorded, baseline) = object.recorded.zip(object.baseline)?;
                let is_as_uploaded =
                    string_at(recorded, content.witness) == Some(&baseline.witness);
                size(recorded).filter(|_| is_as_uploaded)?
            }
        };
        Some((declared, size(object.prior)?))
    }

    /// Decides on an upload that the provider plans although the declared content may not be new.
    /// It goes ahead as in OpenTofu, unless the drift mode or a stub shows that the live content
    /// should stay. In that case `attributes` keep their prior values.
    pub(super) fn upload_or_withhold(&self, drift: Drift, attributes: &[&String]) -> Examination {
        let why_not = match self.mode {
            _ if self.request != RepairRequest::None => None,
            DriftMode::Repair if drift.0 != FindingKind::Unverified => None,
            DriftMode::Warn => Some("Its drift mode is warn.".into()),
            DriftMode::Auto | DriftMode::Repair => self.stub_warning(),
        };
        let Some(why_not) = why_not else { return self.conclude(drift, Response::Overwritten) };
        let names: Vec<&str> = attributes.iter().map(|name| name.as_str()).collect();
        let detail =
            format!("{} {why_not} So the change of {} is left out.", drift.1, names.join(", "));
        let withheld = names.into_iter().map(Path::attribute).collect();
        Examination { withheld, ..self.conclude(Drift(drift.0, detail), Response::Offered) }
    }

    pub(super) fn conclude(&self, Drift(kind, detail): Drift, response: Response) -> Examination {
        let Self { content, object, mode, .. } = self;
        let mut found = finding(content.rule, object.address, kind, content.witness);
        (found.detail, found.response, found.mode) = (detail, response, *mode);
        let repair = (response == Response::Repaired).then(|| content.repair(object.planned));
        Examination { finding: Some(found), repair, ..Examination::default() }
    }
}

pub(super) fn not_comparable() -> Drift {
    let detail = "Its live content cannot be compared with the declared one.";
    Drift(FindingKind::Unverified, detail.into())
}
