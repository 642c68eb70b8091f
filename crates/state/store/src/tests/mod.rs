//! Tests on real files, with the real OpenTofu as the other reader, writer and lock holder.
//! Remote states are kept in memory here, and `tests/acceptance/team` tries the real backends.

mod backend_journal;
mod encryption;
mod failing_disk;
mod fake_backend;
mod fallback;
mod format;
mod generate;
mod local;
mod locking;
mod recovery;
mod remote_chaos;
mod remote_locks;
mod remote_writes;
mod tofu;
mod toy_cipher;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use trueup_model::provider::{Json, Stored, StoredAttributes};
use trueup_model::state::{Edit, Journal, Object, Record, State};
use trueup_model::{Action, InstanceAddress, ObjectAddress};

use crate::{Access, LoadedState, StateLocation, Store, StoreOptions};

const STATE: &str = "terraform.tfstate";
const JOURNAL: &str = "terraform.tfstate.journal";
const COPY: &str = "terraform.tfstate.copy";
const BACKUP: &str = "terraform.tfstate.backup";

const RECOVERED: &str = "State recovered from the journal";
const FOREIGN: &str = "Journal does not belong to the state";

const NEVER: Duration = Duration::from_secs(3600);

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("é state").tempdir().unwrap())
    }

    async fn holding(names: &[&str]) -> Self {
        let project = Self::new();
        project.apply(NEVER, names).await.close().unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap().map(|it| it.unwrap().file_name());
        let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn options(&self, access: Access) -> StoreOptions {
        StoreOptions::new(self.location(), access)
    }

    fn location(&self) -> StateLocation {
        StateLocation::file(self.path(STATE))
    }

    async fn open(&self, snapshot_lag: Duration) -> (Store, LoadedState) {
        Store::open(&StoreOptions { snapshot_lag, ..self.options(Access::Apply) }).await.unwrap()
    }

    /// Records objects with these names, and leaves the store open.
    async fn apply(&self, snapshot_lag: Duration, names: &[&str]) -> Store {
        let (store, _) = self.open(snapshot_lag).await;
        put(&store, names).await;
        store
    }

    /// The files as a kill would leave them now. No snapshot may be under way.
    fn killed(&self) -> Self {
        let other = Self::new();
        self.listing().iter().for_each(|name| other.write(name, self.bytes(name)));
        other
    }

    fn read(&self) -> LoadedState {
        self.location().read().unwrap()
    }

    /// What OpenTofu would find, which reads no journal.
    fn snapshot(&self) -> Option<State> {
        crate::format::decode(&self.bytes(STATE), Path::new(STATE)).ok().map(|it| it.state)
    }
}

/// Records the objects as updates, whose results need no snapshot at once.
async fn put(store: &Store, names: &[&str]) {
    for name in names {
        store.append(begin_update(name)).await.unwrap();
        store.append(created(name, "")).await.unwrap();
    }
}

fn address(name: &str) -> ObjectAddress {
    format!("terraform_data.{name}").parse::<InstanceAddress>().unwrap().current()
}

fn begin(name: &str) -> Record {
    vec![Edit::Begin { address: address(name), action: Action::Create, recovery_hint: None }]
}

fn begin_update(name: &str) -> Record {
    vec![Edit::Begin { address: address(name), action: Action::Update, recovery_hint: None }]
}

fn created(name: &str, id: &str) -> Record {
    let provider = r#"provider["terraform.io/builtin/terraform"]"#.parse().unwrap();
    let object = Arc::new(object(&format!(r#"{{"id":"{name}{id}"}}"#)));
    vec![
        Edit::End { address: address(name) },
        Edit::Put { address: address(name), provider, object },
    ]
}

fn object(attributes: &str) -> Object {
    let attributes = StoredAttributes::Json(Json::new(attributes.into()).unwrap());
    Object {
        stored: Stored { schema_version: 0, attributes, private: <_>::default(), identity: None },
        sensitive: Vec::new(),
        tainted: false,
        dependencies: Arc::default(),
        create_before_destroy: false,
        skip_destroy: false,
        memo: None,
        baseline: None,
        unmet: Default::default(),
    }
}

fn names(state: &State) -> Vec<&str> {
    state.instances.keys().map(|address| &*address.resource.name).collect()
}

fn summaries(loaded: &LoadedState) -> Vec<&str> {
    loaded.warnings.iter().map(|warning| &*warning.summary).collect()
}

async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if condition().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("the condition never came true");
}
