//! `show -json` for a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, Drift, OutputChange, Plan};
use trueup_model::{
    Action, Import, InstanceAddress, Mode, ObjectAddress, ProviderAddress, ResourceMode,
};

use trueup_value::{Str, Value};

use crate::causes::explanations_json;
use crate::checks_json::checks_json;
use crate::json::{self, JsonObject, LANGUAGE_LEVEL, array, object, string};
use crate::order_json::order_json;
use crate::outermost_first;
use crate::schemas::{Schemas, schema_of};
use crate::state_json::{ModuleTree, is_empty, state_members, with_address};
use crate::violations_json::violation_json;

/// The parts of a plan's JSON that do not come from the plan itself.
#[derive(Default)]
pub struct PlanContext {
    pub variables: BTreeMap<Str, Value>,
    pub configuration: Option<serde_json::Value>,
    /// The time of the plan, in RFC 3339 form.
    pub timestamp: String,
}

type JsonResult = Result<JsonObject, Diagnostic>;

pub fn plan_json(
    plan: &Plan,
    schemas: &Schemas,
    context: &PlanContext,
) -> Result<String, Diagnostic> {
    let drift = outermost_first(&plan.drift, |it| &it.address.instance);
    let drift: Vec<_> = drift.into_iter().map(resource_drift).collect::<Result<_, _>>()?;
    let changes = listed(plan).map(|it| Ok((it.address.clone(), resource_change(it)?)));
    let mut changes: Vec<_> = changes.collect::<Result<_, Diagnostic>>()?;
    changes.extend(ephemeral_changes(plan));
    changes.sort_by_cached_key(|(address, _)| {
        let InstanceAddress { module, resource, .. } = &address.instance;
        (module.0.len(), module.clone(), resource.mode != ResourceMode::Ephemeral, address.clone())
    });
    let outputs = plan.outputs.iter().map(|it| Ok((&it.name, output_change(it)?)));
    let prior = (!is_empty(&plan.prior)).then(|| state_members(&plan.prior, schemas));
    let members = object()
        .text("format_version", "1.2")
        .text("terraform_version", LANGUAGE_LEVEL)
        .filled("variables", variables(&context.variables)?)
        .raw("planned_values", planned_values(plan, schemas)?)
        .filled("resource_drift", array(drift))
        .filled("resource_changes", array(changes.into_iter().map(|it| it.1)))
        .filled("action_invocations", crate::invocations_json::invocations_json(plan)?)
        .filled("output_changes", outputs.collect::<JsonResult>()?)
        .maybe("prior_state", prior.transpose()?)
        .maybe("configuration", context.configuration.as_ref())
        .filled("relevant_attributes", relevant_attributes(plan))
        .filled("checks", checks_json(&plan.checks))
        .filled("timestamp", string(&context.timestamp))
        .raw("errored", plan.errored)
        .raw("trueup", additions(plan)?);
    Ok(json::document(members))
}

/// trueup's own data. It is kept under one member, so that the rest of the JSON equals OpenTofu's.
fn additions(plan: &Plan) -> JsonResult {
    let mut identities = Vec::new();
    for change in &plan.changes {
        let [before, after] = [&change.before, &change.after].map(|side| {
            side.identity.as_ref().map(|it| json::known(it, &change.address)).transpose()
        });
        let (before, after) = (before?, after?);
        if before.is_some() || after.is_some() {
            let members = json::addressed(&change.address);
            identities.push(members.maybe("before", before).maybe("after", after));
        }
    }
    let members = order_json(&plan.order)
        .raw("applyable", plan.has_changes() && !plan.errored)
        .filled("violations", array(plan.inspection.violations.iter().map(violation_json)))
        .filled("waiting", array(plan.waiting.iter().map(crate::waiting::waiting_json)))
        .filled("assumed", array(plan.assumptions.iter().map(crate::waiting::assumption_json)))
        .filled("identities", array(identities));
    Ok(crate::findings::with_findings(members, plan).raw("causes", explanations_json(plan)))
}

/// The changes to list under `resource_changes`. A data source that was already read appears only
/// in the prior state, as does everything in a refresh-only plan.
fn listed(plan: &Plan) -> impl Iterator<Item = &Change> {
    let changes = plan.changes.iter().filter(|it| match plan.mode {
        // An object that was deleted and is no longer configured appears only as drift.
        Mode::Normal => {
            it.action != Action::NoOp || !it.before.value.is_null() || it.address.deposed.is_some()
        }
        Mode::Destroy => it.action != Action::NoOp,
        Mode::RefreshOnly => false,
    });
    changes.filter(|it| it.address.instance.is_managed() || it.action == Action::Read)
}

/// The `resource_changes` entries for ephemeral instances, each with its address for sorting.
fn ephemeral_changes(plan: &Plan) -> impl Iterator<Item = (ObjectAddress, JsonObject)> {
    plan.ephemeral.iter().map(|(address, provider)| {
        let change = object()
            .raw("actions", array([string("open")]))
            .raw("before", "null")
            .raw("after", "null")
            .raw("after_unknown", "{}")
            .raw("before_sensitive", false)
            .raw("after_sensitive", false);
        (address.current(), subject(&address.current(), &None, provider).raw("change", change))
    })
}

