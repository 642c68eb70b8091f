use super::*;

const FILES: &str = r#"
    ephemeral "toy_key" "k" { name = "key" }
    locals { password = ephemeral.toy_key.k.id }
    resource "toy_box" "a" {
      name     = "a"
      password = local.password
    }"#;

#[test]
fn an_ephemeral_resource_opens_in_each_phase_and_reaches_a_write_only_attribute_but_no_file() {
    let mut project = Project::new(FILES);
    let plan = project.make_plan();
    assert_eq!(project.log.take(), ["open key", "close"]);
    assert!(
        plan.changes
            .iter()
            .all(|it| !format!("{:?}", it.after.value.unmarked_deep()).contains("id-key"))
    );
    assert_eq!(project.apply(), ["open key", "create a id-key", "close"]);
    assert_eq!(project.addresses(), ["toy_box.a"]);
}

#[test]
fn an_ephemeral_resource_waits_for_what_it_depends_on() {
    let mut project =
        Project::new(&format!("{FILES}\nresource \"toy_box\" \"z\" {{ name = \"z\" }}"));
    project.edit(r#""key""#, "toy_box.z.name").make_plan();
    assert_eq!(project.log.take(), [""; 0]);
    assert_eq!(project.apply(), ["create z", "open z", "create a id-z", "close"]);
}

#[test]
fn an_ephemeral_resource_is_renewed_while_it_is_in_use() {
    let mut project = Project::new(FILES);
    project.edit(r#"{ name = "key" }"#, r#"{ note = "short" }"#);
    project.edit(r#"name     = "a""#, r#"provisioner "local-exec" { command = "sleep 0.3" }"#);
    let mut calls = project.apply();
    calls.retain(|call| !call.starts_with("create"));
    assert_eq!(calls, ["open", "renew", "close"]);
}

#[test]
fn an_ephemeral_value_cannot_be_stored() {
    let refusal = Project::new(FILES).edit("password = local", "note = local").refusal().join(",");
    assert_eq!(refusal, "Ephemeral value used in non-ephemeral context");
    let call = "module \"m\" {\n source = \"./m\"\n v = local.password\n}\n--- m/main.tf\nvariable \"v\" {}";
    let mut project = Project::new(&format!("{FILES}\n{call}"));
    assert_eq!(project.refusal(), ["Variable does not allow ephemeral value"]);
    assert_eq!(project.edit(r#""v" {}"#, r#""v" { ephemeral = true }"#).refusal(), [""; 0]);
}
