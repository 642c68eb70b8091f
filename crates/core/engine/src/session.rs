//! What every part of one plan or apply shares.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::Future;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, timeout};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::provider::Answer;
use trueup_model::state::State;
use trueup_model::{Halted, Observer, Program, ProviderAddress, ProviderSource, Providers, Rules};
use trueup_value::Str;

use crate::pacing::Pacer;
use crate::slots::{Slot, Slots};

/// For the reads in flight to end, and a cloud's allowance to fill up again.
const PAUSE_BEFORE_REREADING: Duration = Duration::from_secs(1);

pub struct Session<'a> {
    pub program: &'a dyn Program,
    pub providers: &'a dyn Providers,
    pub observer: &'a dyn Observer,
    /// `None` gives OpenTofu's behaviour. An apply needs the rules that its plan was made with.
    pub rules: Option<&'a dyn Rules>,
    /// How many instances may be calling their providers at once.
    pub parallelism: usize,
    /// What a plan may raise that to, as long as its refreshes are answered promptly.
    pub refresh_parallelism: usize,
    pub interrupt: Interrupt,
}

/// Once raised, nothing new starts, and the calls in flight are asked to stop.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<watch::Sender<bool>>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        // The sender lives in `self`, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }

    /// The result of `work`, unless the interrupt comes first.
    pub(crate) async fn unless_raised<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Halted> {
        tokio::select! {
            biased;
            () = self.raised() => Err(Halted),
            result = work => Ok(result),
        }
    }
}

/// One phase of a session: its limit on parallel work, and the problems found in it.
pub(crate) struct Phase<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) slots: Slots,
    pacer: RefCell<Pacer>,
    /// For the calls that never run wider than `parallelism`.
    narrow_turns: Semaphore,
    problems: RefCell<Diagnostics>,
    /// The spelling of each provider that the state names.
    spellings: HashMap<ProviderSource, ProviderSource>,
}

impl<'a> Phase<'a> {
    /// Refreshes may raise the limit as far as `widest`.
    pub(crate) fn new(session: &'a Session<'a>, state: &State, widest: usize) -> Self {
        let limit = session.parallelism.clamp(1, Semaphore::MAX_PERMITS);
        // Collecting would reserve room for every instance, and there are few providers.
        let mut spellings = HashMap::new();
        for source in state.instances.values().map(|instance| &instance.provider.source) {
            spellings.insert(source.clone(), source.clone());
        }
        Self {
            session,
            slots: Slots::new(limit),
            pacer: Pacer::new(limit..=widest.max(limit)).into(),
            narrow_turns: Semaphore::new(limit),
            problems: RefCell::default(),
            spellings,
        }
    }

    pub(crate) async fn slot(&self, urgency: u64) -> Result<Slot, Halted> {
        let slot = self.slots.take(urgency).await;
        if self.session.interrupt.is_raised() { Err(Halted) } else { Ok(slot) }
    }

    pub(crate) async fn narrow_turn(&self) -> Result<SemaphorePermit<'_>, Halted> {
        let turn = self.narrow_turns.acquire().await.map_err(|_| Halted)?;
        if self.session.interrupt.is_raised() { Err(Halted) } else { Ok(turn) }
    }

    /// Makes a refresh, whose time sets the limit. A wider limit must not fail a plan, so one that
    /// fails in a crowd is made again at the narrow one.
    pub(crate) async fn paced<T>(
        &self,
        type_name: &Str,
        read: impl AsyncFn() -> Answer<T>,
    ) -> Result<Answer<T>, Halted> {
        let is_wide = || self.slots.taken() > self.session.parallelism.max(1);
        let (era, began, began_wide) = (self.pacer.borrow().era(), Instant::now(), is_wide());
        let (patience, mut reading) = (self.pacer.borrow().patience(type_name), pin!(read()));
        let answer = match timeout(patience.unwrap_or(Duration::MAX), &mut reading).await {
            Ok(answer) => answer,
            Err(_) => {
                self.pacer.borrow_mut().overdue(era);
                self.slots.set_limit(self.pacer.borrow().width());
                reading.await
            }
        };
        let tries_again = answer.reply.is_none() && (began_wide || is_wide());
        if tries_again {
            self.pacer.borrow_mut().failed();
        } else if answer.reply.is_some() {
            self.pacer.borrow_mut().answered(era, type_name, began.elapsed());
        }
        self.slots.set_limit(self.pacer.borrow().width());
        if !tries_again {
            return Ok(answer);
        }
        Box::pin(async {
            self.session
                .interrupt
                .unless_raised(tokio::time::sleep(PAUSE_BEFORE_REREADING))
                .await?;
            let _turn = self.narrow_turn().await?;
            Ok(read().await)
        })
        .await
    }

    /// Keeps the problems, and halts if one is an error.
    pub(crate) fn report(&self, problems: impl Into<Diagnostics>) -> Result<(), Halted> {
        let problems = problems.into();
        let failed = problems.has_errors();
        self.problems.borrow_mut().extend(problems);
        if failed { Err(Halted) } else { Ok(()) }
    }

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

    /// The problems in source order, whatever order the calls happened to end in.
    pub(crate) fn take_problems(&self) -> Diagnostics {
        let mut problems: Vec<Diagnostic> =
            self.problems.take().deduplicated().into_iter().collect();
        problems.sort_by(|a, b| {
            (a.severity, a.span, &a.address).cmp(&(b.severity, b.span, &b.address))
        });
        problems.into_iter().collect()
    }

    /// `address` with its host spelt as in the state, so that the engine which wrote it can go on.
    pub(crate) fn spelt(&self, address: &ProviderAddress) -> ProviderAddress {
        let known = self.spellings.get(&address.source).cloned();
        let source = known.unwrap_or_else(|| self.session.providers.spelling(&address.source));
        ProviderAddress { source, ..address.clone() }
    }
}

/// Asks for each provider configuration once, however many instances wait for it.
pub(crate) struct ProviderTable<T>(RefCell<HashMap<ProviderAddress, Asked<T>>>);

type Asked<T> = Rc<OnceCell<Result<T, Halted>>>;

impl<T: Clone> ProviderTable<T> {
    pub(crate) fn new() -> Self {
        Self(RefCell::default())
    }

    pub(crate) async fn get(
        &self,
        phase: &Phase<'_>,
        address: &ProviderAddress,
        ask: impl AsyncFnOnce() -> Result<T, Diagnostics>,
    ) -> Result<T, Halted> {
        let cell = self.0.borrow_mut().entry(address.clone()).or_default().clone();
        cell.get_or_init(|| async { ask().await.map_err(|problems| phase.halt(problems)) })
            .await
            .clone()
    }

    pub(crate) fn ready(&self) -> Vec<T> {
        self.0.borrow().values().filter_map(|cell| cell.get()?.clone().ok()).collect()
    }
}

/// Runs `work` to its end. If the interrupt comes meanwhile, `stop` runs beside it.
pub(crate) async fn stopping_on_interrupt<T>(
    interrupt: &Interrupt,
    work: impl Future<Output = T>,
    stop: impl AsyncFn(),
) -> T {
    let watch = async {
        interrupt.raised().await;
        // A call that was on its way to the provider does not hear a stop that overtook it.
        loop {
            stop().await;
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    };
    tokio::select! {
        result = work => result,
        never = watch => never,
    }
}
