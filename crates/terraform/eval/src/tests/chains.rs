//! A chain so long that its objects list only their nearest dependencies.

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

fn chain() -> World {
    World::applied(&(0..LINKS).map(link).collect::<String>())
}

fn deletes(links: std::ops::Range<usize>) -> Vec<String> {
    links.rev().map(|at| format!("delete c{at}")).collect()
}

fn listed(world: &World, address: &str) -> Vec<String> {
    let object = world.state.instances[&address.parse().unwrap()].current.as_ref().unwrap();
    object.dependencies.iter().map(ToString::to_string).collect()
}

#[test]
fn lists_are_whole_up_to_a_depth_and_then_stop_growing() {
    let world = chain();
    assert_eq!(listed(&world, "toy_box.c128").len(), 128);
    let nearest = (191..199).map(|at| format!("toy_box.c{at}"));
    let expected: Vec<_> =
        ["data.trueup_chain.continued".into()].into_iter().chain(nearest).collect();
    assert_eq!(listed(&world, "toy_box.c199"), expected);
}

#[test]
fn blocks_that_may_have_no_object_do_not_count_as_links() {
    let links = (0..LINKS).map(|at| match at {
        150..190 => link(at).replace(" name", " count = 0\n name"),
        _ => link(at),
    });
    let mut world = World::applied(&links.collect::<String>());
    assert_eq!(world.write("").apply(), [deletes(190..LINKS), deletes(0..150)].concat());
}

#[test]
fn targets_and_exclusions_spread_along_all_of_it() {
    let mut world = chain();
    world.options.excludes = targets(&["toy_box.c190"]);
    assert_eq!(world.in_mode(Mode::Destroy).apply(), deletes(191..LINKS));
    (world.options.excludes, world.options.targets) = (Vec::new(), targets(&["toy_box.c5"]));
    assert_eq!(world.apply(), deletes(5..191));
}

#[test]
fn deletes_at_its_two_ends_keep_their_order() {
    let mut world = chain();
    world.edit(&link(LINKS - 1), "").edit("name = \"c0\"", "name = \"new\"");
    assert_eq!(world.apply(), ["delete c199", "delete c0", "create new"]);
}

#[test]
fn an_old_object_outlives_the_update_of_its_most_distant_dependent() {
    let mut world = chain();
    let turned = "name = \"new\"\n lifecycle { create_before_destroy = true }";
    world.edit("name = \"c0\"", turned).edit("name = \"c199\"", "name = \"c199\"\n note = 1");
    world.edit("name = \"c198\"", "name = \"c198\"\n note = 1");
    assert_eq!(world.apply(), ["create new", "update c198", "update c199", "delete c0"]);
}

#[test]
fn a_read_waits_for_a_change_at_its_far_end() {
    let mut world = chain();
    world.files += "data \"toy_look\" \"d\" {\n name = toy_box.c199.name\n lifecycle {\n postcondition {\n \
        condition = self.id != \"\"\n error_message = \"None.\"\n }\n }\n}";
    world.edit("name = \"c0\"", "name = \"c0\"\n note = 1");
    assert_eq!(world.plan()[0], "data.toy_look.d Read ReadBecauseDependencyPending");
}
