//! Handles providers whose settings are not known until the apply, such as a Kubernetes provider
//! that reads the endpoint of a cluster which is being changed.
//!
//! So that the provider can still refresh its objects, the plan configures it with the last known
//! values of those settings. The apply later compares them with the real ones.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_model::{ApplyResults, Planner, ProviderAddress, UnknownSettings, fill_unknowns};
use trueup_value::Value;

use super::later_round::LaterRound;
use crate::async_evaluator::{AsyncEvaluator, settings_diagnostics};
use crate::evaluation::{Evaluation, NodeInstance, Phase};

/// Returns a provider's block and its planned settings, if an apply would make them better known.
/// That is not so for an unknown such as `timestamp()`, which is unknown in every plan.
pub(super) async fn pending_settings(
    evaluator: &AsyncEvaluator,
    later: &LaterRound,
    address: &ProviderAddress,
) -> Option<(NodeInstance, Value)> {
    let (block, settings) = evaluator.settings(address).await?;
    // Origins alone can mislead: an unknown that is computed from `timestamp()` and a known
    // attribute has that attribute's origins, but does not wait for it.
    let depends_on_unknown = || {
        let upstream = upstream_blocks(&evaluator.evaluation, &block);
        upstream.iter().filter_map(NodeInstance::value).any(|it| !it.is_wholly_known())
    };
    let is_pending = later.contains(block.id) || awaits_instance(&settings) && depends_on_unknown();
    is_pending.then_some((block, settings))
}

/// If a provider has pending settings, chooses the settings that it gets for the rest of the plan,
/// and describes that choice for the engine.
pub(super) async fn assume_settings(
    evaluator: &AsyncEvaluator,
    later: &LaterRound,
    planner: &dyn Planner,
    address: &ProviderAddress,
) -> Option<UnknownSettings> {
    let (block, mut settings) = pending_settings(evaluator, later, address).await?;
    let (awaited, waits) = (settings.awaited_origins(), later.contains(block.id));
    let mut unknown = UnknownSettings { awaited, waits, ..UnknownSettings::default() };
    // A provider with no objects in the state has nothing to refresh, so it needs no old values.
    if !waits
        && planner.has_records_of(address)
        && let Some(last) = last_known(&evaluator.evaluation, planner, &block, address).await
    {
        let (mut assumed, mut is_listed) = (Vec::new(), true);
        let filled = fill_unknowns(&settings, &last, &mut |path, value| {
            if value.is_wholly_known() && !value.deep_marks().ephemeral {
                assumed.push((path.clone(), value.clone()));
            } else if value.is_known() {
                is_listed = false;
            }
        });
        if is_accepted(&evaluator.evaluation, address, &filled).await {
            let can_read = !awaits_instance(&filled);
            unknown = UnknownSettings { assumed, is_listed, can_read, ..unknown };
            settings = filled;
        }
    }
    evaluator.provider_configs.assume(address, settings);
    Some(unknown)
}

/// The resource blocks that a node depends on, directly or not, in every instance of their modules.
fn upstream_blocks(evaluation: &Evaluation, node: &NodeInstance) -> Vec<NodeInstance> {
    let upstream = evaluation.graph.upstream_resources(&[node.id]);
    upstream.into_iter().flat_map(|(id, _)| evaluation.modules.nodes(id)).collect()
}

/// Evaluates a provider's settings as if every unknown attribute kept its value from the state.
async fn last_known(
    evaluation: &Evaluation,
    planner: &dyn Planner,
    block: &NodeInstance,
    address: &ProviderAddress,
) -> Option<Value> {
    let mut values = HashMap::new();
    for node in upstream_blocks(evaluation, block) {
        let resource = evaluation.resource(&node).ok()?;
        for key in evaluation.expansion(&node).ok()?.keys() {
            let instance = resource.address(&key);
            values.extend(planner.last_value(&instance).map(|value| (instance, value)));
        }
    }
    let phase = Phase::FixedValues(Rc::new(ApplyResults::of_values(values)));
    let past = Evaluation::new(&evaluation.context, &evaluation.graph, phase).with_plan_functions();
    Some(AsyncEvaluator::new(past).settings(address).await?.1)
}

/// Tries settings out on the provider. A last known value may be a credential that has expired.
async fn is_accepted(evaluation: &Evaluation, address: &ProviderAddress, settings: &Value) -> bool {
    let Ok(provider) = evaluation.context.providers.open(address).await else { return false };
    let is_ok = |it| !settings_diagnostics(&evaluation.graph, address, settings, it).has_errors();
    is_ok(provider.validate_settings(settings).await) && is_ok(provider.configure(settings).await)
}

/// Whether some part is unknown because of a resource, a data source or an ephemeral resource.
fn awaits_instance(value: &Value) -> bool {
    fn is_ephemeral_unknown(value: &Value) -> bool {
        !value.is_wholly_known()
            && (value.marks().ephemeral || value.children().any(is_ephemeral_unknown))
    }
    !value.awaited_origins().is_empty() || is_ephemeral_unknown(value)
}
