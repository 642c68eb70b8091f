//! What a plan does about live content that is not the declared one.
//!
//! Many teams declare a placeholder and let a pipeline ship the real code. So content is written
//! again unasked only if the configuration clearly owns it. In doubt, a repair is offered.

use trueup_model::drift::{
    DriftMode, Examination, ExistingObject, FindingKind, RepairRequest, Response,
};
use trueup_value::{Path, Value};

use super::content::{Standing, Watch};
use super::{finding, is_set, phantoms, scalar, text};
use crate::pack::Library;
use crate::pack::drift::{Digest, Readiness};

/// A package is taken for a stub if the live one is this many times as large.
const STUB_RATIO: u64 = 3;
/// The live one must also be this many bytes larger, since a few lines triple a tiny package.
const STUB_MARGIN: u64 = 512;

pub(crate) fn examine(
    library: &Library,
    case: &ExistingObject<'_>,
    demand: RepairRequest,
) -> Examination {
    let Some(watch) = Watch::of(library, &case.address.resource, case.planned) else {
        return Examination::default();
    };
    let inquiry = Inquiry { watch, case, demand, mode: library.drift_modes.of(case.address) };
    let seen = if inquiry.watch.is_imported(case.prior) {
        inquiry.examine_import()
    } else if inquiry.watch.is_ceded(case.ignored) {
        Examination::default()
    } else {
        inquiry.examine(library)
    };
    Examination { baseline: seen.baseline.or_else(|| inquiry.watch.redacted(case)), ..seen }
}

/// One watched object, with what the user wants done about its drift.
pub(super) struct Inquiry<'a> {
    pub(super) watch: Watch<'a>,
    pub(super) case: &'a ExistingObject<'a>,
    pub(super) demand: RepairRequest,
    mode: DriftMode,
}

