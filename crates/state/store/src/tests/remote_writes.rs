use super::fake_backend::{Call, CallOutcome, Checkout, Contents};
use super::*;
use crate::format::StateHeader;
use crate::{Backup, PortableState};

#[tokio::test]
async fn a_snapshot_follows_the_journal_with_its_calls_in_flight() {
    let checkout = Checkout::holding(&["a"]).await;
    let options = StoreOptions { snapshot_lag: Duration::ZERO, ..checkout.options(Access::Apply) };
    let (store, _) = Store::open(&options).await.unwrap();
    store.append(begin("b")).await.unwrap();
    eventually(async || checkout.snapshot().call(&address("b")).is_some()).await;
    store.append(created("b", "")).await.unwrap();
    eventually(async || names(&checkout.snapshot()) == ["a", "b"]).await;
    store.close().unwrap();
    assert!(!checkout.location().journal().exists());

    let puts = checkout.backend.contents().history.len();
    checkout.apply(&["a"]).await.close().unwrap();
    assert_eq!(checkout.backend.contents().history.len(), puts);
}

#[tokio::test]
async fn a_put_whose_answer_was_lost_is_not_made_twice() {
    let checkout = Checkout::holding(&["a"]).await;
    checkout.backend.script(|call, _| {
        if call == Call::Put { CallOutcome::AnswerLost } else { CallOutcome::Answered }
    });
    checkout.apply(&["b"]).await.close().unwrap();
    assert_eq!(checkout.backend.contents().history.len(), 2);
    assert_eq!(names(&checkout.snapshot()), ["a", "b"]);
}

#[tokio::test]
async fn an_outage_stops_new_calls_and_the_next_run_saves_the_results() {
    let checkout = Checkout::holding(&["a"]).await;
    let options = StoreOptions { snapshot_lag: Duration::ZERO, ..checkout.options(Access::Apply) };
    let (store, _) = Store::open(&options).await.unwrap();
    store.append(begin("b")).await.unwrap();
    checkout.backend.script(|_, _| CallOutcome::Dropped);
    eventually(async || store.append(begin("b")).await.is_err()).await;
    // The result is kept, but must not be reported, since no other machine could find it.
    store.append(created("b", "")).await.unwrap_err();
    let error = store.close().unwrap_err();
    assert!(error.detail.contains(".journal") && error.detail.contains("force-unlock"), "{error}");
    assert!(error.hint.as_ref().unwrap().contains("trueup plan"));
    assert_eq!(names(&checkout.snapshot()), ["a"]);

    // The whole state can be pushed from another folder.
    let contents = Contents { lock: None, ..checkout.backend.contents().clone() };
    let elsewhere = Checkout::of(contents, None);
    let errored = PortableState::parse(&checkout.folder.bytes("errored.tfstate"), Path::new("e"));
    elsewhere.apply(&[]).await.replace(errored.unwrap(), false).unwrap();
    assert_eq!(names(&elsewhere.snapshot()), ["a", "b"]);

    checkout.backend.script(|call, _| {
        if call == Call::Put { CallOutcome::Denied } else { CallOutcome::Answered }
    });
    assert!(checkout.open(Access::Plan).await.err().unwrap().detail.contains("are still in"));
    checkout.backend.stop_failing();
    let seen = checkout.location().read().unwrap();
    let (_, saved) = checkout.open(Access::Plan).await.unwrap();
    assert_eq!((&saved.snapshot_id, summaries(&saved)), (&seen.snapshot_id, vec![RECOVERED]));
    assert_eq!((names(&checkout.snapshot()), checkout.lock_id()), (vec!["a", "b"], None));
}

#[tokio::test]
async fn nothing_is_written_once_the_lock_is_lost() {
    let checkout = Checkout::holding(&["a"]).await;
    let store = checkout.apply(&["b"]).await;
    checkout.location().force_unlock(&checkout.lock_id().unwrap()).unwrap();
    let colleague = checkout.colleague();
    let (theirs, id) = (colleague.apply(&[]).await, checkout.lock_id());
    assert_eq!(store.close().unwrap_err().summary, "State lock was lost");
    assert_eq!((names(&checkout.snapshot()), checkout.lock_id()), (vec!["a"], id));
    theirs.close().unwrap();
    assert_eq!(summaries(&checkout.open(Access::Plan).await.unwrap().1), [RECOVERED]);
    assert_eq!(names(&checkout.snapshot()), ["a", "b"]);
}

