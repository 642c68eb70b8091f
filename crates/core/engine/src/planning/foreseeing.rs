//! An instance that waits is not planned, but it is foreseen, so that checks and rules see it.

use trueup_model::{Action, Desired, Halted, InstanceAddress, Planned, Readiness};
use trueup_value::Value;

use super::{Entry, Planning, Wanted};
use crate::instance::{Handle, as_seen_by_readers};

impl Planning<'_> {
    /// The provider is not configured for this, and is asked only whether the inputs are valid.
    pub(super) async fn foresee(
        &self,
        desired: Desired,
        readiness: Readiness,
    ) -> Result<Planned, Halted> {
        let (address, config) = (desired.address.current(), &desired.inputs.config);
        let provider = self.phase.session.providers.open(&desired.provider).await;
        let provider = provider.map_err(|problem| self.phase.halt(problem))?;
        let handle = Handle::new(self.phase, address.clone(), &desired.provider, provider)?;
        let is_sure = readiness != Readiness::StandIn;
        if is_sure && !desired.lifecycle.advisory {
            let _slot = self.phase.slot(0).await?;
            handle.validate(config).await?;
        }
        let mut decision = handle.unread(&desired);
        let origin = self.next_origin(&desired);
        let seen = as_seen_by_readers(
            &with_defaults_unknown(&decision.change.after.value),
            Some(config),
            origin,
        );
        let is_grant =
            self.phase.session.rules.is_some_and(|it| it.is_grant(&address.instance.resource));
        if desired.address.is_managed()
            && !is_grant
            && self.has_record_of(&desired.address, is_sure)
        {
            (decision.change.action, decision.change.before) =
                (Action::Update, seen.clone().into());
        } else if desired.address.is_managed() {
            decision.change.action = Action::Create;
        }
        let change = &decision.change;
        let planned = Planned {
            action: change.action,
            prior: change.before.value.clone(),
            value: seen.clone(),
            is_postponed: true,
        };
        let wanted = Wanted { origin, after: None, config: config.clone(), seen, keeps_old: false };
        let entry = Entry { decision, provider_after: None, wanted: Some(wanted) };
        self.rounds.foreseen.borrow_mut().push((entry, is_sure));
        self.rounds.forecasts.borrow_mut().insert(desired.address.clone(), desired);
        Ok(planned)
    }

    /// A stand-in has no key, and so sorts before the instances that it stands for.
    fn has_record_of(&self, address: &InstanceAddress, is_exact: bool) -> bool {
        let state = self.state.borrow();
        state.instances.range(address..).next().is_some_and(|(first, _)| {
            first == address
                || !is_exact
                    && (&first.module, &first.resource) == (&address.module, &address.resource)
        })
    }

    /// Runs `look` on the entries followed by those foreseen, or only those sure to exist.
    pub(super) fn with_foreseen<T>(
        &self,
        entries: &mut Vec<Entry>,
        only_sure: bool,
        look: impl FnOnce(&[Entry]) -> T,
    ) -> T {
        let (planned, mut foreseen) = (entries.len(), self.rounds.foreseen.borrow_mut());
        let shown = foreseen.extract_if(.., |(_, is_sure)| *is_sure || !only_sure);
        let (shown, sureness): (Vec<Entry>, Vec<bool>) = shown.unzip();
        entries.extend(shown);
        let seen = look(entries);
        foreseen.extend(entries.drain(planned..).zip(sureness));
        seen
    }
}

/// Providers fill in defaults where a configuration says nothing.
fn with_defaults_unknown(value: &Value) -> Value {
    match value.is_null() {
        true => Value::unknown(value.ty()).with_marks(value.marks()),
        false => value.map_children(|_, child| with_defaults_unknown(child)),
    }
}
