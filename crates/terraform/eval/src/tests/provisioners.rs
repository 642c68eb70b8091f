use std::time::Duration;

use super::*;

fn running(arguments: &str) -> Project {
    Project::new(&format!(
        "resource \"toy_box\" \"a\" {{\n count = 1\n name = \"a\"\n provisioner \"local-exec\" {{\n{arguments}\n}}\n}}"
    ))
}

fn is_tainted(project: &Project) -> bool {
    project.state.objects().any(|(.., object)| object.tainted)
}

#[test]
fn a_command_sees_the_new_object_and_has_no_input_or_terminal() {
    let mut project = running(
        r#"command = "echo ${self.id} $WORD; cat; echo late >&2; (: </dev/tty) 2>/dev/null || printf alone"
        environment = { WORD = toy_box.a[count.index].id }"#,
    );
    project.apply();
    assert_eq!(project.command_output.0.borrow()[1..], ["id-a id-a", "late", "alone"]);
    assert!(!is_tainted(&project));
}

#[test]
fn a_failure_taints_unless_it_may_continue() {
    let mut project = running(r#"command = "echo why; exit 3""#);
    project.apply();
    assert!(
        project.problems[0].detail.ends_with("exit status 3. Output: why\n")
            && is_tainted(&project)
    );
    project.edit("command", "on_failure = continue\ncommand").apply();
    assert!(project.problems.is_empty() && !is_tainted(&project));
}

#[test]
fn a_secret_argument_hides_the_command_and_its_output() {
    let mut project =
        running("command = \"echo $S; false\"\nenvironment = { S = sensitive(\"hunter2\") }");
    project.apply();
    assert_eq!(project.errors(), ["local-exec provisioner error"]);
    assert!(!format!("{:?}{:?}", project.problems, project.command_output.0).contains("hunter2"));
}

#[test]
fn a_command_on_destroy_runs_for_an_instance_that_is_no_longer_declared_and_can_keep_it() {
    let mut project = running("when = destroy\ncommand = \"cat ${self.id}-${count.index}\"");
    project.apply();
    assert_eq!(project.edit("count = 1", "count = 0").apply(), [""; 0]);
    std::fs::write(project.dir.path().join("id-a-0"), "").unwrap();
    assert_eq!(project.apply(), ["delete a"]);
}

#[test]
fn an_interrupt_ends_a_command_even_if_it_may_fail() {
    let mut project = running("command = \"echo started; sleep 600\"\non_failure = continue");
    let (plan, program) = (project.make_plan(), project.program());
    let applied = project.in_session(&program, async |session| {
        let interrupt = async {
            while !project.command_output.0.borrow().contains(&"started".into()) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            program.interrupt();
        };
        tokio::join!(trueup_engine::apply(session, &plan, State::default(), &NoJournal), interrupt)
            .0
    });
    assert!(applied.diagnostics[0].detail.contains("interrupted"));
}
