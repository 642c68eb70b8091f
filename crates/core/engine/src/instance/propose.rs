//! Asks a provider to validate a configuration and to plan a change, and checks the plan.

use trueup_model::provider::{PlanRequest, ProviderObject};
use trueup_model::{Action, Halted, Ignored, Inputs};
use trueup_provider_contract::{
    check_plan, ignore_changes, is_write_only, proposed_new, without_write_only,
};
use trueup_value::{Path, Value};

use super::ObjectHandle;
use crate::compare::{differs, reach, same, same_sensitivity};

const INVALID_PLAN: &str = "Provider produced invalid plan";

/// A provider's plan for one object.
pub(crate) struct Proposal {
    /// `Create`, `Update` or `NoOp`. Whether it is a replacement depends on `replace_paths`.
    pub(crate) action: Action,
    pub(crate) planned: ProviderObject,
    pub(crate) replace_paths: Vec<Path>,
}

impl ObjectHandle<'_> {
    pub(crate) async fn validate(&self, config: &Value) -> Result<(), Halted> {
        let mode = self.address.instance.resource.mode;
        self.accept(self.provider.validate(mode, self.type_name(), config).await, &[config])
    }

    /// Plans the change from `prior`, which is null for a create, to `inputs`.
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
        let (type_name, meta) = (self.type_name(), inputs.meta.as_ref());
        let request = PlanRequest { type_name, prior, proposed: &proposed, config: &config, meta };
        let reply =
            self.accept(self.provider.plan(request).await, &[&inputs.config, &prior.value])?;

        let mut planned = reply.planned;
        if planned.value.is_null() || !planned.value.is_known() {
            return Err(
                self.provider_error(INVALID_PLAN, "planned no object where one is configured.")
            );
        }
        if reply.legacy {
            // The legacy SDK fills in defaults and normalises values even where changes are
            // ignored.
            planned.value = ignore_changes(None, ignored, &before, &planned.value);
        } else {
            let breaches = check_plan(block, &before, &config, &planned.value);
            let what_it_did = "planned values that the configuration rules out";
            self.refuse_breaches(INVALID_PLAN, what_it_did, &breaches)?;
        }
        let after = without_write_only(block, &planned.value);
        let replace_paths =
            self.effective_replace_paths(reply.requires_replace, &before, &after)?;
        planned.value = self.marked(&after, &marked_config.sensitive_paths());
        planned.identity = planned.identity.or_else(|| prior.identity.clone());
        let action = if before.is_null() {
            Action::Create
        } else if same(&before, &after) && same_sensitivity(&prior.value, &planned.value) {
            // Sharing one value between the prior and the planned object saves memory.
            planned.value = prior.value.clone();
            Action::NoOp
        } else {
            Action::Update
        };
        Ok(Proposal { action, planned, replace_paths })
    }

    /// Keeps the paths that really force a replacement. Providers also list attributes that would
    /// force one if they changed, but have not changed.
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
            if reach(before, &path).or_else(|| reach(after, &path)).is_none() {
                let what_it_did =
                    format!("requires a replacement because of {path}, which does not exist.");
                return Err(self.provider_error(INVALID_PLAN, what_it_did));
            }
            if differs(before, after, &path) || is_write_only(&self.schema.block, &path) {
                effective.push(path);
            }
        }
        Ok(effective)
    }

    /// Plans a delete, which gives the provider a chance to refuse it. The result holds the private
    /// data to send with the delete.
    pub(crate) async fn propose_delete(
        &self,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Result<ProviderObject, Halted> {
        let (type_name, null) = (self.type_name(), self.absent().value);
        let request = PlanRequest { type_name, prior, proposed: &null, config: &null, meta };
        let planned = self.accept(self.provider.plan(request).await, &[&prior.value])?.planned;
        if !planned.value.is_null() {
            return Err(self
                .provider_error(INVALID_PLAN, "planned an object where a delete was asked for."));
        }
        Ok(planned)
    }
}
