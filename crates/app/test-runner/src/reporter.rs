//! The results of a test suite, and the trait through which they reach the user.

use trueup_config::{TestFile, TestRun};
use trueup_diagnostic::Diagnostics;
use trueup_model::ObjectAddress;
use trueup_report::{Color, Message};
use trueup_test_files::Status;

pub trait TestReporter {
    fn begin(&self, files: &[&TestFile]);

    /// Called when all runs of a file have ended, and before their objects are destroyed.
    fn file(&self, file: &TestFile, status: Status, verdicts: Vec<Verdict>);

    /// Reports problems with destroying or saving what `run` applied.
    fn problems(&self, file: &TestFile, run: &TestRun, problems: Diagnostics);

    fn still_running(&self, file: &TestFile, run: &TestRun);

    fn leftovers(&self, file: &TestFile, run: &TestRun, left: &Leftovers);

    /// Called last, with the status of every run.
    fn conclude(&self, statuses: &[Status]);
}

/// How to render the plan or state of each run for `-verbose`.
#[derive(Clone, Copy)]
pub enum VerboseFormat {
    Text(Color),
    Json,
}

/// How one run came out.
pub struct Verdict {
    pub status: Status,
    pub problems: Diagnostics,
    /// Its plan or state, with `-verbose`.
    pub shown: Option<Shown>,
}

pub enum Shown {
    Text(String),
    Message(Message),
}

/// What one state still holds when its file is over.
pub struct Leftovers {
    pub objects: Vec<ObjectAddress>,
    /// Creates whose outcome is not known.
    pub in_flight: Vec<ObjectAddress>,
    pub saved_as: Option<String>,
    /// A second interrupt came before its destroy had ended.
    pub was_stopped: bool,
}

impl Verdict {
    pub(crate) fn of(status: Status, problems: Diagnostics) -> Self {
        Self { status, problems, shown: None }
    }
}
