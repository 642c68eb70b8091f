use super::fake_backend::{Call, CallOutcome, Checkout, Contents};
use super::*;
use crate::LockInfo;

fn patient(checkout: &Checkout) -> StoreOptions {
    StoreOptions { lock_timeout: Some(NEVER), ..checkout.options(Access::Apply) }
}

#[tokio::test]
async fn a_held_lock_is_reported_with_its_holder_age_and_id() {
    let since = (jiff::Timestamp::now() - Duration::from_secs(51 * 3600 + 1800)).to_string();
    let lock = LockInfo {
        id: "a-1".into(),
        who: "ci@\u{1b}[2Jrunner".into(),
        created: since,
        ..<_>::default()
    };
    let checkout = Checkout::of(Contents { lock: Some(lock), ..<_>::default() }, None);
    for access in [Access::Plan, Access::Apply] {
        let error = checkout.open(access).await.err().unwrap();
        for line in ["ID:        a-1", "Who:       ci@ [2Jrunner", "Age:       2d 3h"] {
            assert!(error.detail.contains(line), "{error}");
        }
        assert!(error.hint.as_ref().unwrap().contains("`trueup force-unlock a-1`"));
    }
    let unlocked = StoreOptions { lock_timeout: None, ..checkout.options(Access::Apply) };
    Store::open(&unlocked).await.unwrap().0.append(created("a", "")).await.unwrap();
    assert_eq!(names(&checkout.snapshot()), ["a"]);

    assert!(checkout.location().force_unlock("a-2").is_err());
    assert_eq!(checkout.lock_id().as_deref(), Some("a-1"));
    checkout.location().force_unlock("a-1").unwrap();
    assert_eq!(checkout.lock_id(), None);
}

#[tokio::test]
async fn a_plan_locks_and_writes_nothing() {
    let checkout = Checkout::of(Contents::default(), None);
    let (store, loaded) = checkout.open(Access::Plan).await.unwrap();
    assert_eq!(checkout.backend.contents().lock.as_ref().unwrap().operation, "OperationTypePlan");
    assert!(!checkout.backend.contents().lock.as_ref().unwrap().who.starts_with('@'));
    store.close().unwrap();
    assert!(!loaded.snapshot_id.exists() && checkout.folder.listing().is_empty());
    assert_eq!((checkout.lock_id(), checkout.backend.contents().history.len()), (None, 0));
}

