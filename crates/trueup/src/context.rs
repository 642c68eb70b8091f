//! What every command is given.

use std::env;
use std::rc::Rc;

use trueup_diagnostic::Diagnostic;
use trueup_workflow::{EventQueue, Stopwatch, cannot, env_value};

use crate::args::{Arguments, flags};
pub(crate) use crate::exit::{Exit, Outcome};
use crate::log::{Level, Log};
use crate::signals::Signals;
use crate::ui::{Progress, Terminal, Ui};

/// The command line and the terminal, around the workflow's context, to which it dereferences.
pub(crate) struct CommandContext {
    pub(crate) args: Arguments,
    pub(crate) ui: Rc<Ui>,
    pub(crate) progress: Rc<Progress>,
    workflow: trueup_workflow::Context,
}

impl CommandContext {
    /// This also carries out `-chdir`, so that every later relative path starts at the root module.
    pub(crate) fn new(args: Arguments, ui: Rc<Ui>, signals: Signals) -> Result<Self, Diagnostic> {
        let stopwatch = Stopwatch::new(args.is_on(&flags::TIMINGS));
        // The clock starts first, because opening the log can block if that is a named pipe.
        let timeout = args.duration(&flags::TIMEOUT);
        timeout.iter().filter(|it| !it.is_zero()).for_each(|it| signals.stop_after(*it));
        let log = Log::from_environment()?;
        ui.configure(&args, log.writes_to_stderr());
        let options = crate::options::resolve(&args, &log, ui.is_streaming())?;
        timeout?;
        if let Some(dir) = args.value(&flags::CHDIR) {
            env::set_current_dir(dir).map_err(cannot("change to", dir))?;
        }
        let version = env!("CARGO_PKG_VERSION");
        log.write(Level::Info, format_args!("trueup {version} runs {}", args.command));
        let progress = Rc::new(Progress::new(ui.clone(), log.clone()));
        let (interrupt, downloads) = (signals.interrupt.clone(), Default::default());
        let terminal =
            Terminal { ui: ui.clone(), progress: progress.clone(), downloads, log, signals };
        let workflow = trueup_workflow::Context {
            options,
            ui: Rc::new(terminal),
            observer: Rc::new(EventQueue::new(progress.clone(), stopwatch.clone())),
            sources: ui.sources.clone(),
            stopwatch,
            interrupt,
            state: Default::default(),
        };
        Ok(Self { args, ui, progress, workflow })
    }

    /// Whether a wrapper runs trueup, in which case advice on the next command to type is useless.
    pub(crate) fn in_automation(&self) -> bool {
        env_value("TF_IN_AUTOMATION").is_some()
    }
}

impl std::ops::Deref for CommandContext {
    type Target = trueup_workflow::Context;

    fn deref(&self) -> &Self::Target {
        &self.workflow
    }
}
