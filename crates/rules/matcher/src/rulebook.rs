//! The loaded rules of one run, and their implementation of the engine's [`Rules`] trait.

use std::collections::HashMap;
use std::time::Duration;

use toml::Spanned;
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, did_you_mean};
use trueup_model::drift::{
    Equivalences, Examination, ExistingObject, RepairRequest, Review, ReviewContext, Upload,
};
use trueup_model::rules::{Advice, RuleSubject};
use trueup_model::{CheckStage, Inspection, RecoveryHint, Resource, Rules, Target};
use trueup_value::{Str, Value};

use crate::cloud::Cloud;
use crate::index::ResourceIndex;
use crate::pack::{self, SettlingWaits, TomlFile};
use crate::rule::{RuleBody, RuleSet};
use crate::rule_files::{ProjectSettings, RuleFiles, SETTINGS_FILE};
use crate::selector::any_covers;
use crate::{checks, drift, order, policy, recovery};

const DEFAULT_SETTLE: Duration = Duration::from_secs(10);

pub struct Rulebook {
    pub(crate) rules: RuleSet,
}

impl Rulebook {
    /// Loads the packs of the `clouds` and then those of the project, and applies its settings.
    pub fn load(
        clouds: &[&'static Cloud],
        project: &RuleFiles,
        sources: &Sources,
    ) -> Result<Self, Diagnostics> {
        let text = project.files.get(SETTINGS_FILE).map_or("", String::as_str);
        let file = TomlFile::new(sources, SETTINGS_FILE, text);
        let settings: ProjectSettings = file.parse()?;
        file.check_format(settings.format.as_ref())?;

        let built_in = clouds.iter().flat_map(|cloud| cloud.packs);
        let mut packs =
            Vec::from_iter(built_in.map(|(name, text)| TomlFile::new(sources, name, text)));
        for name in &settings.packs {
            let text = project.files.get(name.get_ref()).ok_or_else(|| {
                let problem = file.error(name.span(), format!("There is no file {name}."));
                problem.hint("Give the pack's path from the folder of trueup.toml.")
            })?;
            packs.push(TomlFile::new(sources, name.get_ref(), text));
        }
        let waits = settings.waits.iter().map(|(id, wait)| (id.get_ref().as_str(), wait.0));
        let mut by_rule: HashMap<&str, Duration> = waits.collect();
        let default = by_rule.remove("default").unwrap_or(DEFAULT_SETTLE);
        let mut book =
            Self { rules: pack::load(clouds, &packs, &SettlingWaits { default, by_rule })? };
        book.apply_settings(&settings, &file).map(|()| book)
    }

    /// Takes `MODE` or `ADDRESS=MODE`, which overrides what the project says for the same address.
    /// The error is a sentence without its full stop.
    pub fn set_drift_mode(&mut self, setting: &str) -> Result<(), String> {
        self.rules.drift_modes.override_with(setting)
    }

    fn apply_settings(
        &mut self,
        settings: &ProjectSettings,
        file: &TomlFile,
    ) -> Result<(), Diagnostics> {
        let mut problems = Diagnostics::new();
        self.rules.drift_modes = settings.drift.clone();
        for id in &settings.off {
            if let Some(at) = problems.keep(self.position(id, file)) {
                self.rules.all[at].is_off = true;
            }
        }
        for id in settings.waits.keys().filter(|id| id.get_ref() != "default") {
            let at = problems.keep(self.position(id, file));
            if at.is_some_and(|at| !matches!(self.rules.all[at].body, RuleBody::Order(_))) {
                problems.push(file.error(id.span(), format!("The rule {id} orders nothing.")));
            }
        }
        if problems.has_errors() { Err(problems) } else { Ok(()) }
    }

    fn position(&self, id: &Spanned<String>, file: &TomlFile) -> Result<usize, Diagnostic> {
        let ids = || self.rules.all.iter().map(|rule| &*rule.id);
        ids().position(|it| it == id.get_ref()).ok_or_else(|| {
            file.error(id.span(), format!("No rule has the id {:?}.", id.get_ref()))
                .hint("`trueup rules` lists them.")
                .maybe_hint(did_you_mean(id.get_ref(), ids()))
        })
    }
}

impl Rules for Rulebook {
    fn advise(&self, subjects: &[RuleSubject<'_>]) -> Advice {
        order::advise(&self.rules, &ResourceIndex::new(&self.rules.definitions, subjects))
    }

    fn examine(&self, object: &ExistingObject<'_>, request: RepairRequest) -> Examination {
        drift::examine(&self.rules, object, request)
    }

    fn addresses_with_drift_mode(&self) -> Vec<Target> {
        self.rules.drift_modes.addresses()
    }

    fn upload(&self, resource: &Resource, prior: &Value, planned: &Value) -> Upload {
        drift::upload(&self.rules, resource, prior, planned)
    }

    fn equivalences(&self, object: &ExistingObject<'_>) -> Equivalences {
        drift::equivalences(&self.rules, object)
    }

    fn rechecks(&self, resource: &Resource) -> Option<Str> {
        drift::recheck_rule(&self.rules, resource)
    }

    fn reviews(&self, resource: &Resource) -> bool {
        drift::is_reviewed(&self.rules, resource)
    }

    fn review(&self, subjects: &[RuleSubject<'_>], contexts: &[ReviewContext<'_>]) -> Review {
        drift::review(&self.rules, subjects, contexts)
    }

    fn inspect(&self, subjects: &[RuleSubject<'_>], stage: CheckStage) -> Inspection {
        checks::inspect(&self.rules, subjects, stage)
    }

    fn recovery_hint(&self, resource: &Resource, planned: &Value) -> Option<RecoveryHint> {
        recovery::hint(&self.rules, resource, planned)
    }

    fn generated(&self, resource: &Resource, created: &Value) -> Vec<String> {
        recovery::generated(&self.rules, resource, created)
    }

    fn is_on(&self, rule: &str) -> bool {
        self.rules.active().any(|it| *it.id == *rule)
    }

    fn is_grant(&self, resource: &Resource) -> bool {
        self.rules.definitions.grant(resource).is_some()
    }

    fn takes_only_name(&self, reader: &Resource, target: &Resource) -> Option<Str> {
        self.rules.active().find_map(|rule| {
            let RuleBody::NameOnly { readers, targets } = &rule.body else { return None };
            (any_covers(readers, reader) && any_covers(targets, target)).then(|| rule.id.clone())
        })
    }

    fn is_setting_of(&self, part: &Resource, owner: &Resource) -> bool {
        order::is_setting_of(&self.rules, part, owner)
    }

    fn is_quota_refusal(&self, resource: &Resource, message: &str) -> bool {
        order::is_quota_error(&self.rules.definitions, resource, message)
    }

    fn widen(&self, resource: &Resource, prior: &Value, config: &Value) -> Option<Value> {
        let grant = self.rules.definitions.grant(resource)?;
        let (name, dialect) =
            (grant.document.as_deref()?, self.rules.definitions.dialect(&resource.type_name));
        let (old, new) = (prior.get(name)?, config.get(name)?);
        let marks = old.marks().union(new.marks());
        let union =
            policy::interim_document(dialect, [Some(old), Some(new)], grant.widen_up_to?).ok()?;
        let union = Value::string(union.to_string()).with_marks(&marks);
        let replace =
            |key: &Str, value: &Value| if **key == *name { &union } else { value }.clone();
        let attributes = config.as_entries()?.iter();
        Some(Value::object(attributes.map(|(key, value)| (key.clone(), replace(key, value)))))
    }
}

#[cfg(test)]
mod tests {
    use trueup_model::drift::DriftMode::{Auto, Repair, Warn};

    use super::*;

    #[test]
    fn the_most_specific_address_decides_the_mode() {
        let settings = r#"
        [drift]
        'module.a["x=y"].f.g[0]' = "repair"
        'module.a["x=y"].f.g' = "warn"
        'module.a["x=y"]' = "auto"
        "module.a" = "repair"
        "module.a[1].module.b" = "warn"
        default = "warn"
        "#;
        let files = RuleFiles { files: [("trueup.toml".into(), settings.into())].into() };
        let mut rules = Rulebook::load(&[], &files, &Sources::default()).unwrap();
        let modes = |rules: &Rulebook| {
            let addresses = [
                "module.a[\"x=y\"].f.g[0]",
                "module.a[\"x=y\"].f.g[1]",
                "module.a[\"x=y\"].f.h",
                "module.a[1].f.g",
                "module.a[1].module.b.f.g",
                "module.ab.f.g",
            ];
            addresses.map(|it| rules.rules.drift_modes.of(&it.parse().unwrap()))
        };
        assert_eq!(modes(&rules), [Repair, Warn, Auto, Repair, Warn, Warn]);
        rules.set_drift_mode("repair").unwrap();
        rules.set_drift_mode("module.a[\"x=y\"]=warn").unwrap();
        assert_eq!(modes(&rules), [Repair, Warn, Warn, Repair, Warn, Repair]);
        rules.set_drift_mode("warn").unwrap();
        assert_eq!(modes(&rules), [Warn; 6]);
    }
}
