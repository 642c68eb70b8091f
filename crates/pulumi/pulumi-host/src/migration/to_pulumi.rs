//! Lists the resources in trueup's state, so that Pulumi can import them.

use serde_json::{Value as Json, json};
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::StoredAttributes;
use trueup_model::state::State;
use trueup_pulumi_mapping::Mapping;

use crate::recorded_options::RecordedOptions;
use crate::urn::Urn;

/// Returns the text of a file for `pulumi import --file`, which names every managed resource.
pub fn import_list(state: &State) -> Result<String, Diagnostic> {
    let (mut resources, mut parents) = (Vec::new(), std::collections::BTreeSet::new());
    for (address, _, object) in state.objects().filter(|(address, ..)| address.deposed.is_none()) {
        let urn = Urn::parse(&RecordedOptions::of(object)?.urn);
        let found = urn.and_then(|urn| Some((Mapping::find(&urn.token, "")?, urn)));
        let (Some((mapping, urn)), StoredAttributes::Json(attributes)) =
            (found, &object.stored.attributes)
        else {
            let detail = format!("The state does not say which Pulumi resource {address} is.");
            return Err(
                Diagnostic::error("Resource has no URN", detail).hint("Run `trueup apply` first.")
            );
        };
        let value = trueup_value::json::implied(attributes.text()).ok();
        let id = value.map(|it| mapping.id(&it).to_json());
        // A URN holds the types of a resource's ancestors but not their names, so any name will do.
        let mut parent = Json::Null;
        for depth in 1..=urn.ancestors.len() {
            let name =
                format!("parent-{}", urn.ancestors[..depth].join("-")).replace([':', '/'], "-");
            if parents.insert(name.clone()) {
                resources.push(json!({"type": urn.ancestors[depth - 1], "name": name, "component": true, "parent": parent}));
            }
            parent = name.into();
        }
        let name = format!("resource{}", resources.len());
        resources.push(json!({"type": urn.token, "name": name, "logicalName": urn.name, "id": id, "parent": parent}));
    }
    Ok(format!("{:#}\n", json!({"resources": resources})))
}
