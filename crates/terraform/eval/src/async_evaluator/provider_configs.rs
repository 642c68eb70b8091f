//! Decides which settings a provider gets in a phase, and configures it with them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::provider::Answer;
use trueup_model::{Block, Halted, Mode, Provider, ProviderAddress};
use trueup_value::{Path, Value};

use crate::config_graph::{ConfigGraph, NodeKind};
use crate::evaluation::{Evaluation, NodeInstance, Phase};
use crate::provider_pool::split_answer;

#[derive(Default)]
pub(crate) struct ProviderConfigs {
    /// The settings that a plan uses for providers whose real settings are not known until apply.
    assumed: RefCell<HashMap<ProviderAddress, Value>>,
}

/// Starts a provider. Only a default configuration in the root module can do without a block.
pub(super) async fn start(
    evaluation: &Evaluation,
    address: &ProviderAddress,
    has_block: bool,
) -> Result<Rc<dyn Provider>, Halted> {
    if !has_block && *address != ProviderAddress::default_for(address.source.clone()) {
        return Err(evaluation.halt(not_present(address)));
    }
    evaluation.context.providers.open(address).await.map_err(|it| evaluation.halt(it))
}

impl ProviderConfigs {
    /// Makes this plan configure a provider with `settings`, instead of those in its block.
    pub(crate) fn assume(&self, address: &ProviderAddress, settings: Value) {
        self.assumed.borrow_mut().insert(address.clone(), settings);
    }

    /// Validates a provider's settings and configures it. If it has a block, the dependencies of
    /// that block must have been evaluated.
    pub(super) async fn configure(
        &self,
        evaluation: &Evaluation,
        address: &ProviderAddress,
        block: Option<&NodeInstance>,
        provider: &dyn Provider,
    ) -> Result<(), Halted> {
        let (graph, phase) = (&evaluation.graph, &evaluation.phase);
        let (span, mut written) = (block.map(|it| graph.nodes[it.id].span), None);
        if let Some(block) = block {
            if !evaluation.expansion(block)?.contains(&address.key) {
                return Err(evaluation.halt(no_instance(address).at(span)));
            }
            let settings = evaluation.provider_settings(block, &address.key);
            written = settings.map_err(|it| evaluation.halt(it))?;
        }
        let empty = || empty_settings(address, &provider.catalog().provider());
        let written = written.map_or_else(empty, Ok).map_err(|it| evaluation.halt(it))?;
        let assumed = self.assumed.borrow().get(address).cloned();
        let is_assumed = assumed.is_some();
        let settings = usable_settings(phase, address, assumed.unwrap_or(written))
            .ok_or_else(|| evaluation.halt(unknown_settings(address).at(span)))?;
        let diagnostics = |answer| settings_diagnostics(graph, address, &settings, answer);
        evaluation.report(diagnostics(provider.validate_settings(&settings).await))?;
        let problems = diagnostics(provider.configure(&settings).await);
        // This is not the user's error. The provider's resources wait for a later round, in which
        // the real settings are known.
        if problems.has_errors() && is_assumed && phase.mode() == Some(Mode::Normal) {
            return Err(Halted);
        }
        evaluation.report(problems)?;
        evaluation.context.provider_settings.borrow_mut().insert(address.clone(), settings);
        Ok(())
    }
}

/// A normal apply needs wholly known settings. A destroy or a refresh creates nothing that could
/// make them known, so it fills in the values that its plan assumed.
fn usable_settings(phase: &Phase, address: &ProviderAddress, settings: Value) -> Option<Value> {
    match phase {
        _ if settings.is_wholly_known() => Some(settings),
        Phase::Apply(Mode::Normal, _) => None,
        Phase::Apply(_, results) => {
            let fill = |settings: Value, (path, assumed): &(Path, Value)| {
                let choose = |it: &Value| if it.is_wholly_known() { it } else { assumed }.clone();
                settings.update_at(&path.0, &choose)
            };
            Some(results.assumed_settings.get(address)?.iter().fold(settings, fill))
        }
        Phase::Validate | Phase::Plan(_) | Phase::FixedValues(_) => Some(settings),
    }
}

/// Turns a provider's answer about its settings into diagnostics that point into its block.
pub(crate) fn settings_diagnostics(
    graph: &ConfigGraph,
    address: &ProviderAddress,
    settings: &Value,
    answer: Answer<()>,
) -> Diagnostics {
    let node = graph.provider(address).map(|id| &graph.nodes[id]);
    let locate = |path: &Path| match &node?.kind {
        NodeKind::Provider(it) if !path.0.is_empty() => Some(it.body.as_ref()?.locate(path)),
        _ => Some(node?.span),
    };
    split_answer(answer, address, &[settings], locate).1
}

/// The settings of a provider whose block is empty or missing, unless it requires some.
fn empty_settings(address: &ProviderAddress, schema: &Block) -> Result<Value, Diagnostic> {
    let attributes =
        schema.attributes.iter().filter(|(_, it)| it.required).map(|(name, _)| &**name);
    let blocks = schema.blocks.iter().filter(|(_, it)| it.min_items > 0).map(|(name, _)| &**name);
    let required: Vec<&str> = attributes.chain(blocks).collect();
    if required.is_empty() {
        return Ok(schema.empty_value());
    }
    let detail =
        format!("The provider {} requires {}.", address.source.short(), required.join(", "));
    let hint = format!("Set that in a provider {:?} block.", address.source.name);
    Err(Diagnostic::error("Invalid provider configuration", detail).hint(hint))
}

fn not_present(address: &ProviderAddress) -> Diagnostic {
    let detail =
        format!("The state has objects that belong to {address}, which is no longer configured.");
    Diagnostic::error("Provider configuration not present", detail)
        .hint("Put the provider block back until those objects are destroyed.")
}

fn no_instance(address: &ProviderAddress) -> Diagnostic {
    let detail = format!("A resource belongs to {address}, but this block has no such instance.");
    Diagnostic::error("Provider instance not present", detail)
        .hint("Keep a key in the provider's for_each until its resources are destroyed.")
}

fn unknown_settings(address: &ProviderAddress) -> Diagnostic {
    let detail = format!("The settings of {address} depend on something that does not exist.");
    Diagnostic::error("Provider settings are not known", detail)
        .hint("Create what they depend on, or give the settings directly.")
}
