//! The order among the instances of a block whose provisioners or `depends_on` name the block
//! itself, as when every node of a cluster joins `node[0]`.

use std::collections::HashMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Action, Barrier, BarrierEdges, InstanceKey, Planned, Planner};

use crate::evaluation::ModuleResource;

/// If the block names exactly one of its instances, returns that key and the barrier that the other
/// instances wait for. `after` is what the whole block waits for.
pub(super) fn leader(
    resource: &ModuleResource,
    planner: &dyn Planner,
    after: Option<Barrier>,
) -> Option<(InstanceKey, Barrier)> {
    let key = only_named_key(resource)?;
    let instances = vec![resource.address(key)];
    let written = vec![planner.barrier(BarrierEdges { instances, ..Default::default() })];
    let edges = BarrierEdges { written, referenced: Vec::from_iter(after), ..Default::default() };
    Some((key.clone(), planner.barrier(edges)))
}

/// Refuses a plan in which the instances would wait for each other. As in OpenTofu, a reference
/// with a literal key waits for that instance if it takes part, and any other reference waits for
/// all that take part. Every instance takes part in the plan, but not every one in the apply.
pub(super) fn check(
    resource: &ModuleResource,
    planned: &HashMap<InstanceKey, Planned>,
) -> Result<(), Diagnostic> {
    let (block, named) = (resource.block, &resource.info.named_siblings);
    let has_conditions = !block.preconditions.is_empty() || !block.postconditions.is_empty();
    let is_applied =
        |it: &Planned| !it.is_postponed && (has_conditions || it.action != Action::NoOp);
    let is_orderly = match only_named_key(resource).and_then(|key| planned.get(key)) {
        Some(leader) => {
            is_applied(leader) || planned.values().filter(|it| is_applied(it)).count() < 2
        }
        None => named.is_empty() || planned.len() < 2,
    };
    if is_orderly {
        return Ok(());
    }
    let detail = format!(
        "A provisioner, connection or depends_on of {} refers to that block, so its instances would wait for each other.",
        block.address
    );
    Err(Diagnostic::error("Cycle", detail)
        .at(block.span)
        .hint("Use self for the instance itself. To read the others, move the provisioner to a terraform_data resource."))
}

fn only_named_key<'a>(resource: &ModuleResource<'a>) -> Option<&'a InstanceKey> {
    let named = &resource.info.named_siblings;
    named.first().filter(|key| named.len() == 1 && **key != InstanceKey::None)
}
