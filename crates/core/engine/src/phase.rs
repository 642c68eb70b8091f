//! What all parts of one planning pass, or of one apply, have in common.

use std::cell::RefCell;
use std::collections::HashMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::provider::Answer;
use trueup_model::state::State;
use trueup_model::{Event, Halted, ProviderAddress, ProviderSource, Trace};
use trueup_value::Str;

use crate::refresh_limit::RefreshLimit;
use crate::session::Session;
use crate::slots::{Slot, Slots};

/// Long enough for the other reads in flight to end, and for the cloud's rate limit to recover.
const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);

/// Holds the limit on parallel provider calls, and collects the diagnostics.
pub(crate) struct Phase<'a> {
    pub(crate) session: &'a Session<'a>,
    slots: Slots,
    refresh_limit: RefCell<RefreshLimit>,
    /// A second limit, for the calls that must not exceed `parallelism` when refreshes raise the first.
    normal_parallelism: Semaphore,
    problems: RefCell<Diagnostics>,
    /// Each provider as the state spells it. The two public registry hosts compare as equal.
    spellings: HashMap<ProviderSource, ProviderSource>,
}

impl<'a> Phase<'a> {
    /// Refreshes may raise the parallelism as far as `max_parallelism`.
    pub(crate) fn new(session: &'a Session<'a>, state: &State, max_parallelism: usize) -> Self {
        let limit = session.parallelism.clamp(1, Semaphore::MAX_PERMITS);
        // `collect` would reserve room for every instance, though there are only a few providers.
        let mut spellings = HashMap::new();
        for source in state.instances.values().map(|instance| &instance.provider.source) {
            spellings.insert(source.clone(), source.clone());
        }
        Self {
            session,
            slots: Slots::new(limit),
            refresh_limit: RefreshLimit::new(limit..=max_parallelism.max(limit)).into(),
            normal_parallelism: Semaphore::new(limit),
            problems: RefCell::default(),
            spellings,
        }
    }

    /// Runs `work` to its end, and hands out the slots that it asks for. If the session is
    /// interrupted meanwhile, `stop` is called every second, because a provider does not apply a
    /// stop request to a call that was still on its way.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>, stop: impl AsyncFn()) -> T {
        let stopping = async {
            self.session.interrupt.raised().await;
            loop {
                stop().await;
                sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            result = self.slots.serve(work) => result,
            never = stopping => never,
        }
    }

    pub(crate) async fn slot(&self, priority: u64) -> Result<Slot, Halted> {
        let slot = self.slots.take(priority).await;
        if self.session.interrupt.is_raised() { Err(Halted) } else { Ok(slot) }
    }

    pub(crate) async fn normal_parallelism_permit(&self) -> Result<SemaphorePermit<'_>, Halted> {
        let permit = self.normal_parallelism.acquire().await.map_err(|_| Halted)?;
        if self.session.interrupt.is_raised() { Err(Halted) } else { Ok(permit) }
    }

    /// Runs a refresh, and adjusts the parallelism by how long it takes. The higher parallelism must
    /// never fail a plan, so a refresh that fails under it is retried at normal parallelism.
    pub(crate) async fn refresh<T>(
        &self,
        type_name: &Str,
        read: impl AsyncFn() -> Answer<T>,
    ) -> Result<Answer<T>, Halted> {
        let limit = &self.refresh_limit;
        let is_raised = || self.slots.taken() > self.session.parallelism.max(1);
        let (epoch, started, was_raised) = (limit.borrow().epoch(), Instant::now(), is_raised());
        let (deadline, mut reading) = (limit.borrow().deadline(type_name), pin!(read()));
        let answer = match timeout(deadline.unwrap_or(Duration::MAX), &mut reading).await {
            Ok(answer) => answer,
            Err(_) => {
                limit.borrow_mut().note_slow(epoch);
                self.slots.set_limit(limit.borrow().current());
                reading.await
            }
        };
        let retries = answer.reply.is_none() && (was_raised || is_raised());
        if retries {
            limit.borrow_mut().note_failure();
        } else if answer.reply.is_some() {
            limit.borrow_mut().note_answer(epoch, type_name, started.elapsed());
        }
        self.slots.set_limit(limit.borrow().current());
        if !retries {
            return Ok(answer);
        }
        Box::pin(async {
            self.session.interrupt.unless_raised(sleep(PAUSE_BEFORE_RETRY)).await?;
            let _permit = self.normal_parallelism_permit().await?;
            Ok(read().await)
        })
        .await
    }

    pub(crate) fn notify(&self, event: Event) {
        self.session.observer.notify(event);
    }

    pub(crate) fn trace(&self, trace: Trace<'_>) {
        self.session.observer.trace(trace);
    }

    /// Keeps the diagnostics, and fails if one of them is an error.
    pub(crate) fn report(&self, problems: impl Into<Diagnostics>) -> Result<(), Halted> {
        let problems = problems.into();
        let failed = problems.has_errors();
        self.problems.borrow_mut().extend(problems);
        if failed { Err(Halted) } else { Ok(()) }
    }

    /// Keeps the diagnostics, and returns the error with which the caller stops.
    pub(crate) fn halt(&self, problems: impl Into<Diagnostics>) -> Halted {
        self.problems.borrow_mut().extend(problems.into());
        Halted
    }

    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.problems.borrow_mut().push(warning);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.problems.borrow().has_errors() || self.session.interrupt.is_raised()
    }

    /// Returns the diagnostics in source order, whatever order the calls happened to end in.
    pub(crate) fn take_problems(&self) -> Diagnostics {
        let mut problems = Vec::from_iter(self.problems.take().deduplicated());
        problems.sort_by(|a, b| {
            (a.severity, a.span, &a.address).cmp(&(b.severity, b.span, &b.address))
        });
        problems.into_iter().collect()
    }

    /// Returns `address` with the registry host that the state uses for this provider, so that
    /// whichever of Terraform and OpenTofu wrote the state can still use it.
    pub(crate) fn as_spelt_in_state(&self, address: &ProviderAddress) -> ProviderAddress {
        let known = self.spellings.get(&address.source).cloned();
        let source = known.unwrap_or_else(|| self.session.providers.spelling(&address.source));
        ProviderAddress { source, ..address.clone() }
    }
}

/// A value that is computed once for each provider configuration, however many instances ask for it.
pub(crate) struct PerProvider<T>(RefCell<HashMap<ProviderAddress, SharedResult<T>>>);

type SharedResult<T> = Rc<OnceCell<Result<T, Halted>>>;

impl<T: Clone> PerProvider<T> {
    pub(crate) fn new() -> Self {
        Self(RefCell::default())
    }

    pub(crate) async fn get(
        &self,
        phase: &Phase<'_>,
        address: &ProviderAddress,
        compute: impl AsyncFnOnce() -> Result<T, Diagnostics>,
    ) -> Result<T, Halted> {
        let cell = self.0.borrow_mut().entry(address.clone()).or_default().clone();
        let compute = || async { compute().await.map_err(|problems| phase.halt(problems)) };
        cell.get_or_init(compute).await.clone()
    }

    /// The values that have been computed successfully so far.
    pub(crate) fn ready(&self) -> Vec<T> {
        self.0.borrow().values().filter_map(|cell| cell.get()?.clone().ok()).collect()
    }
}
