//! Adds to an [`Evaluation`] the steps that wait for a provider: configuring providers, and opening
//! ephemeral resources.
//!
//! These two depend on each other, since a provider's settings may read an ephemeral resource,
//! which needs a configured provider of its own. [`AsyncEvaluator`] joins them, so that neither
//! `provider_configs` nor `ephemeral` has to know about the other.

mod ephemeral;
mod provider_configs;

use std::rc::Rc;

use trueup_config::Repetition;
use trueup_diagnostic::Diagnostics;
use trueup_model::{Halted, InstanceKey, ModuleAddress, Provider, ProviderAddress};
use trueup_value::Value;

pub(crate) use provider_configs::settings_diagnostics;

use crate::evaluation::{Blocked, Evaluation, ModuleInstance, NodeInstance};
use crate::once_map::OnceMap;
use ephemeral::EphemeralResources;
use provider_configs::ProviderConfigs;

pub(crate) struct AsyncEvaluator {
    pub evaluation: Evaluation,
    pub ephemerals: EphemeralResources,
    pub provider_configs: ProviderConfigs,
    configured: OnceMap<ProviderAddress, Result<Rc<dyn Provider>, Halted>>,
}

impl AsyncEvaluator {
    pub(crate) fn new(evaluation: Evaluation) -> Self {
        let (ephemerals, provider_configs, configured) = Default::default();
        Self { evaluation, ephemerals, provider_configs, configured }
    }

    /// Like [`Evaluation::evaluate`], but opens the ephemeral resources that are in the way.
    pub(crate) async fn evaluate(&self, node: &NodeInstance) -> Result<(), Halted> {
        self.retry(|| self.evaluation.evaluate(node)).await
    }

    /// Like [`Evaluation::evaluate_dependencies`], but opens ephemeral resources on the way.
    pub(crate) async fn evaluate_dependencies(&self, node: &NodeInstance) -> Result<(), Halted> {
        self.retry(|| self.evaluation.evaluate_dependencies(node)).await
    }

    async fn retry(&self, attempt: impl Fn() -> Result<(), Blocked>) -> Result<(), Halted> {
        loop {
            match attempt() {
                Ok(()) => return Ok(()),
                Err(Blocked::Failed) => return Err(Halted),
                Err(Blocked::OnEphemeral(it)) => Box::pin(self.open_ephemeral(&it, false)).await,
            }
        }
    }

    /// Opens every instance of an ephemeral block whose dependencies are evaluated, and stores the
    /// block's value. If `deferred`, nothing is opened and the computed attributes are unknown.
    pub(crate) async fn open_ephemeral(&self, node: &NodeInstance, deferred: bool) {
        let provider = async |address: &ProviderAddress| self.provider(address).await;
        node.store(self.ephemerals.open_block(&self.evaluation, node, deferred, &provider).await);
    }

    /// Finds a module instance, expanding the calls that lead to it. Returns `None` if the
    /// configuration declares no such instance.
    pub(crate) async fn module(
        &self,
        address: &ModuleAddress,
    ) -> Result<Option<Rc<ModuleInstance>>, Halted> {
        let Evaluation { graph, modules, .. } = &self.evaluation;
        let mut module = modules.root().clone();
        for step in address.0.iter() {
            let called = graph.config[module.id].children.get(&step.name);
            let Some(call) = called.and_then(|it| modules.call(&module, *it)) else {
                return Ok(None);
            };
            self.evaluate(&call).await?;
            let Some(child) = modules.child(&module, step) else { return Ok(None) };
            module = child;
        }
        Ok(Some(module))
    }

    /// Returns a configured provider. It is configured once per phase, however many callers ask.
    pub(crate) async fn provider(&self, at: &ProviderAddress) -> Result<Rc<dyn Provider>, Halted> {
        let (evaluation, configs) = (&self.evaluation, &self.provider_configs);
        let at = &evaluation.graph.config.follow_passed(at);
        let configure = async {
            let block = self.provider_block(at).await?;
            let has_block = evaluation.graph.provider(at).is_some();
            let provider = provider_configs::start(evaluation, at, has_block).await?;
            if let Some(block) = &block {
                self.evaluate_dependencies(block).await?;
            }
            configs.configure(evaluation, at, block.as_ref(), &*provider).await?;
            Ok(provider)
        };
        self.configured.get_or_init(at, Box::pin(configure)).await
    }

    /// Finds a provider's block. Returns `None` for one in a module that may have several instances
    /// or none. Such a block is always empty, so there is nothing to evaluate.
    pub(crate) async fn provider_block(
        &self,
        address: &ProviderAddress,
    ) -> Result<Option<NodeInstance>, Halted> {
        let graph = &self.evaluation.graph;
        let is_single = |call| matches!(graph.repetition(call), Repetition::Single);
        let exists_once = |id: &_| graph.with_enclosing_calls(*id).skip(1).all(is_single);
        let Some(id) = graph.provider(address).filter(exists_once) else { return Ok(None) };
        let names = address.module.0.iter().cloned();
        let module =
            names.fold(ModuleAddress::default(), |it, name| it.child(name, InstanceKey::None));
        Ok(self.module(&module).await?.map(|module| module.node(id)))
    }

    /// Evaluates a provider's block without configuring the provider. Returns `None` if the block
    /// is missing, empty or invalid.
    pub(crate) async fn settings(
        &self,
        address: &ProviderAddress,
    ) -> Option<(NodeInstance, Value)> {
        let block = self.provider_block(address).await.ok()??;
        self.evaluate_dependencies(&block).await.ok()?;
        let settings = self.evaluation.provider_settings(&block, &address.key).ok()??;
        Some((block, settings))
    }

    /// Ends the phase: closes its ephemeral resources, and returns the problems not taken yet.
    pub(crate) async fn finish(&self) -> Diagnostics {
        _ = self.evaluation.report(self.ephemerals.close_all().await);
        self.evaluation.take_problems()
    }
}
