//! The terminal: text, diagnostics, prompts and progress. With `-json`, the commands that stream
//! write all of these as lines of JSON on the standard output.

mod progress;
mod prompt;
mod stream;
mod terminal;
mod test_results;
mod waiting;

use std::cell::Cell;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_model::state::State;
use trueup_report::timings::Timings;
use trueup_report::{
    Color, Message, compact_warnings, consolidate_warnings, diagnostic_text, outputs_text,
    printable,
};

use crate::args::{Arguments, flags};
use crate::exit::{Exit, Outcome};
use crate::output::{STDERR, STDOUT};
pub(crate) use progress::Progress;
use stream::Stream;
pub(crate) use terminal::Terminal;
pub(crate) use test_results::TestPrinter;
pub(crate) use waiting::BLOCKING_NOTICES;

/// With `-json`, these commands write a line of JSON for each event. The others print one document.
const STREAMING_COMMANDS: [&str; 6] = ["init", "plan", "apply", "destroy", "refresh", "test"];

pub(crate) struct Ui {
    /// The files that diagnostics point into.
    pub(crate) sources: Sources,
    out: Stream,
    err: Stream,
    style: Cell<Style>,
}

#[derive(Clone, Copy, Default)]
struct Style {
    /// Whether terminal escape sequences may be used.
    escapes: bool,
    /// Whether progress is shown as lines that are redrawn in place.
    live: bool,
    /// Whether all output is written as lines of JSON.
    streaming: bool,
    /// Whether the command is `init`, whose JSON lines have a type of their own.
    initializing: bool,
    /// The output is one document for a program to read, so no notice may be mixed into it.
    prints_document: bool,
    shows_progress: bool,
    compact_warnings: bool,
    consolidate_warnings: bool,
}

impl Ui {
    pub(crate) fn new() -> Self {
        Self {
            sources: Sources::default(),
            out: Stream::new(STDOUT.clone()),
            err: Stream::new(STDERR.clone()),
            style: Cell::default(),
        }
    }

    /// Sets the output style from the flags. The live display is off if a log is written to the
    /// standard error, since the two would overwrite each other.
    pub(crate) fn configure(&self, args: &Arguments, log_on_stderr: bool) {
        let name = args.command;
        let streaming = args.is_on(&flags::STREAM) && STREAMING_COMMANDS.contains(&name);
        let escapes = !streaming
            && !args.is_on(&flags::NO_COLOR)
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let has_progress = args.accepts(&flags::CONCISE);
        self.style.set(Style {
            escapes,
            streaming,
            initializing: name == "init",
            prints_document: !streaming && (args.is_on(&flags::JSON) || name == "graph"),
            shows_progress: has_progress && (streaming || !args.is_on(&flags::CONCISE)),
            live: escapes && self.out.is_terminal && !log_on_stderr,
            compact_warnings: args.is_on(&flags::COMPACT_WARNINGS),
            consolidate_warnings: args.is_on(&flags::CONSOLIDATE_WARNINGS),
        });
        self.emit(streaming.then(|| Message::version(env!("CARGO_PKG_VERSION"))));
    }

    pub(crate) fn color(&self) -> Color {
        self.color_of(&self.out)
    }

    fn color_of(&self, stream: &Stream) -> Color {
        (self.style.get().escapes && stream.is_terminal).into()
    }

    pub(crate) fn bold(&self, text: &str) -> String {
        self.painted("1", text)
    }

    pub(crate) fn green(&self, text: &str) -> String {
        self.painted("1;32", text)
    }

    pub(crate) fn red(&self, text: &str) -> String {
        self.painted("1;31", text)
    }

    fn painted(&self, code: &str, text: &str) -> String {
        match self.color() {
            Color::On => format!("\x1b[{code}m{text}\x1b[0m"),
            Color::Off => text.into(),
        }
    }

    /// Writes exactly these bytes to the standard output.
    pub(crate) fn write(&self, bytes: impl AsRef<[u8]>) {
        self.out.write(bytes.as_ref());
    }

