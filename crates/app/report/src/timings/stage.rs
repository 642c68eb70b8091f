//! The record of one plan or apply: its steps, and which steps each waited for.

use std::collections::HashMap;
use std::time::Duration;

use trueup_model::{Barrier, InstanceAddress, Trace};

use super::{Call, Interval, IntervalKind, Phase, Span, Wait, length};

#[derive(Default)]
pub(super) struct Stage {
    pub(super) phase: Phase,
    pub(super) began: Duration,
    /// The steps. Each depends only on earlier ones.
    pub(super) steps: Vec<Step>,
    /// Intervals that belong to no step, such as configuring a provider.
    pub(super) unattached: Vec<Interval>,
    /// The graph that an apply runs.
    nodes: Vec<Node>,
    /// The step that each node or barrier has become.
    step_by_node: HashMap<usize, usize>,
    /// The current step of each instance, to which its calls are attributed.
    current: HashMap<InstanceAddress, usize>,
    program_end: Option<usize>,
    /// The node whose calls ended last.
    latest: Option<usize>,
}

type Node = (Option<InstanceAddress>, Vec<usize>);

pub(super) struct Step {
    pub(super) after: Vec<usize>,
    /// `None` for a barrier, which only joins other steps.
    pub(super) work: Option<Work>,
}

pub(super) struct Work {
    pub(super) instance: InstanceAddress,
    pub(super) settling: Vec<Span>,
    /// When the step asked for a `-parallelism` slot. `began` is when it got one.
    pub(super) queued: Option<Duration>,
    pub(super) began: Option<Duration>,
    pub(super) ended: Duration,
    pub(super) longest_call: Option<(Duration, Call)>,
}

impl Work {
    pub(super) fn called(&mut self, call: Call, span: &Span) {
        self.began.get_or_insert(span.start);
        self.ended = span.end;
        self.longest_call = self.longest_call.max(Some((length(span), call)));
    }

    /// The step's waits, in order. An interrupt can cut a wait for propagation short.
    pub(super) fn waits(&self) -> impl DoubleEndedIterator<Item = (Wait, Span)> {
        let settling = self.settling.iter().map(|it| it.start..it.end.min(self.ended));
        let slot = self.queued.zip(self.began).map(|(queued, began)| (Wait::Slot, queued..began));
        settling.map(|span| (Wait::Settling, span)).chain(slot)
    }
}

impl Stage {
    pub(super) fn of_plan(now: Duration) -> Self {
        Self { phase: Phase::Planning, began: now, ..Self::default() }
    }

    pub(super) fn of_apply(nodes: Vec<Node>, now: Duration) -> Self {
        Self { phase: Phase::Applying, began: now, nodes, ..Self::default() }
    }

    pub(super) fn trace(&mut self, trace: Trace<'_>, now: Duration) {
        match trace {
            Trace::Barrier(barrier, waits) => {
                let instances = waits.instances.iter().filter_map(|it| self.current.get(it));
                let barriers =
                    waits.referenced.iter().chain(&waits.written).chain(&waits.incidental);
                let barriers = barriers.filter_map(|it| self.step_of(*it));
                let step = self.add(None, instances.copied().chain(barriers).collect(), now);
                self.step_by_node.insert(barrier.0 as usize, step);
            }
            Trace::Planning { instance, after } => {
                let after = after.iter().filter_map(|it| self.step_of((*it)?)).collect();
                self.add(Some(instance.clone()), after, now);
            }
            Trace::Admitted { instance, after } => {
                // A program that does its own waiting reports no dependencies, so assume that it
                // reacted to the latest result.
                let after = if after.is_empty() { self.latest.as_slice() } else { after };
                self.nodes.push((Some(instance.clone()), after.to_vec()));
            }
            Trace::Started(node) => {
                let Some((instance, after)) = self.nodes.get(node) else { return };
                let after =
                    after.iter().filter_map(|it| self.step_by_node.get(it)).copied().collect();
                let step = self.add(instance.clone(), after, now);
                self.step_by_node.insert(node, step);
            }
            Trace::Ended(node) => {
                let Some(&step) = self.step_by_node.get(&node) else { return };
                let Some(work) = &mut self.steps[step].work else { return };
                work.ended = now;
                self.latest = work.longest_call.map(|_| node).or(self.latest);
                if self.current.get(&work.instance) == Some(&step) {
                    self.current.remove(&work.instance);
                }
            }
            Trace::ProgramEnded => {
                let before = self.program_end.unwrap_or(0)..self.steps.len();
                self.program_end = Some(self.add(None, before.collect(), now));
            }
        }
    }

    pub(super) fn work_of(&mut self, instance: &InstanceAddress) -> Option<&mut Work> {
        self.steps[*self.current.get(instance)?].work.as_mut()
    }

    pub(super) fn waits(&self, end: Duration) -> impl Iterator<Item = (Wait, Span)> {
        let other = self.unattached.iter().filter_map(move |it| match it.kind {
            IntervalKind::Wait(wait) => Some((wait, it.span.start..it.span.end.min(end))),
            _ => None,
        });
        self.steps.iter().filter_map(|it| it.work.as_ref()).flat_map(Work::waits).chain(other)
    }

    fn step_of(&self, barrier: Barrier) -> Option<usize> {
        self.step_by_node.get(&(barrier.0 as usize)).copied()
    }

    fn add(
        &mut self,
        instance: Option<InstanceAddress>,
        mut after: Vec<usize>,
        now: Duration,
    ) -> usize {
        let step = self.steps.len();
        after.extend(self.program_end);
        self.current.extend(instance.clone().map(|it| (it, step)));
        let work = instance.map(|instance| Work {
            instance,
            settling: Vec::new(),
            queued: None,
            began: None,
            ended: now,
            longest_call: None,
        });
        self.steps.push(Step { after, work });
        step
    }
}
