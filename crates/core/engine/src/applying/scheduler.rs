//! Runs the plan's graph, and admits the instances that the program announces meanwhile.

mod quotas;
mod waits;

use std::collections::{BTreeSet, HashMap};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::Instant;
use trueup_diagnostic::Diagnostic;
use trueup_graph::{Schedule, Turn};
use trueup_model::imperative::{AnnouncedInstance, ProgramEvent};
use trueup_model::plan::{EdgeCause, Inferred, Operation, Step};
use trueup_model::{Desired, Event, Halted, InstanceAddress, InstanceStatus, Trace};

use super::Applying;
use super::gates::{Deadlock, Gates, Passage};
use super::late_grants::Write;
use super::operations::{Halfway, Performed, Task};
use crate::planning::announced_twice;
use quotas::Refused;

/// Returns the nodes of the steps that failed or never ran.
pub(super) async fn run(applying: &Applying<'_>) -> Vec<usize> {
    let plan = applying.plan;
    let halfway: Vec<Halfway> = plan.changes.iter().map(|_| Halfway::default()).collect();
    let mut scheduler = Scheduler {
        applying,
        halfway: &halfway,
        urgency: super::urgency::of_nodes(plan),
        handing_over: None,
        gates: applying.run.imperative().map(|_| Gates::new(plan)),
        schedule: waits::schedule(plan),
        work: FuturesUnordered::new(),
        running: 0,
        changed_at: vec![None; plan.graph.len()],
        announced: Vec::new(),
        node_of: HashMap::new(),
        too_early: Vec::new(),
        progressed: false,
        refused: Refused::default(),
        unfinished_grants: None,
        unfinished: Vec::new(),
    };
    scheduler.run().await;
    scheduler.unfinished
}

struct Scheduler<'a> {
    applying: &'a Applying<'a>,
    halfway: &'a [Halfway],
    urgency: Vec<u64>,
    /// The change whose delete has just ended. It keeps its slot only if its create starts now.
    handing_over: Option<usize>,
    /// Only for a program that sets its own pace.
    gates: Option<Gates<'a>>,
    schedule: Schedule,
    work: FuturesUnordered<LocalBoxFuture<'a, News>>,
    running: usize,
    /// When each node last changed the cloud. For a barrier, when any behind it did.
    changed_at: Vec<Option<Instant>>,
    /// The nodes that follow the plan's.
    announced: Vec<AnnouncedInstance>,
    /// The node that gives each instance its value. Filled at the first announcement.
    node_of: HashMap<InstanceAddress, usize>,
    /// Nodes whose inputs came out unknown, and whether anything has ended since they were tried.
    too_early: Vec<usize>,
    progressed: bool,
    refused: Refused,
    /// The plan's writes of grants that have not succeeded yet. Filled when a grant is announced.
    unfinished_grants: Option<BTreeSet<usize>>,
    unfinished: Vec<usize>,
}

enum News {
    Ended(usize, Result<Performed, Halted>),
    Cue(ProgramEvent),
    Stalled(Deadlock),
}

impl<'a> Scheduler<'a> {
    async fn run(&mut self) {
        self.listen_for_cue();
        loop {
            while let Some(turn) = self.schedule.next_turn() {
                match turn {
                    Turn::Run(node) => self.start_if_let(node),
                    Turn::Skip(node) => self.note_failure(node),
                }
            }
            if let Some(change) = self.handing_over.take() {
                self.halfway[change].slot.take();
            }
            if self.running == 0 && self.make_room_or_try_again() {
                continue;
            }
            if self.running == 0 && !self.too_early.is_empty() {
                self.unstick();
                continue;
            }
            match self.next_news().await {
                Some(News::Ended(node, result)) => self.end(node, result),
                Some(News::Cue(cue)) => self.follow(cue),
                Some(News::Stalled(deadlock)) => self.release(&deadlock),
                None => return,
            }
        }
    }

    async fn next_news(&mut self) -> Option<News> {
        let gates = self.gates.as_mut().filter(|_| self.running == 0);
        let deadlock = gates.and_then(|gates| gates.deadlock(&self.schedule));
        let Some((deadlock, pace)) = deadlock.zip(self.applying.run.imperative()) else {
            return self.work.next().await;
        };
        tokio::select! {
            biased;
            news = self.work.next() => news,
            () = pace.stalled() => Some(News::Stalled(deadlock)),
        }
    }

    fn listen_for_cue(&mut self) {
        let applying = self.applying;
        let Some(pace) = applying.run.imperative() else { return };
        let next = async move {
            let failed = ProgramEvent::Ended { cleanly: false };
            match applying.phase.session.interrupt.unless_raised(pace.next_event()).await {
                Ok(ProgramEvent::Ended { cleanly: true })
                    if applying.delete_leftovers().await.is_err() =>
                {
                    failed
                }
                cue => cue.unwrap_or(failed),
            }
        };
        self.work.push(next.map(News::Cue).boxed_local());
    }

