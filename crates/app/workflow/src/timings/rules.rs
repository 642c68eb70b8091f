//! Rules whose time is counted as a phase of its own.

// A method that was left to its default would switch a rule off in a timed run.
#![deny(clippy::missing_trait_methods)]

use trueup_model::drift::{
    Equivalences, Examination, ExistingObject, RepairRequest, Review, ReviewContext, Upload,
};
use trueup_model::rules::{Advice, RuleSubject};
use trueup_model::{CheckStage, Inspection, RecoveryHint, Resource, Rules, Target};
use trueup_report::timings::Phase;
use trueup_value::{Str, Value};

use super::Stopwatch;

impl Stopwatch {
    pub(crate) fn rules(&self, inner: impl Rules + 'static) -> Box<dyn Rules> {
        match self.is_on() {
            true => Box::new(Timed { inner, watch: self.clone() }),
            false => Box::new(inner),
        }
    }
}

struct Timed<R> {
    inner: R,
    watch: Stopwatch,
}

impl<R> Timed<R> {
    fn timed<T>(&self, ask: impl FnOnce(&R) -> T) -> T {
        let _lap = self.watch.phase(Phase::Rules);
        ask(&self.inner)
    }
}

impl<R: Rules> Rules for Timed<R> {
    fn advise(&self, subjects: &[RuleSubject<'_>]) -> Advice {
        self.timed(|it| it.advise(subjects))
    }

    fn inspect(&self, subjects: &[RuleSubject<'_>], moment: CheckStage) -> Inspection {
        self.timed(|it| it.inspect(subjects, moment))
    }

    fn recovery_hint(&self, resource: &Resource, planned: &Value) -> Option<RecoveryHint> {
        self.timed(|it| it.recovery_hint(resource, planned))
    }

    fn generated(&self, resource: &Resource, created: &Value) -> Vec<String> {
        self.timed(|it| it.generated(resource, created))
    }

    fn is_on(&self, rule: &str) -> bool {
        self.inner.is_on(rule)
    }

    fn is_grant(&self, resource: &Resource) -> bool {
        self.inner.is_grant(resource)
    }

    fn takes_only_name(&self, reader: &Resource, target: &Resource) -> Option<Str> {
        self.inner.takes_only_name(reader, target)
    }

    fn is_setting_of(&self, part: &Resource, owner: &Resource) -> bool {
        self.inner.is_setting_of(part, owner)
    }

    fn is_quota_refusal(&self, resource: &Resource, message: &str) -> bool {
        self.inner.is_quota_refusal(resource, message)
    }

    fn widen(&self, resource: &Resource, prior: &Value, config: &Value) -> Option<Value> {
        self.timed(|it| it.widen(resource, prior, config))
    }

    fn examine(&self, case: &ExistingObject<'_>, demand: RepairRequest) -> Examination {
        self.timed(|it| it.examine(case, demand))
    }

    fn addresses_with_drift_mode(&self) -> Vec<Target> {
        self.inner.addresses_with_drift_mode()
    }

    fn upload(&self, resource: &Resource, prior: &Value, planned: &Value) -> Upload {
        self.timed(|it| it.upload(resource, prior, planned))
    }

    fn equivalences(&self, case: &ExistingObject<'_>) -> Equivalences {
        self.timed(|it| it.equivalences(case))
    }

    fn rechecks(&self, resource: &Resource) -> Option<Str> {
        self.inner.rechecks(resource)
    }

    fn reviews(&self, resource: &Resource) -> bool {
        self.inner.reviews(resource)
    }

    fn review(&self, subjects: &[RuleSubject<'_>], backgrounds: &[ReviewContext<'_>]) -> Review {
        self.timed(|it| it.review(subjects, backgrounds))
    }
}
