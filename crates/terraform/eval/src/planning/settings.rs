//! Provider settings that are not known in a plan, and the last known values that stand in for them.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_model::{Planner, ProviderAddress, UnknownSettings, fill_unknowns};
use trueup_value::Value;

use super::Planning;
use crate::evaluation::{Evaluation, Spot, Stage};

impl Planning {
    /// A provider's block and its settings, unless those are as well known as they can be in a
    /// plan. An unknown that comes from no instance, such as `timestamp()`, is so in every round.
    pub(super) async fn pending_settings(
        &self,
        address: &ProviderAddress,
    ) -> Option<(Spot, Value)> {
        let spot = self.evaluation.provider_spot(address).await.ok()??;
        self.evaluation.prepare(&spot).await.ok()?;
        let settings = self.evaluation.settings(&spot, &address.key).ok()??;
        let is_pending = self.is_waiting(spot.node)
            || awaits_instance(&settings) && self.depends_on_unknown(&spot);
        is_pending.then_some((spot, settings))
    }

    /// Also decides which settings the provider gets for the rest of this plan.
    pub(crate) async fn unknown_settings(
        &self,
        address: &ProviderAddress,
        planner: &dyn Planner,
    ) -> Option<UnknownSettings> {
        let (spot, planned) = self.pending_settings(address).await?;
        let (awaited, waits) = (planned.awaited_origins(), self.is_waiting(spot.node));
        let mut unknown = UnknownSettings { awaited, waits, ..UnknownSettings::default() };
        let mut settings = planned;
        // Old values would only mislead a provider that has nothing to read again.
        if !waits
            && planner.has_records_of(address)
            && let Some(last) = self.last_settings(&spot, address, planner).await
        {
            let (mut assumed, mut is_listed) = (Vec::new(), true);
            let filled = fill_unknowns(&settings, &last, &mut |path, value| {
                if value.is_wholly_known() && !value.deep_marks().ephemeral {
                    assumed.push((path.clone(), value.clone()));
                } else if value.is_known() {
                    is_listed = false;
                }
            });
            if self.is_accepted(address, &filled).await {
                let can_read = !awaits_instance(&filled);
                unknown = UnknownSettings { assumed, is_listed, can_read, ..unknown };
                settings = filled;
            }
        }
        self.evaluation.provisional_settings.borrow_mut().insert(address.clone(), settings);
        Some(unknown)
    }

    /// The resource blocks that a node depends on, in each instance of their modules.
    fn blocks_behind(&self, spot: &Spot) -> impl Iterator<Item = Spot> {
        let outline = &self.evaluation.outline;
        let upstream = outline.upstream([spot.node]);
        let blocks = outline.resources().filter(move |(id, ..)| upstream[*id]);
        blocks.flat_map(|(id, ..)| self.evaluation.spots(id))
    }

    /// An unknown that a function makes from `timestamp()` and a known attribute has the origins
    /// of that attribute, though it does not wait for it.
    fn depends_on_unknown(&self, spot: &Spot) -> bool {
        let mut values = self.blocks_behind(spot).filter_map(|block| block.held()?.ok());
        values.any(|(value, _)| !value.is_wholly_known())
    }

    /// The settings as they come out if every unknown attribute keeps the value that it has now.
    async fn last_settings(
        &self,
        spot: &Spot,
        address: &ProviderAddress,
        planner: &dyn Planner,
    ) -> Option<Value> {
        let Evaluation { shared, outline, .. } = &self.evaluation;
        let mut values = HashMap::new();
        for block in self.blocks_behind(spot) {
            let subject = self.evaluation.subject(&block).ok()?;
            for key in self.evaluation.expansion(&block).ok()?.keys() {
                let instance = subject.address(&key);
                values.extend(planner.last_value(&instance).map(|value| (instance, value)));
            }
        }
        let stage = Stage::Console(Rc::new(trueup_model::ApplyResults::of_values(values)));
        let past = Evaluation::new(shared, outline, stage).with_functions_of_a_plan();
        let spot = past.provider_spot(address).await.ok()??;
        past.prepare(&spot).await.ok()?;
        past.settings(&spot, &address.key).ok()?
    }

    /// A last known value can be a credential that has expired.
    async fn is_accepted(&self, address: &ProviderAddress, settings: &Value) -> bool {
        let Ok(provider) = self.evaluation.shared.registry.open(address).await else {
            return false;
        };
        let is_fine =
            |answer| !self.evaluation.hear_provider(address, settings, answer).has_errors();
        is_fine(provider.validate_settings(settings).await)
            && is_fine(provider.configure(settings).await)
    }
}

/// Whether some part is unknown because of a resource, a data source or an ephemeral resource.
fn awaits_instance(value: &Value) -> bool {
    fn is_ephemeral_unknown(value: &Value) -> bool {
        !value.is_wholly_known()
            && (value.marks().ephemeral || value.children().any(is_ephemeral_unknown))
    }
    !value.awaited_origins().is_empty() || is_ephemeral_unknown(value)
}
