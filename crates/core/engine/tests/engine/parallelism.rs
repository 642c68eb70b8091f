//! What runs at once, what goes first, and how many calls an instance costs.

use trueup_testkit::{RateLimit, Traffic, World};

const OBJECTS: usize = 500;

fn many() -> String {
    (0..OBJECTS).map(|at| format!("t.n{at}\n")).collect()
}

/// Whether a plan of many objects succeeded, and what the cloud saw of it.
fn refreshed(widest: usize, rate_limit: RateLimit) -> (bool, Traffic) {
    let mut world = World::with(None, &many());
    world.refresh_parallelism = widest;
    world.limit_rate(rate_limit);
    world.traffic();
    (!world.plan(&many()).errored, world.traffic())
}

#[test]
fn prompt_refreshes_widen_as_far_as_is_allowed() {
    for widest in [10, 64] {
        let (_, traffic) = refreshed(widest, RateLimit { capacity: 1000, retries: true });
        assert_eq!((traffic.most_refreshes_at_once, traffic.calls["read"]), (widest, OBJECTS));
    }
}

#[test]
fn throttled_refreshes_back_off() {
    let stack: String = (0..1500).map(|at| format!("t.n{at}\n")).collect();
    let throttled = |parallelism| {
        let mut world = World::with(None, &stack);
        (world.parallelism, world.refresh_parallelism) = (parallelism, 64);
        world.limit_rate(RateLimit { capacity: 16, retries: true });
        assert!(!world.plan(&stack).errored);
        world.traffic().throttled
    };
    let (adaptive, fixed) = (throttled(10), throttled(64));
    assert!(adaptive > 0 && adaptive * 2 < fixed, "{adaptive} against {fixed}");
}

#[test]
fn a_plan_that_passes_at_the_narrow_limit_is_not_failed_by_the_wide_one() {
    let (passed, traffic) = refreshed(64, RateLimit { capacity: 10, retries: false });
    assert!(passed && (1..64).contains(&traffic.throttled), "{traffic:?}");
}

#[test]
fn a_refresh_that_fails_at_the_narrow_limit_is_not_repeated() {
    let (passed, traffic) = refreshed(64, RateLimit { capacity: 0, retries: false });
    assert_eq!((passed, traffic.calls["read"]), (false, OBJECTS));
}

#[test]
fn changes_stay_within_the_narrow_limit_after_a_wide_refresh() {
    let mut world = World::with(None, &many());
    world.refresh_parallelism = 64;
    let calls = world.destroy(&many()).calls;
    assert_eq!(calls.iter().filter(|call| call.start == 0).count(), 10);
}

#[test]
fn the_longest_chain_goes_first() {
    let mut world = World::new(None);
    world.parallelism = 2;
    let stack = "t.a\n t.b\n t.c\n t.d\n t.w\n t.x after=t.w\n t.y after=t.x\n t.z after=t.y";
    assert_eq!(world.apply(stack).calls.iter().map(|call| call.end).max(), Some(4));
}

#[test]
fn an_instance_costs_each_call_once_in_a_phase() {
    let (stack, mut world) = ("t.a\n t.b x=${t.a.id}\n t.c after=t.b", World::new(None));
    let each = |world: &World| -> Vec<String> {
        let calls = world.traffic().calls;
        calls.iter().map(|(method, count)| format!("{} {method}", *count as f64 / 3.0)).collect()
    };
    world.apply(stack);
    assert_eq!(each(&world), ["1 apply", "2 plan", "2 validate"]);
    world.apply(stack);
    assert_eq!(each(&world), ["1 plan", "1 read", "1 upgrade", "1 validate"]);
    // A destroy has two plans: the normal one that refreshes, and its own.
    world.destroy(stack);
    assert_eq!(each(&world), ["1 apply", "2 plan", "1 read", "2 upgrade", "1 validate"]);
}
