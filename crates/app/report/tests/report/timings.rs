//! Timings of runs on a simulated clock, which counts milliseconds.

use std::time::Duration;

use serde_json::Value as Json;
use trueup_model::plan::Plan;
use trueup_model::{Barrier, BarrierEdges, Event, InstanceAddress, Provisioning, Trace};
use trueup_report::timings::{Call, Phase, Recorder, Subject, Timings, Total, Wait};
use trueup_report::{Color, Message};

#[derive(Default)]
struct Run(Recorder);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn address(name: &str) -> InstanceAddress {
    format!("t.{name}").parse().unwrap()
}

impl Run {
    fn applying() -> Self {
        let mut run = Self::default();
        run.0.enter(Phase::Applying, ms(0));
        run.0.begin_apply(&Plan::default(), ms(0));
        run
    }

    /// Nodes are numbered as they are made.
    fn start(&mut self, node: usize, name: &str, after: &[usize], at: u64) {
        self.0.trace(Trace::Admitted { instance: &address(name), after }, ms(at));
        self.0.trace(Trace::Started(node), ms(at));
    }

    fn call(&mut self, call: Call, name: &str, [queued, began, ended]: [u64; 3]) {
        self.0.queued(&address(name), ms(queued));
        self.span(call, Subject::Instance(address(name)), began, ended);
    }

    fn span(&mut self, call: Call, subject: Subject, began: u64, ended: u64) {
        self.0.begin_call(call, &subject, ms(began));
        self.0.end_call(call, subject, ms(began)..ms(ended));
    }

    fn create(&mut self, node: usize, name: &str, after: &[usize], times: [u64; 3]) {
        self.start(node, name, after, times[0]);
        self.call(Call::Create, name, times);
        self.0.trace(Trace::Ended(node), ms(times[2]));
    }

    fn settle(&mut self, name: &str, at: u64, remaining: u64) {
        let (object, remaining) = (address(name).current(), ms(remaining));
        self.0.event(&Event::Settling { object, remaining, reason: String::new() }, ms(at));
    }
}

fn json(timings: &Timings) -> Json {
    serde_json::from_str(&Message::timings(timings).line("now")).unwrap()
}

/// The first critical path, whose pieces must cover its time with no gap or overlap.
fn path(timings: &Timings) -> Vec<String> {
    let path = &timings.paths[0];
    assert!(path.intervals.windows(2).all(|pair| pair[0].span.end == pair[1].span.start));
    assert_eq!(path.intervals.last().unwrap().span.end - path.intervals[0].span.start, path.time);
    let message = json(timings);
    let steps = message["timings"]["critical_paths"][0]["steps"].as_array().unwrap().iter();
    let line = |step: &Json| {
        let [kind, subject] = ["kind", "subject"].map(|it| step[it].as_str().unwrap_or("-"));
        format!("{kind} {subject} {:.0}", step["seconds"].as_f64().unwrap() * 1000.0)
    };
    steps.map(line).collect()
}

#[test]
fn the_path_follows_edges_and_not_whatever_happened_to_end_last() {
    let mut run = Run::applying();
    run.create(0, "role", &[], [0, 0, 100]);
    run.create(1, "policy", &[0], [100, 100, 300]);
    run.create(2, "unrelated", &[], [0, 0, 301]);
    run.start(3, "unchanged", &[0, 1], 302);
    run.0.trace(Trace::Ended(3), ms(302));
    run.start(4, "function", &[3, 0], 302);
    run.settle("function", 302, 1000);
    run.call(Call::Create, "function", [1302, 1350, 1900]);
    run.0.trace(Trace::Ended(4), ms(1910));
    let expected = [
        "create t.role 100",
        "create t.policy 200",
        "evaluate - 2",
        "settling t.function 1000",
        "slot t.function 48",
        "create t.function 560",
        "evaluate - 90",
    ];
    assert_eq!(path(&run.0.finish(ms(2000))), expected);
}

#[test]
fn a_plans_path_has_its_provider_its_references_its_removals_and_its_rules() {
    let mut run = Run::default();
    run.0.enter(Phase::Planning, ms(10));
    run.0.begin_plan(ms(10));
    run.span(Call::Configure, Subject::Name("a/b".into()), 20, 400);
    for (name, ended) in [("read", 600), ("unread", 640)] {
        run.0.trace(Trace::Planning { instance: &address(name), after: &[None] }, ms(400));
        run.call(Call::Refresh, name, [400, 400, ended]);
    }
    let direct = BarrierEdges { instances: vec![address("read")], ..BarrierEdges::default() };
    let local = BarrierEdges { referenced: vec![Barrier(0)], ..BarrierEdges::default() };
    run.0.trace(Trace::Barrier(Barrier(0), &direct), ms(650));
    run.0.trace(Trace::Barrier(Barrier(1), &local), ms(650));
    let after = [None, Some(Barrier(1))];
    run.0.trace(Trace::Planning { instance: &address("reader"), after: &after }, ms(650));
    run.call(Call::Validate, "reader", [650, 650, 660]);
    run.call(Call::Plan, "reader", [660, 660, 700]);
    run.0.trace(Trace::ProgramEnded, ms(700));
    run.0.trace(Trace::Planning { instance: &address("orphan"), after: &[] }, ms(700));
    run.call(Call::Refresh, "orphan", [700, 700, 800]);
    let outer = run.0.enter(Phase::Rules, ms(800));
    run.0.enter(outer, ms(830));
    let timings = run.0.finish(ms(830));
    let expected = [
        "evaluate - 10",
        "configure a/b 380",
        "refresh t.read 200",
        "evaluate - 50",
        "plan t.reader 50",
        "refresh t.orphan 100",
        "rules - 30",
    ];
    assert_eq!(path(&timings), expected);
}

