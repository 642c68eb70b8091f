//! Tracks content that a provider uploads but never compares, such as a function's code.
//!
//! The *witness* is an attribute that changes whenever the live content does. The *baseline* is the
//! value that the witness had when the object held the declared content. This file compares the
//! two, and tells which changes of arguments make the provider upload.

use trueup_model::drift::{Baseline, ExistingObject, FindingKind, Fingerprint, Repair, Upload};
use trueup_model::{Ignored, Resource};
use trueup_value::{Str, Value};

use crate::package::{Checksum, Digest, FileProblem, Package};
use crate::rule::drift::{ContentRule, DriftRule, UploadSettings};
use crate::rule::{Rule, RuleSet};
use crate::values::{elements_at, is_ignored, is_set, is_zero_value, string_at};

/// The content rule that applies to one object.
pub(super) struct TrackedContent<'a> {
    pub(super) rule: &'a Rule,
    content: &'a ContentRule,
    pub(super) upload: &'a UploadSettings,
    pub(super) witness: &'a str,
}

/// How the live content compares with the declared content.
pub(super) enum ContentStatus {
    /// They are the same. There is a baseline here if a new one must be recorded.
    Declared(Option<Baseline>),
    /// They differ.
    Drifted(Drift),
    /// There is no baseline, and nothing to compare with.
    Unknown,
}

/// A difference between live and declared content, with the sentences that describe it.
pub(super) struct Drift(pub FindingKind, pub String);

/// What the step from `prior` to `planned` does to the object's baseline.
pub(crate) fn upload(
    rules: &RuleSet,
    resource: &Resource,
    prior: &Value,
    planned: &Value,
) -> Upload {
    match TrackedContent::of(rules, resource, planned).filter(|it| it.upload.label.is_none()) {
        None => Upload::Unwatched,
        Some(content) if prior.is_null() || !content.changed(prior, planned).is_empty() => {
            let package =
                content.package(planned).and_then(|it| content.fingerprint(&it.ok()?).ok());
            Upload::Content(content.baseline("", package))
        }
        Some(_) => Upload::Nothing,
    }
}

impl<'a> TrackedContent<'a> {
    pub(super) fn of(rules: &'a RuleSet, resource: &Resource, value: &Value) -> Option<Self> {
        rules.drift_rules().find_map(|(rule, drift)| {
            let DriftRule::Content(content) = drift else { return None };
            let selector = content.witnesses.iter().find(|it| it.matches(resource, value))?;
            let witness = selector.own_path().first().filter(|name| value.get(name).is_some())?;
            Some(Self { rule, content, upload: &content.upload, witness })
        })
    }

    /// The arguments whose change makes the provider upload.
    pub(super) fn triggers(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        self.upload.declaring().chain(&self.upload.also_on)
    }

    /// An imported object is recognised by a state that has none of the content's inputs.
    pub(super) fn is_imported(&self, prior: &Value) -> bool {
        self.upload.adopt && !self.upload.inputs.iter().any(|name| is_set(prior, name))
    }

    /// Whether `ignore_changes` shows that something else, such as a pipeline, owns the content.
    pub(super) fn is_owned_elsewhere(&self, ignored: &Ignored) -> bool {
        self.upload.declaring().any(|name| is_ignored(ignored, name))
    }

