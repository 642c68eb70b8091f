//! Tests a long chain of dependencies.

use super::*;

const LINKS: usize = 200;

fn link(at: usize) -> String {
    match at {
        0 => "resource \"toy_box\" \"c0\" {\n name = \"c0\"\n}\n".into(),
        _ => format!(
            "resource \"toy_box\" \"c{at}\" {{\n name = \"c{at}\"\n depends_on = [toy_box.c{}]\n}}\n",
            at - 1
        ),
    }
}

fn chain() -> Project {
    Project::applied(&(0..LINKS).map(link).collect::<String>())
}

fn deletes(links: std::ops::Range<usize>) -> Vec<String> {
    links.rev().map(|at| format!("delete c{at}")).collect()
}

fn listed(project: &Project, address: &str) -> Vec<String> {
    let object = project.state.instances[&address.parse().unwrap()].current.as_ref().unwrap();
    object.dependencies.iter().map(ToString::to_string).collect()
}

#[test]
fn the_last_link_lists_all_the_others() {
    let mut expected: Vec<_> = (0..LINKS - 1).map(|at| format!("toy_box.c{at}")).collect();
    expected.sort();
    assert_eq!(listed(&chain(), "toy_box.c199"), expected);
}

#[test]
fn deletes_keep_their_order_after_links_have_left_the_state() {
    let mut project = chain();
    for at in 150..190 {
        project.state.instances.remove(&format!("toy_box.c{at}").parse().unwrap());
    }
    assert_eq!(project.write("").apply(), [deletes(190..LINKS), deletes(0..150)].concat());
}

#[test]
fn targets_and_exclusions_follow_the_whole_chain() {
    let mut project = chain();
    project.options.excludes = targets(&["toy_box.c190"]);
    assert_eq!(project.in_mode(Mode::Destroy).apply(), deletes(191..LINKS));
    (project.options.excludes, project.options.targets) = (Vec::new(), targets(&["toy_box.c5"]));
    assert_eq!(project.apply(), deletes(5..191));
}

#[test]
fn deletes_at_both_ends_of_a_chain_keep_their_order() {
    let mut project = chain();
    project.edit(&link(LINKS - 1), "").edit("name = \"c0\"", "name = \"new\"");
    assert_eq!(project.apply(), ["delete c199", "delete c0", "create new"]);
}

#[test]
fn an_old_object_outlives_the_update_of_its_most_distant_dependent() {
    let mut project = chain();
    let with_flag = "name = \"new\"\n lifecycle { create_before_destroy = true }";
    project.edit("name = \"c0\"", with_flag).edit("name = \"c199\"", "name = \"c199\"\n note = 1");
    project.edit("name = \"c198\"", "name = \"c198\"\n note = 1");
    assert_eq!(project.apply(), ["create new", "update c198", "update c199", "delete c0"]);
}

#[test]
fn a_read_waits_for_a_change_at_the_far_end_of_a_chain() {
    let mut project = chain();
    project.files += "data \"toy_look\" \"d\" {\n name = toy_box.c199.name\n lifecycle {\n postcondition {\n \
        condition = self.id != \"\"\n error_message = \"None.\"\n }\n }\n}";
    project.edit("name = \"c0\"", "name = \"c0\"\n note = 1");
    assert_eq!(project.plan()[0], "data.toy_look.d Read ReadBecauseDependencyPending");
}
