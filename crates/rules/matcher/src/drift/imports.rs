//! Handles the first plan for an imported object, whose state lacks the inputs of its content.
//!
//! The provider takes those inputs as changed, and would upload. Recording them without an upload
//! spares the live content. But old content must never get settings that were written for new
//! content.

use trueup_model::drift::{Examination, Response, Suppression};
use trueup_value::Path;

use super::content::{ContentStatus, Drift, differs};
use super::response::{ContentCheck, not_comparable};
use crate::values::{is_ignored, is_set};

impl ContentCheck<'_> {
    pub(super) fn examine_import(&self) -> Examination {
        let Self { content, object, .. } = self;
        let changed = content.changed(object.prior, object.planned);
        let must_upload =
            changed.iter().any(|it| *it == content.witness || content.upload.also_on.contains(it));
        if content.is_owned_elsewhere(object.ignored) {
            let adopted = if must_upload { Vec::new() } else { self.adopted_inputs() };
            return Examination { adopted, ..Examination::default() };
        }
        let settings = content.upload.settings.iter();
        let settings =
            Vec::from_iter(settings.filter(|it| differs(object.prior, object.planned, it)));
        // A package that matches the live content now may be built again during the apply.
        let may_be_rebuilt = !settings.is_empty() && content.has_unknown_declaration(object.config);
        let drift = match content.status(object, false) {
            ContentStatus::Drifted(drift) => drift,
            _ if must_upload => return Examination::default(),
            ContentStatus::Declared(_) if may_be_rebuilt => return Examination::default(),
            declared @ ContentStatus::Declared(_) => return self.adopt(declared),
            ContentStatus::Unknown => not_comparable(),
        };
        if must_upload {
            return self.conclude(drift, Response::Overwritten);
        }
        if settings.is_empty() {
            return self.adopt(ContentStatus::Drifted(drift));
        }
        // If the inputs are withheld they stay empty, so later plans still recognise the import.
        let detail = drift.1 + " Its new settings may only work with the declared content.";
        let attributes: Vec<_> = settings.into_iter().chain(self.unimported_inputs()).collect();
        self.upload_or_withhold(Drift(drift.0, detail), &attributes)
    }

    /// Records the inputs without an upload, unless a repair uploads anyway.
    fn adopt(&self, status: ContentStatus) -> Examination {
        let examination = self.respond(status);
        let adopted = if examination.repair.is_some() { Vec::new() } else { self.adopted_inputs() };
        Examination { adopted, ..examination }
    }

    /// The configured arguments that an import cannot read from the cloud. The witness is left out,
    /// because a user who configures it wants an upload whenever it differs.
    fn unimported_inputs(&self) -> impl Iterator<Item = &String> {
        let Self { content, object, .. } = self;
        let configured = content.upload.declaring().filter(|name| is_set(object.config, name));
        configured.filter(|name| *name != content.witness && !is_ignored(object.ignored, name))
    }

    fn adopted_inputs(&self) -> Vec<Suppression> {
        let reason = "An import cannot learn this argument, so it is recorded without an upload.";
        let adopted = self.unimported_inputs().map(|name| Suppression {
            address: self.object.address.clone(),
            rule: self.content.rule.id.clone(),
            reason: reason.into(),
            path: Path::attribute(name.as_str()),
        });
        adopted.collect()
    }
}
