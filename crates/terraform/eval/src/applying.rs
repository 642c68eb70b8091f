//! The configuration during an apply, where the engine leads and values are evaluated on demand.

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use trueup_config::ModuleId;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{
    Action, ApplyResults, CheckStatus, Halted, Inputs, InstanceAddress, Mode, ObjectAddress,
    ProgramOutcome, ProgramRun, Provider, ProviderAddress,
};
use trueup_value::Value;

use crate::evaluation::{Evaluation, Iteration, Place, Stage, Subject};
use crate::outline::Selection;
use crate::planning::removed_block;
use crate::program::Shared;
use crate::provisioner::provision;

pub(crate) struct Applying {
    shared: Rc<Shared>,
    mode: Mode,
    results: Rc<ApplyResults>,
    evaluation: OnceCell<Evaluation>,
    /// Instances whose conditions read something across a cut edge, to be judged at the end.
    unjudged: RefCell<Vec<(InstanceAddress, Action, Value)>>,
}

/// An error whose cause the evaluation holds, and reports at the end.
fn reported(_: Halted) -> Diagnostics {
    Diagnostics::new()
}

impl Applying {
    pub(crate) fn new(shared: Rc<Shared>, mode: Mode, results: Rc<ApplyResults>) -> Self {
        Self { shared, mode, results, evaluation: OnceCell::new(), unjudged: RefCell::default() }
    }

    pub(crate) async fn evaluation(&self) -> &Evaluation {
        let begin = async || {
            let (outline, problems) = self.shared.outline().await;
            let stage = Stage::Apply(self.mode, self.results.clone());
            let evaluation = Evaluation::new(&self.shared, outline, stage);
            // The plan has shown the warnings.
            _ = evaluation.report(
                problems.iter().filter(|it| it.is_error()).cloned().collect::<Diagnostics>(),
            );
            evaluation
        };
        self.evaluation.get_or_init(begin).await
    }

    /// The block of an instance, with all that it needs held.
    async fn subject(&self, address: &InstanceAddress) -> Result<Subject<'_>, Halted> {
        let evaluation = self.evaluation().await;
        let undeclared = || {
            let detail =
                format!("{address} was planned, but the configuration no longer gives it.");
            let problem = Diagnostic::error("Instance is no longer declared", detail);
            evaluation.halt(
                problem.hint("A file that count or for_each reads may have changed. Plan again."),
            )
        };
        let node = evaluation.outline.find(&address.block()).ok_or_else(undeclared)?;
        let spot = evaluation.reach(&address.module).await?.ok_or_else(undeclared)?.spot(node);
        evaluation.prepare(&spot).await?;
        if !evaluation.expansion(&spot)?.contains(&address.key) {
            return Err(undeclared());
        }
        evaluation.subject(&spot)
    }

    /// Whether the conditions that remain once an instance is done could all be judged.
    async fn judge(
        &self,
        address: &InstanceAddress,
        action: Action,
        value: &Value,
    ) -> Result<bool, Diagnostics> {
        let Ok(subject) = self.subject(address).await else { return Ok(true) };
        let before = match action {
            Action::NoOp => subject.check_before(&address.key, &subject.scope(&address.key))?,
            _ => CheckStatus::Pass,
        };
        Ok(![before, subject.check_after(&address.key, value)?].contains(&CheckStatus::Unknown))
    }

    /// Evaluates what no instance asked for, so that every output and condition has its turn.
    async fn evaluate_the_rest(&self, evaluation: &Evaluation, selection: &Selection) {
        for (address, action, value) in self.unjudged.take() {
            _ = self.judge(&address, action, &value).await.map_err(|it| evaluation.halt(it));
        }
        for &node in evaluation.outline.order.iter().filter(|node| selection.covers(**node)) {
            for spot in evaluation.spots(node) {
                _ = evaluation.obtain(&spot).await;
                evaluation.note_unread_data(&spot);
            }
            evaluation.expect_verdicts(node);
        }
    }
}

