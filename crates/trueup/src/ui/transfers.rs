//! Downloads: a bar for each on a terminal, and elsewhere a line now and then.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use trueup_http::Transfer;
use trueup_provider_install::Progress;
use trueup_report::printable;

use super::Ui;

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct Transfers {
    ui: Rc<Ui>,
    /// By name, each one's bar and when it last had a line.
    running: RefCell<BTreeMap<String, (String, Instant)>>,
}

impl Transfers {
    pub(crate) fn new(ui: &Rc<Ui>) -> Self {
        Self { ui: ui.clone(), running: RefCell::default() }
    }

    pub(crate) fn of_provider(&self, step: Progress) {
        let line = step.to_string();
        match step {
            Progress::Transfer(source, Transfer::Received { .. }) => {
                self.advance(source.short(), line)
            }
            Progress::Installed(source, ..) | Progress::Retrieved(source, ..) => {
                self.finish(&source.short(), &line)
            }
            _ => self.ui.line(&printable(&line)),
        }
    }

    pub(crate) fn of_module(&self, step: trueup_module_install::Progress) {
        use trueup_module_install::Progress;
        let line = step.to_string();
        match step {
            Progress::Transfer(key, Transfer::Received { .. }) => self.advance(key, line),
            Progress::Installed { key, .. } => self.finish(&key, &line),
            _ => self.ui.line(&printable(&line)),
        }
    }

    fn advance(&self, name: String, line: String) {
        let mut running = self.running.borrow_mut();
        let (bar, shown) = running.entry(name).or_insert_with(|| (String::new(), Instant::now()));
        if !self.ui.style.get().live && shown.elapsed() >= PLAIN_LINE_EVERY {
            self.ui.line(&line);
            *shown = Instant::now();
        }
        *bar = line;
        drop(running);
        self.draw();
    }

    fn finish(&self, name: &str, line: &str) {
        self.running.borrow_mut().remove(name);
        self.draw();
        self.ui.line(&printable(line));
    }

    fn draw(&self) {
        if self.ui.style.get().live {
            let bars: Vec<_> = self.running.borrow().values().map(|it| it.0.clone()).collect();
            self.ui.out.set_footer(&bars);
        }
    }
}
