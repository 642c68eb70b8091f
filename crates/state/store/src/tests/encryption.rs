use trueup_diagnostic::Diagnostic;

use super::toy_cipher::{ToyCipher, UNENCRYPTED};
use super::*;
use crate::journal::Checkpoint;
use crate::journal::file::{JournalExtent, JournalFile};

const SECRET: &str = "hunter2";

impl Project {
    fn under(&self, keys: &[u8]) -> StateLocation {
        self.location().encrypted(ToyCipher::with(keys))
    }

    async fn open_under(
        &self,
        keys: &[u8],
        access: Access,
    ) -> Result<(Store, LoadedState), Diagnostic> {
        Store::open(&StoreOptions {
            snapshot_lag: NEVER,
            ..StoreOptions::new(self.under(keys), access)
        })
        .await
    }

    async fn apply_under(&self, keys: &[u8], names: &[&str]) -> Store {
        let (store, _) = self.open_under(keys, Access::Apply).await.unwrap();
        put(&store, names).await;
        store
    }

    fn files_with_the_secret(&self) -> Vec<String> {
        let has_it = |name: &String| String::from_utf8_lossy(&self.bytes(name)).contains(SECRET);
        self.listing().into_iter().filter(has_it).collect()
    }

    fn contents(&self) -> Vec<Vec<u8>> {
        self.listing().iter().map(|name| self.bytes(name)).collect()
    }
}

/// A project with `a` in its snapshot, and with the secret only in its journal.
async fn interrupted(keys: &[u8]) -> Project {
    let project = Project::new();
    project.apply_under(keys, &["a"]).await.close().unwrap();
    let _store = project.apply_under(keys, &[SECRET]).await;
    let killed = project.killed();
    fs::remove_file(killed.path(".terraform.tfstate.lock.info")).unwrap();
    killed
}

#[tokio::test]
async fn no_file_is_plain_from_the_first_encrypted_apply_on() {
    let project = Project::holding(&[SECRET]).await;
    let store = project.apply_under(&[1, UNENCRYPTED], &["hunter2b"]).await;
    assert_eq!(project.files_with_the_secret(), [STATE]);
    store.close().unwrap();
    assert!(project.path(BACKUP).exists() && project.files_with_the_secret().is_empty());

    let store = project.apply_under(&[1], &["hunter2c"]).await;
    fs::remove_file(project.path(STATE)).unwrap();
    store.close().unwrap_err();
    assert_eq!(project.listing(), ["errored.tfstate", BACKUP, COPY, JOURNAL]);
    assert!(project.files_with_the_secret().is_empty());
    let errored = project.under(&[1]).portable(&project.bytes("errored.tfstate"), Path::new("e"));
    assert_eq!(errored.unwrap().state().instances.len(), 3);
}

#[tokio::test]
async fn a_state_that_a_fallback_opens_is_written_again_by_an_apply_and_not_by_a_plan() {
    let project = Project::holding(&[SECRET]).await;
    for (serial, keys) in (2..).zip([[1, UNENCRYPTED], [2, 1], [UNENCRYPTED, 2]]) {
        project.open_under(&keys, Access::Plan).await.unwrap();
        assert!(project.under(&keys[..1]).read().is_err());
        for _ in 0..2 {
            project.apply_under(&keys, &[SECRET]).await.close().unwrap();
            assert_eq!(project.under(&keys[..1]).read().unwrap().snapshot_id.serial, serial);
        }
    }
    assert_eq!(names(&project.snapshot().unwrap()), [SECRET]);
}

#[tokio::test]
async fn without_its_key_a_state_or_journal_is_refused_and_left_alone() {
    let (both, only_state) = (interrupted(&[1]).await, interrupted(&[1]).await);
    fs::remove_file(only_state.path(JOURNAL)).unwrap();
    let only_journal = both.killed();
    only_journal.write(STATE, "");
    for project in [both, only_state, only_journal] {
        let before = project.contents();
        for (keys, expected) in [(&[][..], "no encryption is configured"), (&[2], "No key opens")] {
            let error = project.open_under(keys, Access::Apply).await.err().unwrap();
            assert!(error.detail.contains(expected) && error.detail.contains(STATE), "{error}");
            assert_eq!(project.under(keys).read().unwrap_err(), error);
        }
        assert_eq!(project.contents(), before);
    }
}

#[tokio::test]
async fn a_journal_is_recovered_across_a_change_of_keys_with_the_snapshot_id_that_a_reader_saw() {
    for (before, after) in [
        (&[1][..], &[1][..]),
        (&[], &[1, UNENCRYPTED]),
        (&[1], &[2, 1]),
        (&[1], &[UNENCRYPTED, 1]),
        (&[UNENCRYPTED], &[]),
    ] {
        let project = interrupted(before).await;
        let (seen, (exported, _)) =
            (project.under(after).read().unwrap(), project.under(after).export().unwrap());
        let (_, saved) = project.open_under(after, Access::Plan).await.unwrap();
        assert_eq!((names(&saved.state), summaries(&saved)), (vec!["a", SECRET], vec![RECOVERED]));
        let primary = project.under(&after[..after.len().min(1)]);
        assert_eq!(
            [&saved.snapshot_id, &primary.read().unwrap().snapshot_id],
            [&seen.snapshot_id; 2]
        );
        assert_eq!(crate::snapshot_id::content_hash(&exported), seen.snapshot_id.hash);
    }
}

#[tokio::test]
async fn a_torn_envelope_is_repaired_and_one_under_another_key_is_not() {
    let before = interrupted(&[1]).await;
    let finished = before.killed();
    let snapshot_id = finished.open_under(&[1], Access::Plan).await.unwrap().1.snapshot_id;
    let checkpoint = Checkpoint { snapshot_id: snapshot_id.clone(), records: 2, value_hash: None };
    let extent = JournalExtent { length: before.bytes(JOURNAL).len(), is_encrypted: true };
    let journal = JournalFile::resume(&before.path(JOURNAL), extent, &before.under(&[1]).cipher);
    journal.unwrap().checkpoint(&checkpoint).unwrap();
    before.write(COPY, finished.bytes(STATE));

    let (old, new) = (before.bytes(STATE), before.bytes(COPY));
    for cut in (512..old.len()).step_by(61) {
        for torn in [[&new[..cut], &old[cut..]], [&old[..cut], &new[cut..]]] {
            let project = before.killed();
            project.write(STATE, torn.concat());
            project.open_under(&[1], Access::Plan).await.unwrap();
            assert_eq!(project.under(&[1]).read().unwrap().snapshot_id, snapshot_id, "byte {cut}");
        }
    }
    finished.apply_under(&[2, 1], &["theirs"]).await.close().unwrap();
    before.write(STATE, finished.bytes(STATE));
    assert!(before.open_under(&[1], Access::Apply).await.is_err());
    assert_eq!(before.bytes(STATE), finished.bytes(STATE));
}
