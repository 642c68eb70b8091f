//! One run of the program, and the answers to its calls.

mod aliases;
mod bystanders;
mod calls;
mod declaration;
mod providers;
mod reads;
mod registry;
mod resources;
mod submission;
mod transcript;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{Desired, Halted, InstanceAddress, Outcome, Output, Planned};
use trueup_pulumi_mapping::{Name, Properties};

use crate::context::Context;
use crate::host::{Heard, Host, Launch};
use crate::wire::Server;
pub(crate) use bystanders::Bystanders;
pub(crate) use declaration::Declaration;
pub(crate) use providers::ProviderBook;
pub(crate) use reads::{Failure, Lookup};
use registry::Registry;
pub(crate) use registry::{Needs, Resource};
pub(crate) use resources::no_mapping;
use transcript::Transcript;

/// A program that has been quiet for this long is waiting for the engine.
const QUIET: Duration = Duration::from_secs(3);
/// One that is computing gets this much longer, in case the machine is just slow.
const BUSY_ALLOWANCE: Duration = Duration::from_secs(30);
/// How long a program that has logged an error may go on to say more.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Where resources go: to the planner, or to the apply.
#[async_trait(?Send)]
pub(crate) trait Desk {
    async fn submit(&self, submission: Submission) -> Result<Planned, Halted>;
}

pub(crate) struct Submission {
    pub(crate) desired: Desired,
    /// The instances that it depends on directly.
    pub(crate) after: Vec<InstanceAddress>,
    /// Where the state has it, by one of its aliases.
    pub(crate) former: Option<InstanceAddress>,
    pub(crate) name: Name,
}

pub(crate) struct Monitor {
    pub(crate) context: Rc<Context>,
    pub(crate) is_preview: bool,
    pub(crate) providers: ProviderBook,
    pub(crate) registry: Registry,
    transcript: Transcript,
    problems: RefCell<Diagnostics>,
    stack_outputs: RefCell<Option<Properties>>,
    /// The SDK is of a kind that says when the program has ended, and has not said so yet.
    owes_farewell: Cell<bool>,
    /// Some output that the program was given is not known yet.
    has_given_unknowns: Cell<bool>,
    stopped: watch::Sender<bool>,
    last_heard: Cell<Instant>,
    /// Calls to providers that are made for the program, outside the engine.
    lookups: Cell<usize>,
    process_id: Cell<Option<u32>>,
}

impl Monitor {
    pub(crate) fn new(context: Rc<Context>, is_preview: bool) -> Self {
        Self {
            providers: ProviderBook::new(context.clone()),
            transcript: Transcript::new(&context),
            context,
            is_preview,
            registry: Registry::default(),
            problems: RefCell::default(),
            stack_outputs: RefCell::default(),
            owes_farewell: Cell::new(false),
            has_given_unknowns: Cell::new(false),
            stopped: watch::Sender::new(false),
            last_heard: Cell::new(Instant::now()),
            lookups: Cell::new(0),
            process_id: Cell::new(None),
        }
    }

    /// Returns whether the program ran to its end. No process is left either way.
    pub(crate) async fn run(&self, desk: &dyn Desk) -> bool {
        let ran = self.serve(desk).await;
        self.process_id.set(None);
        ran.unwrap_or_else(|problem| {
            self.report(problem);
            false
        })
    }

    async fn serve(&self, desk: &dyn Desk) -> Result<bool, Diagnostic> {
        let Context { stack, config, host, .. } = &*self.context;
        let mut server = Server::bind().map_err(|error| {
            Diagnostic::error(
                "Cannot start the program",
                format!("There is no socket for it: {error}."),
            )
            .hint("Check TMPDIR.")
        })?;
        let launch =
            Launch { stack, config, address: &server.address(), is_preview: self.is_preview };
        let mut process = tokio::select! {
            process = host.launch(&launch) => process?,
            () = self.stopping() => return Ok(false),
        };
        self.process_id.set(process.id());
        let mut pending = FuturesUnordered::new();
        let mut ending = std::pin::pin!(async {
            self.stopping().await;
            sleep(LAST_WORDS).await;
        });
        loop {
            tokio::select! {
                biased;
                () = &mut ending => break,
                Some(()) = pending.next() => {}
                Some(call) = server.next() => pending.push(self.answer(call, desk)),
                heard = process.next() => match heard {
                    Heard::Output(line) => self.transcript.say(&line),
                    Heard::Error(line) => self.transcript.keep(line),
                    Heard::Exit(_) if self.is_stopped() => return Ok(false),
                    Heard::Exit(status) => return self.judge(status, pending.len()).map(|()| true),
                },
            }
        }
        // What the SDK says of the refusals is not the cause, so it is not shown.
        pending.clear();
        server.refuse_all();
        let exit = async { while !matches!(process.next().await, Heard::Exit(_)) {} };
        let _ = timeout(LAST_WORDS, exit).await;
        Ok(false)
    }

