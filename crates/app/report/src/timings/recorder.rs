//! Records the events of a run. Every `now` is measured from the start of the run.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use trueup_model::plan::Plan;
use trueup_model::{Event, InstanceAddress, Provisioning, Trace};

use super::stage::Stage;
use super::{
    Call, CriticalPath, Interval, IntervalKind, Phase, Span, Subject, Timings, Total, Wait, length,
};

const MOST_SLOW_CALLS: usize = 10;
/// Rules are consulted for every instance, so only calls that take at least this long are shown on
/// a critical path.
const NOTABLE_RULES: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Recorder {
    phase: Phase,
    entered: Duration,
    /// The time up to this point has been added to `phases`.
    charged: Duration,
    phases: BTreeMap<Phase, Duration>,
    /// The number of calls in flight that start a provider. `working` counts all the others.
    starting: usize,
    working: usize,
    calls: BTreeMap<Call, Total>,
    slowest: Vec<Interval>,
    waits: BTreeMap<Wait, Vec<Span>>,
    provisioning: HashMap<InstanceAddress, Duration>,
    stage: Option<Stage>,
    paths: Vec<CriticalPath>,
}

impl Recorder {
    /// Switches to `phase`, and returns the previous phase.
    pub fn enter(&mut self, phase: Phase, now: Duration) -> Phase {
        self.charge(now);
        let span = std::mem::replace(&mut self.entered, now)..now;
        if self.phase == Phase::Rules && length(&span) >= NOTABLE_RULES {
            self.note_unattached(Interval { span, kind: IntervalKind::Rules, subject: None });
        }
        std::mem::replace(&mut self.phase, phase)
    }

    /// Adds the time since the last call to the current phase. Providers start in the background,
    /// so time is charged to them only while no other call is running.
    fn charge(&mut self, now: Duration) {
        let is_held_up = self.starting > 0 && self.working == 0 && self.phase != Phase::Rules;
        let phase = if is_held_up { Phase::Providers } else { self.phase };
        *self.phases.entry(phase).or_default() += now.saturating_sub(self.charged);
        self.charged = now;
    }

    pub fn begin_plan(&mut self, now: Duration) {
        self.stage = Some(Stage::of_plan(now));
    }

    pub fn begin_apply(&mut self, plan: &Plan, now: Duration) {
        let nodes = plan.graph.iter().map(|node| {
            let instance = node.operation.map(|it| &plan.changes[it.change].address.instance);
            let action = node.invocation.map(|at| &plan.invocations[at].invocation.action);
            (instance.or(action).cloned(), node.after.iter().map(|edge| edge.from).collect())
        });
        self.stage = Some(Stage::of_apply(nodes.collect(), now));
    }

    /// Ends the plan or the apply, if one is running.
    pub fn end_stage(&mut self, now: Duration) {
        for instance in Vec::from_iter(self.provisioning.keys().cloned()) {
            self.end_provisioner(&instance, now);
        }
        let Some(stage) = self.stage.take() else { return };
        for (wait, span) in stage.waits(now) {
            self.waited(wait, span);
        }
        self.paths.push(super::path::critical(stage, now));
    }

    pub fn trace(&mut self, trace: Trace<'_>, now: Duration) {
        if let Some(stage) = &mut self.stage {
            stage.trace(trace, now);
        }
    }

    /// Records that the instance is ready, and waits only for a free `-parallelism` slot.
    pub fn queued(&mut self, instance: &InstanceAddress, now: Duration) {
        if let Some(work) = self.stage.as_mut().and_then(|it| it.work_of(instance)) {
            work.queued.get_or_insert(now);
        }
    }

