//! What the caller gives the engine for a plan or an apply.

use std::sync::Arc;

use tokio::sync::watch;
use trueup_model::{Halted, Observer, Program, Providers, Rules};

pub struct Session<'a> {
    pub program: &'a dyn Program,
    pub providers: &'a dyn Providers,
    pub observer: &'a dyn Observer,
    /// With `None`, the engine behaves as OpenTofu does. An apply must be given the rules that its
    /// plan was made with.
    pub rules: Option<&'a dyn Rules>,
    /// How many instances may be calling their providers at once.
    pub parallelism: usize,
    /// How far a plan may raise that limit, for as long as its refreshes are answered promptly.
    pub refresh_parallelism: usize,
    pub interrupt: Interrupt,
}

/// A request to stop, such as Ctrl-C. Once it is raised, the engine starts nothing new, and asks
/// the providers to end the calls in flight.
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
        _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }

    /// Returns the result of `work`, unless the interrupt is raised first.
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
