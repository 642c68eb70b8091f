//! Estimates the change of an instance that waits for a later round, so that checks and ordering
//! rules can take it into account in this one.

use trueup_model::{Action, Desired, Halted, InstanceAddress, Planned, Readiness};
use trueup_value::Value;

use super::PlanningPass;
use crate::instance::{ObjectHandle, as_seen_by_readers};
use crate::plan_entry::{Declaration, PlanEntry};

impl PlanningPass<'_> {
    /// The provider is not configured for this. It is asked only to validate the inputs.
    pub(super) async fn forecast(
        &self,
        desired: Desired,
        readiness: Readiness,
    ) -> Result<Planned, Halted> {
        let (address, config) = (desired.address.current(), &desired.inputs.config);
        let provider = self.phase.session.providers.open(&desired.provider).await;
        let provider = provider.map_err(|problem| self.phase.halt(problem))?;
        let handle = ObjectHandle::new(self.phase, address.clone(), &desired.provider, provider)?;
        let is_sure = readiness != Readiness::StandIn;
        if is_sure && !desired.lifecycle.advisory {
            let _slot = self.phase.slot(0).await?;
            handle.validate(config).await?;
        }
        let mut decision = handle.read_at_apply(&desired);
        let origin = self.later_round.next_origin(&desired);
        let estimate = with_defaults_unknown(&decision.change.after.value);
        let seen = as_seen_by_readers(&estimate, Some(config), origin);
        let is_grant =
            self.phase.session.rules.is_some_and(|it| it.is_grant(&address.instance.resource));
        let change = &mut decision.change;
        if desired.address.is_managed() {
            change.action = Action::Create;
            // Rules must order a grant as if it gave something new, since nothing shows that it does not.
            if !is_grant && self.has_record_of(&desired.address, is_sure) {
                (change.action, change.before) = (Action::Update, seen.clone().into());
            }
        }
        let (action, prior) = (change.action, change.before.value.clone());
        let planned = Planned { action, prior, value: seen.clone(), is_postponed: true };
        let declaration =
            Declaration { origin, after: None, config: config.clone(), seen, keeps_old: false };
        let entry = PlanEntry {
            decision,
            provider_after: None,
            declaration: Some(declaration),
            invocation: None,
        };
        self.later_round.forecasts.borrow_mut().push((entry, is_sure));
        self.later_round.declarations.borrow_mut().insert(desired.address.clone(), desired);
        Ok(planned)
    }

    /// Whether the state holds this instance or, unless `is_exact`, any instance of its resource.
    /// An address without a key sorts before those with one.
    fn has_record_of(&self, address: &InstanceAddress, is_exact: bool) -> bool {
        let state = self.state.borrow();
        state
            .instances
            .range(address..)
            .next()
            .is_some_and(|(first, _)| first == address || !is_exact && first.is_sibling_of(address))
    }

    /// Calls `look` with the entries followed by the forecasts. With `only_sure`, the forecasts of
    /// instances that may not exist are left out.
    pub(super) fn with_forecasts<T>(
        &self,
        entries: &mut Vec<PlanEntry>,
        only_sure: bool,
        look: impl FnOnce(&[PlanEntry]) -> T,
    ) -> T {
        let (planned, mut forecasts) = (entries.len(), self.later_round.forecasts.borrow_mut());
        let shown = forecasts.extract_if(.., |(_, is_sure)| *is_sure || !only_sure);
        let (shown, sureness): (Vec<PlanEntry>, Vec<bool>) = shown.unzip();
        entries.extend(shown);
        let seen = look(entries);
        forecasts.extend(entries.drain(planned..).zip(sureness));
        seen
    }
}

/// Makes every null unknown, because a provider may fill in a default where the configuration sets
/// nothing.
fn with_defaults_unknown(value: &Value) -> Value {
    match value.is_null() {
        true => Value::unknown(value.ty()).with_marks(value.marks()),
        false => value.map_children(|_, child| with_defaults_unknown(child)),
    }
}
