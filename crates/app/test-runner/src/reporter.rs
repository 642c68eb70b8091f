//! The results of a test suite, and the trait through which they reach the user.

use trueup_config::{TestDialect, TestFile, TestRun};
use trueup_diagnostic::Diagnostics;
use trueup_model::ObjectAddress;
use trueup_report::{Color, Message};
use trueup_test_files::Status;

pub(crate) const ASSERTION_FAILED: &str = "Test assertion failed";

pub trait TestReporter {
    fn begin(&self, files: &[&TestFile]);

    /// Called when all runs of a file have ended, and before their objects are destroyed.
    fn file(&self, file: &TestFile, result: &FileResult);

    /// Reports problems with destroying or saving what `run` applied.
    fn problems(&self, file: &TestFile, run: &TestRun, problems: Diagnostics);

    fn still_running(&self, file: &TestFile, run: &TestRun);

    fn leftovers(&self, file: &TestFile, run: &TestRun, left: &LeftoverObjects);

    /// Called last.
    fn conclude(&self, result: &SuiteResult);
}

/// How to render the plan or state of each run for `-verbose`.
#[derive(Clone, Copy)]
pub enum VerboseFormat {
    Text(Color),
    Json,
}

pub struct SuiteResult<'a> {
    /// The worst status among the files.
    pub status: Status,
    pub files: Vec<(&'a TestFile, FileResult)>,
}

pub struct FileResult {
    pub status: Status,
    /// The engine whose behaviour gave this result.
    pub dialect: TestDialect,
    /// The other engine, if it might pass the file, but trying it would have repeated side effects.
    pub untried: Option<TestDialect>,
    /// The result of each run, in the order of the file.
    pub runs: Vec<RunResult>,
    /// The problems that belong to no run. Those of the clean-up are added when it has ended.
    pub problems: Diagnostics,
}

/// The result of one `run` block.
pub struct RunResult {
    pub status: Status,
    pub problems: Diagnostics,
    /// The run's plan or state, if `-verbose` was given.
    pub verbose_output: Option<VerboseOutput>,
    /// When the run started, and how long it took.
    pub time: Option<(jiff::Timestamp, jiff::SignedDuration)>,
}

pub enum VerboseOutput {
    Text(String),
    Message(Message),
}

/// The objects that could not be destroyed when a test file ended.
pub struct LeftoverObjects {
    pub objects: Vec<ObjectAddress>,
    /// Objects that were being created when the run stopped, and so may or may not exist.
    pub in_flight: Vec<ObjectAddress>,
    pub saved_as: Option<String>,
    /// Whether a second interrupt stopped the suite before the destroy had ended.
    pub was_stopped: bool,
}

impl RunResult {
    pub(crate) fn of(status: Status, problems: Diagnostics) -> Self {
        Self { status, problems, verbose_output: None, time: None }
    }
}
