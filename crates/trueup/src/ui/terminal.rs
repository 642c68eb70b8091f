//! The workflow's user interface, on the terminal.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;
use trueup_diagnostic::Diagnostic;
use trueup_http::Transfer;
use trueup_model::plan::Plan;
use trueup_report::{Message, plan_text, printable};
use trueup_workflow::{LazySchemas, Notice, Question, SignalGuard, UserInterface};

use super::{Progress, Ui};
use crate::log::{Level, Log};
use crate::signals::Signals;

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct Terminal {
    pub(crate) ui: Rc<Ui>,
    pub(crate) progress: Rc<Progress>,
    /// For each running download, by name: its latest bar, and when it last had a plain line.
    pub(crate) downloads: RefCell<BTreeMap<String, (String, Instant)>>,
    pub(crate) log: Log,
    pub(crate) signals: Signals,
}

#[async_trait(?Send)]
impl UserInterface for Terminal {
    fn show(&self, notice: Notice<'_>) {
        let ui = &self.ui;
        match notice {
            Notice::Line(text) => ui.line(text),
            Notice::Paragraph(text) => ui.paragraph(text),
            Notice::Heading(text) => ui.paragraph(&ui.bold(text)),
            Notice::Success(text) => ui.paragraph(&ui.green(text)),
            Notice::Warnings(warnings) => ui.show_warnings(warnings),
            Notice::Debug(text) => self.log.write(Level::Debug, text),
            Notice::ProgramOutput(line) => self.progress.show_program_output(line),
            Notice::WaitingForLock if ui.style.get().prints_document => {}
            Notice::WaitingForLock => {
                ui.line("Acquiring state lock. This may take a few moments...")
            }
            Notice::WaitingForCalls => self.progress.show_calls_in_flight(),
            Notice::ProviderInstall(step) => self.show_provider_step(step),
            Notice::ModuleInstall(step) => self.show_module_step(step),
        }
    }

    async fn show_plan(&self, plan: &Plan, schemas: LazySchemas<'_>) -> Result<(), Diagnostic> {
        match self.ui.is_streaming() {
            true => self.ui.emit(Message::plan(plan)),
            false => self.ui.paragraph(&plan_text(plan, &schemas.await?, self.ui.color())?),
        }
        Ok(())
    }

    async fn show_progress(&self, phase: &str, work: LocalBoxFuture<'_, ()>) {
        self.progress.during(phase, work).await;
    }

    async fn ask(&self, question: Question<'_>) -> Result<Option<String>, Diagnostic> {
        self.ui.ask(question, &self.signals).await
    }

    fn defer_signals(&self) -> SignalGuard {
        Box::new(self.signals.listen())
    }
}

/// Downloads get a progress bar on a terminal, and elsewhere a line now and then.
impl Terminal {
    fn show_provider_step(&self, step: trueup_provider_install::Progress) {
        use trueup_provider_install::Progress;
        let line = step.to_string();
        match step {
            Progress::Transfer(source, Transfer::Received { .. }) => {
                self.advance_download(source.short(), line)
            }
            Progress::Installed(source, ..) | Progress::Retrieved(source, ..) => {
                self.finish_download(&source.short(), &line)
            }
            _ => self.ui.line(&printable(&line)),
        }
    }

    fn show_module_step(&self, step: trueup_module_install::Progress) {
        use trueup_module_install::Progress;
        let line = step.to_string();
        match step {
            Progress::Transfer(key, Transfer::Received { .. }) => self.advance_download(key, line),
            Progress::Installed { key, .. } => self.finish_download(&key, &line),
            _ => self.ui.line(&printable(&line)),
        }
    }

    fn advance_download(&self, name: String, line: String) {
        let mut running = self.downloads.borrow_mut();
        let (bar, shown) = running.entry(name).or_insert_with(|| (String::new(), Instant::now()));
        if !self.ui.style.get().live && shown.elapsed() >= PLAIN_LINE_EVERY {
            self.ui.line(&line);
            *shown = Instant::now();
        }
        *bar = line;
        drop(running);
        self.draw_downloads();
    }

    fn finish_download(&self, name: &str, line: &str) {
        self.downloads.borrow_mut().remove(name);
        self.draw_downloads();
        self.ui.line(&printable(line));
    }

    fn draw_downloads(&self) {
        if self.ui.style.get().live {
            let bars: Vec<_> = self.downloads.borrow().values().map(|it| it.0.clone()).collect();
            self.ui.out.set_footer(&bars);
        }
    }
}
