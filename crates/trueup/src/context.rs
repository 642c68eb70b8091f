//! What every command is given, and what it gives back.

use std::cell::{OnceCell, RefCell};
use std::env;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::args::{Arguments, flags};
use crate::log::{Level, Log};
use crate::signals::Signals;
use crate::timings::Stopwatch;
use crate::ui::Ui;

pub(crate) type Outcome = Result<Exit, Diagnostics>;

/// OpenTofu's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    /// From `plan -detailed-exitcode` if there are changes, from a saved plan that leaves work for
    /// another round, and from `fmt` for any error.
    Attention = 2,
    Unformatted = 3,
    Crash = 11,
    NoCommand = 127,
}

pub(crate) struct Context {
    pub(crate) args: Arguments,
    pub(crate) ui: Rc<Ui>,
    pub(crate) signals: Signals,
    pub(crate) log: Log,
    pub(crate) stopwatch: Stopwatch,
    /// The working directory before `-chdir`.
    pub(crate) launch_dir: PathBuf,
    pub(crate) data_dir: PathBuf,
    pub(crate) cache_dir: PathBuf,
    call_timeout: Option<Duration>,
    pub(crate) workspace: OnceCell<Result<String, Diagnostic>>,
    pub(crate) stack: OnceCell<Result<Option<trueup_pulumi_host::Stack>, Diagnostic>>,
    pub(crate) encryption: RefCell<Option<crate::project::encryption::Evaluated>>,
}

impl Context {
    /// Also carries out `-chdir`, so every later relative path starts from the root module.
    pub(crate) fn new(args: Arguments, ui: Rc<Ui>, signals: Signals) -> Result<Self, Diagnostic> {
        let stopwatch = Stopwatch::new(args.is_on(&flags::TIMINGS));
        let log = Log::from_environment()?;
        ui.configure(&args, log.writes_to_stderr());
        let limit = |flag| args.value(flag).map(|_| args.duration(flag)).transpose();
        let call_timeout = limit(&flags::CALL_TIMEOUT)?;
        if let Some(timeout) = limit(&flags::TIMEOUT)?.filter(|it| !it.is_zero()) {
            signals.stop_after(timeout);
        }
        let launch_dir = env::current_dir().map_err(cannot("read", "the working directory"))?;
        if let Some(dir) = args.value(&flags::CHDIR) {
            env::set_current_dir(dir).map_err(cannot("change to", dir))?;
        }
        let version = env!("CARGO_PKG_VERSION");
        log.write(Level::Info, format_args!("trueup {version} runs {}", args.command.name));
        let data_dir = setting("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into());
        let cache_dir = cache_dir(&launch_dir).unwrap_or_else(|| data_dir.join("trueup-cache"));
        let (workspace, stack, encryption) = Default::default();
        Ok(Self {
            args,
            ui,
            signals,
            log,
            stopwatch,
            launch_dir,
            data_dir,
            cache_dir,
            call_timeout,
            workspace,
            stack,
            encryption,
        })
    }

    pub(crate) fn plugin_options(&self) -> trueup_plugin::Options {
        trueup_plugin::Options {
            log: self.log.for_providers(),
            call_timeout: self.call_timeout,
            may_prompt: self.may_ask_for_values() && std::io::stdin().is_terminal(),
            retries: self.log.retries.clone(),
            // A plan is to cost no more than it must.
            follows_requests: matches!(self.args.command.name, "apply" | "destroy"),
            ..trueup_plugin::Options::new(&self.cache_dir)
        }
    }

    pub(crate) fn may_ask_for_values(&self) -> bool {
        let setting = env::var("TF_INPUT").ok().and_then(|text| crate::args::boolean(&text));
        self.args.is_on(&flags::INPUT) && setting != Some(false) && !self.ui.is_streaming()
    }

    /// Whether a wrapper runs trueup, so that advice on which command to type next is of no use.
    pub(crate) fn in_automation(&self) -> bool {
        setting("TF_IN_AUTOMATION").is_some()
    }
}

/// An environment variable, unless it is empty.
pub(crate) fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn cache_dir(launch_dir: &Path) -> Option<PathBuf> {
    let shared = || setting("XDG_CACHE_HOME").or_else(|| Some(setting("HOME")?.join(".cache")));
    let dir = setting("TRUEUP_CACHE_DIR").or_else(|| Some(shared()?.join("trueup")))?;
    Some(launch_dir.join(dir))
}

pub(crate) fn cannot(
    verb: &'static str,
    path: impl AsRef<Path>,
) -> impl Fn(std::io::Error) -> Diagnostic {
    move |error| {
        let path = path.as_ref().display();
        Diagnostic::error(format!("Cannot {verb} {path}"), format!("{error}."))
            .hint("Check the path and its permissions.")
    }
}
