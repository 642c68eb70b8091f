//! Creating, replacing and destroying objects, and what a failure leaves behind.

use trueup_model::state::{Edit, State};
use trueup_model::{Activity, Event};
use trueup_testkit::World;

fn recorded(state: &State) -> Vec<String> {
    state.objects().map(|(address, ..)| address.instance.to_string()).collect()
}

#[test]
fn readers_wait_and_the_rest_runs_side_by_side_within_the_limit() {
    let mut world = World::new(None);
    world.parallelism = 2;
    let outcome = world.apply("t.a takes=2\n t.b\n t.c\n t.d input=${t.a.id}");
    let expected = ["0-2 create t.a", "0-1 create t.b", "1-2 create t.c", "2-3 create t.d"];
    assert_eq!(outcome.timeline(), expected);
}

#[test]
fn a_failure_stops_only_what_depends_on_it() {
    let mut world = World::new(None);
    let outcome = world.apply(
        "t.bad fails=create\n t.reader x=${t.bad.id}\n t.slow takes=5\n t.last x=${t.slow.id}",
    );
    assert_eq!(outcome.summaries(), ["Call failed"]);
    assert_eq!(recorded(&world.state), ["t.last", "t.slow"]);
}

#[test]
fn a_failed_create_that_leaves_an_object_is_kept_tainted_and_not_retried() {
    let mut world = World::new(None);
    assert_eq!(world.apply("t.a fails=create leaves=yes").timeline(), ["0-1 create t.a"]);
    assert!(world.state.objects().all(|(.., object)| object.tainted));
    assert_eq!(world.apply("t.a").timeline(), ["0-1 delete t.a", "1-2 create t.a"]);
}

#[test]
fn a_destroy_runs_in_reverse() {
    let stack = "t.a\n t.b x=${t.a.id}\n t.c after=t.b";
    let mut world = World::with(None, stack);
    assert_eq!(
        world.destroy(stack).timeline(),
        ["0-1 delete t.c", "1-2 delete t.b", "2-3 delete t.a"]
    );
    assert!(world.state.instances.is_empty());
}

#[test]
fn an_old_object_outlives_its_readers_update_and_stays_deposed_if_its_delete_fails() {
    let mut world = World::with(None, "t.a name=1 create_first fails=delete\n t.b x=${t.a.id}");
    let outcome = world.apply("t.a name=2 create_first\n t.b x=${t.a.id}");
    assert_eq!(outcome.timeline(), ["0-1 create t.a", "1-2 update t.b", "2-3 delete t.a"]);
    assert_eq!(world.state.objects().filter(|(address, ..)| address.deposed.is_some()).count(), 1);
}

#[test]
fn the_halves_of_a_replacement_run_back_to_back_however_long_the_queue() {
    let mut world = World::with(None, "t.a name=1");
    world.parallelism = 1;
    let timeline = world.apply("t.a name=2\n t.b\n t.c\n t.d").timeline();
    assert_eq!(timeline[..2], ["0-1 delete t.a", "1-2 create t.a"]);
}

#[test]
fn a_replacement_that_cannot_go_on_gives_its_slot_back() {
    let mut world = World::with(None, "t.a name=1\n t.b name=1 x=${t.a.id}");
    world.parallelism = 1;
    let outcome = world.apply("t.a name=2\n t.b name=2 x=${t.a.id}");
    let expected = ["0-1 delete t.b", "1-2 delete t.a", "2-3 create t.a", "3-4 create t.b"];
    assert_eq!(outcome.timeline(), expected);
}

#[test]
fn every_prefix_of_the_journal_knows_each_call_that_has_begun() {
    let outcome = World::new(None).apply("t.a\n t.b x=${t.a.id}\n t.c");
    let (mut state, mut begun) = (State::default(), Vec::new());
    for record in outcome.journal {
        begun.extend(record.iter().filter_map(|edit| match edit {
            Edit::Begin { address, .. } => Some(address.instance.clone()),
            _ => None,
        }));
        state.apply(record);
        assert!(
            begun
                .iter()
                .all(|it| state.in_flight.contains_key(it) != state.instances.contains_key(it))
        );
    }
    let is_create = |it: &&Event| matches!(it, Event::Finished { activity: Activity::Create, .. });
    assert_eq!((begun.len(), outcome.events.iter().filter(is_create).count()), (3, 3));
}
