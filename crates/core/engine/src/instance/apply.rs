//! The provider call that creates, updates or deletes an object, and the checks on its result.

use trueup_model::provider::{ApplyRequest, ProviderObject};
use trueup_model::{Halted, Inputs};
use trueup_provider_contract::{check_compatible, without_write_only};
use trueup_value::Value;

use super::{ObjectHandle, Proposal};
use crate::compare::same;

/// The result of such a call. Even a failed call can leave an object, which the state must record.
pub(crate) struct CallResult {
    /// The object that the provider says exists now, if it described one.
    pub(crate) object: Option<ProviderObject>,
    /// False if the provider crashed or the connection was lost, so that the outcome is not known.
    pub(crate) answered: bool,
    pub(crate) result: Result<(), Halted>,
}

impl ObjectHandle<'_> {
    /// Checks that the provider's plan with the final inputs is consistent with the plan that was
    /// approved.
    pub(crate) fn check_final_plan(
        &self,
        approved: &Value,
        actual: &Proposal,
    ) -> Result<(), Halted> {
        const SUMMARY: &str = "Provider produced inconsistent final plan";
        if let Some(path) = actual.replace_paths.first() {
            let what_it_did =
                format!("planned an update, but now requires a replacement because of {path}.");
            return Err(self.provider_error(SUMMARY, what_it_did));
        }
        let (approved, actual) = (approved.unmarked_deep(), actual.planned.value.unmarked_deep());
        let breaches = check_compatible(&self.schema.block, &approved, &actual);
        self.refuse_breaches(SUMMARY, "no longer plans what was approved", &breaches)
    }

    /// The request that takes the object from `prior` to `planned`, which is null for a delete.
    pub(crate) fn apply_request<'r>(
        &'r self,
        prior: &'r Value,
        planned: &'r ProviderObject,
        inputs: &'r Inputs,
    ) -> ApplyRequest<'r> {
        let (config, meta) = (&inputs.config, inputs.meta.as_ref());
        ApplyRequest { type_name: self.type_name(), prior, planned, config, meta }
    }

    /// Makes the call, and checks its result. Only `JournalWriter::call` may use this, so that no
    /// change goes unrecorded.
    pub(crate) async fn apply(&self, request: ApplyRequest<'_>) -> CallResult {
        let ApplyRequest { prior, planned, config, .. } = request;
        if same(prior, &planned.value) && !prior.is_null() {
            // Only the sensitive marks change. The provider knows nothing about them, so it is not
            // called.
            return CallResult { object: Some(planned.clone()), answered: true, result: Ok(()) };
        }
        let (reply, reported) =
            self.report_answer(self.provider.apply(request).await, &[config, prior]);
        let Some(reply) = reply else {
            return CallResult { object: None, answered: false, result: Err(Halted) };
        };
        let mut object = reply.object;
        let result =
            reported.and_then(|()| self.check_result(&planned.value, &object.value, reply.legacy));
        let value = without_write_only(&self.schema.block, &object.value.unknown_as_null());
        let described = if planned.value.is_null() { prior } else { &planned.value };
        object.value = self.marked(&value, &described.sensitive_paths());
        object.identity = object.identity.or_else(|| planned.identity.clone());
        CallResult { object: (!value.is_null()).then_some(object), answered: true, result }
    }

    fn check_result(&self, planned: &Value, actual: &Value, legacy: bool) -> Result<(), Halted> {
        const INVALID: &str = "Provider returned invalid result object after apply";
        const INCONSISTENT: &str = "Provider produced inconsistent result after apply";
        match (planned.is_null(), actual.is_null()) {
            (true, true) => Ok(()),
            (true, false) => {
                Err(self.provider_error(INVALID, "still describes the object after deleting it."))
            }
            (false, true) => {
                Err(self.provider_error(INCONSISTENT, "reported success, but returned no object."))
            }
            _ if !actual.is_wholly_known() => {
                Err(self.provider_error(INVALID, "left values unknown after the change."))
            }
            _ if legacy => Ok(()),
            _ => {
                let breaches =
                    check_compatible(&self.schema.block, &planned.unmarked_deep(), actual);
                self.refuse_breaches(INCONSISTENT, "did something other than it planned", &breaches)
            }
        }
    }
}
