//! Content that a provider uploads and never compares, such as a function's code: how the live
//! content stands to the declared one, and which changes upload it.

use trueup_model::drift::{Baseline, ExistingObject, FindingKind, Fingerprint, Repair, Upload};
use trueup_model::{Ignored, Resource};
use trueup_value::{Str, Value};

use super::package::{Obstacle, Package, Sum};
use super::{holds, is_blank, is_ignored, is_set, leaves, text};
use crate::pack::drift::{Content, Digest, Drift, Terms, names};
use crate::pack::{Library, Rule};

/// The content rule that applies to an object.
pub(super) struct Watch<'a> {
    pub(super) rule: &'a Rule,
    content: &'a Content,
    pub(super) terms: &'a Terms,
    pub(super) witness: &'a str,
}

/// How the live content stands to the declared one.
pub(super) enum Standing {
    /// With the baseline to record, if the old one will not do.
    Declared(Option<Baseline>),
    Drifted(FindingKind, String),
    /// There is no baseline, and nothing to compare.
    Unknown,
}

pub(crate) fn upload(
    library: &Library,
    resource: &Resource,
    prior: &Value,
    planned: &Value,
) -> Upload {
    match Watch::of(library, resource, planned).filter(|it| it.terms.label.is_none()) {
        None => Upload::Unwatched,
        Some(watch) if prior.is_null() || watch.uploads(prior, planned) => {
            let package = watch.package(planned).and_then(|it| watch.fingerprint(&it.ok()?).ok());
            Upload::Content(watch.baseline("", package))
        }
        Some(_) => Upload::Nothing,
    }
}

impl<'a> Watch<'a> {
    pub(super) fn of(library: &'a Library, resource: &Resource, object: &Value) -> Option<Self> {
        library.drift_rules().find_map(|(rule, drift)| {
            let Drift::Content(content) = drift else { return None };
            let mut witnesses = content.witnesses.iter();
            let selector = witnesses.find(|it| it.covers(resource) && holds(it, object))?;
            let witness = names(selector).first().filter(|name| object.get(name).is_some())?;
            Some(Self { rule, content, terms: &content.terms, witness })
        })
    }

    pub(super) fn declarers(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        self.terms.inputs.iter().chain(&self.terms.hashes)
    }

    pub(super) fn causes_of_upload(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        self.declarers().chain(&self.terms.also_on)
    }

    pub(super) fn is_imported(&self, prior: &Value) -> bool {
        self.terms.adopt && !self.terms.inputs.iter().any(|name| is_set(prior, name))
    }

    /// Whether the configuration says that something else owns the content.
    pub(super) fn is_ceded(&self, ignored: &Ignored) -> bool {
        self.declarers().any(|name| is_ignored(ignored, name))
    }

