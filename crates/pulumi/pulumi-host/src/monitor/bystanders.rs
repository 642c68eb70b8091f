//! Inputs that `ignoreChanges` covers without naming them.
//!
//! The elements of a set have no paths, so a path into one ignores the whole set. An edit to the
//! rest of it would never be applied, and so it is refused.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use trueup_diagnostic::Diagnostic;
use trueup_pulumi_mapping::Property;
use trueup_value::Value;

use super::submission::Subject;

/// Those inputs, as the program gave them at the last apply.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bystanders {
    ignore_changes: Vec<String>,
    /// It is marked as a secret if one went into it, so that it is stored encrypted.
    digest: serde_json::Value,
}

impl Subject<'_> {
    /// What to record in place of `old`, unless the program has edited such an input.
    pub(super) fn bystanders(
        &self,
        config: &Value,
        old: Option<Bystanders>,
    ) -> Result<Option<Bystanders>, Diagnostic> {
        let (inputs, ignored) =
            (&self.declaration.inputs, &self.declaration.options.ignore_changes);
        let parts = self.mapping.covered_in_passing(config, inputs, ignored);
        let old = old.filter(|old| old.ignore_changes == *ignored);
        if parts.iter().any(Property::has_unknown) || parts.is_empty() && old.is_none() {
            return Ok(old);
        }
        let mut texts = Vec::from_iter(parts.iter().map(|part| part.to_json().to_string()));
        texts.sort();
        let mut digest = Property::from(&*hex::encode(Sha256::digest(texts.concat())));
        if inputs.values().any(Property::has_secret) {
            digest = digest.secret();
        }
        let is_edited =
            |old: Bystanders| Property::from_json(&old.digest).plain() != digest.plain();
        if old.is_some_and(is_edited) {
            let detail = format!(
                "A path in ignoreChanges ({}) leads into a set, which can only be ignored whole. The program has changed another part of that set, and that change would never be made.",
                ignored.join(", ")
            );
            return Err(Diagnostic::error("Change hidden by ignoreChanges", detail)
                .hint("To apply the whole set, leave that path out for one apply. To ignore all of it, name the set itself.")
                .about(self.address));
        }
        Ok(Some(Bystanders { ignore_changes: ignored.clone(), digest: digest.to_json() }))
    }
}
