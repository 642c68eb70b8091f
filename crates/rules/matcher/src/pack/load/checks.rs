//! Checks as they are written.

use serde::Deserialize;
use toml::Spanned;

use super::{Read, Reader};
use crate::pack::check::{Check, Requirement, Severity, Test};
use crate::pack::file::Text;
use crate::pack::{AttributePath, Body, PLAIN, Reading, Selector};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::pack) struct WrittenCheck {
    pub id: Text,
    pub reason: Text,
    summary: Option<String>,
    fix: String,
    #[serde(default)]
    severity: Severity,
    #[serde(default)]
    standing: bool,
    test: Vec<WrittenTest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenTest {
    values: Spanned<Vec<Text>>,
    used_by: Option<Spanned<Vec<Text>>>,
    #[serde(rename = "match")]
    kind: Option<Text>,
    must: Requirement,
    severity: Option<Severity>,
}

impl Reader<'_> {
    pub(super) fn value_check(&self, written: &WrittenCheck) -> Read<Body> {
        let tests = written.test.iter().map(|test| self.test(test, written.severity));
        let tests: Vec<Test> = tests.collect::<Read<_>>()?;
        if tests.is_empty() {
            return self.at(&written.id, Err("A check needs at least one test.".into()));
        }
        let usual = || format!("Check {} failed", written.id);
        Ok(Body::Check(Check {
            summary: written.summary.clone().unwrap_or_else(usual).into(),
            fix: written.fix.clone(),
            is_standing: written.standing,
            selectors: tests
                .iter()
                .flat_map(|it| it.values.iter().chain(&it.used_by))
                .cloned()
                .collect(),
            tests,
        }))
    }

    fn test(&self, written: &WrittenTest, usual: Severity) -> Read<Test> {
        let (kind, must) = (self.kind(written.kind.as_ref())?, written.must.clone());
        let is_unique = matches!(must, Requirement::BeUnique);
        let values = self.side(&written.values, PLAIN)?;
        let is_fit = |it: &Selector| match is_unique {
            true => matches!(it.reading, Reading::Template(_)),
            false => reads_attribute(it),
        };
        if !values.iter().all(|it| it.hops.is_empty() && is_fit(it)) {
            let form = if is_unique { "TYPE = {ATTRIBUTE}" } else { "TYPE.ATTRIBUTE" };
            return self.at(&written.values, Err(format!("Write each of these as `{form}`.")));
        }
        if let Requirement::Match(pattern) | Requirement::NotMatch(pattern) = &must
            && self.checks_patterns
        {
            self.at(&written.values, pattern.check())?;
        }
        let mut used_by = Vec::new();
        if let Some(list) = &written.used_by {
            used_by = self.side(list, &kind)?;
            if kind == PLAIN || is_unique || !used_by.iter().all(reads_attribute) {
                let detail = "used_by lists `TYPE.ATTRIBUTE`, needs `match` to give the kind of object that they name, and does not go with be_unique.";
                return self.at(list, Err(detail.into()));
            }
        }
        Ok(Test { values, used_by, kind, must, severity: written.severity.unwrap_or(usual) })
    }
}

fn reads_attribute(selector: &Selector) -> bool {
    matches!(
        selector.reading,
        Reading::Attribute(AttributePath::Own(_) | AttributePath::Provider(_))
    )
}
