use std::collections::HashMap;
use std::time::Duration;

use toml::Spanned;
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, did_you_mean};
use trueup_model::drift::{
    Equivalences, Examination, ExistingObject, RepairRequest, Review, ReviewContext, Upload,
};
use trueup_model::rules::{Advice, RuleSubject};
use trueup_model::{CheckStage, Inspection};
use trueup_model::{Resource, Rules, Target};
use trueup_value::{Str, Value};

use crate::pack::{self, Body, Document, Library, Selector, Waits};
use crate::project::{RuleFiles, SETTINGS_FILE, Settings};
use crate::survey::Survey;
use crate::{drift, order, policy};

const DEFAULT_SETTLE: Duration = Duration::from_secs(10);

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../packs/", $name)))),*]
    };
}

const EMBEDDED: &[(&str, &str)] = embedded![
    "aws/objects.toml",
    "aws/roles.toml",
    "aws/senders.toml",
    "aws/s3.toml",
    "aws/network.toml",
    "aws/services.toml",
    "aws/eks.toml",
    "aws/replacement.toml",
    "aws/safeguards.toml",
    "aws/check-iam.toml",
    "aws/check-lambda.toml",
    "aws/check-names.toml",
    "kubernetes/aws-auth.toml",
    "aws/drift.toml",
    "aws/recovery.toml",
    "recovery.toml",
    "aws/phantoms.toml",
];

pub struct Rulebook {
    pub(crate) library: Library,
}

impl Rulebook {
    pub fn load(project: &RuleFiles, sources: &Sources) -> Result<Self, Diagnostics> {
        let text = project.files.get(SETTINGS_FILE).map_or("", String::as_str);
        let file = Document::new(sources, SETTINGS_FILE, text);
        let settings: Settings = file.parse()?;
        file.check_format(settings.format.as_ref())?;

        let mut documents: Vec<Document> =
            EMBEDDED.iter().map(|(name, text)| Document::new(sources, name, text)).collect();
        for name in &settings.packs {
            let text = project.files.get(name.get_ref()).ok_or_else(|| {
                let problem = file.error(name.span(), format!("There is no file {name}."));
                problem.hint("Give the pack's path from the folder of trueup.toml.")
            })?;
            documents.push(Document::new(sources, name.get_ref(), text));
        }
        let waits = settings.waits.iter().map(|(id, wait)| (id.get_ref().as_str(), wait.0));
        let mut by_rule: HashMap<&str, Duration> = waits.collect();
        let waits = Waits { default: by_rule.remove("default").unwrap_or(DEFAULT_SETTLE), by_rule };
        let mut book = Self { library: pack::load(&documents, EMBEDDED.len(), &waits)? };
        book.follow(&settings, &file).map(|()| book)
    }

    fn follow(&mut self, settings: &Settings, file: &Document) -> Result<(), Diagnostics> {
        let mut problems = Diagnostics::new();
        self.library.drift_modes = settings.drift.clone();
        for id in &settings.off {
            if let Some(at) = problems.keep(self.position(id, file)) {
                self.library.rules[at].is_off = true;
            }
        }
        for id in settings.waits.keys().filter(|id| id.get_ref() != "default") {
            let at = problems.keep(self.position(id, file));
            if at.is_some_and(|at| !matches!(self.library.rules[at].body, Body::Order(_))) {
                problems.push(file.error(id.span(), format!("The rule {id} orders nothing.")));
            }
        }
        if problems.has_errors() { Err(problems) } else { Ok(()) }
    }

    fn position(&self, id: &Spanned<String>, file: &Document) -> Result<usize, Diagnostic> {
        let ids = || self.library.rules.iter().map(|rule| &*rule.id);
        ids().position(|it| it == id.get_ref()).ok_or_else(|| {
            file.error(id.span(), format!("No rule has the id {:?}.", id.get_ref()))
                .hint("`trueup rules` lists them.")
                .maybe_hint(did_you_mean(id.get_ref(), ids()))
        })
    }
}

impl Rules for Rulebook {
    fn advise(&self, subjects: &[RuleSubject<'_>]) -> Advice {
        order::advise(&Survey::new(&self.library, subjects))
    }

    fn examine(&self, case: &ExistingObject<'_>, demand: RepairRequest) -> Examination {
        drift::examine(&self.library, case, demand)
    }

    fn addresses_with_drift_mode(&self) -> Vec<Target> {
        self.library.drift_modes.addresses()
    }

    fn upload(&self, resource: &Resource, prior: &Value, planned: &Value) -> Upload {
        drift::upload(&self.library, resource, prior, planned)
    }

    fn equivalences(&self, case: &ExistingObject<'_>) -> Equivalences {
        drift::equivalences(&self.library, case)
    }

    fn rechecks(&self, resource: &Resource) -> Option<Str> {
        drift::rechecks(&self.library, resource)
    }

    fn reviews(&self, resource: &Resource) -> bool {
        drift::reviews(&self.library, resource)
    }

    fn review(&self, subjects: &[RuleSubject<'_>], backgrounds: &[ReviewContext<'_>]) -> Review {
        drift::review(&self.library, subjects, backgrounds)
    }

    fn inspect(&self, subjects: &[RuleSubject<'_>], moment: CheckStage) -> Inspection {
        crate::checks::inspect(&self.library, subjects, moment)
    }

    fn recovery_hint(
        &self,
        resource: &Resource,
        planned: &Value,
    ) -> Option<trueup_model::RecoveryHint> {
        crate::recovery::recovery_hint(&self.library, resource, planned)
    }

    fn generated(&self, resource: &Resource, created: &Value) -> Vec<String> {
        crate::recovery::generated(&self.library, resource, created)
    }

    fn is_on(&self, rule: &str) -> bool {
        self.library.active().any(|it| *it.id == *rule)
    }

    fn is_grant(&self, resource: &Resource) -> bool {
        self.library.grant(resource).is_some()
    }

    fn takes_only_name(&self, reader: &Resource, target: &Resource) -> Option<Str> {
        let covers = |side: &[Selector], resource| side.iter().any(|it| it.covers(resource));
        let rule = self.library.active().find(|rule| match &rule.body {
            Body::NameOnly { readers, targets } => {
                covers(readers, reader) && covers(targets, target)
            }
            _ => false,
        });
        rule.map(|rule| rule.id.clone())
    }

    fn is_setting_of(&self, part: &Resource, owner: &Resource) -> bool {
        order::is_setting_of(&self.library, part, owner)
    }

    fn is_quota_refusal(&self, resource: &Resource, message: &str) -> bool {
        order::is_refusal(&self.library, resource, message)
    }

    fn widen(&self, resource: &Resource, prior: &Value, config: &Value) -> Option<Value> {
        let grant = self.library.grant(resource)?;
        let attribute = grant.document.as_deref()?;
        let (old, new) = (prior.get(attribute)?, config.get(attribute)?);
        let union = policy::union(&old, &new, grant.widen_up_to?).ok()?;
        let union = Value::string(union.to_string()).with_marks(&old.marks().union(new.marks()));
        let replace =
            |name: &Str, value: &Value| if **name == *attribute { &union } else { value }.clone();
        let attributes = config.as_entries()?.iter();
        Some(Value::object(attributes.map(|(name, value)| (name.clone(), replace(name, value)))))
    }
}