    fn follow(&mut self, cue: ProgramEvent) {
        if let ProgramEvent::Announced(announced) = cue {
            self.listen_for_cue();
            return self.admit(*announced);
        }
        let Some(gates) = &mut self.gates else { return };
        let freed = match &cue {
            ProgramEvent::Reached(address) => gates.reach(address),
            ProgramEvent::Ended { cleanly } => gates.end(*cleanly),
            ProgramEvent::Announced(_) => Vec::new(),
        };
        if matches!(cue, ProgramEvent::Ended { .. }) {
            self.trace(Trace::ProgramEnded);
        }
        match cue {
            ProgramEvent::Reached(_) => self.listen_for_cue(),
            ProgramEvent::Ended { cleanly: false } => self.applying.program_failed.raise(),
            _ => {}
        }
        freed.into_iter().for_each(|node| self.start_if_let(node));
    }

    /// No rule may hang a valid run, so a step that waits for what waits for it goes first.
    fn release(&mut self, Deadlock { held, awaited }: &Deadlock) {
        self.schedule.release(*held);
        let (Some(gates), Some(operation)) = (&self.gates, self.operation(*held)) else { return };
        let awaited = awaited.iter().map(|&node| gates.name(node)).collect::<Vec<_>>().join(", ");
        let instance = self.applying.plan.changes[operation.change].address.instance.clone();
        let line = format!("Released, since the program has not reached {awaited}");
        let detail = format!(
            "{instance} was to wait for {awaited}, but the program does not get there without it, so it went first."
        );
        let hint = "Declare a grant outside any callback or promise that waits for its consumer.";
        let phase = self.applying.phase;
        phase.warn(Diagnostic::warning("Inferred order not kept", detail).hint(hint));
        phase.session.observer.notify(Event::CommandOutput {
            instance,
            label: String::new(),
            line,
        });
    }

    fn start_if_let(&mut self, node: usize) {
        let Some(gates) = &mut self.gates else { return self.start(node) };
        match gates.pass(node) {
            Passage::Go => self.start(node),
            Passage::Parked => {}
            Passage::Needless => self.schedule.end(node, true),
            Passage::NeverReached => {
                let detail = format!(
                    "The program declared {} in the preview, but not while it was applied. It was left as it is.",
                    gates.name(node)
                );
                self.applying.phase.warn(Diagnostic::warning("Planned change not made", detail));
                self.schedule.end(node, true);
            }
            Passage::Barred => {
                self.note_failure(node);
                self.schedule.end(node, false);
            }
        }
    }

    fn trace(&self, trace: Trace<'_>) {
        self.applying.phase.session.observer.trace(trace);
    }

    fn operation(&self, node: usize) -> Option<Operation> {
        self.applying.plan.graph.get(node)?.operation
    }

    fn launch(&mut self, node: usize, work: impl Future<Output = Result<Performed, Halted>> + 'a) {
        self.running += 1;
        self.work.push(work.map(move |result| News::Ended(node, result)).boxed_local());
    }

    fn start(&mut self, node: usize) {
        self.trace(Trace::Started(node));
        let (applying, plan) = (self.applying, self.applying.plan);
        let Some(planned) = plan.graph.get(node) else {
            let AnnouncedInstance { desired, former_address } =
                self.announced[node - plan.graph.len()].clone();
            return self.launch(node, async move {
                let Desired { address, provider, inputs, .. } = &desired;
                let write = Write { address, provider, announced: Some(&inputs.config) };
                applying
                    .after_late_grants(write, applying.perform_announced(&desired, former_address))
                    .await
            });
        };
        let Some(Operation { change, step }) = planned.operation else {
            self.changed_at[node] =
                planned.after.iter().filter_map(|edge| self.changed_at[edge.from]).max();
            return self.schedule.end(node, true);
        };
        let task = Task { change: &plan.changes[change], halfway: &self.halfway[change] };
        task.halfway.urgency.set(self.urgency[node]);
        let settling = self.settling(node);
        let (address, provider) = (&task.change.address.instance, &task.change.provider);
        let writes = matches!(step, Step::Create | Step::Widen | Step::Update);
        task.halfway.restores.set(writes && applying.has_destroyed(address));
        let lingers = writes && !applying.grace(address).is_zero();
        let is_dragged_along = self.gates.as_ref().is_some_and(|it| it.is_dragged_along(node));
        self.handing_over.take_if(|it| *it == change && settling.is_none() && !lingers);
        self.launch(node, async move {
            let session = applying.phase.session;
            if let Some((until, inferred)) = settling {
                let (object, reason) = (task.change.address.clone(), inferred.reason.to_string());
                session.observer.notify(Event::Settling {
                    object,
                    remaining: until - Instant::now(),
                    reason,
                });
                applying
                    .unless_stopped(task.halfway.restores.get(), tokio::time::sleep_until(until))
                    .await?;
            }
            let may_stay = is_dragged_along || step == Step::Forget;
            if may_stay && Box::pin(applying.spares(&task)).await? {
                return Ok(Performed::Unchanged);
            }
            if lingers {
                let write = Write { address, provider, announced: None };
                let work = Box::pin(applying.perform(&task, step));
                return Box::pin(applying.after_late_grants(write, work)).await;
            }
            applying.perform(&task, step).await
        });
    }

