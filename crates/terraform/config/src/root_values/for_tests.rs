//! Values from outside a test file, for whichever module each of its runs names.

use std::collections::BTreeMap;
use std::path::Path;

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_value::{Str, Value};

use super::{Offer, Offers, RootValues, VariableSources, automatic_files};
use crate::Variable;

/// Values that no declaration has been applied to yet. None needs to be declared.
pub struct OfferedValues(BTreeMap<Str, (Offer, String)>);

impl OfferedValues {
    /// As [`RootValues::gather`], and then the automatic files of the tests' directory, which
    /// in OpenTofu win even over the command line.
    pub fn gather(
        from: &VariableSources,
        test_directory: &Path,
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Self {
        let mut offers = Offers { latest: BTreeMap::new(), dir: from.dir, sources, problems };
        for (key, text) in from.environment {
            if let Some(name) = key.strip_prefix("TF_VAR_") {
                offers.latest.insert(name.into(), (Offer::Text(text.clone()), key.clone()));
            }
        }
        offers.files_and_flags(from.arguments);
        for name in automatic_files(&from.dir.join(test_directory)) {
            offers.file(&test_directory.join(name));
        }
        Self(offers.latest)
    }

    /// Each as it is written, so that text from a flag stays text. What is not a constant is left out.
    pub fn as_written(&self) -> impl Iterator<Item = (Str, Value)> {
        self.0.iter().filter_map(|(name, (offer, _))| match offer {
            Offer::Text(text) => Some((name.clone(), Value::string(text.as_str()))),
            Offer::Written(attribute) => Some((name.clone(), attribute.expr.constant().ok()?)),
        })
    }

    /// Adds the value for `variable` to `values`, if there is one.
    pub fn give(
        &self,
        variable: &Variable,
        values: &mut RootValues,
        sources: &Sources,
    ) -> Result<(), Diagnostics> {
        let Some((offer, origin)) = self.0.get(&variable.name).cloned() else { return Ok(()) };
        values.accept(variable, offer, origin, sources)
    }
}
