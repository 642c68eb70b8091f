use super::*;

const FILES: &str = r#"
    ephemeral "toy_key" "k" { name = "key" }
    locals { password = ephemeral.toy_key.k.id }
    resource "toy_box" "a" {
      name     = "a"
      password = local.password
    }"#;

#[test]
fn it_opens_in_each_phase_and_reaches_a_write_only_attribute_but_no_file() {
    let mut world = World::new(FILES);
    let plan = world.make_plan();
    assert_eq!(world.log.take(), ["open key", "close"]);
    assert!(
        plan.changes
            .iter()
            .all(|it| !format!("{:?}", it.after.value.unmarked_deep()).contains("id-key"))
    );
    assert_eq!(world.apply(), ["open key", "create a id-key", "close"]);
    assert_eq!(world.addresses(), ["toy_box.a"]);
}

#[test]
fn it_waits_for_what_it_depends_on() {
    let mut world = World::new(&format!("{FILES}\nresource \"toy_box\" \"z\" {{ name = \"z\" }}"));
    world.edit(r#""key""#, "toy_box.z.name").make_plan();
    assert_eq!(world.log.take(), [""; 0]);
    assert_eq!(world.apply(), ["create z", "open z", "create a id-z", "close"]);
}

#[test]
fn it_is_renewed_while_it_is_in_use() {
    let mut world = World::new(FILES);
    world.edit(r#"{ name = "key" }"#, r#"{ note = "short" }"#);
    world.edit(r#"name     = "a""#, r#"provisioner "local-exec" { command = "sleep 0.3" }"#);
    let mut calls = world.apply();
    calls.retain(|call| !call.starts_with("create"));
    assert_eq!(calls, ["open", "renew", "close"]);
}

#[test]
fn its_value_goes_nowhere_that_is_stored() {
    let refusal = World::new(FILES).edit("password = local", "note = local").refusal().join(",");
    assert_eq!(refusal, "Ephemeral value used in non-ephemeral context");
    let call = "module \"m\" {\n source = \"./m\"\n v = local.password\n}\n--- m/main.tf\nvariable \"v\" {}";
    let mut world = World::new(&format!("{FILES}\n{call}"));
    assert_eq!(world.refusal(), ["Variable does not allow ephemeral value"]);
    assert_eq!(world.edit(r#""v" {}"#, r#""v" { ephemeral = true }"#).refusal(), [""; 0]);
}
