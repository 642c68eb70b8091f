//! Data sources.

use trueup_model::{Activity, Halted, Inputs};
use trueup_provider_contract::planned_data;
use trueup_value::Value;

use super::Handle;

impl Handle<'_> {
    /// `inputs` are wholly known, and validated.
    pub(crate) async fn read_data(&self, inputs: &Inputs) -> Result<Value, Halted> {
        let (instance, meta) = (&self.address.instance, inputs.meta.as_ref());
        let answer = self.provider.read_data_for(instance, &inputs.config, meta).await;
        let value = self.accept(answer, &[&inputs.config])?;
        if value.is_null() || !value.is_wholly_known() {
            return Err(
                self.blame("Provider produced invalid object", "read a null or unknown value.")
            );
        }
        Ok(self.marked(&value, &inputs.config.sensitive_paths()))
    }

    pub(super) async fn read_data_aloud(&self, inputs: &Inputs) -> Result<Value, Halted> {
        let underway = self.begin(Activity::Read, &self.absent().value);
        let value = self.read_data(inputs).await?;
        underway.finish(&value);
        Ok(value)
    }

    /// What is known of an object that the provider has not been asked about.
    pub(super) fn foreseen(&self, config: &Value) -> Value {
        let value = planned_data(&self.schema.block, &config.unmarked_deep());
        let value = trueup_provider_contract::without_write_only(&self.schema.block, &value);
        self.marked(&value, &config.sensitive_paths())
    }
}
