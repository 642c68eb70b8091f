use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_engine::{Interrupt, PlanOptions, Session};
use trueup_model::plan::Plan;
use trueup_model::state::{Journal, Record, State};
use trueup_model::*;

use crate::cloud::{Call, Cloud, RateLimit, Service, Traffic, Verb};
use crate::program::StackProgram;

/// On the simulated clock, only a run that hangs takes this long.
const HANG_TIMEOUT: Duration = Duration::from_secs(1_000_000);

/// A state and a fake cloud, against which stacks are planned and applied.
pub struct World<'a> {
    pub state: State,
    pub rules: Option<&'a dyn Rules>,
    pub parallelism: usize,
    pub refresh_parallelism: usize,
    /// Whether the stack runs as an imperative program, as Pulumi's do. It then reaches each line
    /// once everything that the line refers to is done, removes objects last, and ends at the first
    /// failure.
    pub is_paced: bool,
    cloud: Cloud,
}

pub struct Outcome {
    pub plan: Plan,
    /// The diagnostics of the plan, followed by those of the apply.
    pub diagnostics: Diagnostics,
    pub calls: Vec<Call>,
    pub events: Vec<Event>,
    pub journal: Vec<Record>,
    /// The addresses that an imperative program had not reached when it ended.
    pub unreached: Vec<String>,
}

impl<'a> World<'a> {
    pub fn new(rules: Option<&'a dyn Rules>) -> Self {
        let (state, cloud) = Default::default();
        Self { state, rules, parallelism: 10, refresh_parallelism: 10, is_paced: false, cloud }
    }

    /// A world in which `stack` has been applied.
    pub fn with(rules: Option<&'a dyn Rules>, stack: &str) -> Self {
        let mut world = Self::new(None);
        let problems = world.apply(stack).diagnostics;
        assert!(!problems.has_errors(), "the starting point failed: {problems:?}");
        Self { rules, ..world }
    }

    /// Sends the provider's later calls to `service`.
    pub fn connect(&self, service: Rc<dyn Service>) {
        self.cloud.0.service.replace(Some(service));
    }

    /// Makes later refreshes take time, and throttles them.
    pub fn limit_rate(&self, rate_limit: RateLimit) {
        self.cloud.0.rate_limit.set(Some(rate_limit));
    }

    pub fn traffic(&self) -> Traffic {
        self.cloud.0.traffic.take()
    }

    pub fn plan(&mut self, stack: &str) -> Plan {
        self.run(stack, Mode::Normal, false).plan
    }

    pub fn apply(&mut self, stack: &str) -> Outcome {
        self.run(stack, Mode::Normal, true)
    }

    pub fn destroy(&mut self, stack: &str) -> Outcome {
        self.run(stack, Mode::Destroy, true)
    }

    fn run(&mut self, stack: &str, mode: Mode, applies: bool) -> Outcome {
        let (program, recorder) =
            (StackProgram::new(stack, &self.cloud, self.is_paced), Recorder::default());
        let session = Session {
            program: &program,
            providers: &self.cloud,
            observer: &recorder,
            rules: self.rules,
            parallelism: self.parallelism,
            refresh_parallelism: self.refresh_parallelism,
            interrupt: Interrupt::default(),
        };
        let work = async {
            self.cloud.0.began.replace(Some(Instant::now()));
            let options =
                PlanOptions { mode, refresh: true, replace: Vec::new(), repair: Vec::new() };
            let (plan, mut diagnostics) =
                trueup_engine::plan(&session, &self.state, &options).await;
            if !applies {
                return (plan, diagnostics, self.state.clone());
            }
            self.cloud.0.began.replace(Some(Instant::now()));
            self.cloud.0.calls.take();
            let applied =
                trueup_engine::apply(&session, &plan, self.state.clone(), &recorder).await;
            diagnostics.extend(applied.diagnostics);
            (plan, diagnostics, applied.state)
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().expect("a runtime starts");
        let ended = runtime.block_on(async { tokio::time::timeout(HANG_TIMEOUT, work).await });
        let (plan, diagnostics, state) = ended.expect("the run ends");
        self.state = state;
        let calls = self.cloud.0.calls.take();
        Outcome {
            plan,
            diagnostics,
            calls,
            events: recorder.events.take(),
            journal: recorder.records.take(),
            unreached: program.unreached(),
        }
    }
}

impl Outcome {
    /// The calls in the order of their starts, such as `0-1 create a.b`.
    pub fn timeline(&self) -> Vec<String> {
        let mut calls: Vec<&Call> = self.calls.iter().collect();
        calls.sort_by_key(|call| (call.start, &call.address));
        let line = |it: &Call| {
            let verb = format!("{:?}", it.verb).to_lowercase();
            format!("{}-{} {verb} {}", it.start, it.end, it.address)
        };
        calls.into_iter().map(line).collect()
    }

    pub fn call(&self, verb: Verb, address: &str) -> Option<&Call> {
        self.calls.iter().find(|call| call.verb == verb && call.address == address)
    }

    pub fn summaries(&self) -> Vec<&str> {
        self.diagnostics.iter().map(|it| it.summary.as_str()).collect()
    }
}

#[derive(Default)]
struct Recorder {
    events: RefCell<Vec<Event>>,
    records: RefCell<Vec<Record>>,
}

impl Observer for Recorder {
    fn notify(&self, event: Event) {
        self.events.borrow_mut().push(event);
    }
}

#[async_trait(?Send)]
impl Journal for Recorder {
    async fn append(&self, record: Record) -> Result<(), Diagnostic> {
        self.records.borrow_mut().push(record);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Providers for Cloud {
    async fn catalog(&self, _: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        Ok(Rc::new(self.clone()))
    }

    async fn open(&self, _: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        Ok(Rc::new(self.clone()))
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        source.clone()
    }
}
