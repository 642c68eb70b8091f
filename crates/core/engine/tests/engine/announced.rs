//! Instances that a program reveals only while it is applied.

use trueup_model::{Action, Event};
use trueup_testkit::{Verb, World};

const STACK: &str = "
    t.first id~one
    t.slow takes=5
    t.late announced x=${t.first.id} id~two
    t.later announced x=${t.late.id} after=t.slow";

fn imperative_world() -> World<'static> {
    let mut world = World::new(None);
    world.is_paced = true;
    world
}

#[test]
fn they_are_admitted_while_the_plan_runs_and_kept_in_the_state() {
    let mut world = imperative_world();
    let outcome = world.apply(STACK);
    assert_eq!(outcome.plan.changes.len(), 2);
    let expected =
        ["0-1 create t.first", "0-5 create t.slow", "1-2 create t.late", "5-6 create t.later"];
    assert_eq!(outcome.timeline(), expected);
    assert_eq!(outcome.call(Verb::Create, "t.later").unwrap().inputs.get("x"), Some("two".into()));
    let is_announcement =
        |it: &&Event| matches!(it, Event::Announced { action: Action::Create, .. });
    assert_eq!(outcome.events.iter().filter(is_announcement).count(), 2);

    assert_eq!(world.state.instances.len(), 4);
    assert!(world.apply(&STACK.replace("announced", "")).calls.is_empty());
}

#[test]
fn one_that_waits_for_a_failure_never_runs_and_the_apply_ends() {
    let mut world = imperative_world();
    let outcome = world.apply(&STACK.replace("takes=5", "takes=5 fails=create"));
    assert_eq!(outcome.summaries(), ["Call failed"]);
    assert!(outcome.call(Verb::Create, "t.late").is_some());
    assert!(outcome.call(Verb::Create, "t.later").is_none());
}

#[test]
fn one_that_the_plan_holds_already_is_refused() {
    let outcome = imperative_world().apply("t.a\n t.a announced awaits=t.a");
    assert_eq!(outcome.summaries(), ["Duplicate resource instance"]);
    assert_eq!(outcome.timeline(), ["0-1 create t.a"]);
}
