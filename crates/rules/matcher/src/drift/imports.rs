//! The first plan for an imported object, whose state lacks the inputs that declare its content.
//!
//! A provider takes those inputs as changed, and uploads. Recording them without an upload spares
//! the live content, but must not give old content the settings that were written for new content.

use trueup_model::drift::{Examination, Response, Suppression};
use trueup_value::Path;

use super::content::{Standing, differs};
use super::response::{Inquiry, not_comparable};
use super::{is_ignored, is_set};

impl Inquiry<'_> {
    pub(super) fn examine_import(&self) -> Examination {
        let Self { watch, case, .. } = self;
        let changed = watch.changed(case.prior, case.planned);
        let must_upload =
            changed.iter().any(|it| *it == watch.witness || watch.terms.also_on.contains(it));
        if watch.is_ceded(case.ignored) {
            let adopted = if must_upload { Vec::new() } else { self.adopted() };
            return Examination { adopted, ..Examination::default() };
        }
        let settings = watch.terms.settings.iter();
        let settings: Vec<_> =
            settings.filter(|it| differs(case.prior, case.planned, it)).collect();
        let (kind, detail) = match watch.standing(case, false) {
            Standing::Drifted(kind, detail) => (kind, detail),
            _ if must_upload => return Examination::default(),
            // The package that matches the live content now may be built again during the apply.
            Standing::Declared(_) if !settings.is_empty() && watch.may_be_redeclared(case) => {
                return Examination::default();
            }
            declared @ Standing::Declared(_) => return self.adopt(declared),
            Standing::Unknown => not_comparable(),
        };
        if must_upload {
            return self.conclude(kind, detail, Response::Overwritten);
        }
        if settings.is_empty() {
            return self.adopt(Standing::Drifted(kind, detail));
        }
        // Inputs that are withheld stay empty, so that later plans still see an import.
        let detail = format!("{detail} Its new settings may only work with the declared content.");
        let attributes: Vec<_> = settings.into_iter().chain(self.unlearnt_inputs()).collect();
        self.upload_or_withhold(kind, detail, &attributes)
    }

    fn adopt(&self, standing: Standing) -> Examination {
        let examination = self.respond(standing);
        match examination.repair {
            Some(_) => examination,
            None => Examination { adopted: self.adopted(), ..examination },
        }
    }

    /// The witness is left out: whoever configures it asks for an upload when it differs.
    fn unlearnt_inputs(&self) -> impl Iterator<Item = &String> {
        let Self { watch, case, .. } = self;
        watch.declarers().filter(|name| {
            *name != watch.witness && is_set(case.config, name) && !is_ignored(case.ignored, name)
        })
    }

    fn adopted(&self) -> Vec<Suppression> {
        let adopted = self.unlearnt_inputs().map(|name| Suppression {
            address: self.case.address.clone(),
            rule: self.watch.rule.id.clone(),
            reason: "An import cannot learn this argument, so it is recorded without an upload."
                .into(),
            path: Path::attribute(name.as_str()),
        });
        adopted.collect()
    }
}
