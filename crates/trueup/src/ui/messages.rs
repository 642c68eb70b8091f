//! With `-json`, everything that a run has to say is a line of JSON on the standard output.

use trueup_report::Message;
use trueup_report::timings::Timings;

use super::Ui;

impl Ui {
    pub(crate) fn is_streaming(&self) -> bool {
        self.style.get().streaming
    }

    pub(crate) fn emit(&self, messages: impl IntoIterator<Item = Message>) {
        let now = now();
        self.write(messages.into_iter().map(|it| it.line(&now) + "\n").collect::<String>());
    }

    /// Where `-json` prints one document, the standard output stays that document.
    pub(crate) fn show_timings(&self, timings: &Timings, as_json: bool) {
        self.out.set_footer(&[]);
        if self.is_streaming() {
            self.emit([Message::timings(timings)]);
        } else if as_json {
            self.err.write((Message::timings(timings).line(&now()) + "\n").as_bytes());
        } else {
            self.complain(&timings.text(self.color_of(&self.err)));
        }
    }
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