#[test]
fn a_provider_costs_only_the_time_in_which_nothing_else_is_called() {
    let (mut run, slow) = (Run::default(), Subject::Name("a/slow".into()));
    run.0.enter(Phase::Planning, ms(5));
    run.0.begin_call(Call::Configure, &slow, ms(10));
    run.call(Call::Refresh, "a", [30, 30, 70]);
    run.0.end_call(Call::Configure, slow, ms(10)..ms(100));
    let expected = [(Phase::Providers, ms(50)), (Phase::Planning, ms(55)), (Phase::Other, ms(5))];
    assert_eq!(run.0.finish(ms(110)).phases, expected);
}

#[test]
fn waits_that_overlap_count_once_and_an_interrupt_cuts_them_short() {
    let mut run = Run::applying();
    for (node, name, at) in [(0, "a", 0), (1, "b", 100)] {
        run.start(node, name, &[], at);
        run.settle(name, at, 10_000);
    }
    run.0.trace(Trace::Ended(0), ms(500));
    run.0.trace(Trace::Ended(1), ms(501));
    let timings = run.0.finish(ms(501));
    let total = Total { count: 2, time: ms(501), longest: ms(500) };
    assert_eq!(timings.waits, [(Wait::Settling, total)]);
    assert_eq!(path(&timings), ["evaluate - 100", "settling t.b 401"]);
}

#[test]
fn a_provisioner_that_never_ends_is_counted_up_to_the_end() {
    let mut run = Run::applying();
    run.start(0, "a", &[], 0);
    run.call(Call::Create, "a", [0, 0, 10]);
    let (instance, name) = (address("a"), "local-exec".into());
    run.0.event(&Event::Provisioner { instance, name, stage: Provisioning::Started }, ms(10));
    assert_eq!(path(&run.0.finish(ms(900))), ["provision t.a 900"]);
}

#[test]
fn a_long_chain_is_folded_in_text_and_whole_in_json() {
    const LENGTH: usize = 20_000;
    let (mut run, mut now) = (Run::applying(), 0);
    for node in 0..LENGTH {
        let ended = now + if node == 15_000 { 90_000 } else { 1 };
        run.create(node, &format!("n[{node}]"), node.checked_sub(1).as_slice(), [now, now, ended]);
        now = ended;
    }
    run.0.waited(Wait::Lock, ms(0)..ms(2500));
    let timings = run.0.finish(ms(now));
    let expected = "\
Timings: 1m49s in all

Phases
    1m49s  applying

Calls, added up
    1m49s  create                20000 calls, the longest 1m30s

Slowest calls
    1m30s  create                t.n[15000]

Waits
     2.5s  wait for the lock     1 time

Critical path of the apply, 1m49s
    15.0s  15000 shorter steps, up to t.n[14999]
    1m30s  create                t.n[15000]
     4.9s  4999 shorter steps, up to t.n[19999]";
    assert_eq!(timings.text(Color::Off), expected);
    assert_eq!((path(&timings).len(), timings.slowest.len()), (LENGTH, 10));
    let message = json(&timings);
    let creates = &message["timings"]["calls"]["create"];
    let figures = ["count", "seconds", "longest_seconds"].map(|it| creates[it].as_f64().unwrap());
    assert_eq!(figures, [20_000.0, 109.999, 90.0]);
}

#[test]
fn what_a_program_announces_follows_the_latest_result_and_brief_steps_leave_one_evaluation() {
    let mut run = Run::applying();
    run.create(0, "a", &[], [400, 400, 401]);
    run.create(1, "late", &[], [700, 700, 1000]);
    let timings = run.0.finish(ms(1000));
    assert_eq!(path(&timings)[1], "create t.a 1");
    let rows = "1.0s\n    699ms  evaluate\n    300ms  create                t.late";
    assert!(timings.text(Color::Off).ends_with(rows), "{}", timings.text(Color::Off));
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let mut run = Run::default();
    run.span(Call::Function, Subject::Name("a\x1b[2J\nb".into()), 0, 5);
    let text = run.0.finish(ms(5)).text(Color::Off);
    assert!(text.contains("[2J") && !text.contains('\x1b') && !text.contains("\nb"), "{text}");
}
