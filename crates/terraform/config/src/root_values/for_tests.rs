//! Variable values for `trueup test`, where each run may use a different module with different
//! variables.

use std::collections::BTreeMap;
use std::path::Path;

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_hcl::parse_expression;
use trueup_value::{Str, Value};

use super::{RawValue, RootValues, ValueCollector, VariableSources, automatic_files};
use crate::Variable;

/// Variable values that have not been matched against any module's declarations. It is not an error
/// if a module does not declare one.
#[derive(Clone)]
pub struct RawValues {
    latest: BTreeMap<Str, (RawValue, String)>,
    /// The values as they were before the files in the test directory were read.
    general: BTreeMap<Str, (RawValue, String)>,
}

impl RawValues {
    /// Collects values like [`RootValues::gather`], and then reads the automatic variables files in
    /// the test directory. In both engines those take precedence even over the command line.
    pub fn gather(
        from: &VariableSources,
        test_directory: &Path,
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Self {
        let mut collector = ValueCollector::collect(from, |_| true, sources, problems);
        let general = collector.latest.clone();
        for name in automatic_files(&from.dir.join(test_directory)) {
            collector.file(&test_directory.join(name));
        }
        Self { latest: collector.latest, general }
    }

    /// The values without those from the files in the test directory.
    pub fn without_test_directory(&self) -> Self {
        Self { latest: self.general.clone(), general: self.general.clone() }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.latest.contains_key(name)
    }

    /// Like [`Self::as_written`], but text that is a constant expression gives the value of that
    /// expression.
    pub fn as_parsed(&self) -> impl Iterator<Item = (Str, Value)> {
        self.as_written().map(|(name, value)| {
            let parsed = match &self.latest[&name].0 {
                RawValue::Text(text) => parse_expression(&Sources::default().add("", &**text)).ok(),
                RawValue::Attribute(_) => None,
            };
            (name, parsed.and_then(|it| it.constant().ok()).unwrap_or(value))
        })
    }

    /// The values without regard to any type, so text from a flag stays a string. Expressions that
    /// are not constant are left out.
    pub fn as_written(&self) -> impl Iterator<Item = (Str, Value)> {
        self.latest.iter().filter_map(|(name, (raw, _))| match raw {
            RawValue::Text(text) => Some((name.clone(), Value::string(text.as_str()))),
            RawValue::Attribute(attribute) => Some((name.clone(), attribute.expr.constant().ok()?)),
        })
    }

    /// Adds the value for `variable` to `values`, if there is one.
    pub fn give(
        &self,
        variable: &Variable,
        values: &mut RootValues,
        sources: &Sources,
    ) -> Result<(), Diagnostics> {
        let Some((raw, origin)) = self.latest.get(&variable.name).cloned() else { return Ok(()) };
        values.accept(variable, raw, origin, sources)
    }
}
