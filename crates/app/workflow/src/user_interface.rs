//! How the workflow talks to the user. The binary implements this for the terminal.

use std::any::Any;

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Plan;
use trueup_report::Schemas;

#[async_trait(?Send)]
pub trait UserInterface {
    fn show(&self, notice: Notice<'_>);

    async fn show_plan(&self, plan: &Plan, schemas: LazySchemas<'_>) -> Result<(), Diagnostic>;

    /// Runs `work` to its end and shows its progress. `phase` is a word such as `Planning`.
    async fn show_progress(&self, phase: &str, work: LocalBoxFuture<'_, ()>);

    /// Returns the answer without its line ending, or `None` if the input has ended.
    async fn ask(&self, question: Question<'_>) -> Result<Option<String>, Diagnostic>;

    /// While the guard lives, a signal raises the context's interrupt and does not end the process.
    fn defer_signals(&self) -> SignalGuard;
}

pub type SignalGuard = Box<dyn Any>;

/// Provider schemas, which are loaded only if the output format needs them.
pub type LazySchemas<'a> = LocalBoxFuture<'a, Result<Schemas, Diagnostic>>;

pub enum Notice<'a> {
    Line(&'a str),
    Paragraph(&'a str),
    /// The start of a new step, such as "Initializing the backend...".
    Heading(&'a str),
    Success(&'a str),
    Warnings(Diagnostics),
    /// A line for the debug log.
    Debug(&'a str),
    /// A line that a Pulumi program printed.
    ProgramOutput(&'a str),
    /// Taking the state lock has not succeeded at once.
    WaitingForLock,
    /// The run is waiting for provider calls, and the user should be told which.
    WaitingForCalls,
    ProviderInstall(trueup_provider_install::Progress),
    ModuleInstall(trueup_module_install::Progress),
}

pub struct Question<'a> {
    pub title: &'a str,
    pub description: &'a str,
    /// Whether to hide the answer as it is typed.
    pub is_secret: bool,
}

/// Notices about blocking calls to a backend or a key service. They are plain functions because
/// those calls run on other threads, which cannot use the [`UserInterface`].
#[derive(Clone, Copy)]
pub struct BlockingNotices {
    pub show: fn(&str),
    /// Keeps reminding the user that the named service is awaited, until the result is dropped.
    pub waiting_for: fn(&str) -> Box<dyn Any>,
}
