//! Detects changes to inputs that `ignoreChanges` hides without naming them.
//!
//! The elements of a set have no paths, so a path that leads into a set makes the engine ignore the
//! whole set. A change to the rest of that set would never be applied, so it is reported as an
//! error.

use sha2::{Digest, Sha256};
use trueup_diagnostic::Diagnostic;
use trueup_pulumi_mapping::Property;
use trueup_value::Value;

use super::desired::ManagedResource;
use crate::recorded_options::IgnoredSetDigest;

impl ManagedResource<'_> {
    /// Returns the digest to record in place of `old`. Fails if the program has changed such an
    /// input.
    pub(super) fn ignored_set_digest(
        &self,
        config: &Value,
        old: Option<IgnoredSetDigest>,
    ) -> Result<Option<IgnoredSetDigest>, Diagnostic> {
        let (inputs, ignored) =
            (&self.declaration.inputs, &self.declaration.options.ignore_changes);
        let parts = self.mapping.implicitly_ignored(config, inputs, ignored);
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
            |old: IgnoredSetDigest| Property::from_json(&old.digest).plain() != digest.plain();
        if old.is_some_and(is_edited) {
            let detail = format!(
                "A path in ignoreChanges ({}) leads into a set, which can only be ignored whole. The program has changed another part of that set, and that change would never be made.",
                ignored.join(", ")
            );
            return Err(Diagnostic::error("Change hidden by ignoreChanges", detail)
                .hint("To apply the whole set, leave that path out for one apply. To ignore all of it, name the set itself.")
                .about(self.address));
        }
        Ok(Some(IgnoredSetDigest { ignore_changes: ignored.clone(), digest: digest.to_json() }))
    }
}