    /// Writes text that comes from the user. Control characters are escaped on a terminal, and kept
    /// in a pipe.
    pub(crate) fn raw(&self, text: impl AsRef<[u8]>) {
        match self.out.is_terminal {
            true => self.write(&*printable(&String::from_utf8_lossy(text.as_ref()))),
            false => self.write(text),
        }
    }

    /// Writes text followed by exactly one line break.
    pub(crate) fn line(&self, text: &str) {
        if self.is_streaming() {
            let message =
                if self.style.get().initializing { Message::output } else { Message::log };
            return self.emit([message(text)]);
        }
        self.write(format!("{}\n", text.trim_end_matches('\n')));
    }

    /// Writes text after one empty line.
    pub(crate) fn paragraph(&self, text: &str) {
        self.line(&format!("\n{}", text.trim_start_matches('\n')));
    }

    /// Writes text after one empty line, on the standard error.
    pub(crate) fn error_paragraph(&self, text: &str) {
        self.err.write(format!("\n{text}\n").as_bytes());
    }

    /// Shows warnings as part of the normal output.
    pub(crate) fn show_warnings(&self, warnings: Diagnostics) {
        self.show(&self.out, &warnings.deduplicated());
    }

    pub(crate) fn show_errors(&self, problems: Diagnostics) {
        self.show(&self.err, &problems.deduplicated());
    }

    pub(crate) fn show_outputs(&self, State { outputs, .. }: &State) {
        if self.is_streaming() {
            self.emit([Message::outputs(outputs)]);
        } else if !outputs.is_empty() {
            self.paragraph(&self.green("Outputs:"));
            self.paragraph(&outputs_text(outputs));
        }
    }

    pub(crate) fn is_streaming(&self) -> bool {
        self.style.get().streaming
    }

    pub(crate) fn emit(&self, messages: impl IntoIterator<Item = Message>) {
        let now = now();
        self.write(messages.into_iter().map(|it| it.line(&now) + "\n").collect::<String>());
    }

    /// Unless the command streams JSON, timings go to the standard error, so that they do not
    /// corrupt a JSON document on the standard output.
    pub(crate) fn show_timings(&self, timings: &Timings, as_json: bool) {
        self.out.set_footer(&[]);
        if self.is_streaming() {
            self.emit([Message::timings(timings)]);
        } else if as_json {
            self.err.write((Message::timings(timings).line(&now()) + "\n").as_bytes());
        } else {
            self.error_paragraph(&timings.text(self.color_of(&self.err)));
        }
    }

    fn show(&self, stream: &Stream, problems: &Diagnostics) {
        if self.is_streaming() {
            return self.emit(problems.iter().map(|it| Message::diagnostic(it, &self.sources)));
        }
        let (style, color) = (self.style.get(), self.color_of(stream));
        let shown = match style.consolidate_warnings {
            true => consolidate_warnings(problems),
            false => problems.to_vec(),
        };
        let texts = if style.compact_warnings && !problems.has_errors() && !shown.is_empty() {
            vec![compact_warnings(problems, &self.sources, color)]
        } else {
            shown.iter().map(|problem| diagnostic_text(problem, &self.sources, color)).collect()
        };
        self.out.set_footer(&[]);
        for text in texts {
            stream.write(format!("\n{}\n", text.trim_matches('\n')).as_bytes());
        }
    }

    /// Shows the pending warnings in `problems` and any errors, and returns the exit code.
    pub(crate) fn finish(&self, outcome: Outcome, mut problems: Diagnostics) -> Exit {
        let outcome = outcome.and_then(|exit| match self.out.take_failure() {
            Some(error) => {
                self.style.set(Style { streaming: false, ..self.style.get() });
                Err(Diagnostic::error("Cannot write the output", format!("{error}.")).into())
            }
            None => Ok(exit),
        });
        let exit = *outcome.as_ref().unwrap_or(&Exit::Failure);
        problems.extend(outcome.err().unwrap_or_default());
        self.show_errors(problems);
        exit
    }
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
