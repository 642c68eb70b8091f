//! Asks questions, which are answered on the standard input whether or not that is a terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use tokio::sync::oneshot;
use trueup_diagnostic::Diagnostic;
use trueup_workflow::Question;

use super::Ui;
use crate::signals::Signals;

/// How long to wait for an answer from a pipe. A program that pipes in an answer does so at once,
/// while a pipe that nobody writes to would block forever.
const PIPE_TIMEOUT: Duration = Duration::from_secs(60);

impl Ui {
    /// Returns the answer without its line ending, or `None` at the end of the input.
    pub(crate) async fn ask(
        &self,
        question: Question<'_>,
        signals: &Signals,
    ) -> Result<Option<String>, Diagnostic> {
        let _listening = signals.listen();
        let _hidden = question.is_secret.then(trueup_os::HiddenInput::begin);
        let description = trueup_report::printable(question.description);
        let about: String = description.lines().map(|line| format!("  {line}\n")).collect();
        let gap = if about.is_empty() { "" } else { "\n" };
        let (title, request) = (self.bold(question.title), self.bold("Enter a value:"));
        self.write(format!("{title}\n{about}{gap}  {request} "));
        let (answer, answered) = oneshot::channel();
        // A blocking read cannot be cancelled, so after an interrupt this thread is simply
        // abandoned.
        std::thread::spawn(move || _ = answer.send(io::stdin().lines().next().transpose()));
        let line = tokio::select! {
            Ok(line) = answered => line,
            () = tokio::time::sleep(PIPE_TIMEOUT), if !io::stdin().is_terminal() => {
                let detail = "The input is not a terminal, and no answer came in a minute.";
                return Err(Diagnostic::error("No answer", detail)
                    .hint("Where nobody can answer, use -var, and -auto-approve or a saved plan."));
            }
            () = signals.interrupt.raised() => {
                return Err(Diagnostic::error("Operation cancelled", "Nothing was changed."));
            }
        };
        self.write("\n");
        // PowerShell puts a byte-order mark before the text that it pipes.
        line.map(|line| line.map(|text| text.trim_start_matches('\u{feff}').into()))
            .map_err(|error| Diagnostic::error("Cannot read the answer", format!("{error}.")))
    }
}
