//! The journal on a backend, as a machine finds it that has nothing of the run that wrote it.

use std::sync::Mutex;

use super::fake_backend::{Call, CallOutcome, Checkout, Contents};
use super::toy_cipher::{ToyCipher, UNENCRYPTED};
use super::*;
use crate::PortableState;
use crate::threads::locked;

const NOT_SAVED: &str = "Results not yet in the state";

/// A run that has created `b` and `c` on top of `a`, and is creating `d`.
async fn running(keys: &[u8]) -> (Checkout, Store) {
    let checkout = Checkout::with_journal(&["a"], ToyCipher::with(keys)).await;
    let store = checkout.apply(&[]).await;
    for record in [begin("b"), created("b", ""), begin("c"), created("c", ""), begin("d")] {
        store.append(record).await.unwrap();
    }
    (checkout, store)
}

async fn interrupted(keys: &[u8]) -> Checkout {
    let (checkout, _store) = running(keys).await;
    checkout.vanished()
}

async fn plan(checkout: &Checkout) -> LoadedState {
    checkout.open(Access::Plan).await.unwrap().1
}

/// Lets an engine that reads no journal add an object.
async fn write_beside(checkout: &Checkout, name: &str) {
    checkout.backend.contents().keeps_journals = false;
    checkout.colleague().apply(&[name]).await.close().unwrap();
    checkout.backend.contents().keeps_journals = true;
}

fn calls(checkout: &Checkout) -> Arc<Mutex<Vec<Call>>> {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let noted = calls.clone();
    checkout.backend.script(move |call, _| {
        locked(&noted).push(call);
        CallOutcome::Answered
    });
    calls
}

#[tokio::test]
async fn the_next_holder_of_the_lock_saves_what_a_reader_sees() {
    let fresh = interrupted(&[]).await;
    assert_eq!(names(&fresh.snapshot()), ["a"]);
    let (pieces, seen) = (fresh.pieces(), fresh.location().read().unwrap());
    assert_eq!((names(&seen.state), summaries(&seen)), (vec!["a", "b", "c"], vec![]));
    assert_eq!((fresh.pieces(), fresh.location().unsaved_results().is_some()), (pieces, true));

    let saved = plan(&fresh).await;
    assert_eq!((summaries(&saved), &saved.snapshot_id), (vec![RECOVERED], &seen.snapshot_id));
    assert!(fresh.snapshot() == seen.state && seen.state.call(&address("d")).is_some());
    assert!(fresh.pieces().is_empty() && fresh.location().unsaved_results().is_none());
}

#[tokio::test]
async fn a_plan_costs_one_listing_and_an_apply_without_changes_writes_no_piece() {
    let checkout = Checkout::with_journal(&["a"], None).await;
    let calls = calls(&checkout);
    plan(&checkout).await;
    checkout.apply(&[]).await.append(vec![Edit::Outputs(<_>::default())]).await.unwrap();
    locked(&calls).retain(|it| !matches!(it, Call::Lock | Call::Get | Call::Unlock));
    assert_eq!(*locked(&calls), [Call::ListPieces; 2]);
}

#[tokio::test]
async fn records_that_arrive_during_a_write_share_the_next_piece() {
    let checkout = Checkout::with_journal(&["a"], None).await;
    let store = std::rc::Rc::new(checkout.apply(&["b"]).await);
    let (before, journal) = (checkout.pieces().len(), checkout.location().journal());
    // The first write lasts until the local file has every record.
    checkout.backend.script(move |_, _| {
        while !fs::read_to_string(&journal).unwrap_or("r49".into()).contains("r49") {
            std::thread::yield_now();
        }
        CallOutcome::Answered
    });
    let tasks = tokio::task::LocalSet::new();
    for number in 0..50 {
        let store = store.clone();
        tasks.spawn_local(async move { store.append(created(&format!("r{number}"), "")).await });
    }
    tasks.await;
    assert!(checkout.pieces().len() <= before + 3, "{:?}", checkout.pieces());
    assert_eq!(plan(&checkout.vanished()).await.state.instances.len(), 52);
}

