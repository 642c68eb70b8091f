//! The states of one test file. They are kept in memory, and written to disk only if an object
//! could not be destroyed.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use async_trait::async_trait;
use trueup_config::{TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::ObjectAddress;
use trueup_model::state::{Journal, Record, State};
use trueup_store::PortableState;
use trueup_test_files::Fixture;
use trueup_workflow::cannot;

use crate::reporter::{LeftoverObjects, TestReporter};

const STEM: &str = "errored_test";

/// Holds the states that the file's runs have applied. Dropping this saves and reports any
/// objects that are still in them.
pub(super) struct FileStates<'a> {
    file: &'a TestFile,
    reporter: &'a dyn TestReporter,
    /// Ordered by when each state was last applied.
    applied: RefCell<Vec<AppliedModule<'a>>>,
}

/// States that are not in use. Dropping them saves nothing, so any real object in them must also be
/// in the [`FileStates`].
pub(super) struct StatesSetAside<'a>(Vec<AppliedModule<'a>>);

#[derive(Clone)]
pub(super) struct AppliedModule<'a> {
    /// The last run that applied this state.
    pub(super) run: &'a TestRun,
    pub(super) fixture: Rc<Fixture>,
    pub(super) memory: Rc<MemoryState>,
}

/// A state in memory, which the engine updates with each journal record.
#[derive(Default)]
pub(super) struct MemoryState(RefCell<State>);

impl MemoryState {
    pub(super) fn state(&self) -> State {
        self.0.borrow().clone()
    }
}

#[async_trait(?Send)]
impl Journal for MemoryState {
    async fn append(&self, record: Record) -> Result<(), Diagnostic> {
        self.0.borrow_mut().apply(record);
        Ok(())
    }
}

impl<'a> FileStates<'a> {
    pub(super) fn new(file: &'a TestFile, reporter: &'a dyn TestReporter) -> Self {
        Self { file, reporter, applied: RefCell::default() }
    }

    pub(super) fn before(&self, run: &TestRun) -> State {
        self.position(run).map(|at| self.applied.borrow()[at].memory.state()).unwrap_or_default()
    }

    pub(super) fn by_run(&self) -> Vec<(&'a str, State)> {
        self.applied.borrow().iter().map(|it| (&*it.run.name, it.memory.state())).collect()
    }

    /// Records that `run` is about to apply its state, so that its module, variables and providers
    /// are the ones used to destroy it. Returns that state.
    pub(super) fn assign_to(&self, run: &'a TestRun, fixture: Rc<Fixture>) -> Rc<MemoryState> {
        let (position, mut applied) = (self.position(run), self.applied.borrow_mut());
        let memory = position.map(|at| applied.remove(at).memory).unwrap_or_default();
        applied.push(AppliedModule { run, fixture, memory: Rc::clone(&memory) });
        memory
    }

    /// Makes a copy that later runs do not change.
    pub(super) fn copy(&self) -> StatesSetAside<'a> {
        let copy = |it: &AppliedModule<'a>| AppliedModule {
            memory: Rc::new(MemoryState(it.memory.state().into())),
            ..it.clone()
        };
        StatesSetAside(self.applied.borrow().iter().map(copy).collect())
    }

    pub(super) fn swap(&self, other: &mut StatesSetAside<'a>) {
        std::mem::swap(&mut *self.applied.borrow_mut(), &mut other.0);
    }

    pub(super) fn last(&self) -> Option<AppliedModule<'a>> {
        self.applied.borrow().last().cloned()
    }

    /// Removes the last state after its destroy, and reports the destroy's problems and any objects
    /// that are left.
    pub(super) fn release_last(&self, problems: Diagnostics) {
        let Some(last) = self.applied.borrow_mut().pop() else { return };
        self.reporter.problems(self.file, last.run, problems);
        self.save_leftovers(&last, false);
    }

    fn position(&self, run: &TestRun) -> Option<usize> {
        let key = run.state();
        self.applied.borrow().iter().position(|it| it.run.state() == key)
    }

    fn save_leftovers(&self, AppliedModule { run, memory, .. }: &AppliedModule, was_stopped: bool) {
        let state = memory.state();
        let is_managed = |address: &ObjectAddress| address.instance.is_managed();
        let objects: Vec<_> =
            state.objects().map(|(address, ..)| address).filter(is_managed).collect();
        let in_flight = state.calls().map(|(address, _)| address);
        let in_flight: Vec<_> = in_flight.filter(|it| state.object(it).is_none()).collect();
        if objects.is_empty() && in_flight.is_empty() {
            return;
        }
        let mut problems = Diagnostics::new();
        let saved_as = problems.keep(save(state));
        let left = LeftoverObjects { objects, in_flight, saved_as, was_stopped };
        self.reporter.leftovers(self.file, run, &left);
        self.reporter.problems(self.file, run, problems);
    }
}

impl Drop for FileStates<'_> {
    fn drop(&mut self) {
        self.applied.take().iter().rev().for_each(|applied| self.save_leftovers(applied, true));
    }
}

/// Writes the state to the working directory, or failing that to the temporary directory. Returns
/// the file's path.
fn save(state: State) -> Result<String, Diagnostic> {
    let bytes = PortableState::first_snapshot(state)?;
    let elsewhere = std::env::temp_dir().join(STEM);
    write_new(STEM, &bytes)
        .or_else(|problem| write_new(&elsewhere.to_string_lossy(), &bytes).or(Err(problem)))
}

/// Writes to the first numbered name that is free. An existing file is never overwritten, because
/// it may be the only record of other leftover objects.
fn write_new(stem: &str, bytes: &[u8]) -> Result<String, Diagnostic> {
    let (mut path, mut number) = (format!("{stem}.tfstate"), 1);
    loop {
        match trueup_os::private_file().create_new(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            file => {
                let written = file.and_then(|mut it| {
                    it.write_all(bytes).and_then(|()| trueup_os::sync_file(&it))
                });
                written.map_err(cannot("write", &path))?;
                return Ok(path);
            }
        }
        path = format!("{stem}.{number}.tfstate");
    }
}