    /// The attributes whose known change makes the provider upload.
    pub(super) fn changed(&self, prior: &Value, planned: &Value) -> Vec<&'a String> {
        let is_known = |name: &str| planned.get(name).is_some_and(|it| it.is_wholly_known());
        self.causes_of_upload().filter(|it| is_known(it) && differs(prior, planned, it)).collect()
    }

    pub(super) fn uploads(&self, prior: &Value, planned: &Value) -> bool {
        !self.changed(prior, planned).is_empty()
    }

    /// Whether an attribute that declares the content changes, or may.
    pub(super) fn is_redeclared(&self, prior: &Value, planned: &Value) -> bool {
        self.changed(prior, planned).iter().any(|name| !self.terms.also_on.contains(name))
            || self.declarers().any(|name| planned.get(name).is_some_and(|it| !it.is_known()))
    }

    pub(super) fn may_be_redeclared(&self, case: &ExistingObject<'_>) -> bool {
        self.declarers().any(|name| case.config.get(name).is_some_and(|it| !it.is_known()))
    }

    pub(super) fn standing(&self, case: &ExistingObject<'_>, uploads: bool) -> Standing {
        let name = self.witness;
        if let Some(label) = &self.terms.label {
            let labels = leaves(case.prior, &[name.into()]);
            let has_it = labels.iter().any(|(_, it)| it.as_str() == Some(label));
            return match has_it || is_set(case.config, name) || is_ignored(case.ignored, name) {
                true => Standing::Declared(None),
                false => Standing::Drifted(
                    FindingKind::Edited,
                    format!("Another value has taken its place: {name} no longer holds {label}."),
                ),
            };
        }
        let Some(live) = text(case.prior, name) else { return Standing::Unknown };
        let baseline = case.baseline.filter(|it| *it.attribute == *name);
        match baseline {
            Some(baseline) if baseline.witness == live && uploads => Standing::Declared(None),
            Some(baseline) if baseline.witness == live => self.standing_of_package(case, baseline),
            None if uploads => Standing::Unknown,
            _ => match (self.compare(case, live), baseline) {
                (Some(Ok(package)), _) => Standing::Declared(Some(self.baseline(live, package))),
                (_, Some(_)) => Standing::Drifted(
                    FindingKind::Edited,
                    format!("Its content was changed outside of trueup, as {name} shows."),
                ),
                // Apply may yet upload the package, as an ordinary change.
                (_, None) if self.may_be_redeclared(case) => Standing::Unknown,
                (Some(Err(input)), None) => Standing::Drifted(
                    FindingKind::Unverified,
                    format!(
                        "Its live content is not what {input} declares, and trueup did not upload it."
                    ),
                ),
                (None, None) => Standing::Unknown,
            },
        }
    }

    /// The baseline without its digest of the local file, if it has one that must not be kept.
    pub(super) fn redacted(&self, case: &ExistingObject<'_>) -> Option<Baseline> {
        let baseline = case.baseline.filter(|it| it.package.is_some())?;
        let mut selectors = self.content.confidential.iter();
        let is_confidential =
            selectors.any(|it| it.covers(&case.address.resource) && holds(it, case.prior));
        is_confidential.then(|| Baseline { package: None, ..baseline.clone() })
    }

    /// The cloud holds what was uploaded, so only the local file can have changed. A configured
    /// hash is the user's word on that.
    fn standing_of_package(&self, case: &ExistingObject<'_>, baseline: &Baseline) -> Standing {
        let is_hashed = self.terms.hashes.iter().any(|name| is_set(case.config, name));
        let package = (!is_hashed).then(|| self.package(case.planned)?.ok()).flatten();
        let old = baseline.package.as_ref();
        let touched = package.filter(|it| old.is_none_or(|old| old.stamp != it.stamp));
        let Some(package) = touched else { return Standing::Declared(None) };
        let has_changed = match old {
            Some(old) => self.has_changed(&package, old).unwrap_or(false),
            None => match self.compare(case, &baseline.witness) {
                Some(Ok(package)) => {
                    return Standing::Declared(Some(Baseline { package, ..baseline.clone() }));
                }
                other => other.is_some(),
            },
        };
        if !has_changed {
            return Standing::Declared(None);
        }
        let detail = format!("{} has changed since it was uploaded.", self.file_name(case.planned));
        Standing::Drifted(FindingKind::PackageChanged, capitalised(detail))
    }

    pub(super) fn has_changed(
        &self,
        package: &Package,
        old: &Fingerprint,
    ) -> Result<bool, Obstacle> {
        Ok(!package.digest(Digest::Sha256)?.is(&old.bytes)
            && (!self.terms.zip || Some(package.files()?.to_string()) != old.files))
    }

    /// `None` if `live` cannot be compared with the declared content. If they differ, the error
    /// is the input that declares it.
    fn compare(
        &self,
        case: &ExistingObject<'_>,
        live: &str,
    ) -> Option<Result<Option<Fingerprint>, &'a str>> {
        let (terms, resource) = (self.terms, &case.address.resource);
        let is_opaque =
            self.content.opaque.iter().any(|it| it.covers(resource) && holds(it, case.prior));
        let digest = terms.digest.filter(|_| !is_opaque)?;
        if let Some(package) = self.package(case.planned) {
            let package = package.ok()?;
            let is_equal = package.digest(digest).ok()?.is(live);
            let fingerprint = self.fingerprint(&package).ok()?;
            return Some(if is_equal {
                Ok(Some(fingerprint))
            } else {
                Err(terms.file.as_ref()?)
            });
        }
        let inline = terms.text.iter().find_map(|name| {
            Some((name, Sum::of(digest, text(case.planned, name)?.as_bytes()).ok()?))
        });
        let stated = || {
            let mut hashes = terms.hashes.iter().filter(|_| digest == Digest::Sha256);
            hashes.find_map(|name| Some((name, Sum::parse_sha256(text(case.config, name)?)?)))
        };
        let (name, sum) = inline.or_else(stated)?;
        Some(if sum.is(live) { Ok(None) } else { Err(name) })
    }

    /// `None` if the content does not come from a local file.
    pub(super) fn package(&self, object: &Value) -> Option<Result<Package, Obstacle>> {
        let path = object.get(self.terms.file.as_ref()?).filter(|it| !is_blank(it))?;
        Some(path.as_str().ok_or("is not known until apply").and_then(Package::open))
    }

    fn fingerprint(&self, package: &Package) -> Result<Fingerprint, Obstacle> {
        Ok(Fingerprint {
            stamp: package.stamp.clone(),
            files: self.terms.zip.then(|| package.files()).transpose()?.map(|it| it.to_string()),
            bytes: package.digest(Digest::Sha256)?.to_string(),
        })
    }

    fn baseline(&self, witness: &str, package: Option<Fingerprint>) -> Baseline {
        Baseline { attribute: self.witness.into(), witness: witness.into(), package, source: None }
    }

    pub(super) fn obstacle(&self, planned: &Value) -> Option<String> {
        let obstacle = self.package(planned)?.and_then(|it| self.fingerprint(&it)).err()?;
        Some(format!("{} {obstacle}", self.file_name(planned)))
    }

    pub(super) fn file_name(&self, planned: &Value) -> String {
        let attribute = self.terms.file.as_deref().unwrap_or_default();
        let path = planned.get(attribute).filter(|it| !it.marks().is_secret());
        match path.as_ref().and_then(Value::as_str) {
            Some(path) => format!("the file {path:?}"),
            None => format!("the file in {attribute}"),
        }
    }

    pub(super) fn repair(&self, planned: &Value) -> Repair {
        let Terms { inputs, results, replace, .. } = self.terms;
        let trigger = inputs.iter().find(|name| is_set(planned, name)).or(inputs.first());
        let results = results.iter().map(String::as_str).chain([self.witness]).map(Str::from);
        match trigger.filter(|_| !replace) {
            Some(name) => {
                Repair::Update { trigger: name.as_str().into(), results: results.collect() }
            }
            None => Repair::Replace,
        }
    }
}

/// Whether an attribute changes, or may. One kind of empty value is as good as another.
pub(super) fn differs(prior: &Value, planned: &Value, name: &str) -> bool {
    let values = prior.get(name).zip(planned.get(name));
    values.is_some_and(|(old, new)| old != new && !(is_blank(&old) && is_blank(&new)))
}

fn capitalised(mut sentence: String) -> String {
    sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    sentence
}