#[tokio::test]
async fn a_snapshot_removes_the_pieces_that_it_includes() {
    let (checkout, store) = running(&[]).await;
    store.append(Record::new()).await.unwrap();
    eventually(async || checkout.pieces().len() == 1).await;
    store.append(created("d", "")).await.unwrap();
    assert_eq!(names(&plan(&checkout.vanished()).await.state), ["a", "b", "c", "d"]);
    store.close().unwrap();
    assert!(checkout.pieces().is_empty());
}

#[tokio::test]
async fn a_kill_at_any_call_of_a_recovery_changes_nothing_about_its_outcome() {
    let (fresh, moments) = (interrupted(&[]).await, Arc::new(Mutex::new(Vec::new())));
    let noted = moments.clone();
    fresh.backend.script(move |_, contents| {
        locked(&noted).push(Contents { lock: None, ..contents.clone() });
        CallOutcome::Answered
    });
    let expected = plan(&fresh).await;
    let moments = std::mem::take(&mut *locked(&moments));
    for contents in moments {
        let next = Checkout::of(contents, None);
        let loaded = plan(&next).await;
        assert_eq!((&loaded.state, &loaded.snapshot_id), (&expected.state, &expected.snapshot_id));
        assert!(summaries(&loaded).iter().all(|it| *it == RECOVERED) && next.pieces().is_empty());
    }
}

#[tokio::test]
async fn a_gap_is_reported_and_the_records_around_it_are_saved() {
    let fresh = interrupted(&[]).await;
    let result_of_b = fresh.pieces().remove(1);
    fresh.backend.contents().pieces.remove(&result_of_b);
    let loaded = plan(&fresh).await;
    assert_eq!(summaries(&loaded), ["Journal is incomplete", RECOVERED]);
    assert!(names(&loaded.state) == ["a", "c"] && loaded.state.call(&address("b")).is_some());
}

#[tokio::test]
async fn a_damaged_piece_stops_the_lock_holder_and_not_a_reader() {
    let fresh = interrupted(&[]).await;
    let name = fresh.pieces().remove(1);
    fresh.backend.contents().pieces.get_mut(&name).unwrap().truncate(200);
    let error = fresh.open(Access::Apply).await.err().unwrap();
    assert!(error.detail.contains(&name) && fresh.pieces().len() == 5, "{error}");
    assert_eq!(summaries(&fresh.location().read().unwrap()), ["Journal cannot be read"]);
}

#[tokio::test]
async fn the_local_file_adds_the_records_that_never_reached_the_backend() {
    let (checkout, store) = running(&[]).await;
    let fresh = checkout.vanished();
    store.append(created("d", "")).await.unwrap();
    crate::files::duplicate(&checkout.location().journal(), &fresh.location().journal()).unwrap();
    assert_eq!(summaries(&plan(&fresh).await), [RECOVERED]);
    assert_eq!(names(&fresh.snapshot()), ["a", "b", "c", "d"]);
    assert!(fresh.pieces().is_empty() && !fresh.location().journal().exists());
}

#[tokio::test]
async fn a_local_file_whose_run_was_recovered_elsewhere_is_removed_without_a_word() {
    let (checkout, _store) = running(&[]).await;
    let fresh = checkout.vanished();
    plan(&fresh).await;
    crate::files::duplicate(&checkout.location().journal(), &fresh.location().journal()).unwrap();
    assert!(plan(&fresh).await.warnings.is_empty() && !fresh.location().journal().exists());
}