impl Inquiry<'_> {
    fn examine(&self, library: &Library) -> Examination {
        let Self { watch, case, .. } = self;
        let changed = watch.changed(case.prior, case.planned);
        // The provider would upload, but only the content that it uploaded the last time.
        let repeats = !changed.is_empty()
            && (self.only_reverts(&changed) || phantoms::is_only_rebuilt(library, case));
        let uploads = !changed.is_empty() && !repeats;
        match watch.standing(case, uploads) {
            Standing::Drifted(kind, detail) if repeats => {
                self.upload_or_withhold(kind, detail, &changed)
            }
            Standing::Drifted(kind, detail) if uploads => {
                self.conclude(kind, detail, Response::Overwritten)
            }
            _ if uploads => Examination::default(),
            standing => self.respond(standing),
        }
    }

    /// Whether the witness is configured, has not been changed there, and is all that differs.
    fn only_reverts(&self, changed: &[&String]) -> bool {
        let Self { watch, case, .. } = self;
        let configured = text(case.config, watch.witness);
        watch.terms.repair == Readiness::Pinned
            && changed == [watch.witness]
            && case.baseline.is_some_and(|it| configured == Some(&it.witness))
    }

    /// For an object whose provider plans no upload.
    pub(super) fn respond(&self, standing: Standing) -> Examination {
        let (kind, mut detail) = match standing {
            Standing::Drifted(kind, detail) => (kind, detail),
            _ if self.demand == RepairRequest::Certain => {
                (FindingKind::SourceMoved, "Its source has changed.".into())
            }
            Standing::Declared(baseline) => return Examination { baseline, ..Default::default() },
            Standing::Unknown if self.demand == RepairRequest::IfDrifted => not_comparable(),
            Standing::Unknown => return Examination::default(),
        };
        let (response, why) = match self.watch.obstacle(self.case.planned) {
            Some(obstacle) => (
                Response::Reported,
                Some(format!("It cannot be written again, because {obstacle}.")),
            ),
            None => self.choose(kind),
        };
        detail.extend(why.map(|why| format!(" {why}")));
        if response != Response::Repaired
            && !self.watch.is_imported(self.case.prior)
            && self.watch.may_be_redeclared(self.case)
        {
            detail += " An argument that declares the content is not known yet. If it changes, the update overwrites the live content.";
        }
        self.conclude(kind, detail, response)
    }

    /// Whether to repair or to offer a repair, with the reason if that is not the mode.
    fn choose(&self, kind: FindingKind) -> (Response, Option<String>) {
        match (self.mode, self.watch.terms.repair) {
            _ if self.demand != RepairRequest::None => (Response::Repaired, None),
            // Without a baseline, nothing shows that the declared content was ever the live one.
            _ if kind == FindingKind::Unverified => (Response::Offered, None),
            (DriftMode::Warn, _) | (DriftMode::Auto, Readiness::OnDemand) => {
                (Response::Offered, None)
            }
            (DriftMode::Repair, _) | (_, Readiness::Always) => (Response::Repaired, None),
            (DriftMode::Auto, Readiness::Pinned) => match self.pin() {
                Ok(hash) => {
                    (Response::Repaired, Some(format!("{hash} pins the declared content.")))
                }
                Err(doubt) => (Response::Offered, Some(doubt)),
            },
        }
    }

    /// The argument by which the configuration clearly owns the content, or why none does.
    fn pin(&self) -> Result<&str, String> {
        let Self { watch, case, .. } = self;
        let hash = watch.terms.hashes.iter().find(|name| is_set(case.config, name));
        let hash = hash.ok_or("No hash pins the declared content.")?;
        if watch.terms.size.is_some() && self.sizes().is_none() {
            return Err(
                "The size of the declared package is not known, so it may be a stub.".into()
            );
        }
        self.stub().map_or(Ok(()), Err)?;
        if !self.is_package_as_uploaded() {
            let file = watch.file_name(case.planned);
            return Err(format!("Since the last upload, {file} has changed and {hash} has not."));
        }
        Ok(hash)
    }

    /// A hash may be any text, so an unchanged hash does not show that the file is unchanged.
    fn is_package_as_uploaded(&self) -> bool {
        let Self { watch, case, .. } = self;
        let Some((Ok(package), baseline)) = watch.package(case.planned).zip(case.baseline) else {
            return true;
        };
        match &baseline.package {
            Some(old) => watch.has_changed(&package, old) == Ok(false),
            None => package.digest(Digest::Sha256).is_ok_and(|it| it.is(&baseline.witness)),
        }
    }

    /// A sentence that says so, if the declared package looks like a stub beside the live one.
    fn stub(&self) -> Option<String> {
        let (declared, live) = self.sizes()?;
        let is_stub = live / STUB_RATIO >= declared && live - declared >= STUB_MARGIN;
        is_stub.then(|| {
            format!("The declared package looks like a stub: it has {declared} bytes, and the live one has {live}.")
        })
    }

    /// The sizes of the declared and the live package. A remote package is not read, so its size
    /// is known only while the state still describes the object as it was after the upload.
    fn sizes(&self) -> Option<(u64, u64)> {
        let Self { watch, case, .. } = self;
        let size = |object: &Value| scalar(&object.get(watch.terms.size.as_ref()?)?)?.parse().ok();
        let declared = match watch.package(case.planned) {
            Some(package) => package.ok()?.size,
            None => {
                let (recorded, baseline) = case.recorded.zip(case.baseline)?;
                size(recorded)
                    .filter(|_| text(recorded, watch.witness) == Some(&baseline.witness))?
            }
        };
        Some((declared, size(case.prior)?))
    }

    /// For an upload that the provider plans though the declared content is not known to be new.
    /// It goes ahead as in OpenTofu, unless the mode or a stub shows that the live content should
    /// stay. Then `attributes` keep their values.
    pub(super) fn upload_or_withhold(
        &self,
        kind: FindingKind,
        detail: String,
        attributes: &[&String],
    ) -> Examination {
        let objection = match self.mode {
            _ if self.demand != RepairRequest::None => None,
            DriftMode::Repair if kind != FindingKind::Unverified => None,
            DriftMode::Warn => Some("Its drift mode is warn.".into()),
            DriftMode::Auto | DriftMode::Repair => self.stub(),
        };
        let Some(objection) = objection else {
            return self.conclude(kind, detail, Response::Overwritten);
        };
        let names: Vec<&str> = attributes.iter().map(|name| name.as_str()).collect();
        let detail =
            format!("{detail} {objection} So the change of {} is left out.", names.join(", "));
        let withheld = names.into_iter().map(Path::attribute).collect();
        Examination { withheld, ..self.conclude(kind, detail, Response::Offered) }
    }

    pub(super) fn conclude(
        &self,
        kind: FindingKind,
        detail: String,
        response: Response,
    ) -> Examination {
        let Self { watch, case, mode, .. } = self;
        let mut found = finding(watch.rule, case.address, kind, watch.witness);
        (found.detail, found.response, found.mode) = (detail, response, *mode);
        let repair = (response == Response::Repaired).then(|| watch.repair(case.planned));
        Examination { finding: Some(found), repair, ..Examination::default() }
    }
}

pub(super) fn not_comparable() -> (FindingKind, String) {
    (FindingKind::Unverified, "Its live content cannot be compared with the declared one.".into())
}
