//! The workflow's user interface, on the terminal.

use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;
use trueup_diagnostic::Diagnostic;
use trueup_model::plan::Plan;
use trueup_report::{Message, plan_text};
use trueup_workflow::{LazySchemas, Notice, Question, SignalGuard, UserInterface};

use super::{Progress, Transfers, Ui};
use crate::log::{Level, Log};
use crate::signals::Signals;

pub(crate) struct Terminal {
    pub(crate) ui: Rc<Ui>,
    pub(crate) progress: Rc<Progress>,
    pub(crate) transfers: Transfers,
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
            Notice::ProgramOutput(line) => self.progress.relay(line),
            Notice::WaitingForLock if ui.style.get().prints_document => {}
            Notice::WaitingForLock => {
                ui.line("Acquiring state lock. This may take a few moments...")
            }
            Notice::WaitingForCalls => self.progress.name_what_is_awaited(),
            Notice::ProviderInstall(step) => self.transfers.of_provider(step),
            Notice::ModuleInstall(step) => self.transfers.of_module(step),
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
