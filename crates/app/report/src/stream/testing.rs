//! The messages of `test -json`.

use trueup_diagnostic::counted;
use trueup_model::ObjectAddress;

use super::Message;
use crate::json::{JsonObject, array, object, string};

/// The number of runs with each outcome.
#[derive(Clone, Copy, Default)]
pub struct TestTally {
    pub passed: usize,
    pub failed: usize,
    pub errored: usize,
    pub skipped: usize,
}

impl Message {
    /// Adds the test file, and the run if there is one, that the message belongs to.
    pub fn of_test(self, file: &str, run: Option<&str>) -> Self {
        let place = object().text("@testfile", file).maybe("@testrun", run.map(string));
        Self { members: place.and(self.members), ..self }
    }

    /// Lists the test files that were found, each with the names of its runs.
    pub fn test_abstract(files: &[(&str, Vec<&str>)]) -> Self {
        let runs = counted(files.iter().map(|(_, runs)| runs.len()).sum(), "run block");
        let names = files.iter().map(|(path, runs)| match runs.is_empty() {
            true => (path, "null".into()),
            false => (path, array(runs.iter().map(string))),
        });
        let text = format!("Found {} and {runs}", counted(files.len(), "file"));
        Self::about_tests("test_abstract", text, names.collect::<JsonObject>())
    }

    /// The status of a run, or of the whole file if `run` is `None`.
    pub fn test_status(text: &str, file: &str, run: Option<&str>, status: &str) -> Self {
        let members =
            object().text("path", file).maybe("run", run.map(string)).text("status", status);
        let kind = if run.is_some() { "test_run" } else { "test_file" };
        Self::about_tests(kind, text, members).of_test(file, run)
    }

    /// `json` is what `show -json` gives for a plan.
    pub fn test_plan(json: &str) -> Self {
        Self::about_tests("test_plan", "-verbose flag enabled, printing plan", json)
    }

    /// `json` is what `show -json` gives for a state.
    pub fn test_state(json: &str) -> Self {
        Self::about_tests("test_state", "-verbose flag enabled, printing state", json)
    }

    /// The objects that could not be destroyed.
    pub fn test_cleanup(text: &str, left: &[ObjectAddress]) -> Self {
        let members = object().raw("failed_resources", objects(left));
        Self { level: "error", ..Self::about_tests("test_cleanup", text, members) }
    }

    /// Lists the objects that an interrupted test leaves behind, and those that it was creating.
    /// `run` is set if the state belongs to a module other than the root.
    pub fn test_interrupt(
        text: &str,
        run: Option<&str>,
        left: &[ObjectAddress],
        in_flight: &[ObjectAddress],
    ) -> Self {
        let members = match run {
            Some(run) => object().raw("states", object().raw(run, objects(left))),
            None => object().filled("state", objects(left)),
        };
        let members = members.filled("planned", array(in_flight.iter().map(string)));
        Self { level: "error", ..Self::about_tests("test_interrupt", text, members) }
    }

    pub fn test_summary(text: &str, status: &str, tally: TestTally) -> Self {
        let members = object()
            .text("status", status)
            .raw("passed", tally.passed)
            .raw("failed", tally.failed)
            .raw("errored", tally.errored)
            .raw("skipped", tally.skipped);
        Self::about_tests("test_summary", text, members)
    }

    fn about_tests(kind: &'static str, text: impl ToString, json: impl std::fmt::Display) -> Self {
        Self::new(kind, text.to_string(), object().raw(kind, json))
    }
}

fn objects(all: &[ObjectAddress]) -> String {
    array(all.iter().map(|it| {
        object()
            .text("instance", &it.instance)
            .maybe("deposed_key", it.deposed.as_ref().map(string))
    }))
}