#[tokio::test]
async fn a_journal_that_another_engine_has_passed_is_kept_and_reported_once() {
    for denied in [&[][..], &[Call::DeletePiece]] {
        let fresh = interrupted(&[]).await;
        write_beside(&fresh, "b").await;
        assert_eq!(summaries(&fresh.location().read().unwrap()), [FOREIGN]);
        fresh.deny(denied);
        let loaded = plan(&fresh).await;
        let (kept, detail) = (fresh.pieces().pop().unwrap(), &loaded.warnings[0].detail);
        let listed = "to:\n  terraform_data.c, with the id \"c\"\n  \
                      terraform_data.d, whose create may have left an orphan";
        assert!(kept.starts_with("kept-") && detail.contains(&kept) && detail.ends_with(listed));
        assert!(plan(&fresh).await.warnings.is_empty());
        fresh.deny(&[]);
        assert!(plan(&fresh).await.warnings.is_empty() && fresh.pieces() == [kept]);
    }
}

#[tokio::test]
async fn the_empty_state_of_an_init_does_not_cut_off_a_first_apply() {
    let checkout = Checkout::with_journal(&[], None).await;
    let _store = checkout.apply(&["a"]).await;
    let fresh = checkout.vanished();
    fresh.backend.contents().state = Some(PortableState::first_snapshot(State::default()).unwrap());
    assert_eq!(summaries(&plan(&fresh).await), [RECOVERED]);
    assert_eq!(names(&fresh.snapshot()), ["a"]);
}

#[tokio::test]
async fn a_late_result_of_a_run_that_lost_its_lock_is_reported() {
    let (checkout, store) = running(&[]).await;
    checkout.backend.contents().lock = None;
    plan(&checkout.colleague()).await;
    store.append(created("d", "")).await.unwrap();
    store.close().unwrap_err();
    let loaded = plan(&checkout.colleague()).await;
    assert!(loaded.warnings[0].detail.ends_with("to:\n  terraform_data.d, with the id \"d\""));
}

#[tokio::test]
async fn a_plan_does_not_stop_a_run_that_holds_no_lock() {
    for has_no_locks in [false, true] {
        let checkout = Checkout::with_journal(&["a"], None).await;
        checkout.backend.contents().has_no_locks = has_no_locks;
        let options = StoreOptions { lock_timeout: None, ..checkout.options(Access::Apply) };
        let (store, _) = Store::open(&options).await.unwrap();
        put(&store, &["b"]).await;
        let loaded = plan(&checkout.colleague()).await;
        assert_eq!((names(&loaded.state), summaries(&loaded)), (vec!["a", "b"], vec![NOT_SAVED]));

        let fresh = checkout.vanished();
        assert_eq!(fresh.open(Access::Apply).await.unwrap().1.snapshot_id, loaded.snapshot_id);
        assert_eq!(names(&fresh.snapshot()), ["a", "b"]);
        store.close().unwrap();
    }
}

#[tokio::test]
async fn of_two_runs_without_a_lock_one_is_saved_and_the_other_reported() {
    let first = Checkout::with_journal(&["a"], None).await;
    first.backend.contents().has_no_locks = true;
    let second = first.colleague();
    let stores = [first.apply(&[]).await, second.apply(&[]).await];
    put(&stores[0], &["one"]).await;
    put(&stores[1], &["two"]).await;
    let (_, loaded) = first.vanished().open(Access::Apply).await.unwrap();
    assert_eq!(summaries(&loaded), [FOREIGN, RECOVERED]);
    let other = if names(&loaded.state) == ["a", "one"] { "two" } else { "one" };
    assert!(loaded.warnings[0].detail.contains(&format!("terraform_data.{other}")));
}

#[tokio::test]
async fn a_plan_that_may_not_write_the_state_leaves_the_journal_to_others() {
    let fresh = interrupted(&[]).await;
    fresh.deny(&[Call::Put, Call::PutPiece, Call::DeletePiece]);
    let loaded = plan(&fresh).await;
    assert_eq!((names(&loaded.state), summaries(&loaded)), (vec!["a", "b", "c"], vec![NOT_SAVED]));
    assert!(fresh.open(Access::Apply).await.is_err());
    fresh.deny(&[]);
    assert_eq!(plan(&fresh).await.snapshot_id, loaded.snapshot_id);
}

