//! Evaluates the expressions of `trueup console` against a state.

use std::rc::Rc;

use trueup_diagnostic::Diagnostics;
use trueup_hcl::Expr;
use trueup_model::state::State;
use trueup_model::{ApplyResults, ProviderAddress};
use trueup_value::Value;

use crate::config_graph::ConfigGraph;
use crate::context::CommandContext;
use crate::evaluation::{Evaluation, Phase, value_in_state};

/// Evaluates expressions in the root module. A resource that is not in the state is unknown.
pub struct Console {
    context: Rc<CommandContext>,
    graph: Rc<ConfigGraph>,
    phase: Phase,
}

impl Console {
    pub(crate) async fn new(
        context: &Rc<CommandContext>,
        state: &State,
    ) -> Result<Self, Diagnostics> {
        let ((graph, problems), providers) = (context.graph().await, &context.providers);
        if problems.has_errors() {
            return Err(problems.clone());
        }
        // The user may call any provider's function, and a call cannot wait for a provider to start.
        for required in context.config.root().module.required_providers.values() {
            if !providers.catalog(&required.source).await?.functions().is_empty() {
                providers.open(&ProviderAddress::default_for(required.source.clone())).await?;
            }
        }
        let values = (state.instances.iter())
            .filter_map(|(at, instance)| Some((at.clone(), value_in_state(graph, at, instance)?)));
        let phase = Phase::FixedValues(Rc::new(ApplyResults::of_values(values)));
        Ok(Self { context: context.clone(), graph: graph.clone(), phase })
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        // An evaluation reports each failure only once, so every expression gets a new one.
        let evaluation = Evaluation::new(&self.context, &self.graph, self.phase.clone());
        let value = expr.evaluate(&evaluation.scope(evaluation.modules.root()));
        let problems = evaluation.take_problems();
        if problems.has_errors() { Err(problems) } else { value }
    }
}