    pub fn event(&mut self, event: &Event, now: Duration) {
        match event {
            Event::Started { object, .. } => self.note_slot(&object.instance, now),
            Event::Settling { object, remaining, .. } => {
                let stage = self.stage.as_mut();
                if let Some(work) = stage.and_then(|it| it.work_of(&object.instance)) {
                    work.settling.push(now..now + *remaining);
                }
            }
            Event::WaitingBeforeNextRound { remaining } => {
                let (span, kind) = (now..now + *remaining, IntervalKind::Wait(Wait::Settling));
                self.note_unattached(Interval { span, kind, subject: None });
            }
            Event::Provisioner { instance, stage: Provisioning::Started, .. } => {
                self.end_provisioner(instance, now);
                self.provisioning.insert(instance.clone(), now);
                self.begin_call(Call::Provision, &Subject::Instance(instance.clone()), now);
            }
            Event::Provisioner { instance, .. } => self.end_provisioner(instance, now),
            _ => {}
        }
    }

    fn end_provisioner(&mut self, instance: &InstanceAddress, now: Duration) {
        if let Some((instance, began)) = self.provisioning.remove_entry(instance) {
            self.end_call(Call::Provision, Subject::Instance(instance), began..now);
        }
    }

    pub fn begin_call(&mut self, call: Call, subject: &Subject, now: Duration) {
        self.charge(now);
        *self.in_flight(call) += 1;
        if let Subject::Instance(instance) = subject {
            self.note_slot(instance, now);
        }
    }

    pub fn end_call(&mut self, call: Call, subject: Subject, span: Span) {
        self.charge(span.end);
        *self.in_flight(call) -= 1;
        let (time, total) = (length(&span), self.calls.entry(call).or_default());
        total.count += 1;
        total.time += time;
        total.longest = total.longest.max(time);

        let interval = Interval { span, kind: IntervalKind::Call(call), subject: Some(subject) };
        let rank = self.slowest.partition_point(|it| length(&it.span) >= time);
        if rank < MOST_SLOW_CALLS {
            self.slowest.insert(rank, interval.clone());
            self.slowest.truncate(MOST_SLOW_CALLS);
        }
        let work = match (&mut self.stage, &interval.subject) {
            (Some(stage), Some(Subject::Instance(instance))) => stage.work_of(instance),
            _ => None,
        };
        match work {
            Some(work) => work.called(call, &interval.span),
            None => self.note_unattached(interval),
        }
    }

    pub fn waited(&mut self, wait: Wait, span: Span) {
        if !span.is_empty() {
            self.waits.entry(wait).or_default().push(span);
        }
    }

    /// Ends whatever is still running at `now`, and returns the timings.
    pub fn finish(mut self, now: Duration) -> Timings {
        self.end_stage(now);
        self.charge(now);
        let mut calls = Vec::from_iter(self.calls);
        calls.sort_by_key(|(_, total)| std::cmp::Reverse(total.time));
        Timings {
            total: now,
            phases: self.phases.into_iter().filter(|(_, time)| !time.is_zero()).collect(),
            calls,
            slowest: self.slowest,
            waits: self.waits.into_iter().map(|(wait, spans)| (wait, covered(spans))).collect(),
            paths: self.paths,
        }
    }

    fn in_flight(&mut self, call: Call) -> &mut usize {
        match call {
            Call::Schemas | Call::ValidateSettings | Call::Configure => &mut self.starting,
            _ => &mut self.working,
        }
    }

    /// Records that a queued instance has got its slot, which is implied by the first thing that it
    /// does.
    fn note_slot(&mut self, instance: &InstanceAddress, now: Duration) {
        let work = self.stage.as_mut().and_then(|it| it.work_of(instance));
        if let Some(work) = work.filter(|it| it.queued.is_some()) {
            work.began.get_or_insert(now);
        }
    }

    fn note_unattached(&mut self, interval: Interval) {
        if let Some(stage) = &mut self.stage {
            stage.unattached.push(interval);
        }
    }
}

/// Adds up waits, counting the time in which they overlap only once.
fn covered(mut spans: Vec<Span>) -> Total {
    spans.sort_unstable_by_key(|span| span.start);
    let (mut total, mut reached) =
        (Total { count: spans.len(), ..Total::default() }, Duration::ZERO);
    for span in spans {
        total.time += length(&(span.start.max(reached)..span.end));
        total.longest = total.longest.max(length(&span));
        reached = reached.max(span.end);
    }
    total
}
