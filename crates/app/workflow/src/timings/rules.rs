//! A wrapper that counts the time spent in rules as a phase of its own.

// Every trait method must be forwarded. A default implementation would switch a rule off in timed
// runs.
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
            true => Box::new(TimedRules { inner, stopwatch: self.clone() }),
            false => Box::new(inner),
        }
    }
}

struct TimedRules<R> {
    inner: R,
    stopwatch: Stopwatch,
}

/// Implements each listed method by calling the inner rules, as part of `$phase` if there is one.
macro_rules! forward {
    ($phase:expr => $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> $result {
            let _timer = $phase.map(|phase| self.stopwatch.phase(phase));
            self.inner.$name($($argument),*)
        }
    )*};
}

impl<R: Rules> Rules for TimedRules<R> {
    forward! { Some(Phase::Rules) =>
        fn advise(subjects: &[RuleSubject<'_>]) -> Advice;
        fn inspect(subjects: &[RuleSubject<'_>], moment: CheckStage) -> Inspection;
        fn recovery_hint(resource: &Resource, planned: &Value) -> Option<RecoveryHint>;
        fn generated(resource: &Resource, created: &Value) -> Vec<String>;
        fn widen(resource: &Resource, prior: &Value, config: &Value) -> Option<Value>;
        fn examine(case: &ExistingObject<'_>, demand: RepairRequest) -> Examination;
        fn upload(resource: &Resource, prior: &Value, planned: &Value) -> Upload;
        fn equivalences(case: &ExistingObject<'_>) -> Equivalences;
        fn review(subjects: &[RuleSubject<'_>], backgrounds: &[ReviewContext<'_>]) -> Review;
    }

    // These are simple look-ups, which cost less than reading the clock.
    forward! { None =>
        fn is_on(rule: &str) -> bool;
        fn is_grant(resource: &Resource) -> bool;
        fn takes_only_name(reader: &Resource, target: &Resource) -> Option<Str>;
        fn is_setting_of(part: &Resource, owner: &Resource) -> bool;
        fn is_quota_refusal(resource: &Resource, message: &str) -> bool;
        fn addresses_with_drift_mode() -> Vec<Target>;
        fn rechecks(resource: &Resource) -> Option<Str>;
        fn reviews(resource: &Resource) -> bool;
    }
}
