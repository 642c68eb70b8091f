//! The resource monitor: runs the program once, and answers its calls.

mod aliases;
mod calls;
mod declaration;
mod program_output;
mod providers;
mod reads;
mod registration;
mod registry;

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
use trueup_model::{Desired, Halted, InstanceAddress, Output, Planned, ProgramOutcome};
use trueup_pulumi_mapping::{PhysicalName, Properties};

use crate::context::Context;
use crate::host::{Host, Launch, ProcessEvent};
use crate::wire::Server;
pub(crate) use declaration::Declaration;
use program_output::ProgramOutput;
pub(crate) use providers::ProviderRegistry;
use registry::Registry;
pub(crate) use registry::{Dependencies, Resource};

/// A program that has made no call for this long is assumed to be waiting for the engine.
const IDLE_TIME: Duration = Duration::from_secs(3);
/// A program that is still using the CPU gets this long instead, in case the machine is slow.
const BUSY_ALLOWANCE: Duration = Duration::from_secs(30);
/// How long a stopped program may go on logging, and then how long it has to exit.
const SHUTDOWN_DELAY: Duration = Duration::from_millis(300);

/// Receives each managed resource that the program registers. A preview plans the resource, and an
/// apply waits until the engine has made its change.
#[async_trait(?Send)]
pub(crate) trait RegistrationSink {
    async fn submit(&self, registration: Registration) -> Result<Planned, Halted>;
}

/// A managed resource, translated into the engine's terms.
pub(crate) struct Registration {
    pub(crate) desired: Desired,
    /// The instances that the resource depends on directly.
    pub(crate) after: Vec<InstanceAddress>,
    /// The address that the state has for the resource, if it is found through an alias.
    pub(crate) former: Option<InstanceAddress>,
    pub(crate) name: PhysicalName,
}

/// The state of one run of the program.
pub(crate) struct Monitor {
    pub(crate) context: Rc<Context>,
    pub(crate) is_preview: bool,
    pub(crate) providers: ProviderRegistry,
    pub(crate) registry: Registry,
    output: ProgramOutput,
    problems: RefCell<Diagnostics>,
    stack_outputs: RefCell<Option<Properties>>,
    /// True if the SDK is one that signals the end of the program, and it has not done so yet.
    expects_shutdown_signal: Cell<bool>,
    /// True once the program has been given an output that is not known yet.
    has_given_unknowns: Cell<bool>,
    stopped: watch::Sender<bool>,
    last_activity: Cell<Instant>,
    /// The number of reads and function calls in progress. They go straight to providers, so the
    /// engine does not know that the program is waiting for them.
    lookups: Cell<usize>,
    process_id: Cell<Option<u32>>,
}

impl Monitor {
    pub(crate) fn new(context: Rc<Context>, is_preview: bool) -> Self {
        Self {
            providers: ProviderRegistry::new(context.clone()),
            output: ProgramOutput::new(&context),
            context,
            is_preview,
            registry: Registry::default(),
            problems: RefCell::default(),
            stack_outputs: RefCell::default(),
            expects_shutdown_signal: Cell::new(false),
            has_given_unknowns: Cell::new(false),
            stopped: watch::Sender::new(false),
            last_activity: Cell::new(Instant::now()),
            lookups: Cell::new(0),
            process_id: Cell::new(None),
        }
    }

    /// Runs the program, and returns whether it ran to its end. No process is left running either
    /// way.
    pub(crate) async fn run(&self, sink: &dyn RegistrationSink) -> bool {
        let ran = self.serve(sink).await;
        self.process_id.set(None);
        ran.unwrap_or_else(|problem| {
            self.report(problem);
            false
        })
    }

    async fn serve(&self, sink: &dyn RegistrationSink) -> Result<bool, Diagnostic> {
        let Context { stack, config, host, .. } = &*self.context;
        let mut server = Server::bind().map_err(|error| {
            let detail = format!("There is no socket for it: {error}.");
            Diagnostic::error("Cannot start the program", detail).hint("Check TMPDIR.")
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
            sleep(SHUTDOWN_DELAY).await;
        });
        loop {
            tokio::select! {
                biased;
                () = &mut ending => break,
                Some(()) = pending.next() => {}
                Some(call) = server.next() => pending.push(self.answer(call, sink)),
                event = process.next() => match event {
                    ProcessEvent::Output(line) => self.output.print(&line),
                    ProcessEvent::Error(line) => self.output.buffer_stderr(line),
                    ProcessEvent::Exit(_) if self.is_stopped() => return Ok(false),
                    ProcessEvent::Exit(status) => return self.check_exit(status, pending.len()).map(|()| true),
                },
            }
        }
        // The SDK now complains about the failed calls. That is not the cause, so it is not shown.
        pending.clear();
        server.refuse_all();
        let exit = async { while !matches!(process.next().await, ProcessEvent::Exit(_)) {} };
        let _ = timeout(SHUTDOWN_DELAY, exit).await;
        Ok(false)
    }