#[tokio::test]
async fn eight_applies_that_wait_for_each_other_lose_nothing() {
    let first = Checkout::holding(&[]).await;
    let (runs, all) = (tokio::task::LocalSet::new(), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    for name in all {
        let checkout = first.colleague();
        runs.spawn_local(async move {
            let (store, _) = Store::open(&patient(&checkout)).await.unwrap();
            put(&store, &[name]).await;
            store.close().unwrap();
        });
    }
    runs.await;
    assert_eq!(names(&first.snapshot()), all);
}

#[tokio::test]
async fn a_lock_whose_answer_was_lost_is_ours_and_so_is_its_release() {
    let checkout = Checkout::holding(&["a"]).await;
    let mut lost = vec![Call::Unlock, Call::Lock];
    checkout.backend.script(move |call, _| {
        lost.pop_if(|it| *it == call).map_or(CallOutcome::Answered, |_| CallOutcome::AnswerLost)
    });
    checkout.apply(&["b"]).await.close().unwrap();
    assert_eq!((names(&checkout.snapshot()), checkout.lock_id()), (vec!["a", "b"], None));
    assert_eq!(checkout.notices().matches("Trying cloud://states/app again").count(), 2);
}

#[tokio::test]
async fn a_failure_to_open_leaves_no_lock() {
    for (failing, outcome) in [
        (Call::Lock, CallOutcome::AnswerLost),
        (Call::Get, CallOutcome::Dropped),
        (Call::Get, CallOutcome::Denied),
    ] {
        let checkout = Checkout::holding(&["a"]).await;
        checkout
            .backend
            .script(move |call, _| if call == failing { outcome } else { CallOutcome::Answered });
        assert!(checkout.open(Access::Apply).await.err().unwrap().detail.contains("today"));
        assert_eq!(checkout.lock_id(), None);
    }
    let checkout = Checkout::of(Contents { state: Some("{".into()), ..<_>::default() }, None);
    let error = checkout.open(Access::Apply).await.err().unwrap();
    assert!(error.detail.contains("cloud://states/app: line 1"), "{error}");
    assert_eq!(checkout.lock_id(), None);
}

#[tokio::test]
async fn giving_up_the_wait_leaves_the_lock_to_its_holder() {
    let holder = Checkout::holding(&[]).await;
    let (_store, id, waiter) = (holder.apply(&[]).await, holder.lock_id(), holder.colleague());
    let options = patient(&waiter);
    tokio::select! {
        _ = Store::open(&options) => panic!("the lock is held"),
        () = eventually(async || waiter.notices().contains("Waiting for the lock")) => {}
    }
    assert_eq!(holder.lock_id(), id);
}

#[tokio::test]
async fn giving_up_as_the_lock_is_granted_releases_it() {
    for moment in [Call::Lock, Call::Get] {
        let checkout = Checkout::holding(&["a"]).await;
        let (reached, mut wait) = tokio::sync::mpsc::unbounded_channel();
        checkout.backend.script(move |call, _| {
            if call == moment {
                _ = reached.send(());
                std::thread::sleep(Duration::from_millis(100));
            }
            CallOutcome::Answered
        });
        let options = patient(&checkout);
        tokio::select! {
            biased;
            _ = wait.recv() => {}
            _ = Store::open(&options) => {}
        }
        assert_eq!(checkout.lock_id(), None);
    }
}

#[tokio::test]
async fn a_lock_that_could_not_be_released_yields_only_to_the_next_run_in_its_folder() {
    let checkout = Checkout::holding(&["a"]).await;
    let (store, _) = checkout.open(Access::Plan).await.unwrap();
    checkout.backend.script(|_, _| CallOutcome::Dropped);
    let hint = store.close().unwrap_err().hint.clone().unwrap();
    assert!(hint.contains(&format!("force-unlock {}", checkout.lock_id().unwrap())), "{hint}");
    checkout.backend.stop_failing();
    let colleague = checkout.colleague();
    assert!(colleague.open(Access::Plan).await.is_err());

    let left = checkout.backend.contents().lock.take();
    let theirs = colleague.apply(&[]).await;
    assert!(checkout.open(Access::Plan).await.is_err());
    theirs.close().unwrap();
    checkout.backend.contents().lock = left;
    checkout.open(Access::Plan).await.unwrap().0.close().unwrap();
    assert_eq!(checkout.lock_id(), None);
}

#[tokio::test]
async fn a_note_of_format_1_releases_the_lock_that_it_names() {
    let checkout = Checkout::holding(&["a"]).await;
    let (store, _) = checkout.open(Access::Plan).await.unwrap();
    let left = checkout.backend.contents().lock.clone();
    store.close().unwrap();
    checkout.backend.contents().lock = left;
    assert!(checkout.open(Access::Plan).await.is_err());

    let note = format!(r#"{{"trueup_unreleased_lock":1,"id":"{}"}}"#, checkout.lock_id().unwrap());
    std::fs::write(checkout.location().journal().with_extension("unreleased"), note).unwrap();
    checkout.open(Access::Plan).await.unwrap().0.close().unwrap();
    assert_eq!(checkout.lock_id(), None);
}

#[tokio::test]
async fn without_locks_a_plan_reads_beside_an_apply_and_a_second_apply_is_refused() {
    let checkout = Checkout::of(Contents { has_no_locks: true, ..<_>::default() }, None);
    let store = checkout.apply(&["a"]).await;
    assert_eq!(names(&checkout.open(Access::Plan).await.unwrap().1.state), ["a"]);
    assert!(checkout.open(Access::Apply).await.err().unwrap().detail.contains("Another trueup"));
    store.close().unwrap();
    assert_eq!(names(&checkout.snapshot()), ["a"]);
}
