use super::generate::Generator;
use super::*;
use crate::journal::file::{JournalExtent, JournalFile};
use crate::journal::{Checkpoint, record_line};

fn line_ends(bytes: &[u8]) -> Vec<usize> {
    (1..=bytes.len()).filter(|&end| bytes[end - 1] == b'\n').collect()
}

/// A project with `a` in its snapshot, and with `b` and `c` only in its journal.
async fn interrupted() -> Project {
    let project = Project::holding(&["a"]).await;
    let _store = project.apply(NEVER, &["b", "c"]).await;
    project.killed()
}

/// The same run, killed just as it began to rewrite the state file. The new snapshot is in the
/// copy.
async fn about_to_rewrite() -> Project {
    let project = interrupted().await;
    let finished = project.killed();
    let snapshot_id = finished.open(NEVER).await.1.snapshot_id;
    let extent = JournalExtent { length: project.bytes(JOURNAL).len(), is_encrypted: false };
    let journal = JournalFile::resume(&project.path(JOURNAL), extent, &<_>::default());
    journal.unwrap().checkpoint(&Checkpoint { snapshot_id, records: 4, value_hash: None }).unwrap();
    project.write(COPY, finished.bytes(STATE));
    project
}

/// Checks that a reader without the lock writes nothing, and sees the same state that the next run
/// then saves.
async fn recover(project: &Project) -> LoadedState {
    let before = (project.listing(), project.bytes(STATE));
    let seen = project.read();
    assert_eq!((project.listing(), project.bytes(STATE)), before);
    let (_, saved) = Store::open(&project.options(Access::Plan)).await.unwrap();
    assert_eq!((&saved.state, &saved.snapshot_id), (&seen.state, &seen.snapshot_id));
    assert_eq!(project.snapshot(), Some(seen.state));
    assert!(!project.path(JOURNAL).exists() && !project.path(COPY).exists());
    saved
}

#[tokio::test]
async fn every_prefix_of_a_random_journal_gives_the_state_of_its_whole_records() {
    for seed in 0..12 {
        let (project, mut generator) = (Project::new(), Generator::new(seed));
        let mut state = State::default();
        if seed % 2 == 1 {
            let record = generator.record();
            state.apply(record.clone());
            project.open(NEVER).await.0.append(record).await.unwrap();
        }
        let (store, _) = project.open(NEVER).await;
        // The header and the first checkpoint change nothing.
        let mut states = vec![state.clone(); 3];
        // An empty record would ask for a snapshot, and so would the result of a create.
        let creates = |it: &Edit| matches!(it, Edit::Begin { action: Action::Create, .. });
        let records = std::iter::repeat_with(|| generator.record());
        for record in records.filter(|it| !it.is_empty() && !it.iter().any(creates)).take(10) {
            state.apply(record.clone());
            states.push(state.clone());
            store.append(record).await.unwrap();
        }
        let (journal, mut random) = (project.bytes(JOURNAL), fastrand::Rng::with_seed(seed));
        let ends = line_ends(&journal);
        for cut in ends.iter().flat_map(|&end| [end, end - 1, random.usize(..end)]) {
            let killed = project.killed();
            killed.write(JOURNAL, &journal[..cut]);
            let whole = ends.partition_point(|&end| end <= cut);
            assert_eq!(recover(&killed).await.state, states[whole], "seed {seed}, byte {cut}");
        }
    }
}

#[tokio::test]
async fn records_after_a_snapshot_are_replayed_onto_it() {
    let project = Project::new();
    let store = project.apply(Duration::ZERO, &[]).await;
    store.append(created("a", "")).await.unwrap();
    eventually(async || project.snapshot().is_some_and(|it| names(&it) == ["a"])).await;
    let killed = Project::new();
    killed.write(STATE, project.bytes(STATE));
    store.append(created("b", "")).await.unwrap();
    store.append(begin("c")).await.unwrap();
    killed.write(JOURNAL, project.bytes(JOURNAL));

    let loaded = recover(&killed).await;
    assert_eq!((names(&loaded.state), summaries(&loaded)), (vec!["a", "b"], vec![RECOVERED]));
    assert_eq!(loaded.state.call(&address("c")).unwrap().action, Action::Create);
    assert_eq!(killed.tofu("state list").unwrap(), "terraform_data.a\nterraform_data.b\n");
}