    /// What an incomplete program leaves out is not to be deleted, so an early exit is an error.
    fn judge(&self, status: Option<ExitStatus>, unanswered: usize) -> Result<(), Diagnostic> {
        let is_complete =
            unanswered == 0 && !self.owes_farewell.get() && self.stack_outputs.borrow().is_some();
        let how = match status {
            Some(status) if status.success() && is_complete => {
                self.transcript.say_kept();
                return Ok(());
            }
            Some(status) if status.success() => "before it had declared all of its stack".into(),
            status => status.map_or("for an unknown reason".into(), |it| format!("with {it}")),
        };
        let missing =
            Host::missing_sdk(&self.context.stack.project, status.and_then(|it| it.code()));
        Err(missing.filter(|_| self.registry.is_empty()).unwrap_or_else(|| {
            let detail = format!("The program ended {how}.\n{}", self.transcript.take_kept());
            Diagnostic::error("The program failed", detail.trim_end())
        }))
    }

    /// Ends the program, whose calls are refused from now on.
    pub(crate) fn stop(&self) {
        self.stopped.send_replace(true);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        *self.stopped.borrow()
    }

    pub(crate) async fn stopping(&self) {
        let _ = self.stopped.subscribe().wait_for(|stopped| *stopped).await;
    }

    /// A preview goes on after an error, to find the others. An apply does not.
    pub(crate) fn report(&self, problems: impl Into<Diagnostics>) -> Halted {
        let problems = problems.into();
        if problems.has_errors() && !self.is_preview {
            self.stop();
        }
        self.problems.borrow_mut().extend(problems);
        Halted
    }

    /// The apply runs the same program, so its warnings would only repeat those of the preview.
    pub(crate) fn warn_once(&self, warning: Diagnostic) {
        self.problems.borrow_mut().extend(self.is_preview.then_some(warning));
    }

    /// The program has asked or been told something, so it may have more to declare.
    pub(crate) fn note_activity(&self) {
        self.last_heard.set(Instant::now());
    }

    /// Returns once the program seems to do nothing but wait for a reply.
    pub(crate) async fn stalled(&self) {
        loop {
            sleep_until(self.last_heard.get() + QUIET).await;
            let quiet = self.last_heard.get().elapsed();
            let is_busy =
                quiet < BUSY_ALLOWANCE && self.process_id.get().is_some_and(trueup_os::is_busy);
            if quiet >= QUIET && self.lookups.get() == 0 && !is_busy {
                return;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// The stack's outputs count only if the program `ended` well.
    pub(crate) fn outcome(&self, ended: bool) -> Outcome {
        let (context, diagnostics) = (&self.context, self.problems.take());
        let declared = self.stack_outputs.take().filter(|_| ended && !diagnostics.has_errors());
        let Some(declared) = declared else {
            let untouched_outputs = context.recorded.outputs.keys().cloned().collect();
            return Outcome { untouched_outputs, diagnostics, ..Outcome::default() };
        };
        let (mut outputs, mut untouched_outputs) = (BTreeMap::new(), Vec::new());
        for (name, property) in declared {
            if property.has_unknown() && context.is_narrowed() && !self.is_preview {
                untouched_outputs.push(name.into());
            } else {
                let output =
                    Output { value: property.to_value(), sensitive: property.has_secret() };
                outputs.insert(name.into(), output);
            }
        }
        Outcome { outputs, untouched_outputs, diagnostics, ..Outcome::default() }
    }
}
