//! Finding what is wrong whatever the variables and the state, in blocks with no instance too.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use trueup_diagnostic::Diagnostics;
use trueup_model::{InstanceKey, ProviderAddress};
use trueup_value::{Path, Type, Value};

use crate::evaluation::{Evaluation, Spot, Stage, Subject};
use crate::outline::{Kind, NodeId};
use crate::planning::check_import;
use crate::program::Shared;
use crate::provisioner::Script;

/// How many blocks are with their providers at once.
const PARALLEL_CALLS: usize = 16;

pub(crate) struct Validation {
    evaluation: Evaluation,
    /// Each resource and provider block that fits its schema, with its value.
    bodies: Vec<(NodeId, Value)>,
}

impl Validation {
    /// Evaluates everything once, without asking any provider about it.
    pub(crate) async fn run(shared: &Rc<Shared>) -> (Self, Diagnostics) {
        let (outline, problems) = shared.outline().await;
        let evaluation = Evaluation::new(shared, outline, Stage::Validate);
        let used: BTreeSet<&ProviderAddress> =
            outline.resources().map(|it| &it.1.provider.address).collect();
        let (mut problems, mut bodies) = (problems.clone(), Vec::new());
        for spot in outline.order.iter().flat_map(|id| evaluation.spots(*id)) {
            evaluation.value(&spot);
            let body = match &outline.nodes[spot.node].kind {
                Kind::Resource(_) => {
                    evaluation.subject(&spot).ok().and_then(|it| resource(&it, &mut problems))
                }
                Kind::Provider(it) if used.contains(&it.address) => {
                    provider(&evaluation, &spot, &mut problems)
                }
                Kind::Import(position) => {
                    problems.keep(check_import(&evaluation, *position));
                    None
                }
                _ => None,
            };
            bodies.extend(body.map(|body| (spot.node, body)));
        }
        problems.extend(evaluation.take_problems());
        (Self { evaluation, bodies }, problems.deduplicated())
    }

    /// Keeps only what it takes to ask about the blocks that a plan may leave without an instance.
    pub(crate) fn for_a_plan(mut self) -> Self {
        let Evaluation { shared, outline, .. } = &self.evaluation;
        let is_whole = shared.options.targets.is_empty() && shared.options.excludes.is_empty();
        self.bodies.retain(|(id, _)| !(is_whole && outline.surely_has_object(*id)));
        Self { evaluation: Evaluation::new(shared, outline, Stage::Validate), bodies: self.bodies }
    }

    /// Has the providers validate the blocks that are `chosen`.
    pub(crate) async fn ask_providers(&self, chosen: impl Fn(NodeId) -> bool) -> Diagnostics {
        // A module that is called from several places has the same blocks in each.
        let (nodes, mut seen) = (&self.evaluation.outline.nodes, HashSet::new());
        let bodies =
            self.bodies.iter().filter(|(id, _)| chosen(*id) && seen.insert(nodes[*id].span));
        let answers =
            stream::iter(bodies).map(|(id, body)| self.ask(*id, body)).buffered(PARALLEL_CALLS);
        let answers: Vec<_> = answers.collect().await;
        answers.into_iter().flat_map(|answer| answer.unwrap_or_else(|problems| problems)).collect()
    }

    async fn ask(&self, id: NodeId, body: &Value) -> Result<Diagnostics, Diagnostics> {
        let (evaluation, registry) = (&self.evaluation, &self.evaluation.shared.registry);
        match &evaluation.outline.nodes[id].kind {
            Kind::Provider(node) => {
                let answer =
                    registry.any_of(&node.address.source).await?.validate_settings(body).await;
                Ok(evaluation.hear_provider(&node.address, body, answer))
            }
            Kind::Resource(node) => {
                let (provider, resource) =
                    (registry.any_of(&node.provider.address.source).await?, &node.address.resource);
                let answer = provider.validate(resource.mode, &resource.type_name, body).await;
                let locate = |path: &Path| Some(node.bound.as_ref()?.form.locate(path));
                Ok(answer
                    .split(&[body], locate)
                    .1
                    .into_iter()
                    .map(|it| it.about(&node.address))
                    .collect())
            }
            _ => Ok(Diagnostics::new()),
        }
    }
}

fn resource(subject: &Subject, problems: &mut Diagnostics) -> Option<Value> {
    let (key, mut found) = (InstanceKey::None, subject.bound.flaws.clone());
    let (scope, itself) = (subject.scope(&key), Value::unknown(Type::Dynamic));
    let config = subject.inputs(&scope, &mut found).config;
    let is_sound = !found.has_errors();
    problems.extend(found);
    problems.keep(subject.provider(&scope));
    problems.keep(subject.check_before(&key, &scope));
    problems.keep(subject.check_after(&key, &itself));
    for provisioner in &subject.block.provisioners {
        problems
            .keep(Script::check(provisioner, &subject.scope_with_self(&key, &subject.unknown())));
    }
    is_sound.then_some(config)
}

fn provider(evaluation: &Evaluation, spot: &Spot, problems: &mut Diagnostics) -> Option<Value> {
    problems.keep(evaluation.settings(spot, &InstanceKey::None)).flatten()
}
