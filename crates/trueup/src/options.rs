//! Resolves the shared flags and environment variables into the workflow's typed options.

use std::env;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueup_config::{TestSearch, VariableArgument};
use trueup_diagnostic::Diagnostic;
use trueup_store::{Backup, LEAST_PERSIST_INTERVAL};
use trueup_workflow::{Options, cannot, env_value};

use crate::args::{Arguments, Flag, boolean, flags};
use crate::log::Log;
use crate::ui::BLOCKING_NOTICES;

/// Must be called before `-chdir` is carried out.
pub(crate) fn resolve(args: &Arguments, log: &Log, streams: bool) -> Result<Options, Diagnostic> {
    let launch_dir = env::current_dir().map_err(cannot("read", "the working directory"))?;
    let data_dir = env_value("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into());
    let cache_dir = cache_dir(&launch_dir).unwrap_or_else(|| data_dir.join("trueup-cache"));
    let input = env::var("TF_INPUT").ok().and_then(|text| boolean(&text));
    let may_ask = args.is_on(&flags::INPUT) && input != Some(false) && !streams;
    let call_timeout = Some(args.duration(&flags::CALL_TIMEOUT)?);
    let applies = matches!(args.command, "apply" | "destroy");
    let plugins = trueup_plugin::Options {
        log: log.for_providers(),
        call_timeout: args.value(&flags::CALL_TIMEOUT).and(call_timeout),
        may_prompt: may_ask && std::io::stdin().is_terminal(),
        retries: log.retries.clone(),
        // Request logging slows providers down a little, which is worth it only during an apply.
        follows_requests: applies,
        ..trueup_plugin::Options::new(cache_dir)
    };
    let variable = |(name, value): (&str, &str)| match name {
        _ if name == flags::VAR.name => Some(VariableArgument::Assignment(value.into())),
        _ if name == flags::VAR_FILE.name => Some(VariableArgument::File(value.into())),
        _ => None,
    };
    let loads_tests = args.accepts(&flags::TEST_DIRECTORY) && !args.is_on(&flags::NO_TESTS);
    let directory = args.value(&flags::TEST_DIRECTORY).unwrap_or(TestSearch::DEFAULT_DIRECTORY);
    let skips_broken = matches!(args.command, "init" | "get");
    // `show -state` is a switch, and `workspace new -state` names a file to copy.
    let names_state = !matches!(args.command, "show" | "workspace new");
    Ok(Options {
        command: args.command,
        launch_dir,
        data_dir,
        plugins,
        may_ask,
        notices: BLOCKING_NOTICES,
        variables: args.given().filter_map(variable).collect(),
        stack: args.value(&flags::STACK).map(Into::into),
        is_new_stack: args.is_on(&flags::NEW_STACK),
        tests: loads_tests.then(|| TestSearch { directory: directory.into(), skips_broken }),
        uses_rules: args.value(&flags::RULES) != Some("off"),
        drift_modes: args.values(&flags::DRIFT).map(Into::into).collect(),
        parallelism: args.number(&flags::PARALLELISM)?.filter(|count| *count > 0),
        state: path(args, &flags::STATE).filter(|_| names_state),
        state_out: path(args, &flags::STATE_OUT),
        backup: backup(args, &flags::BACKUP),
        lock_timeout: args.is_on(&flags::LOCK).then_some(args.duration(&flags::LOCK_TIMEOUT)?),
        persist_interval: if applies { persist_interval()? } else { None },
    })
}

/// As in OpenTofu, a value that is not a whole number of at least 20 seconds is an error.
fn persist_interval() -> Result<Option<Duration>, Diagnostic> {
    const NAME: &str = "TF_STATE_PERSIST_INTERVAL";
    let Some(text) = env::var_os(NAME) else { return Ok(None) };
    let seconds = text.to_str().and_then(|it| it.parse::<u64>().ok());
    // A longer time could overflow the clock.
    let interval = seconds.map(|it| Duration::from_secs(it.min(u32::MAX.into())));
    interval.filter(|it| *it >= LEAST_PERSIST_INTERVAL).map(Some).ok_or_else(|| {
        let least = LEAST_PERSIST_INTERVAL.as_secs();
        let detail = format!("{NAME} must be a whole number of seconds, and is {text:?}.");
        Diagnostic::error("Invalid environment variable value", detail)
            .hint(format!("Set it to {least} or more, or unset it."))
    })
}

pub(crate) fn backup(args: &Arguments, flag: &Flag) -> Backup {
    match args.value(flag) {
        Some("-") => Backup::Off,
        _ => path(args, flag).map_or(Backup::Beside, Backup::At),
    }
}

/// An empty value counts as no value.
fn path(args: &Arguments, flag: &Flag) -> Option<PathBuf> {
    args.value(flag).filter(|path| !path.is_empty()).map(Into::into)
}

fn cache_dir(launch_dir: &Path) -> Option<PathBuf> {
    let shared = || env_value("XDG_CACHE_HOME").or_else(|| Some(env_value("HOME")?.join(".cache")));
    let dir = env_value("TRUEUP_CACHE_DIR").or_else(|| Some(shared()?.join("trueup")))?;
    Some(launch_dir.join(dir))
}