#[tokio::test]
async fn pieces_that_may_not_be_read_stop_an_apply_and_not_a_plan() {
    let fresh = interrupted(&[]).await;
    fresh.deny(&[Call::GetPiece]);
    assert_eq!(summaries(&plan(&fresh).await), ["Journal cannot be read"]);
    assert!(fresh.open(Access::Apply).await.err().unwrap().detail.contains("has left results"));
}

#[tokio::test]
async fn pieces_are_encrypted_and_open_with_a_fallback_key() {
    let mut fresh = interrupted(&[1]).await;
    let stored = fresh.backend.contents().pieces.values().flatten().copied().collect();
    assert!(!String::from_utf8(stored).unwrap().contains("terraform_data"));
    fresh.cipher = ToyCipher::with(&[2, 1]);
    plan(&fresh).await;
    fresh.cipher = ToyCipher::with(&[2]);
    assert_eq!(names(&fresh.snapshot()), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_journal_under_a_key_that_the_state_has_left_behind_is_kept_aside() {
    let mut fresh = interrupted(&[1]).await;
    fresh.cipher = ToyCipher::with(&[2, 1]);
    write_beside(&fresh, "theirs").await;
    fresh.cipher = ToyCipher::with(&[2]);
    let loaded = plan(&fresh).await;
    assert!(summaries(&loaded) == [FOREIGN] && loaded.warnings[0].detail.contains("No key"));
    assert!(plan(&fresh).await.warnings.is_empty());
}

#[tokio::test]
async fn plain_pieces_are_refused_where_a_plain_state_would_be() {
    let checkout = Checkout::with_journal(&[], None).await;
    let _store = checkout.apply(&["a"]).await;
    let mut fresh = checkout.vanished();
    fresh.cipher = ToyCipher::with(&[1]);
    assert!(fresh.open(Access::Plan).await.is_err());
    fresh.cipher = ToyCipher::with(&[1, UNENCRYPTED]);
    assert_eq!(names(&plan(&fresh).await.state), ["a"]);
}

#[tokio::test]
async fn the_errored_state_of_an_outage_can_be_pushed_over_its_own_pieces() {
    let (checkout, store) = running(&[]).await;
    checkout.backend.script(|_, _| CallOutcome::Dropped);
    store.append(created("d", "")).await.unwrap_err();
    store.close().unwrap_err();
    let errored = PortableState::parse(&checkout.folder.bytes("errored.tfstate"), Path::new("e"));
    let fresh = checkout.vanished();
    fresh.apply(&[]).await.replace(errored.unwrap(), false).unwrap();
    assert!(names(&fresh.snapshot()) == ["a", "b", "c", "d"] && fresh.pieces().is_empty());
}

#[tokio::test]
async fn a_deleted_state_leaves_no_piece() {
    let fresh = interrupted(&[]).await;
    fresh.apply(&[]).await.delete().unwrap();
    assert!(fresh.pieces().is_empty() && !plan(&fresh).await.snapshot_id.exists());
}

#[tokio::test]
async fn a_reader_elsewhere_is_not_confused_by_a_run_that_removes_its_pieces() {
    let checkout = Checkout::with_journal(&["a"], None).await;
    let options = StoreOptions { snapshot_lag: Duration::ZERO, ..checkout.options(Access::Apply) };
    let ((store, _), reader) = (Store::open(&options).await.unwrap(), checkout.colleague());
    for count in 1..=40 {
        store.append(created(&format!("r{count}"), "")).await.unwrap();
        let loaded = reader.location().read().unwrap();
        assert!(loaded.warnings.is_empty() && loaded.state.instances.len() >= count);
    }
}
