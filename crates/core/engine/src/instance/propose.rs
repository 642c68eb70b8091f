//! Asking a provider what it would do.

use std::collections::BTreeSet;

use trueup_model::provider::{PlanRequest, ProviderObject};
use trueup_model::{Action, Halted, Ignored, Inputs};
use trueup_provider_contract::{
    check_plan, ignore_changes, is_write_only, proposed_new, without_write_only,
};
use trueup_value::{Data, Path, Step, Value};

use super::Handle;

pub(crate) struct Proposal {
    /// `Create`, `Update` or `NoOp`, whether or not something forces a replacement.
    pub(crate) action: Action,
    pub(crate) planned: ProviderObject,
    pub(crate) replace_paths: Vec<Path>,
}

impl Handle<'_> {
    pub(crate) async fn validate(&self, config: &Value) -> Result<(), Halted> {
        let mode = self.address.instance.resource.mode;
        self.accept(self.provider.validate(mode, self.type_name(), config).await, &[config])
    }

    /// Plans the step from `prior`, which is null for a create, to `inputs`.
    pub(crate) async fn propose(
        &self,
        prior: &ProviderObject,
        inputs: &Inputs,
        ignored: &Ignored,
    ) -> Result<Proposal, Halted> {
        let block = &self.schema.block;
        let marked_config = ignore_changes(Some(block), ignored, &prior.value, &inputs.config);
        let (config, before) = (marked_config.unmarked_deep(), prior.value.unmarked_deep());
        let proposed = proposed_new(block, &before, &config);
        let meta = inputs.meta.as_ref();
        let request = PlanRequest {
            type_name: self.type_name(),
            prior,
            proposed: &proposed,
            config: &config,
            meta,
        };
        let reply =
            self.accept(self.provider.plan(request).await, &[&inputs.config, &prior.value])?;

        let mut planned = reply.planned;
        if planned.value.is_null() || !planned.value.is_known() {
            return Err(self.blame(
                "Provider produced invalid plan",
                "planned no object where one is configured.",
            ));
        }
        if reply.legacy {
            // The old SDK fills in defaults and normalises values, also where changes are ignored.
            planned.value = ignore_changes(None, ignored, &before, &planned.value);
        } else {
            let breaches = check_plan(block, &before, &config, &planned.value);
            self.blame_breaches(
                "Provider produced invalid plan",
                "planned values that the configuration rules out",
                &breaches,
            )?;
        }
        let after = without_write_only(block, &planned.value);
        let replace_paths =
            self.effective_replace_paths(reply.requires_replace, &before, &after)?;
        planned.value = self.marked(&after, &marked_config.sensitive_paths());
        planned.identity = planned.identity.or_else(|| prior.identity.clone());
        let action = if before.is_null() {
            Action::Create
        } else if same(&before, &after) && same_sensitivity(&prior.value, &planned.value) {
            // One copy serves as both.
            planned.value = prior.value.clone();
            Action::NoOp
        } else {
            Action::Update
        };
        Ok(Proposal { action, planned, replace_paths })
    }

    /// Providers also name attributes that would force a replacement only if they changed.
    fn effective_replace_paths(
        &self,
        mut paths: Vec<Path>,
        before: &Value,
        after: &Value,
    ) -> Result<Vec<Path>, Halted> {
        if before.is_null() {
            return Ok(Vec::new());
        }
        paths.sort();
        paths.dedup();
        let mut effective = Vec::new();
        for path in paths {
            if reach(before, &path.0).or_else(|| reach(after, &path.0)).is_none() {
                let deed =
                    format!("requires a replacement because of {path}, which does not exist.");
                return Err(self.blame("Provider produced invalid plan", deed));
            }
            if differs(before, after, &path) || is_write_only(&self.schema.block, &path) {
                effective.push(path);
            }
        }
        Ok(effective)
    }

    /// Lets the provider object to a delete, and returns what it wants to be given when it comes.
    pub(crate) async fn propose_delete(
        &self,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Result<ProviderObject, Halted> {
        let null = self.absent().value;
        let request = PlanRequest {
            type_name: self.type_name(),
            prior,
            proposed: &null,
            config: &null,
            meta,
        };
        let planned = self.accept(self.provider.plan(request).await, &[&prior.value])?.planned;
        if !planned.value.is_null() {
            return Err(self.blame(
                "Provider produced invalid plan",
                "planned an object where a delete was asked for.",
            ));
        }
        Ok(planned)
    }
}

/// Whether the value at `path` may change.
pub(crate) fn differs(before: &Value, after: &Value, path: &Path) -> bool {
    match (reach(before, &path.0), reach(after, &path.0)) {
        (None, None) => false,
        (Some(old), Some(new)) => !same(&old, &new),
        (Some(only), None) | (None, Some(only)) => !only.is_null(),
    }
}

/// The value at `path`. Whatever lies inside an unknown is unknown.
pub(crate) fn reach(value: &Value, path: &[Step]) -> Option<Value> {
    path.iter().try_fold(value.clone(), |value, step| {
        if value.is_known() { value.step(step) } else { Some(value) }
    })
}

/// Known to be equal, whatever the marks.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    a.is_wholly_known() && a == b && (a.is_null() || same_type(a, b))
}

/// Of equal values. Asking an object for its type would make it build one, and keep it.
fn same_type(a: &Value, b: &Value) -> bool {
    match (a.data(), b.data()) {
        (Data::Object(_), Data::Object(_)) | (Data::Tuple(_), Data::Tuple(_)) => {
            a.children().zip(b.children()).all(|(a, b)| same_type(a, b))
        }
        _ => a.ty() == b.ty(),
    }
}

fn same_sensitivity(a: &Value, b: &Value) -> bool {
    let paths = |value: &Value| BTreeSet::from_iter(value.sensitive_paths());
    paths(a) == paths(b)
}
