//! Loads checks and their tests.

use super::reader::{Loaded, PackReader};
use super::syntax;
use crate::definitions::PLAIN_TEXT;
use crate::rule::RuleBody;
use crate::rule::check::{Check, Requirement, Severity, Test};
use crate::selector::{AttributePath, Extractor, Selector};

impl PackReader<'_> {
    pub(super) fn check(&self, written: &syntax::Check) -> Loaded<RuleBody> {
        let tests =
            written.test.iter().map(|it| self.test(it, written.severity.unwrap_or_default()));
        let tests: Vec<Test> = tests.collect::<Loaded<_>>()?;
        if tests.is_empty() {
            return self.fail(&written.id, "A check needs at least one test.");
        }
        let summary = written.summary.clone().unwrap_or(format!("Check {} failed", written.id));
        let selectors = tests.iter().flat_map(|it| it.values.iter().chain(&it.used_by));
        Ok(RuleBody::Check(Check {
            summary: summary.into(),
            fix: written.fix.clone(),
            warns_when_unchanged: written.standing,
            selectors: selectors.cloned().collect(),
            tests,
        }))
    }

    fn test(&self, written: &syntax::Test, of_check: Severity) -> Loaded<Test> {
        let kind = self.kind(written.r#match.as_ref())?;
        let must = self.operator(
            &written.must,
            |it| it.checks,
            |build, argument| build(argument).map(Requirement::OfCloud),
        )?;
        let is_unique = matches!(must, Requirement::BeUnique);
        let values = self.required(&written.values, PLAIN_TEXT)?;
        let has_right_form = |it: &Selector| match is_unique {
            true => matches!(it.extractor, Extractor::Template(_)),
            false => reads_attribute(it),
        };
        if !values.iter().all(|it| it.links.is_empty() && has_right_form(it)) {
            let form = if is_unique { "TYPE = {ATTRIBUTE}" } else { "TYPE.ATTRIBUTE" };
            return self.fail(&written.values, format!("Write each of these as `{form}`."));
        }
        if let Requirement::Match(pattern) | Requirement::NotMatch(pattern) = &must {
            self.validate_pattern(&written.values, pattern)?;
        }
        let mut used_by = Vec::new();
        if let Some(list) = &written.used_by {
            used_by = self.required(list, &kind)?;
            if kind == PLAIN_TEXT || is_unique || !used_by.iter().all(reads_attribute) {
                let detail = "used_by lists `TYPE.ATTRIBUTE`, needs `match` to give the kind of object that they name, and does not go with be_unique.";
                return self.fail(list, detail);
            }
        }
        Ok(Test { values, used_by, kind, must, severity: written.severity.unwrap_or(of_check) })
    }
}

fn reads_attribute(selector: &Selector) -> bool {
    let Extractor::Attribute(path) = &selector.extractor else { return false };
    !matches!(path, AttributePath::Anywhere(_))
}