    /// The first argument with which the configuration gives a hash of the content.
    pub(super) fn configured_hash(&self, config: &Value) -> Option<&'a String> {
        self.upload.hashes.iter().find(|name| is_set(config, name))
    }

    /// The triggers that are known to change. The provider uploads if there is any.
    pub(super) fn changed(&self, prior: &Value, planned: &Value) -> Vec<&'a String> {
        let is_known = |name: &str| planned.get(name).is_some_and(|it| it.is_wholly_known());
        self.triggers().filter(|it| is_known(it) && differs(prior, planned, it)).collect()
    }

    /// Whether an argument that declares the content changes, or may change.
    pub(super) fn is_redeclared(&self, prior: &Value, planned: &Value) -> bool {
        self.changed(prior, planned).iter().any(|name| !self.upload.also_on.contains(name))
            || self.has_unknown_declaration(planned)
    }

    pub(super) fn has_unknown_declaration(&self, value: &Value) -> bool {
        self.upload.declaring().any(|name| value.get(name).is_some_and(|it| !it.is_known()))
    }

    /// `uploads` says whether the provider already plans to upload new content.
    pub(super) fn status(&self, object: &ExistingObject<'_>, uploads: bool) -> ContentStatus {
        let name = self.witness;
        if let Some(label) = &self.upload.label {
            let labels = elements_at(object.prior, &[name.into()]);
            let has_label = labels.iter().any(|(_, it)| it.as_str() == Some(label));
            if has_label || is_set(object.config, name) || is_ignored(object.ignored, name) {
                return ContentStatus::Declared(None);
            }
            let detail =
                format!("Another value has taken its place: {name} no longer holds {label}.");
            return ContentStatus::Drifted(Drift(FindingKind::Edited, detail));
        }
        let Some(live) = string_at(object.prior, name) else { return ContentStatus::Unknown };
        let baseline = object.baseline.filter(|it| *it.attribute == *name);
        let drift = match baseline {
            Some(it) if it.witness == live && uploads => return ContentStatus::Declared(None),
            Some(it) if it.witness == live => return self.status_of_package(object, it),
            None if uploads => return ContentStatus::Unknown,
            _ => match (self.compare(object, live), baseline) {
                (Some(Ok(it)), _) => return ContentStatus::Declared(Some(self.baseline(live, it))),
                (_, Some(_)) => Drift(
                    FindingKind::Edited,
                    format!("Its content was changed outside of trueup, as {name} shows."),
                ),
                // With an unknown input, the apply may still upload the package as a normal change.
                (Some(Err(input)), None) if !self.has_unknown_declaration(object.config) => Drift(
                    FindingKind::Unverified,
                    format!(
                        "Its live content is not what {input} declares, and trueup did not upload it."
                    ),
                ),
                (_, None) => return ContentStatus::Unknown,
            },
        };
        ContentStatus::Drifted(drift)
    }

    /// The baseline without its digest of the local file, if it has one that must not be kept.
    pub(super) fn redacted_baseline(&self, object: &ExistingObject<'_>) -> Option<Baseline> {
        let baseline = object.baseline.filter(|it| it.package.is_some())?;
        let mut selectors = self.content.confidential.iter();
        let is_confidential =
            selectors.any(|it| it.matches(&object.address.resource, object.prior));
        is_confidential.then(|| Baseline { package: None, ..baseline.clone() })
    }

    /// The cloud still holds what was uploaded, so only the local file can have changed. If a hash
    /// is configured, the user has taken charge of that question, and the file is not read.
    fn status_of_package(&self, object: &ExistingObject<'_>, baseline: &Baseline) -> ContentStatus {
        let is_hashed = self.configured_hash(object.config).is_some();
        let package = (!is_hashed).then(|| self.package(object.planned)?.ok()).flatten();
        let old = baseline.package.as_ref();
        let touched = package.filter(|it| old.is_none_or(|old| old.stamp != it.stamp));
        let Some(package) = touched else { return ContentStatus::Declared(None) };
        let has_changed = match old {
            Some(old) => self.has_changed(&package, old).unwrap_or(false),
            None => match self.compare(object, &baseline.witness) {
                Some(Ok(package)) => {
                    return ContentStatus::Declared(Some(Baseline { package, ..baseline.clone() }));
                }
                other => other.is_some(),
            },
        };
        if !has_changed {
            return ContentStatus::Declared(None);
        }
        let detail =
            format!("The {} has changed since it was uploaded.", self.file_name(object.planned));
        ContentStatus::Drifted(Drift(FindingKind::PackageChanged, detail))
    }

    /// A zip that was built again from the same files does not count as changed.
    pub(super) fn has_changed(
        &self,
        package: &Package,
        old: &Fingerprint,
    ) -> Result<bool, FileProblem> {
        Ok(!package.digest(Digest::Sha256)?.is(&old.bytes)
            && (!self.upload.zip || Some(package.files()?.to_string()) != old.files))
    }

    /// Compares the witness `live` with a digest of the declared content. The result is `None` if
    /// they cannot be compared. If they differ, the error is the argument that declares the
    /// content.
    fn compare(
        &self,
        object: &ExistingObject<'_>,
        live: &str,
    ) -> Option<Result<Option<Fingerprint>, &'a str>> {
        let (upload, resource) = (self.upload, &object.address.resource);
        let is_opaque = self.content.opaque.iter().any(|it| it.matches(resource, object.prior));
        let digest = upload.digest.filter(|_| !is_opaque)?;
        if let Some(package) = self.package(object.planned) {
            let (package, name) = (package.ok()?, upload.file.as_ref()?);
            let is_equal = package.digest(digest).ok()?.is(live);
            let fingerprint = self.fingerprint(&package).ok()?;
            return Some(if is_equal { Ok(Some(fingerprint)) } else { Err(name) });
        }
        let inline = upload.text.iter().find_map(|name| {
            Some((name, Checksum::of(digest, string_at(object.planned, name)?.as_bytes()).ok()?))
        });
        let configured = |name| Checksum::parse_sha256(string_at(object.config, name)?);
        let mut hashes = upload.hashes.iter().filter(|_| digest == Digest::Sha256);
        let (name, checksum) =
            inline.or_else(|| hashes.find_map(|it| Some((it, configured(it)?))))?;
        Some(if checksum.is(live) { Ok(None) } else { Err(name) })
    }

    /// Opens the local file. Returns `None` if the content does not come from one.
    pub(super) fn package(&self, value: &Value) -> Option<Result<Package, FileProblem>> {
        let path = value.get(self.upload.file.as_ref()?).filter(|it| !is_zero_value(it))?;
        Some(path.as_str().ok_or("is not known until apply").and_then(Package::open))
    }

    fn fingerprint(&self, package: &Package) -> Result<Fingerprint, FileProblem> {
        Ok(Fingerprint {
            stamp: package.stamp.clone(),
            files: self.upload.zip.then(|| package.files()).transpose()?.map(|it| it.to_string()),
            bytes: package.digest(Digest::Sha256)?.to_string(),
        })
    }

    fn baseline(&self, witness: &str, package: Option<Fingerprint>) -> Baseline {
        Baseline { attribute: self.witness.into(), witness: witness.into(), package, source: None }
    }

    /// Says why the local file cannot be uploaded, if it cannot.
    pub(super) fn file_problem(&self, planned: &Value) -> Option<String> {
        let problem = self.package(planned)?.and_then(|it| self.fingerprint(&it)).err()?;
        Some(format!("the {} {problem}", self.file_name(planned)))
    }

    /// Names the local file for a message, after "the". A sensitive path is left out.
    pub(super) fn file_name(&self, planned: &Value) -> String {
        let attribute = self.upload.file.as_deref().unwrap_or_default();
        let path = planned.get(attribute).filter(|it| !it.marks().is_secret());
        match path.as_ref().and_then(Value::as_str) {
            Some(path) => format!("file {path:?}"),
            None => format!("file in {attribute}"),
        }
    }

    pub(super) fn repair(&self, planned: &Value) -> Repair {
        let UploadSettings { inputs, results, replace, .. } = self.upload;
        let trigger = inputs.iter().find(|name| is_set(planned, name)).or(inputs.first());
        let Some(trigger) = trigger.filter(|_| !replace) else { return Repair::Replace };
        let results = results.iter().map(String::as_str).chain([self.witness]).map(Str::from);
        Repair::Update { trigger: trigger.as_str().into(), results: results.collect() }
    }
}

/// Whether an attribute changes, or may change. All zero values count as equal.
pub(super) fn differs(prior: &Value, planned: &Value, name: &str) -> bool {
    let values = prior.get(name).zip(planned.get(name));
    values.is_some_and(|(old, new)| old != new && !(is_zero_value(&old) && is_zero_value(&new)))
}
