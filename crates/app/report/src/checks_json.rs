//! The `checks` member of a plan's or state's JSON.

use trueup_model::{BlockAddress, CheckKind, CheckObject, CheckResult, InstanceAddress};

use crate::json::{JsonObject, array, key_json, mode_name, object, string};

pub(crate) fn checks_json(checks: &[CheckResult]) -> String {
    let mut checks = Vec::from_iter(checks);
    checks.sort_by_key(|check| &check.address);
    array(checks.into_iter().map(|check| {
        let mut objects = Vec::from_iter(check.objects.iter().flatten());
        objects.sort_by_key(|it| &it.address);
        object()
            .raw("address", block_address(check))
            .raw("status", serde_json::json!(check.status))
            .filled("instances", array(objects.into_iter().map(instance)))
    }))
}

/// The address of a checkable block. Addresses such as `module.a.output.id` have the same grammar
/// as a resource's, so they are parsed as one.
fn block_address(check: &CheckResult) -> JsonObject {
    let kind = match check.kind {
        CheckKind::Resource => "resource",
        CheckKind::Output => "output_value",
        CheckKind::Check => "check",
        CheckKind::Variable => "var",
    };
    let parsed = check.address.parse::<BlockAddress>().ok();
    let resource = parsed.as_ref().filter(|_| check.kind == CheckKind::Resource);
    let module = parsed.as_ref().filter(|it| !it.module.is_root());
    object()
        .text("kind", kind)
        .maybe("mode", resource.map(|it| string(mode_name(it.resource.mode))))
        .maybe("module", module.map(|it| string(&it.module)))
        .maybe("name", parsed.as_ref().map(|it| string(&it.resource.name)))
        .text("to_display", &check.address)
        .maybe("type", resource.map(|it| string(&it.resource.type_name)))
}

fn instance(checked: &CheckObject) -> JsonObject {
    let parsed = checked.address.parse::<InstanceAddress>().ok();
    let key = parsed.as_ref().and_then(|it| key_json(&it.key));
    let address = object()
        .maybe("instance_key", key)
        .maybe("module", parsed.filter(|it| !it.module.is_root()).map(|it| string(it.module)))
        .text("to_display", &checked.address);
    let problems = checked.failures.iter().map(|message| object().text("message", message));
    object()
        .raw("address", address)
        .raw("status", serde_json::json!(checked.status))
        .filled("problems", array(problems))
}
