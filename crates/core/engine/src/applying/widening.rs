//! The interim write of an update that both gives and takes away.

use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Edit, Object};
use trueup_model::{Action, Activity, Halted, Inputs};

use super::Applying;
use super::operations::{Performed, Task, put};
use crate::instance::{Committed, Handle};

impl Applying<'_> {
    /// No rule may fail a valid run, so if the interim document is refused, the final one is
    /// written at once.
    pub(super) async fn widen(
        &self,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> Result<Performed, Halted> {
        let change = task.change;
        let mut handle = self.handle(change.address.clone(), &change.provider).await?;
        let _slot = self.slot(task.halfway).await?;
        Box::pin(async {
            handle.validate(&inputs.config).await?;
            let (resource, prior) = (&change.address.instance.resource, &change.before.value);
            let rules = self.phase.session.rules;
            if let Some(config) = rules.and_then(|it| it.widen(resource, prior, &inputs.config)) {
                handle.advisory = true;
                let interim = Inputs { config, meta: inputs.meta.clone() };
                if let Ok(performed) = self.write_interim(&handle, task, &interim).await {
                    return Ok(performed);
                }
                handle.advisory = false;
            }
            self.may_go_on()?;
            let detail = format!(
                "The interim document of {} could not be written, so the final one goes first. Its consumers may be denied for a moment.",
                change.address
            );
            self.phase.warn(Diagnostic::warning("Policy not widened", detail));
            let (remote, performed) = self.write(&handle, task, inputs).await?;
            task.halfway.written.replace(Some(remote));
            Ok(performed)
        })
        .await
    }

    async fn write_interim(
        &self,
        handle: &Handle<'_>,
        task: &Task<'_>,
        inputs: &Inputs,
    ) -> Result<Performed, Halted> {
        let change = task.change;
        let proposal = handle.propose(&change.before, inputs, &change.lifecycle.ignored).await?;
        if !proposal.replace_paths.is_empty() {
            return Err(Halted);
        }
        if proposal.action == Action::NoOp {
            return Ok(Performed::Unchanged);
        }
        let address = handle.address.clone();
        self.record(vec![Edit::Begin {
            address: address.clone(),
            action: Action::Update,
            recovery_hint: None,
        }])
        .await?;
        let (prior, meta) = (&change.before.value, inputs.meta.as_ref());
        let underway = handle.begin(Activity::Widen, prior);
        let Committed { object, answered, result } =
            handle.commit(prior, &proposal.planned, &inputs.config, meta).await;
        let mut edits = Vec::from_iter(answered.then_some(Edit::End { address }));
        // After a failure the old SDK describes what it was asked for, not what exists.
        let written = object.filter(|_| result.is_ok());
        if let Some(remote) = &written {
            let old = self.state.borrow().object(&handle.address).cloned().ok_or(Halted)?;
            let stored = handle.store(remote, old.dependencies.clone(), old.create_before_destroy);
            edits.push(put(handle, Object { memo: old.memo.clone(), ..stored? }));
        }
        self.record(edits).await?;
        let remote = written.ok_or(Halted)?;
        underway.finish(&remote.value);
        task.halfway.written.replace(Some(remote));
        Ok(Performed::Changed)
    }
}
