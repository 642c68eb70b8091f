//! Reading data sources.

use trueup_model::{Activity, Halted, Inputs};
use trueup_provider_contract::planned_data;
use trueup_value::Value;

use super::ObjectHandle;

impl ObjectHandle<'_> {
    /// `inputs` must be wholly known, and must have been validated.
    pub(crate) async fn read_data(&self, inputs: &Inputs) -> Result<Value, Halted> {
        let (instance, meta) = (&self.address.instance, inputs.meta.as_ref());
        let answer = self.provider.read_data_for(instance, &inputs.config, meta).await;
        let value = self.accept(answer, &[&inputs.config])?;
        if value.is_null() || !value.is_wholly_known() {
            return Err(self.provider_error(
                "Provider produced invalid object",
                "read a null or unknown value.",
            ));
        }
        Ok(self.marked(&value, &inputs.config.sensitive_paths()))
    }

    pub(super) async fn read_data_with_events(&self, inputs: &Inputs) -> Result<Value, Halted> {
        let activity = self.start_activity(Activity::Read, &self.absent().value);
        let value = self.read_data(inputs).await?;
        activity.finish(&value);
        Ok(value)
    }

    /// What can be said of an object from its configuration and schema alone, without asking the
    /// provider.
    pub(super) fn estimate(&self, config: &Value) -> Value {
        let value = planned_data(&self.schema.block, &config.unmarked_deep());
        let value = trueup_provider_contract::without_write_only(&self.schema.block, &value);
        self.marked(&value, &config.sensitive_paths())
    }
}
