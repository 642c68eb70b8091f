use crate::sandbox::{APPLY, Runnable, STATE, Sandbox};
use crate::twins::{Twins, document};

const NAMED: &str = r#"
resource "terraform_data" "a" { input = terraform.workspace }
output "name" { value = terraform_data.a.output }
"#;

#[test]
fn workspaces_are_managed_as_by_opentofu() {
    let twins = Twins::applied(NAMED);
    twins.run("workspace new prod", 0);
    twins.run("workspace new -state=terraform.tfstate copy", 0);
    let copy = "terraform.tfstate.d/copy/terraform.tfstate";
    twins.hold_the_same(copy, &["serial", "resources", "outputs"]);
    assert_ne!(document(&twins.ours, copy)["lineage"], document(&twins.ours, STATE)["lineage"]);
    twins.agree("workspace list");
    twins.refuse("workspace new prod", "already exists");
    twins.refuse("workspace new a/b", "is not allowed");
    twins.refuse("workspace select prd", "doesn't exist");
    twins.refuse("workspace delete copy", "is your active workspace");
    twins.run("workspace delete default", 1);
    twins.agree("workspace select prod");
    twins.agree("workspace show");
    twins.refuse("workspace delete copy", "Workspace is not empty");
    twins.run("workspace delete -force copy", 0);
    twins.run("workspace select -or-create dev", 0);
    twins.agree("workspace delete prod");
    twins.agree("workspace list");
}

#[test]
fn each_engine_carries_on_in_the_workspace_of_the_other() {
    let sandbox = Sandbox::applied(NAMED);
    sandbox.tofu("workspace new staging").exits(0);
    sandbox.ok(APPLY).says(&["1 added", "name = \"staging\""]);
    sandbox.tofu("plan -detailed-exitcode").exits(0);
    sandbox.ok("workspace select default");
    assert_eq!(sandbox.tofu("output -raw name").out, "default");
    let within = |name, line| sandbox.trueup(line).env("TF_WORKSPACE", name).ran();
    assert_eq!(within("staging", "output -raw name").out, "staging");
    within("fresh", APPLY).exits(0).says(&["name = \"fresh\""]);
    sandbox.tofu("workspace list").says(&["* default fresh staging"]);
    within("fresh", "workspace select staging").fails(&["TF_WORKSPACE"]);
    for name in ["..", "../x"] {
        within(name, APPLY).fails(&["is not allowed", "TF_WORKSPACE"]);
    }
    sandbox.fails("workspace delete -force ..", &["is not allowed"]);
}

#[test]
fn a_saved_plan_belongs_to_its_workspace() {
    let sandbox = Sandbox::new(NAMED);
    sandbox.ok("plan -out=p");
    sandbox.ok("workspace new prod");
    sandbox.fails("apply p", &["another workspace", "workspace select default"]);
    sandbox.ok("show p").says(&["\"default\""]);
    sandbox.ok("workspace select default");
    sandbox.ok("apply p").says(&["name = \"default\""]);
}