#[tokio::test]
async fn no_call_begins_under_a_lock_that_was_lost_at_the_prompt() {
    let checkout = Checkout::holding(&["a"]).await;
    let store = checkout.apply(&[]).await;
    checkout.backend.contents().lock = None;
    assert_eq!(store.append(begin("b")).await.unwrap_err().summary, "State lock was lost");
    store.close().unwrap();
    assert!(checkout.location().read().unwrap().state.in_flight.is_empty());
}

#[tokio::test]
async fn the_work_of_another_writer_is_never_written_over() {
    for (from, to, expected) in [
        ("\"serial\":1", "\"serial\":7", "a newer serial, 7"),
        ("\"serial\":1", "\"serial\":0", "an older serial, 0"),
        ("\"lineage\":\"", "\"lineage\":\"other", "another lineage, other"),
        ("\"id\":\"a", "\"id\":\"z", "rewritten"),
        ("", "", "deleted"),
    ] {
        for lock_timeout in [Some(Duration::ZERO), None] {
            let checkout = Checkout::holding(&["a"]).await;
            let options = StoreOptions { lock_timeout, ..checkout.options(Access::Apply) };
            let (store, _) = Store::open(&options).await.unwrap();
            put(&store, &["b"]).await;
            let ours = String::from_utf8(checkout.backend.contents().history[0].clone()).unwrap();
            let theirs = (!from.is_empty()).then(|| ours.replace(from, to).into_bytes());
            checkout.backend.contents().state = theirs.clone();
            let error = store.close().unwrap_err();
            assert!(error.detail.contains(expected), "{error}");
            assert!(!error.hint.as_ref().unwrap().contains("push"));

            let (_, loaded) = checkout.open(Access::Apply).await.unwrap();
            assert_eq!(summaries(&loaded), [FOREIGN]);
            assert!(
                loaded.warnings[0].detail.ends_with("to:\n  terraform_data.b, with the id \"b\"")
            );
            assert!(checkout.location().journal().with_added_extension("kept").exists());
            assert_eq!(checkout.backend.contents().state, theirs);
        }
    }
}

#[tokio::test]
async fn a_journal_that_is_kept_aside_names_only_what_the_state_lacks() {
    let checkout = Checkout::holding(&[]).await;
    let store = checkout.apply(&["saved", "lost"]).await;
    store.append(begin("begun")).await.unwrap();
    checkout.backend.contents().lock = None;
    checkout.colleague().apply(&["saved", "theirs"]).await.close().unwrap();
    assert!(store.close().unwrap_err().detail.contains("has been created"));
    let warnings = checkout.location().read().unwrap().warnings;
    let listed = "to:\n  terraform_data.begun, whose create may have left an orphan\n  \
                  terraform_data.lost, with the id \"lost\"";
    assert!(warnings[0].detail.ends_with(listed));
}

#[tokio::test]
async fn a_state_is_created_replaced_and_deleted_under_the_lock() {
    let (source, checkout) = (Checkout::holding(&["a"]).await, Checkout::holding(&[]).await);
    for _ in 0..2 {
        checkout.apply(&[]).await.create().unwrap();
        assert_eq!(checkout.location().read().unwrap().snapshot_id.serial, 1);
    }
    let (empty, bytes) =
        (checkout.location().export().unwrap().0, source.location().export().unwrap().0);
    let backup = Backup::At(checkout.folder.path("backup"));
    let (store, _) =
        Store::open(&StoreOptions { backup, ..checkout.options(Access::Apply) }).await.unwrap();
    store.replace(PortableState::parse(&bytes, Path::new("source")).unwrap(), false).unwrap();
    store.close().unwrap();
    assert_eq!((names(&checkout.snapshot()), checkout.folder.bytes("backup")), (vec!["a"], empty));
    assert_eq!(
        checkout.location().read().unwrap().snapshot_id.lineage,
        StateHeader::of(&bytes).unwrap().lineage
    );

    let store = checkout.apply(&[]).await;
    checkout.backend.contents().lock = None;
    assert!(store.delete().is_err() && checkout.backend.contents().state.is_some());
    checkout.apply(&[]).await.delete().unwrap();
    assert!(checkout.lock_id().is_none() && checkout.backend.contents().state.is_none());
}