    /// Until when a node must still wait for changes before it to take effect, and why.
    fn settling(&self, node: usize) -> Option<(Instant, &'a Inferred)> {
        let plan = self.applying.plan;
        let waits = plan.graph[node].after.iter().filter_map(|edge| {
            let EdgeCause::Inferred(at) = edge.cause else { return None };
            let inferred = plan.order.inferred.get(at)?;
            Some((self.changed_at[edge.from]? + inferred.settle, inferred))
        });
        waits.max_by_key(|(until, _)| *until).filter(|(until, _)| *until > Instant::now())
    }

    fn end(&mut self, node: usize, result: Result<Performed, Halted>) {
        self.running -= 1;
        self.trace(Trace::Ended(node));
        // A create that fails early, or comes too early, has not used the slot that it was handed.
        self.handing_over = self.operation(node).map(|operation| operation.change);
        match result {
            Ok(Performed::TooEarly) => return self.too_early.push(node),
            Ok(Performed::Changed) => self.changed_at[node] = Some(Instant::now()),
            Ok(Performed::Unchanged) => {}
            Err(Halted) if self.may_try_again_with_room(node) => return,
            Err(Halted) => self.note_failure(node),
        }
        self.progressed = true;
        self.schedule.end(node, result.is_ok());
    }

    fn note_failure(&mut self, node: usize) {
        let plan = self.applying.plan;
        let address = match self.operation(node) {
            Some(Operation { step: Step::Delete | Step::Forget | Step::Widen, .. }) => {
                return self.unfinished.push(node);
            }
            Some(Operation { step: Step::Keep, .. }) => return,
            Some(Operation { change, .. }) => {
                let change = &plan.changes[change];
                let matters = !change.lifecycle.advisory;
                self.unfinished.extend(matters.then_some(node));
                &change.address.instance
            }
            None if node < plan.graph.len() => return,
            None => {
                self.unfinished.push(node);
                &self.announced[node - plan.graph.len()].desired.address
            }
        };
        self.applying.board.set(address, InstanceStatus::Failed);
        self.applying.run.failed(address);
    }

    /// A cut edge turned out to be needed. No rule may fail a valid run, so inferred edges give way.
    fn unstick(&mut self) {
        let (applying, plan) = (self.applying, self.applying.plan);
        if std::mem::take(&mut self.progressed) {
            return std::mem::take(&mut self.too_early)
                .into_iter()
                .for_each(|node| self.start(node));
        }
        let released = self.schedule.release_optional();
        if let Some(first) = released.first().and_then(|&node| self.operation(node)) {
            let address = &plan.changes[first.change].address;
            let detail = format!(
                "What should have gone before {address} turned out to need it, so {} steps did not wait as the plan said.",
                released.len()
            );
            return applying.phase.warn(Diagnostic::warning("Inferred order not kept", detail));
        }
        for node in std::mem::take(&mut self.too_early) {
            let change = self.operation(node).map(|operation| &plan.changes[operation.change]);
            self.launch(node, async move {
                Err(applying.give_up_on_inputs(change.ok_or(Halted)?).await)
            });
        }
    }

    fn admit(&mut self, announced: AnnouncedInstance) {
        let AnnouncedInstance { desired, former_address: former } = &announced;
        let plan = self.applying.plan;
        if self.announced.is_empty() {
            let operations =
                plan.graph.iter().enumerate().filter_map(|(node, it)| Some((node, it.operation?)));
            // Of a replacement's two nodes, the one that gives the value comes first.
            let current = operations
                .rev()
                .filter(|(_, it)| plan.changes[it.change].address.deposed.is_none());
            self.node_of = current
                .map(|(node, it)| (plan.changes[it.change].address.instance.clone(), node))
                .collect();
        }
        let addresses = former.iter().chain([&desired.address]);
        let removals: Vec<_> = addresses.filter_map(|address| self.give_way(address)).collect();
        if self.node_of.contains_key(&desired.address) {
            self.applying.phase.halt(announced_twice(&desired.address));
            return self.applying.run.failed(&desired.address);
        }
        let after = [removals, self.grants_before(desired)].concat();
        self.trace(Trace::Admitted { instance: &desired.address, after: &after });
        let node = self.schedule.add(after);
        self.node_of.insert(desired.address.clone(), node);
        self.changed_at.push(None);
        self.announced.push(announced);
    }

    /// The plan removes an instance that its preview could not show. Returns the node of that
    /// removal if it can no longer be called off.
    fn give_way(&mut self, address: &InstanceAddress) -> Option<usize> {
        let gates = self.gates.as_mut()?;
        let node =
            gates.removal_of(address).filter(|node| self.node_of.get(address) == Some(node))?;
        self.node_of.remove(address);
        if !gates.call_off(node) {
            return Some(node);
        }
        gates.unpark(node).into_iter().for_each(|node| self.schedule.end(node, true));
        None
    }
}
