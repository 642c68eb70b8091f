use std::time::Duration;

use super::*;

fn running(arguments: &str) -> World {
    World::new(&format!(
        "resource \"toy_box\" \"a\" {{\n count = 1\n name = \"a\"\n provisioner \"local-exec\" {{\n{arguments}\n}}\n}}"
    ))
}

fn is_tainted(world: &World) -> bool {
    world.state.objects().any(|(.., object)| object.tainted)
}

#[test]
fn a_command_sees_the_new_object_and_has_no_input_or_terminal() {
    let mut world = running(
        r#"command = "echo ${self.id} $WORD; cat; echo late >&2; (: </dev/tty) 2>/dev/null || printf alone"
        environment = { WORD = toy_box.a[count.index].id }"#,
    );
    world.apply();
    assert_eq!(world.said.0.borrow()[1..], ["id-a id-a", "late", "alone"]);
    assert!(!is_tainted(&world));
}

#[test]
fn a_failure_taints_unless_it_may_continue() {
    let mut world = running(r#"command = "echo why; exit 3""#);
    world.apply();
    assert!(
        world.problems[0].detail.ends_with("exit status 3. Output: why\n") && is_tainted(&world)
    );
    world.edit("command", "on_failure = continue\ncommand").apply();
    assert!(world.problems.is_empty() && !is_tainted(&world));
}

#[test]
fn a_secret_argument_hides_the_command_and_its_output() {
    let mut world =
        running("command = \"echo $S; false\"\nenvironment = { S = sensitive(\"hunter2\") }");
    world.apply();
    assert_eq!(world.errors(), ["local-exec provisioner error"]);
    assert!(!format!("{:?}{:?}", world.problems, world.said.0).contains("hunter2"));
}

#[test]
fn a_command_on_destroy_runs_for_an_instance_that_is_no_longer_declared_and_can_keep_it() {
    let mut world = running("when = destroy\ncommand = \"cat ${self.id}-${count.index}\"");
    world.apply();
    assert_eq!(world.edit("count = 1", "count = 0").apply(), [""; 0]);
    std::fs::write(world.dir.path().join("id-a-0"), "").unwrap();
    assert_eq!(world.apply(), ["delete a"]);
}

#[test]
fn an_interrupt_ends_a_command_even_if_it_may_fail() {
    let mut world = running("command = \"echo started; sleep 600\"\non_failure = continue");
    let (plan, program) = (world.make_plan(), world.program());
    let applied = world.in_session(&program, async |session| {
        let interrupt = async {
            while !world.said.0.borrow().contains(&"started".into()) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            program.interrupt();
        };
        tokio::join!(trueup_engine::apply(session, &plan, State::default(), &Unkept), interrupt).0
    });
    assert!(applied.diagnostics[0].detail.contains("interrupted"));
}
