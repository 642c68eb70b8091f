//! Runs the checks. Each test selects values from the plan, and applies one operator to them.
//!
//! The operators in this module suit any cloud. A cloud adds its own through [`crate::Cloud`].

mod files;
mod names;
mod scalars;

use std::collections::BTreeMap;

use trueup_model::rules::RuleSubject;
use trueup_model::{CheckStage, Inspection};

use crate::attribute::{self, View};
use crate::check_operator::{CheckContext, Leaf, ReportingRule, TestedValue, Usage, leaves};
use crate::index::ResourceIndex;
use crate::rule::check::{Check, Requirement, Severity, Test};
use crate::rule::{Rule, RuleBody, RuleSet};
use crate::selector::Selector;

pub(crate) fn inspect(
    rules: &RuleSet,
    subjects: &[RuleSubject<'_>],
    stage: CheckStage,
) -> Inspection {
    if !subjects.iter().any(|it| rules.has_check_for(&it.address.resource)) {
        return Inspection::default();
    }
    let index = ResourceIndex::new(&rules.definitions, subjects);
    let context = CheckContext::new(&index, stage);
    for rule in rules.active() {
        let RuleBody::Check(check) = &rule.body else { continue };
        for test in check.tests.iter().filter(|test| runs_at(stage, check, test)) {
            let run = TestRun { context: &context, rule, check, test };
            match test.must {
                Requirement::BeUnique => names::report_duplicates(run),
                _ => run.run(),
            }
        }
    }
    context.finish()
}

fn runs_at(stage: CheckStage, check: &Check, test: &Test) -> bool {
    match (stage, &test.must) {
        (CheckStage::Plan { .. }, _) => true,
        (CheckStage::Start { .. }, must) => matches!(must, Requirement::Exist),
        (CheckStage::Call, Requirement::BeUnique) => false,
        (CheckStage::Call, Requirement::OfCloud(operator)) if operator.needs_whole_plan => false,
        // The plan has already reported a lasting fault in another resource.
        (CheckStage::Call, _) => !check.warns_when_unchanged || test.used_by.is_empty(),
    }
}

/// One test of a check, applied to one plan or call.
#[derive(Clone, Copy)]
struct TestRun<'a> {
    context: &'a CheckContext<'a>,
    rule: &'a Rule,
    check: &'a Check,
    test: &'a Test,
}

impl<'a> TestRun<'a> {
    fn run(self) {
        let (context, mut values) = (self.context, Vec::new());
        let by_target = (!self.test.used_by.is_empty()).then(|| self.usages_by_target());
        for (selector, at) in context.index.each_covered(&self.test.values) {
            let usages = match &by_target {
                Some(all) => all.get(&at).map(Vec::as_slice),
                None => context.is_checked(at).then_some([].as_slice()),
            };
            if let Some(usages) = usages.filter(|_| context.certainly_applies(selector, at)) {
                values.extend(self.values(selector, at, usages));
            }
        }
        values.retain(|value| value.is_changed() || self.check.warns_when_unchanged);
        values.iter_mut().for_each(|value| apply_operator(&self.test.must, value));
    }

    fn usages_by_target(self) -> BTreeMap<usize, Vec<Usage>> {
        let (context, mut all) = (self.context, BTreeMap::<usize, Vec<Usage>>::new());
        for (selector, user) in context.index.each_covered(&self.test.used_by) {
            if context.is_checked(user) && context.certainly_applies(selector, user) {
                for usage in context.usages(selector, &self.test.kind, user) {
                    all.entry(usage.target).or_default().push(usage);
                }
            }
        }
        all
    }

    fn values(self, selector: &Selector, at: usize, usages: &[Usage]) -> Vec<TestedValue<'a>> {
        let (context, subject, must) = (self.context, self.context.subject(at), &self.test.must);
        let Some(path) = selector.extractor.paths().pop() else { return Vec::new() };
        let found = match must {
            Requirement::BeSet => leaves::absent(subject, path),
            Requirement::BeUnset => leaves::configured(subject, path),
            _ => leaves::planned(subject, path),
        };
        if attribute::is_unknown(subject, View::Planned, path) {
            usages.iter().for_each(|it| context.await_values(it.user, it.via.iter().chain([&at])));
        }
        // One finding is enough however many use the object. It names the user most likely to fail.
        let usage = usages.iter().rev().max_by_key(|it| (it.is_new, it.is_certain));
        let values = found.into_iter().map(|mut leaf| {
            leaf.is_new |= files::is_read_again(context, subject, must);
            self.value(at, leaf, usage.cloned())
        });
        values.collect()
    }

    fn value(self, at: usize, leaf: Leaf, usage: Option<Usage>) -> TestedValue<'a> {
        let (Rule { id, reason, .. }, Check { summary, fix, .. }) = (self.rule, self.check);
        let may_be_error = self.test.severity == Severity::Error;
        let rule = ReportingRule { id, summary, reason, fix, may_be_error };
        TestedValue::new(self.context, rule, at, leaf, usage)
    }
}

fn apply_operator(must: &Requirement, value: &mut TestedValue<'_>) {
    match must {
        Requirement::BeSet => value.fail("is not set"),
        Requirement::BeUnset => scalars::check_unset(value),
        Requirement::Match(pattern) => scalars::check_pattern(value, pattern, true),
        Requirement::NotMatch(pattern) => scalars::check_pattern(value, pattern, false),
        Requirement::BeAtLeast(limit) => scalars::check_range(value, *limit..=f64::INFINITY),
        Requirement::BeAtMost(limit) => scalars::check_range(value, f64::NEG_INFINITY..=*limit),
        Requirement::BeNoLongerThan(limit) => value.check_length(*limit),
        // `names::report_duplicates` compares all values at once.
        Requirement::BeUnique => {}
        Requirement::Exist => files::check_exists(value),
        Requirement::MatchHash(attribute) => files::check_hash(value, attribute),
        Requirement::OfCloud(operator) => (operator.run)(value),
    }
}
