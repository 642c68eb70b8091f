//! The order of the actions that changes trigger.

use trueup_testkit::World;

#[test]
fn actions_surround_their_change_and_its_dependents_wait_for_them() {
    let stack = "a.base
        a.main from=${a.base.id}
        a.reader from=${a.main.id}
        action.x.first before_create=a.main
        action.x.second before_create=a.main takes=2
        action.x.last after_create=a.main of=${a.main.id}";
    let expected = [
        "0-1 create a.base",
        "1-2 invoke action.x.first",
        "2-4 invoke action.x.second",
        "4-5 create a.main",
        "5-6 invoke action.x.last",
        "6-7 create a.reader",
    ];
    let mut world = World::new(None);
    assert_eq!(world.apply(stack).timeline(), expected);
    assert!(!world.plan(stack).has_changes());
}

#[test]
fn a_dependent_that_the_action_needs_does_not_wait_for_it() {
    let stack = "a.main
        a.needed from=${a.main.id}
        a.other from=${a.main.id}
        action.x.run after_create=a.main of=${a.needed.id}";
    let expected = [
        "0-1 create a.main",
        "1-2 create a.needed",
        "2-3 invoke action.x.run",
        "3-4 create a.other",
    ];
    assert_eq!(World::new(None).apply(stack).timeline(), expected);
}

#[test]
fn a_replacement_has_the_events_of_both_its_steps() {
    let actions = "action.x.bc before_create=a.main\naction.x.ac after_create=a.main
        action.x.bd before_destroy=a.main\naction.x.ad after_destroy=a.main
        action.x.never before_update=a.main after_update=a.main";
    let steps = |lifecycle: &str| -> Vec<String> {
        let mut world = World::with(None, &format!("a.main name=old {lifecycle}"));
        let timeline = world.apply(&format!("a.main name=new {lifecycle}\n{actions}")).timeline();
        timeline
            .iter()
            .map(|it| it.replace("invoke action.x.", "").replace(" a.main", ""))
            .collect()
    };
    assert_eq!(steps(""), ["0-1 bd", "1-2 delete", "2-3 ad", "3-4 bc", "4-5 create", "5-6 ac"]);
    let created_first = ["0-1 bc", "1-2 create", "2-3 ac", "3-4 bd", "4-5 delete", "5-6 ad"];
    assert_eq!(steps("create_first"), created_first);
}

#[test]
fn the_actions_of_a_delete_run_between_the_deletes_around_it() {
    let stack = "a.base\na.main from=${a.base.id}\na.reader from=${a.main.id}
        action.x.before before_destroy=a.main\naction.x.after after_destroy=a.main";
    let expected = [
        "0-1 delete a.reader",
        "1-2 invoke action.x.before",
        "2-3 delete a.main",
        "3-4 invoke action.x.after",
        "4-5 delete a.base",
    ];
    assert_eq!(World::with(None, stack).destroy(stack).timeline(), expected);
}

#[test]
fn the_graph_grows_linearly_with_the_instances_that_trigger_an_action() {
    let edges = |count: usize| -> usize {
        let each = (0..count).map(|at| {
            format!("a.n{at}\nb.n{at} from=${{a.n{at}.id}}\naction.x.n{at} before_create=b.n{at} after_create=a.n{at}\n")
        });
        let plan = World::new(None).plan(&each.collect::<String>());
        assert_eq!(plan.invocations.len(), 2 * count);
        plan.graph.iter().map(|node| node.after.len()).sum()
    };
    assert_eq!(edges(100), 10 * edges(10));
}
