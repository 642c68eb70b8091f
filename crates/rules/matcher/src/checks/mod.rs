//! Checks on values. A test picks values out of the plan, and an operator judges each in a [`Case`].

mod aws_auth;
mod case;
mod documents;
mod grammar;
mod iam;
mod lambda;
mod leaves;
mod names;
mod packages;
mod plain;
mod scene;
mod source_access;
mod tree;

use std::collections::{BTreeMap, HashSet};

use trueup_model::rules::RuleSubject;
use trueup_model::{CheckStage, Inspection, Resource};

use crate::pack::check::{Check, Requirement, Test};
use crate::pack::{Body, Library, Rule, Selector};
use crate::survey::Survey;
use case::Case;
use scene::{Scene, Use};

pub(crate) fn inspect(
    library: &Library,
    subjects: &[RuleSubject<'_>],
    moment: CheckStage,
) -> Inspection {
    if !subjects.iter().any(|it| is_checked(library, &it.address.resource)) {
        return Inspection::default();
    }
    let survey = Survey::new(library, subjects);
    let (scene, mut violations) = (Scene::new(&survey, moment), Vec::new());
    for rule in library.active() {
        let Body::Check(check) = &rule.body else { continue };
        for test in check.tests.iter().filter(|test| is_due(check, test, moment)) {
            let trial = Trial { scene: &scene, rule, check, test };
            let cases = match &test.must {
                Requirement::BeUnique => names::duplicates(trial),
                _ => trial.run(),
            };
            violations.extend(cases.into_iter().flat_map(|case| case.violations));
        }
    }
    let mut seen = HashSet::new();
    violations.retain(|it| seen.insert((it.rule.clone(), it.message.clone())));
    Inspection { violations, companions: scene.companions() }
}

/// Whether any check concerns the type. An apply asks this before each call.
fn is_checked(library: &Library, resource: &Resource) -> bool {
    let mut known = library.checked_types.borrow_mut();
    *known.entry((resource.mode, resource.type_name.clone())).or_insert_with(|| {
        library.rules.iter().any(|rule| {
            let Body::Check(check) = &rule.body else { return false };
            let mut selectors =
                check.tests.iter().flat_map(|it| it.values.iter().chain(&it.used_by));
            selectors.any(|selector| selector.types.has(resource))
        })
    })
}

fn is_due(check: &Check, test: &Test, moment: CheckStage) -> bool {
    match (moment, &test.must) {
        (CheckStage::Plan { .. }, _) => true,
        (CheckStage::Start { .. }, must) => matches!(must, Requirement::Exist),
        // These need the whole plan, or the configuration of another instance.
        (CheckStage::Call, Requirement::BeUnique | Requirement::BeReadableByFunction) => false,
        (CheckStage::Call, _) => !check.is_standing || test.used_by.is_empty(),
    }
}

/// One test, on one plan or call.
#[derive(Clone, Copy)]
struct Trial<'a> {
    scene: &'a Scene<'a>,
    rule: &'a Rule,
    check: &'a Check,
    test: &'a Test,
}

impl<'a> Trial<'a> {
    fn run(self) -> Vec<Case<'a>> {
        let (scene, test) = (self.scene, self.test);
        let uses = (!test.used_by.is_empty()).then(|| self.uses());
        let mut cases = Vec::new();
        for (selector, at) in scene.survey.each_covered(&test.values) {
            let uses = match &uses {
                Some(all) => all.get(&at).map(Vec::as_slice),
                None => scene.is_in_focus(at).then_some([].as_slice()),
            };
            if let Some(uses) = uses.filter(|_| scene.surely_applies(selector, at)) {
                cases.extend(self.cases(selector, at, uses));
            }
        }
        cases.retain(|case| case.is_changed() || self.check.is_standing);
        cases.iter_mut().for_each(judge);
        cases
    }

    /// By the subject that stands for the object.
    fn uses(self) -> BTreeMap<usize, Vec<Use>> {
        let mut all = BTreeMap::<usize, Vec<Use>>::new();
        for (selector, user) in self.scene.survey.each_covered(&self.test.used_by) {
            if self.scene.is_in_focus(user) && self.scene.surely_applies(selector, user) {
                for it in self.scene.uses(selector, &self.test.kind, user) {
                    all.entry(it.target).or_default().push(it);
                }
            }
        }
        all
    }

    fn cases(self, selector: &Selector, at: usize, uses: &[Use]) -> Vec<Case<'a>> {
        let (subject, must) = (&self.scene.survey.subjects[at], &self.test.must);
        let Some(path) = selector.reading.paths().pop() else { return Vec::new() };
        let found = match must {
            Requirement::BeSet => leaves::absent(subject, path),
            Requirement::BeUnset => leaves::configured(subject, path),
            _ => leaves::planned(subject, path),
        };
        if leaves::is_open(subject, path) {
            uses.iter().for_each(|it| self.scene.await_values(it.user, it.via.iter().chain([&at])));
        }
        // One finding is enough however many use the object, so it names the surest victim.
        let surest = uses.iter().rev().max_by_key(|it| (it.is_new, it.is_sure));
        let cases = found.into_iter().map(|mut leaf| {
            leaf.is_new |= must.reads_file() && packages::is_uploaded(subject, must);
            Case::new(self, at, leaf, surest.cloned())
        });
        cases.collect()
    }
}

fn judge(case: &mut Case<'_>) {
    match &case.trial.test.must {
        Requirement::BeSet => case.fail("is not set"),
        Requirement::BeUnset => plain::unset(case),
        Requirement::Match(pattern) => plain::matching(case, pattern, true),
        Requirement::NotMatch(pattern) => plain::matching(case, pattern, false),
        Requirement::BeAtLeast(limit) => plain::within(case, *limit..=f64::INFINITY),
        Requirement::BeAtMost(limit) => plain::within(case, f64::NEG_INFINITY..=*limit),
        Requirement::BeNoLongerThan(limit) => names::length(case, *limit),
        Requirement::FitFunctionName(limit) => names::function_name_length(case, *limit),
        // `names::duplicates` compares all values at once.
        Requirement::BeUnique => {}
        Requirement::BePolicy(used_as) => grammar::policy(case, *used_as),
        Requirement::FitPolicySize(limit) => iam::size(case, *limit),
        Requirement::FitRoleSize(limit) => iam::size_in_role(case, *limit),
        Requirement::Trust(service) => iam::trust(case, service),
        Requirement::BeAwsAuth(aspect) => aws_auth::list(case, *aspect),
        Requirement::NameEdgeVersion => lambda::edge_version(case),
        Requirement::OutlastFunction => lambda::visibility(case),
        Requirement::BeReadableByFunction => source_access::readable(case),
        Requirement::Exist => packages::exists(case),
        Requirement::MatchHash(attribute) => packages::hash(case, attribute),
        Requirement::HoldHandler => packages::handler(case),
    }
}
