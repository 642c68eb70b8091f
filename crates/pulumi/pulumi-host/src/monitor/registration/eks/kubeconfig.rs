//! Builds the kubeconfig that `kubectl` needs to reach a cluster.

use serde_json::json;
use trueup_pulumi_mapping::Property;

use super::BuiltInComponent;
use crate::monitor::Resource;

impl BuiltInComponent<'_> {
    pub(super) fn kubeconfig(&self, cluster: &Resource) -> Property {
        let credentials = self.input("providerCredentialOpts").value;
        let (role, profile) = (credentials.get("roleArn"), credentials.get("profileName"));
        let mut arguments = vec![json!("eks"), json!("get-token"), json!("--cluster-name")];
        arguments.extend([cluster.output("name").to_json(), json!("--output"), json!("json")]);
        arguments.extend([json!("--region"), cluster.output("region").to_json()]);
        if !role.is_null() {
            arguments.extend([json!("--role"), role.to_json()]);
        }
        let version = "client.authentication.k8s.io/v1beta1";
        let mut environment = vec![
            json!({"name": "KUBERNETES_EXEC_INFO", "value": json!({"apiVersion": version}).to_string()}),
        ];
        environment.extend(
            (!profile.is_null())
                .then(|| json!({"name": "AWS_PROFILE", "value": profile.to_json()})),
        );
        let server = json!({
            "server": cluster.output("endpoint").to_json(),
            "certificate-authority-data": cluster.output("certificateAuthority").get("data").to_json(),
        });
        let exec =
            json!({"apiVersion": version, "command": "aws", "args": arguments, "env": environment});
        Property::from_json(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "kubernetes", "cluster": server}],
            "users": [{"name": "aws", "user": {"exec": exec}}],
            "contexts": [{"name": "aws", "context": {"cluster": "kubernetes", "user": "aws"}}],
            "current-context": "aws",
        }))
    }
}

/// The kubeconfig as JSON text, which is unknown if any part of it is.
pub(super) fn text(kubeconfig: &Property) -> Property {
    let value = kubeconfig.to_value().unmarked_deep();
    let text = trueup_value::json::encode_plain(&value).ok().filter(|_| value.is_wholly_known());
    let text = text.map_or(Property::Unknown, Property::String);
    if kubeconfig.has_secret() { text.secret() } else { text }
}
