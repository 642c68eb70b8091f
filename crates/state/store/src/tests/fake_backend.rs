//! A backend in memory, whose faults a test scripts.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use trueup_diagnostic::Diagnostic;

use super::*;
use crate::location::LocationKind;
use crate::threads::locked;
use crate::{BackendError, Cipher, JournalClient, LockInfo, LockOutcome, StateClient, StoredState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Call {
    Get,
    Put,
    Delete,
    Lock,
    Holds,
    Unlock,
    ListPieces,
    GetPiece,
    PutPiece,
    DeletePiece,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CallOutcome {
    Answered,
    /// The call fails with a transient error, and has no effect.
    Dropped,
    /// The call takes effect, and then fails with a transient error.
    AnswerLost,
    /// The call fails with a permanent error, and has no effect.
    Denied,
}

#[derive(Clone, Default)]
pub(super) struct Contents {
    pub(super) state: Option<Vec<u8>>,
    pub(super) lock: Option<LockInfo>,
    pub(super) has_no_locks: bool,
    pub(super) keeps_journals: bool,
    pub(super) pieces: BTreeMap<String, Vec<u8>>,
    /// Every state that was put.
    pub(super) history: Vec<Vec<u8>>,
}

type Script = Box<dyn FnMut(Call, &mut Contents) -> CallOutcome + Send>;

/// A backend whose writes are unconditional, as on the weakest real one.
#[derive(Default)]
pub(super) struct FakeBackend {
    contents: Mutex<Contents>,
    script: Mutex<Option<Script>>,
}

impl FakeBackend {
    pub(super) fn contents(&self) -> MutexGuard<'_, Contents> {
        locked(&self.contents)
    }

    /// The script sees each call before it takes effect.
    pub(super) fn script(
        &self,
        script: impl FnMut(Call, &mut Contents) -> CallOutcome + Send + 'static,
    ) {
        *locked(&self.script) = Some(Box::new(script));
    }

    pub(super) fn stop_failing(&self) {
        self.script(|_, _| CallOutcome::Answered);
    }

    fn serve<T>(
        &self,
        call: Call,
        effect: impl FnOnce(&mut Contents) -> T,
    ) -> Result<T, BackendError> {
        let mut contents = self.contents();
        let outcome = locked(&self.script)
            .as_mut()
            .map_or(CallOutcome::Answered, |it| it(call, &mut contents));
        let problem = Diagnostic::error("Cloud failed", format!("No {call:?} today."));
        match outcome {
            CallOutcome::Answered => return Ok(effect(&mut contents)),
            CallOutcome::Denied => return Err(BackendError::permanent(problem)),
            CallOutcome::AnswerLost => _ = effect(&mut contents),
            CallOutcome::Dropped => {}
        }
        Err(BackendError::transient(problem))
    }
}

impl StateClient for FakeBackend {
    fn display_name(&self) -> String {
        "cloud://states/app".into()
    }

    fn get(&self) -> Result<Option<StoredState>, BackendError> {
        self.serve(Call::Get, |it| it.state.clone().map(|bytes| StoredState { bytes, tag: None }))
    }

    fn put(&self, bytes: &[u8], _: Option<&StoredState>) -> Result<Option<String>, BackendError> {
        self.serve(Call::Put, |it| {
            it.history.push(bytes.into());
            it.state = Some(bytes.into());
            None
        })
    }

    fn delete(&self) -> Result<(), BackendError> {
        self.serve(Call::Delete, |it| it.state = None)
    }

    fn lock(&self, info: &LockInfo) -> Result<LockOutcome, BackendError> {
        self.serve(Call::Lock, |it| match &it.lock {
            _ if it.has_no_locks => LockOutcome::Unsupported,
            Some(holder) => LockOutcome::HeldBy(Some(holder.clone())),
            None => {
                it.lock = Some(info.clone());
                LockOutcome::Taken
            }
        })
    }

    fn holds_lock(&self, id: &str) -> Result<bool, BackendError> {
        self.serve(Call::Holds, |it| it.lock.as_ref().is_some_and(|lock| lock.id == id))
    }

    fn unlock(&self, id: &str) -> Result<(), BackendError> {
        let taken = self.serve(Call::Unlock, |it| it.lock.take_if(|lock| lock.id == id))?;
        taken
            .map(drop)
            .ok_or(BackendError::permanent(Diagnostic::error("Cloud refused", "No such lock.")))
    }

    fn journal(&self) -> Option<&dyn JournalClient> {
        self.contents().keeps_journals.then_some(self as _)
    }
}

impl JournalClient for FakeBackend {
    fn piece_names(&self) -> Result<Vec<String>, BackendError> {
        self.serve(Call::ListPieces, |it| it.pieces.keys().rev().cloned().collect())
    }

    fn get_piece(&self, name: &str) -> Result<Option<Vec<u8>>, BackendError> {
        self.serve(Call::GetPiece, |it| it.pieces.get(name).cloned())
    }

    fn put_piece(&self, name: &str, bytes: &[u8]) -> Result<(), BackendError> {
        let earlier =
            self.serve(Call::PutPiece, |it| it.pieces.insert(name.into(), bytes.into()))?;
        assert!(earlier.is_none_or(|it| it == bytes), "{name} was given other bytes");
        Ok(())
    }

    fn delete_pieces(&self, names: &[String]) -> Result<(), BackendError> {
        names
            .iter()
            .try_for_each(|name| self.serve(Call::DeletePiece, |it| _ = it.pieces.remove(name)))
    }
}

/// A working folder whose state is on a fake backend.
pub(super) struct Checkout {
    pub(super) folder: Project,
    pub(super) backend: Arc<FakeBackend>,
    pub(super) cipher: Option<Arc<dyn Cipher>>,
    notices: Arc<Mutex<String>>,
}

impl Checkout {
    pub(super) fn of(contents: Contents, cipher: Option<Arc<dyn Cipher>>) -> Self {
        let backend = Arc::new(FakeBackend { contents: contents.into(), script: None.into() });
        Self { folder: Project::new(), backend, cipher, notices: Arc::default() }
    }

    pub(super) async fn holding(names: &[&str]) -> Self {
        let checkout = Self::of(Contents::default(), None);
        checkout.apply(names).await.close().unwrap();
        checkout
    }

    /// The same, on a backend that keeps journals.
    pub(super) async fn with_journal(names: &[&str], cipher: Option<Arc<dyn Cipher>>) -> Self {
        let checkout = Self::of(Contents { keeps_journals: true, ..<_>::default() }, cipher);
        checkout.apply(names).await.close().unwrap();
        checkout
    }

    /// A fresh folder on a copy of the backend, as if the runner had vanished and its lock had been
    /// forced.
    pub(super) fn vanished(&self) -> Self {
        Self::of(Contents { lock: None, ..self.backend.contents().clone() }, self.cipher.clone())
    }

    /// Denies these calls from now on.
    pub(super) fn deny(&self, calls: &'static [Call]) {
        self.backend.script(|call, _| {
            if calls.contains(&call) { CallOutcome::Denied } else { CallOutcome::Answered }
        });
    }

    pub(super) fn pieces(&self) -> Vec<String> {
        self.backend.contents().pieces.keys().cloned().collect()
    }

    /// Another folder, on the same state.
    pub(super) fn colleague(&self) -> Self {
        Self { backend: self.backend.clone(), ..Self::of(Contents::default(), self.cipher.clone()) }
    }

    pub(super) fn location(&self) -> StateLocation {
        let notices = self.notices.clone();
        let mut location =
            StateLocation::remote(self.backend.clone(), self.folder.path(".terraform"))
                .encrypted(self.cipher.clone())
                .reporting(Arc::new(move |line| locked(&notices).extend([line, "\n"])));
        if let LocationKind::Backend { errored, .. } = &mut location.kind {
            *errored = self.folder.path("errored.tfstate");
        }
        StateLocation { base_delay: Duration::from_micros(50), ..location }
    }

    pub(super) fn options(&self, access: Access) -> StoreOptions {
        StoreOptions { snapshot_lag: NEVER, ..StoreOptions::new(self.location(), access) }
    }

    pub(super) async fn open(&self, access: Access) -> Result<(Store, LoadedState), Diagnostic> {
        Store::open(&self.options(access)).await
    }

    /// Records objects with these names, and leaves the store open with no snapshot written.
    pub(super) async fn apply(&self, names: &[&str]) -> Store {
        let (store, _) = self.open(Access::Apply).await.unwrap();
        put(&store, names).await;
        store
    }

    /// The state as OpenTofu would find it, which reads no journal.
    pub(super) fn snapshot(&self) -> State {
        let contents = Contents { keeps_journals: false, ..self.backend.contents().clone() };
        Self::of(contents, self.cipher.clone()).location().read().unwrap().state
    }

    pub(super) fn lock_id(&self) -> Option<String> {
        self.backend.contents().lock.as_ref().map(|lock| lock.id.clone())
    }

    pub(super) fn notices(&self) -> String {
        locked(&self.notices).clone()
    }
}
