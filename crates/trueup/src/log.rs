//! The log that `TF_LOG` switches on. trueup's own lines contain no values, and known secrets are
//! removed from providers' lines.

use std::fmt::Display;
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_workflow::{cannot, env_value};

use crate::output::{Output, STDERR};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Off,
}

/// The names of the levels, in the same order.
const NAMES: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"];

impl Level {
    fn named(name: &str) -> Option<Level> {
        let levels = [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error, Self::Off];
        levels.into_iter().find(|level| NAMES[*level as usize].eq_ignore_ascii_case(name))
    }

    /// The level in an environment variable. An unknown value, such as `1`, means `TRACE`.
    fn of_setting(name: &str) -> Option<Level> {
        Some(Self::named(&env_value(name)?.to_string_lossy()).unwrap_or(Level::Trace))
    }

    /// The level of a provider's log line, which is either JSON or text with the level in brackets.
    fn of_line(line: &str) -> Level {
        let between = |start, end| Self::named(line.split_once(start)?.1.split_once(end)?.0);
        between("\"@level\":\"", '"').or_else(|| between("[", ']')).unwrap_or(Level::Debug)
    }
}

#[derive(Clone)]
pub(crate) struct Log {
    core: Level,
    providers: Level,
    as_json: bool,
    file: Option<Arc<Output>>,
    /// The retries seen in providers' logs. They are tracked even if no log is written.
    pub(crate) retries: trueup_plugin::Retries,
}

impl Log {
    pub(crate) fn from_environment() -> Result<Self, Diagnostic> {
        let all = Level::of_setting("TF_LOG");
        let level = |name| Level::of_setting(name).or(all).unwrap_or(Level::Off);
        let (core, providers) = (level("TF_LOG_CORE"), level("TF_LOG_PROVIDER"));
        let path = env_value("TF_LOG_PATH").filter(|_| core.min(providers) != Level::Off);
        let file = path.map(|path| {
            let file = trueup_os::private_file().create(true).append(true).open(&path);
            file.and_then(Output::open).map_err(cannot("write the log", path))
        });
        let as_json =
            env_value("TF_LOG").is_some_and(|it| it.as_os_str().eq_ignore_ascii_case("json"));
        let retries = trueup_plugin::Retries::new(trueup_builtin_rules::log_formats());
        Ok(Self { core, providers, as_json, file: file.transpose()?, retries })
    }

    pub(crate) fn writes_to_stderr(&self) -> bool {
        self.file.is_none() && self.core.min(self.providers) != Level::Off
    }

    pub(crate) fn write(&self, level: Level, message: impl Display) {
        if level >= self.core {
            self.emit(level, "trueup", message);
        }
    }

    pub(crate) fn for_providers(&self) -> Option<trueup_plugin::Log> {
        let log = Some(self.clone()).filter(|log| log.providers != Level::Off)?;
        Some(Arc::new(move |source, line| {
            let level = Level::of_line(line);
            if level >= log.providers {
                log.emit(level, &format!("provider.{}", source.name), line);
            }
        }))
    }

    fn emit(&self, level: Level, module: &str, message: impl Display) {
        let (now, level) = (format!("{:.3}", jiff::Timestamp::now()), NAMES[level as usize]);
        let line = if self.as_json {
            let (level, message) = (level.to_lowercase(), message.to_string());
            let entry = serde_json::json!({
                "@level": level, "@message": message, "@module": module, "@timestamp": now,
            });
            format!("{entry}\n")
        } else {
            format!("{now} [{level}] {module}: {message}\n")
        };
        self.file.as_ref().or(STDERR.as_ref()).inspect(|it| it.write(line.as_bytes()));
    }
}