#[tokio::test]
async fn a_last_record_with_unwritten_sectors_is_dropped() {
    let project = interrupted().await;
    let mut journal = project.bytes(JOURNAL);
    let end = journal.len();
    journal[end - 50..end - 10].fill(0);
    project.write(JOURNAL, journal);
    let state = recover(&project).await.state;
    assert_eq!((names(&state), state.in_flight.len()), (vec!["a", "b"], 1));
}

#[tokio::test]
async fn a_batch_with_unwritten_sectors_is_dropped_from_its_first_torn_line_on() {
    let project = interrupted().await;
    let sound = project.bytes(JOURNAL);
    let lines = ["x", "y", "z"].map(|it| record_line(&begin(it), &<_>::default()).unwrap());
    let (batch, length) = (lines.concat(), lines[0].len());
    for start in (0..batch.len()).step_by(7) {
        let (killed, mut torn) = (project.killed(), batch.clone());
        torn[start..batch.len().min(start + 40)].fill(0);
        killed.write(JOURNAL, [&sound[..], &torn].concat());
        let state = recover(&killed).await.state;
        assert_eq!((names(&state), state.in_flight.len()), (vec!["a", "b", "c"], start / length));
    }
}

#[tokio::test]
async fn zeroes_before_a_whole_call_are_damage() {
    let project = interrupted().await;
    let mut journal = project.bytes(JOURNAL);
    let end = line_ends(&journal)[3];
    journal[end - 50..end - 10].fill(0);
    project.write(JOURNAL, journal);
    assert!(project.location().read().unwrap_err().detail.starts_with("Line 4 of"));
}

#[tokio::test]
async fn damage_to_any_whole_line_is_reported_and_the_files_are_kept() {
    let project = interrupted().await;
    let (sound, state) = (project.bytes(JOURNAL), project.bytes(STATE));
    for (number, end) in (1..).zip(line_ends(&sound)) {
        let mut journal = sound.clone();
        journal[end - 5] ^= 1;
        project.write(JOURNAL, &journal);
        let error = Store::open(&project.options(Access::Apply)).await.err().unwrap();
        assert!(error.detail.starts_with(&format!("Line {number} of")), "{error}");
        assert_eq!(project.location().read().unwrap_err().summary, "Damaged state journal");
        assert_eq!((&project.bytes(JOURNAL), &project.bytes(STATE)), (&journal, &state));
    }
}

#[tokio::test]
async fn a_journal_of_another_version_is_refused() {
    let project = Project::holding(&["a"]).await;
    let header = r#"{"trueup_journal":3}"#;
    project.write(JOURNAL, format!("{:08x} {header}\n", crc32fast::hash(header.as_bytes())));
    let error = Store::open(&project.options(Access::Apply)).await.err().unwrap();
    assert!(error.detail.contains("is version 3") && project.path(JOURNAL).exists());
}

#[tokio::test]
async fn a_journal_is_kept_aside_once_opentofu_has_changed_the_state() {
    for project in [interrupted().await, about_to_rewrite().await] {
        let journal = project.bytes(JOURNAL);
        project.write("terraform.tfstate.journal.kept", "an earlier one");
        project.tofu("state mv terraform_data.a terraform_data.moved").unwrap();
        assert_eq!(summaries(&project.read()), [FOREIGN]);
        let loaded = recover(&project).await;
        assert_eq!((names(&loaded.state), summaries(&loaded)), (vec!["moved"], vec![FOREIGN]));
        assert!(
            loaded.warnings[0].detail.ends_with("\"b\"\n  terraform_data.c, with the id \"c\"")
        );
        assert_eq!(project.bytes("terraform.tfstate.journal.kept.2"), journal);
        assert!(project.read().warnings.is_empty());
    }
}

#[tokio::test]
async fn a_torn_snapshot_is_recovered_from_its_copy() {
    let before = about_to_rewrite().await;
    let (old, new) = (before.bytes(STATE), before.bytes(COPY));
    for written in (512..new.len()).step_by(13).chain([0, new.len()]) {
        let project = before.killed();
        project.write(STATE, [&new[..written], old.get(written..).unwrap_or_default()].concat());
        assert_eq!(names(&recover(&project).await.state), ["a", "b", "c"], "byte {written}");
    }
}

#[tokio::test]
async fn a_copy_that_a_full_disk_kept_out_of_the_journal_still_repairs_the_snapshot() {
    let project = about_to_rewrite().await;
    let (journal, copy) = (project.bytes(JOURNAL), project.bytes(COPY));
    project.write(JOURNAL, &journal[..journal.len() - 10]);
    project.write(STATE, &copy[..copy.len() / 2]);
    assert_eq!(names(&recover(&project).await.state), ["a", "b", "c"]);
}
