//! With `-json`, everything that a run has to say is a line of JSON on the standard output.

use trueup_report::Message;

use super::Ui;

impl Ui {
    pub(crate) fn is_streaming(&self) -> bool {
        self.style.get().streaming
    }

    pub(crate) fn emit(&self, messages: impl IntoIterator<Item = Message>) {
        let now = format!("{:.6}", jiff::Timestamp::now());
        self.write(messages.into_iter().map(|it| it.line(&now) + "\n").collect::<String>());
    }
}
