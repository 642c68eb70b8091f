//! Questions, answered on standard input whether or not that is a terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use tokio::sync::oneshot;
use trueup_diagnostic::Diagnostic;
use trueup_workflow::Question;

use super::Ui;
use crate::signals::Signals;

/// A program that pipes its answer in is quick, and a pipe that nobody writes to never ends.
const PATIENCE_WITH_A_PIPE: Duration = Duration::from_secs(60);

impl Ui {
    /// The answer without its line end, or `None` at the end of the input.
    pub(crate) async fn ask(
        &self,
        question: Question<'_>,
        signals: &Signals,
    ) -> Result<Option<String>, Diagnostic> {
        let _listening = signals.listen();
        let _hidden = question.is_secret.then(trueup_os::HiddenInput::begin);
        let about: String = trueup_report::printable(question.description)
            .lines()
            .map(|line| format!("  {line}\n"))
            .collect();
        let gap = if about.is_empty() { "" } else { "\n" };
        let (title, request) = (self.bold(question.title), self.bold("Enter a value:"));
        self.write(format!("{title}\n{about}{gap}  {request} "));
        let (answer, answered) = oneshot::channel();
        // A read cannot be cancelled, so an interrupt leaves this thread behind.
        std::thread::spawn(move || _ = answer.send(io::stdin().lines().next().transpose()));
        let line = tokio::select! {
            Ok(line) = answered => line,
            () = tokio::time::sleep(PATIENCE_WITH_A_PIPE), if !io::stdin().is_terminal() => {
                let detail = "The input is not a terminal, and no answer came in a minute.";
                return Err(Diagnostic::error("No answer", detail)
                    .hint("Where nobody can answer, use -var, and -auto-approve or a saved plan."));
            }
            () = signals.interrupt.raised() => {
                return Err(Diagnostic::error("Operation cancelled", "Nothing was changed."));
            }
        };
        self.write("\n");
        // PowerShell starts what it pipes with a byte-order mark.
        line.map(|line| line.map(|text| text.trim_start_matches('\u{feff}').into()))
            .map_err(|error| Diagnostic::error("Cannot read the answer", format!("{error}.")))
    }
}
