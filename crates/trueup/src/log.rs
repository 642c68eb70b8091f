//! The log that `TF_LOG` asks for. trueup's own lines hold no values, and those of providers
//! come with the known secrets hidden.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_workflow::{cannot, setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Off,
}

const LEVELS: [(&str, Level); 6] = [
    ("TRACE", Level::Trace),
    ("DEBUG", Level::Debug),
    ("INFO", Level::Info),
    ("WARN", Level::Warn),
    ("ERROR", Level::Error),
    ("OFF", Level::Off),
];

impl Level {
    fn named(name: &str) -> Option<Level> {
        LEVELS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, level)| *level)
    }

    /// Any other word, such as `1`, asks for everything.
    fn of_setting(name: &str) -> Option<Level> {
        Some(Self::named(&setting(name)?.to_string_lossy()).unwrap_or(Level::Trace))
    }

    /// Providers write either JSON, or text with the level in brackets.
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
    file: Option<Arc<File>>,
    /// What the providers' lines tell, whether or not they are written.
    pub(crate) retries: trueup_plugin::Retries,
}

impl Log {
    pub(crate) fn from_environment() -> Result<Self, Diagnostic> {
        let all = Level::of_setting("TF_LOG");
        let level = |name| Level::of_setting(name).or(all).unwrap_or(Level::Off);
        let (core, providers) = (level("TF_LOG_CORE"), level("TF_LOG_PROVIDER"));
        let path = setting("TF_LOG_PATH").filter(|_| core.min(providers) != Level::Off);
        let file = path.map(|path| {
            let file = trueup_os::private_file().create(true).append(true).open(&path);
            file.map(Arc::new).map_err(cannot("write the log", path))
        });
        let as_json =
            setting("TF_LOG").is_some_and(|it| it.as_os_str().eq_ignore_ascii_case("json"));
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
        let (now, level) = (format!("{:.3}", jiff::Timestamp::now()), LEVELS[level as usize].0);
        let line = if self.as_json {
            let (level, message) = (level.to_lowercase(), message.to_string());
            let entry = serde_json::json!({
                "@level": level, "@message": message, "@module": module, "@timestamp": now,
            });
            format!("{entry}\n")
        } else {
            format!("{now} [{level}] {module}: {message}\n")
        };
        // A log that cannot be written is no reason to stop an apply.
        _ = match &self.file {
            Some(file) => (&**file).write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
    }
}