fn variables(variables: &BTreeMap<Str, Value>) -> JsonResult {
    let stored = variables.iter().filter(|(_, value)| !value.deep_marks().ephemeral);
    let members = stored.map(|(name, value)| {
        Ok((name, object().raw("value", json::known(value, &format_args!("var.{name}"))?)))
    });
    members.collect()
}

fn planned_values(plan: &Plan, schemas: &Schemas) -> JsonResult {
    let mut outputs = object();
    for output in plan.outputs.iter().filter(|it| it.action != Action::Delete) {
        let mut members = object().raw("sensitive", output.sensitive);
        if output.after.is_wholly_known() {
            let value = json::known(&output.after, &format_args!("output {:?}", output.name))?;
            members = members.raw("type", output.after.ty().to_json()).raw("value", value);
        }
        outputs = outputs.raw(&output.name, members);
    }
    let mut resources = Vec::new();
    let remains = |it: &&Change| it.action != Action::Delete && it.address.deposed.is_none();
    for change in listed(plan).filter(remains) {
        let (address, after) = (&change.address.instance, &change.after.value);
        let values = (!after.is_null()).then(|| json::known(after, address));
        let members = with_address(object().text("address", address), address, &change.provider)
            .raw("schema_version", schema_of(schemas, &change.provider, address)?.version)
            .maybe("values", values.transpose()?.filter(|it| it != "{}"))
            .raw("sensitive_values", json::sensitive_mask(after));
        resources.push((address, members));
    }
    for (address, provider) in &plan.ephemeral {
        let members = with_address(object().text("address", address), address, provider)
            .raw("schema_version", schema_of(schemas, provider, address)?.version);
        resources.push((address, members.raw("sensitive_values", false)));
    }
    // In this one place OpenTofu sorts by text, so `a[10]` comes before `a[1]`.
    resources.sort_by_cached_key(|(address, _)| address.to_string());
    let mut modules = ModuleTree::default();
    resources.into_iter().for_each(|(address, members)| modules.add(address, members));
    Ok(modules.with_outputs(outputs))
}

fn resource_drift(drift: &Drift) -> JsonResult {
    let change = object_change(drift.action, &drift.before, &drift.after, &drift.address)?;
    Ok(subject(&drift.address, &drift.moved_from, &drift.provider).raw("change", change))
}

fn resource_change(change: &Change) -> JsonResult {
    let address = &change.address;
    let importing = match &change.imported {
        None => None,
        Some(Import::Id(id)) => Some(object().text("id", id)),
        Some(Import::Identity(it)) => Some(object().raw("identity", json::known(it, address)?)),
    };
    let details = object_change(change.action, &change.before.value, &change.after.value, address)?
        .filled("replace_paths", array(change.replace_paths.iter().map(json::path)))
        .maybe("importing", importing);
    Ok(subject(address, &change.moved_from, &change.provider)
        .raw("change", details)
        .maybe("action_reason", change.reason.map(|reason| serde_json::json!(reason))))
}

fn subject(
    address: &ObjectAddress,
    moved_from: &Option<InstanceAddress>,
    provider: &ProviderAddress,
) -> JsonObject {
    let members = object()
        .text("address", &address.instance)
        .maybe("previous_address", moved_from.as_ref().map(string))
        .filled("module_address", string(&address.instance.module));
    with_address(members, &address.instance, provider)
        .maybe("deposed", address.deposed.as_ref().map(string))
}

fn object_change(action: Action, before: &Value, after: &Value, owner: &dyn Display) -> JsonResult {
    let unknown = if after.is_wholly_known() { "{}".into() } else { json::unknown_mask(after) };
    Ok(transition(action, before, after, owner)?
        .raw("after_unknown", unknown)
        .raw("before_sensitive", json::sensitive_mask(before))
        .raw("after_sensitive", json::sensitive_mask(after)))
}

fn output_change(output: &OutputChange) -> JsonResult {
    let OutputChange { name, action, sensitive, before, after } = output;
    let unknown = if after.is_wholly_known() { "false".into() } else { json::unknown_mask(after) };
    Ok(transition(*action, before, after, &format_args!("output {name:?}"))?
        .raw("after_unknown", unknown)
        .raw("before_sensitive", sensitive)
        .raw("after_sensitive", sensitive))
}

fn transition(action: Action, before: &Value, after: &Value, owner: &dyn Display) -> JsonResult {
    let actions: &[&str] = match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::ForgetThenCreate => &["forget", "create"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
    };
    Ok(object()
        .raw("actions", array(actions.iter().map(string)))
        .raw("before", json::known(before, owner)?)
        .maybe("after", after.is_known().then(|| json::known(after, owner)).transpose()?))
}

fn relevant_attributes(plan: &Plan) -> String {
    let unique = BTreeSet::from_iter(&plan.relevant);
    array(unique.into_iter().map(|(address, path)| {
        object().text("resource", address).raw("attribute", json::path(path))
    }))
}
