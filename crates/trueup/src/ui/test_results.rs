//! Prints test results in OpenTofu's text or JSON format.

use trueup_config::{TestDialect, TestFile, TestRun};
use trueup_diagnostic::Diagnostics;
use trueup_report::{Message, TestTally, printable};
use trueup_test_files::Status;
use trueup_test_runner::{
    FileResult, LeftoverObjects, RunResult, SuiteResult, TestReporter, VerboseOutput,
};

use super::Ui;

pub(crate) struct TestPrinter<'a>(pub &'a Ui);

impl TestReporter for TestPrinter<'_> {
    fn begin(&self, files: &[&TestFile]) {
        if self.0.is_streaming() {
            let files =
                files.iter().map(|it| (&*it.path, it.runs.iter().map(|run| &*run.name).collect()));
            self.0.emit([Message::test_abstract(&files.collect::<Vec<_>>())]);
        }
    }

    fn file(&self, file: &TestFile, result: &FileResult) {
        self.status(&printable(&file.path), file, None, result.status);
        for (run, result) in file.runs.iter().zip(&result.runs) {
            let RunResult { status, problems, verbose_output, .. } = result;
            let noun = if self.0.is_streaming() { "" } else { "run " };
            self.status(&format!("  {noun}\"{}\"", run.name), file, Some(&run.name), *status);
            match verbose_output {
                Some(VerboseOutput::Text(text)) => self.0.paragraph(text),
                Some(VerboseOutput::Message(it)) => {
                    self.0.emit([it.clone().of_test(&file.path, Some(&run.name))])
                }
                None => {}
            }
            self.problems(file, run, problems.clone());
        }
        self.diagnostics(file, None, result.problems.clone());
        if let Some(note) = dialect_note(file, result) {
            self.0.line(&printable(&format!("  {} {note}", file.path)));
        }
    }

    fn problems(&self, file: &TestFile, run: &TestRun, problems: Diagnostics) {
        self.diagnostics(file, Some(&run.name), problems);
    }

    fn still_running(&self, file: &TestFile, run: &TestRun) {
        self.0.line(&printable(&format!("Still working on {}/{}...", file.path, run.name)));
    }

    fn leftovers(&self, file: &TestFile, run: &TestRun, left: &LeftoverObjects) {
        let LeftoverObjects { objects, in_flight, saved_as, was_stopped } = left;
        let saved = saved_as.as_ref().map(|path| format!(" Their state is in {path}."));
        let text = format!(
            "trueup left the following resources after {}/{}, and they must be destroyed by hand.{}",
            file.path,
            run.name,
            saved.unwrap_or_default()
        );
        if !self.0.is_streaming() {
            let perhaps = in_flight.iter().map(|it| format!("\n  - {it} (was being created)"));
            let list: String =
                objects.iter().map(|it| format!("\n  - {it}")).chain(perhaps).collect();
            return self.0.error_paragraph(&printable(&(text + &list)));
        }
        let message = match was_stopped {
            true => Message::test_interrupt(
                &text,
                run.module.as_ref().map(|_| &*run.name),
                objects,
                in_flight,
            ),
            false => Message::test_cleanup(&text, &[&objects[..], in_flight].concat()),
        };
        self.0.emit([message.of_test(&file.path, Some(&run.name))]);
    }

    fn conclude(&self, result: &SuiteResult) {
        let runs = || result.files.iter().flat_map(|(_, file)| &file.runs);
        let count = |status| runs().filter(|it| it.status == status).count();
        let [passed, failed, errored, skipped] =
            [Status::Pass, Status::Fail, Status::Error, Status::Skip].map(count);
        let status = result.status;
        let word =
            if status == Status::Pass { self.0.green("Success!") } else { self.0.red("Failure!") };
        let rest = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        let text = format!("{word} {passed} passed, {} failed{rest}.", failed + errored);
        let tally = TestTally { passed, failed, errored, skipped };
        self.print(&format!("\n{text}"), Message::test_summary(&text, status.name(), tally));
    }
}

impl TestPrinter<'_> {
    fn diagnostics(&self, file: &TestFile, run: Option<&str>, problems: Diagnostics) {
        let ui = self.0;
        if ui.is_streaming() {
            let messages = problems.iter().map(|it| Message::diagnostic(it, &ui.sources));
            return ui.emit(messages.map(|it| it.of_test(&file.path, run)));
        }
        if problems.has_errors() { ui.show_errors(problems) } else { ui.show_warnings(problems) }
    }

    fn status(&self, subject: &str, file: &TestFile, run: Option<&str>, status: Status) {
        let word = match status {
            Status::Skip => status.name().into(),
            Status::Pass => self.0.green(status.name()),
            Status::Fail | Status::Error => self.0.red(Status::Fail.name()),
        };
        let text = format!("{subject}... {word}");
        self.print(&text, Message::test_status(&text, &file.path, run, status.name()));
    }

    fn print(&self, text: &str, message: Message) {
        if self.0.is_streaming() { self.0.emit([message]) } else { self.0.line(text) }
    }
}

/// Says which engine a file followed, if it could have followed either and that may be a surprise.
fn dialect_note(file: &TestFile, result: &FileResult) -> Option<&'static str> {
    match (result.dialect, result.untried) {
        (TestDialect::Terraform, _) if file.dialects.len() > 1 => {
            Some("ran with Terraform's behaviour, because it would not pass with OpenTofu's.")
        }
        (TestDialect::OpenTofu, Some(_)) if result.status != Status::Pass => Some(
            "ran with OpenTofu's behaviour. Trying Terraform's would have repeated real changes. If the file was written for Terraform, add the block test {} to it.",
        ),
        _ => None,
    }
}