#[async_trait(?Send)]
impl ProgramRun for Applying {
    async fn provider(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics> {
        self.evaluation().await.provider(address).await.map_err(reported)
    }

    async fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        let evaluation = self.evaluation().await;
        let spot = evaluation.provider_spot(address).await.ok()??;
        evaluation.prepare(&spot).await.ok()?;
        evaluation.settings(&spot, &address.key).ok()?
    }

    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics> {
        let subject = self.subject(address).await.map_err(reported)?;
        let scope = subject.scope(&address.key);
        subject.check_before(&address.key, &scope)?;
        subject.valid_inputs(&scope)
    }

    async fn provision(&self, address: &InstanceAddress, value: &Value) -> Diagnostics {
        let Ok(subject) = self.subject(address).await else {
            let detail = "The provisioners depend on something that failed, so they did not run.";
            return Diagnostic::error("Provisioning failed", detail).about(address).into();
        };
        let provisioners = subject.block.provisioners.iter().filter(|it| !it.on_destroy);
        provision(
            &self.shared,
            address,
            provisioners,
            &subject.scope_with_self(&address.key, value),
        )
        .await
    }

    async fn before_delete(&self, object: &ObjectAddress, prior: &Value) -> Diagnostics {
        let (config, address) = (&self.shared.config, &object.instance);
        let block = address.block();
        let declared = config.node(&block.module).zip(config.resource(&block));
        let found = match declared {
            Some((node, resource)) => Some((node.id, &resource.provisioners)),
            None => removed_block(config, &block).map(|(module, it)| (module, &it.provisioners)),
        };
        let Some((module, provisioners)) =
            found.filter(|(_, all)| all.iter().any(|it| it.on_destroy))
        else {
            return Diagnostics::new();
        };
        // The module's instance may be gone, and these provisioners read nothing that it held.
        let evaluation = self.evaluation().await;
        let place = Place::new(&evaluation.outline, module, address.module.clone(), None);
        let scope = evaluation.scope(&place).with_iteration(Iteration::of_key(&address.key));
        let provisioners = provisioners.iter().filter(|it| it.on_destroy);
        provision(&self.shared, address, provisioners, &scope.with_self(prior)).await
    }

    async fn done(&self, address: &InstanceAddress, action: Action, value: &Value) -> Diagnostics {
        let evaluation = self.evaluation().await;
        if action != Action::NoOp {
            evaluation.revise(address);
        }
        let block =
            self.shared.config.resource(&address.block()).filter(|_| self.mode != Mode::Destroy);
        if block.is_none_or(|it| it.preconditions.is_empty() && it.postconditions.is_empty()) {
            return Diagnostics::new();
        }
        match self.judge(address, action, value).await {
            Ok(true) => {}
            Ok(false) => self.unjudged.borrow_mut().push((address.clone(), action, value.clone())),
            Err(problems) => {
                evaluation.rejected.borrow_mut().insert(address.clone());
                evaluation.revise(address);
                return problems;
            }
        }
        Diagnostics::new()
    }

    fn failed(&self, address: &InstanceAddress) {
        self.evaluation.get().into_iter().for_each(|evaluation| evaluation.revise(address));
    }

    async fn finish(&self) -> ProgramOutcome {
        let evaluation = self.evaluation().await;
        let outline = &evaluation.outline;
        let waits = |id| self.results.waiting.contains(&outline.name(id));
        let selection = Selection::new(outline, &self.shared.options).without(outline, waits);
        if self.mode != Mode::Destroy {
            self.evaluate_the_rest(evaluation, &selection).await;
        } else {
            let outputs = evaluation.outline.names(ModuleId::ROOT).outputs.values();
            outputs.for_each(|id| evaluation.expect_verdicts(*id));
        }
        let mut outcome = evaluation.outcome(&selection);
        // A provider on the old SDK may stray from its plan. As in OpenTofu, the next plan shows it.
        for (name, output) in &mut outcome.outputs {
            output.value = self.results.known_outputs.get(name).unwrap_or(&output.value).clone();
        }
        outcome.diagnostics = evaluation.end().await;
        if selection.is_partial() && self.shared.options.import.is_none() {
            let detail = "The plan was made with -target or -exclude, so some changes may have been left out, and outputs may be out of date.";
            let problem = Diagnostic::warning("Applied changes may be incomplete", detail);
            outcome.diagnostics.push(problem.hint("Run `trueup plan` to see whether any remain."));
        }
        outcome
    }
}