    /// Fails unless the program exited successfully and had finished. After an early exit, the
    /// resources that it had not yet declared would otherwise be deleted.
    fn check_exit(&self, status: Option<ExitStatus>, unanswered: usize) -> Result<(), Diagnostic> {
        let is_complete = unanswered == 0
            && !self.expects_shutdown_signal.get()
            && self.stack_outputs.borrow().is_some();
        let how = match status {
            Some(status) if status.success() && is_complete => {
                self.output.flush_stderr();
                return Ok(());
            }
            Some(status) if status.success() => "before it had declared all of its stack".into(),
            status => status.map_or("for an unknown reason".into(), |it| format!("with {it}")),
        };
        let missing =
            Host::missing_sdk(&self.context.stack.project, status.and_then(|it| it.code()));
        Err(missing.filter(|_| self.registry.is_empty()).unwrap_or_else(|| {
            let detail = format!("The program ended {how}.\n{}", self.output.take_stderr());
            Diagnostic::error("The program failed", detail.trim_end())
        }))
    }

    /// Ends the program. Its calls fail from now on.
    pub(crate) fn stop(&self) {
        self.stopped.send_replace(true);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        *self.stopped.borrow()
    }

    /// Returns once [`Self::stop`] has been called.
    pub(crate) async fn stopping(&self) {
        let _ = self.stopped.subscribe().wait_for(|stopped| *stopped).await;
    }

    /// Records problems. An error stops an apply, but a preview continues, to find further errors.
    pub(crate) fn report(&self, problems: impl Into<Diagnostics>) -> Halted {
        let problems = problems.into();
        if problems.has_errors() && !self.is_preview {
            self.stop();
        }
        self.problems.borrow_mut().extend(problems);
        Halted
    }

    /// Records a warning in the preview only. The apply runs the same program, and would repeat it.
    pub(crate) fn warn_once(&self, warning: Diagnostic) {
        self.problems.borrow_mut().extend(self.is_preview.then_some(warning));
    }

    /// Records that the program has made a call or got a reply, so it may have more to declare.
    pub(crate) fn record_activity(&self) {
        self.last_activity.set(Instant::now());
    }

    /// Returns once the program appears to be doing nothing but waiting for a reply.
    pub(crate) async fn stalled(&self) {
        loop {
            sleep_until(self.last_activity.get() + IDLE_TIME).await;
            let idle = self.last_activity.get().elapsed();
            let is_busy =
                idle < BUSY_ALLOWANCE && self.process_id.get().is_some_and(trueup_os::is_busy);
            if idle >= IDLE_TIME && self.lookups.get() == 0 && !is_busy {
                return;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// The outcome of a destroy, which removes the stack's outputs unless it is targeted.
    pub(crate) fn destroy_outcome(&self) -> ProgramOutcome {
        if self.context.is_targeted() { self.outcome(false) } else { ProgramOutcome::default() }
    }

    /// Takes the run's diagnostics and the stack's outputs. The recorded outputs are left as they
    /// are unless the program `ended` without an error.
    pub(crate) fn outcome(&self, ended: bool) -> ProgramOutcome {
        let (context, diagnostics) = (&self.context, self.problems.take());
        let declared = self.stack_outputs.take().filter(|_| ended && !diagnostics.has_errors());
        let Some(declared) = declared else {
            let untouched_outputs = context.prior_state.outputs.keys().cloned().collect();
            return ProgramOutcome { untouched_outputs, diagnostics, ..ProgramOutcome::default() };
        };
        let (mut outputs, mut untouched_outputs) = (BTreeMap::new(), Vec::new());
        for (name, property) in declared {
            if property.has_unknown() && context.is_targeted() && !self.is_preview {
                untouched_outputs.push(name.into());
            } else {
                let output =
                    Output { value: property.to_value(), sensitive: property.has_secret() };
                outputs.insert(name.into(), output);
            }
        }
        ProgramOutcome { outputs, untouched_outputs, diagnostics, ..ProgramOutcome::default() }
    }
}
