//! Evaluating a user's expressions against a state.

use std::rc::Rc;

use trueup_diagnostic::Diagnostics;
use trueup_hcl::Expr;
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Object, State};
use trueup_model::{ApplyResults, InstanceAddress, ProviderAddress};
use trueup_provider_contract::mark_sensitive;
use trueup_value::{Value, json};

use crate::evaluation::{Evaluation, Stage};
use crate::outline::Outline;
use crate::program::Shared;

/// The root module's scope, in which what the state does not hold is unknown.
pub struct Console {
    shared: Rc<Shared>,
    outline: Rc<Outline>,
    recorded: Rc<ApplyResults>,
}

impl Console {
    pub(crate) async fn new(shared: &Rc<Shared>, state: &State) -> Result<Self, Diagnostics> {
        let (outline, problems) = shared.outline().await;
        if problems.has_errors() {
            return Err(problems.clone());
        }
        // Any of these functions may be called, and a call cannot wait for a provider to start.
        for required in shared.config.root().module.required_providers.values() {
            if !shared.registry.providers.catalog(&required.source).await?.functions().is_empty() {
                shared
                    .registry
                    .open(&ProviderAddress::default_for(required.source.clone()))
                    .await?;
            }
        }
        let values = state.instances.iter().filter_map(|(address, instance)| {
            Some((address.clone(), decode(outline, address, instance.current.as_ref()?)?))
        });
        let recorded = Rc::new(ApplyResults::of_values(values));
        Ok(Self { shared: shared.clone(), outline: outline.clone(), recorded })
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        // A fresh one each time, so that every expression gets the errors of all that it reads.
        let evaluation =
            Evaluation::new(&self.shared, &self.outline, Stage::Console(self.recorded.clone()));
        let value = expr.evaluate(&evaluation.scope(&evaluation.root));
        let problems = evaluation.take_problems();
        if problems.has_errors() { Err(problems) } else { value }
    }
}

/// `None` if the object no longer fits its schema, since an upgrade needs a configured provider.
pub(crate) fn decode(
    outline: &Outline,
    address: &InstanceAddress,
    object: &Object,
) -> Option<Value> {
    let schema = &outline.resource(outline.find(&address.block())?)?.0.bound.as_ref()?.schema;
    let StoredAttributes::Json(attributes) = &object.stored.attributes else { return None };
    let value = json::decode(attributes.text(), schema.block.ty()).ok()?;
    Some(mark_sensitive(&schema.block, &value.with_sensitive_paths(&object.sensitive)))
}
