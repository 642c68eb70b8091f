//! The changing call, and what to believe of its answer.

use trueup_model::Halted;
use trueup_model::provider::{ApplyRequest, ProviderObject};
use trueup_provider_contract::{check_compatible, without_write_only};
use trueup_value::Value;

use super::{Handle, Proposal, same};

/// Even a failed call can leave an object, which must not be forgotten.
pub(crate) struct Committed {
    /// The object that the provider says exists now, if it described one.
    pub(crate) object: Option<ProviderObject>,
    /// False if the provider died or hung up, so that anything may have happened.
    pub(crate) answered: bool,
    pub(crate) result: Result<(), Halted>,
}

impl Handle<'_> {
    /// Holds the provider to the plan that was approved, now that the inputs are final.
    pub(crate) fn check_final_plan(
        &self,
        approved: &Value,
        actual: &Proposal,
    ) -> Result<(), Halted> {
        const SUMMARY: &str = "Provider produced inconsistent final plan";
        if let Some(path) = actual.replace_paths.first() {
            return Err(self.blame(
                SUMMARY,
                format!("planned an update, but now requires a replacement because of {path}."),
            ));
        }
        let (approved, actual) = (approved.unmarked_deep(), actual.planned.value.unmarked_deep());
        let breaches = check_compatible(&self.schema.block, &approved, &actual);
        self.blame_breaches(SUMMARY, "no longer plans what was approved", &breaches)
    }

    /// Takes the object from `prior` to `planned`, which is null for a delete.
    pub(crate) async fn commit(
        &self,
        prior: &Value,
        planned: &ProviderObject,
        config: &Value,
        meta: Option<&Value>,
    ) -> Committed {
        if same(prior, &planned.value) && !prior.is_null() {
            // Only the sensitivity changes, which the provider knows nothing of.
            return Committed { object: Some(planned.clone()), answered: true, result: Ok(()) };
        }
        let request = ApplyRequest { type_name: self.type_name(), prior, planned, config, meta };
        let (reply, heard) = self.hear(self.provider.apply(request).await, &[config, prior]);
        let Some(reply) = reply else {
            return Committed { object: None, answered: false, result: Err(Halted) };
        };
        let mut object = reply.object;
        let result =
            heard.and_then(|()| self.check_result(&planned.value, &object.value, reply.legacy));
        let value = without_write_only(&self.schema.block, &object.value.unknown_as_null());
        let described = if planned.value.is_null() { prior } else { &planned.value };
        object.value = self.marked(&value, &described.sensitive_paths());
        object.identity = object.identity.or_else(|| planned.identity.clone());
        Committed { object: (!value.is_null()).then_some(object), answered: true, result }
    }

    fn check_result(&self, planned: &Value, actual: &Value, legacy: bool) -> Result<(), Halted> {
        const INVALID: &str = "Provider returned invalid result object after apply";
        const INCONSISTENT: &str = "Provider produced inconsistent result after apply";
        match (planned.is_null(), actual.is_null()) {
            (true, true) => Ok(()),
            (true, false) => {
                Err(self.blame(INVALID, "still describes the object after deleting it."))
            }
            (false, true) => {
                Err(self.blame(INCONSISTENT, "reported success, but returned no object."))
            }
            _ if !actual.is_wholly_known() => {
                Err(self.blame(INVALID, "left values unknown after the change."))
            }
            _ if legacy => Ok(()),
            _ => {
                let breaches =
                    check_compatible(&self.schema.block, &planned.unmarked_deep(), actual);
                self.blame_breaches(INCONSISTENT, "did something other than it planned", &breaches)
            }
        }
    }
}
