//! States whose journal no other machine or engine can read, so that a snapshot follows each create.

use super::fake_backend::{Call, CallOutcome, Checkout};
use super::*;

const NOTICE: &str = "falls back to saving the whole state";

async fn create(store: &Store, name: &str) {
    store.append(begin(name)).await.unwrap();
    store.append(created(name, "")).await.unwrap();
}

#[tokio::test]
async fn a_create_is_in_the_state_file_when_it_is_acknowledged_and_an_update_need_not_be() {
    let project = Project::new();
    let store = project.apply(NEVER, &[]).await;
    create(&store, "a").await;
    put(&store, &["b"]).await;
    assert_eq!(names(&project.snapshot().unwrap()), ["a"]);
}

#[tokio::test]
async fn in_a_large_state_file_only_the_report_of_a_create_waits() {
    let project = Project::new();
    let store = project.apply(NEVER, &[]).await;
    store.append(created("large", &"x".repeat(300_000))).await.unwrap();
    create(&store, "a").await;
    let progress = store.progress();
    for count in 1..=30 {
        create(&store, &format!("r{count}")).await;
    }
    progress.reached(progress.latest_create()).await;
    assert_eq!(project.snapshot().unwrap().instances.len(), 32);
}

#[tokio::test]
async fn without_any_one_of_the_rights_to_the_journal_a_run_falls_back_before_its_first_call() {
    for denied in [&[Call::ListPieces], &[Call::PutPiece], &[Call::GetPiece], &[Call::DeletePiece]]
    {
        let checkout = Checkout::with_journal(&["a"], None).await;
        checkout.deny(denied);
        let store = checkout.apply(&[]).await;
        store.append(begin("b")).await.unwrap();
        assert!(checkout.notices().contains(&format!("No {:?} today", denied[0])));
        store.append(created("b", "")).await.unwrap();
        create(&store, "c").await;
        assert_eq!(names(&checkout.snapshot()), ["a", "b", "c"]);
        store.close().unwrap();
        assert_eq!((checkout.notices().matches(NOTICE).count(), checkout.pieces().len()), (1, 0));
    }
}

#[tokio::test]
async fn a_run_falls_back_when_the_backend_stops_taking_pieces() {
    let checkout = Checkout::with_journal(&["a"], None).await;
    let store = checkout.apply(&[]).await;
    create(&store, "b").await;
    checkout.deny(&[Call::PutPiece]);
    create(&store, "c").await;
    assert_eq!(names(&checkout.snapshot()), ["a", "b", "c"]);
    eventually(async || checkout.pieces().is_empty()).await;
}

#[tokio::test]
async fn a_remote_state_needs_no_local_journal() {
    let checkout = Checkout::holding(&[]).await;
    let store = checkout.apply(&[]).await;
    checkout.folder.write(".terraform", "a file in the place of the folder");
    create(&store, "a").await;
    store.close().unwrap();
    assert_eq!(names(&checkout.snapshot()), ["a"]);
}

#[tokio::test]
async fn a_journal_is_found_on_a_server_that_sorts_keys() {
    let checkout = Checkout::holding(&["a"]).await;
    checkout.backend.script(|call, contents| {
        let mut state: serde_json::Value =
            serde_json::from_slice(contents.state.as_ref().unwrap()).unwrap();
        state.sort_all_objects();
        contents.state = serde_json::to_vec_pretty(&state).ok();
        if call == Call::Put { CallOutcome::AnswerLost } else { CallOutcome::Answered }
    });
    let store = checkout.apply(&[]).await;
    store.append(begin("b")).await.unwrap();
    store.append(created("b", r#"","b":1,"a":""#)).await.unwrap();
    put(&store, &["c"]).await;
    let fresh = checkout.vanished();
    crate::files::duplicate(&checkout.location().journal(), &fresh.location().journal()).unwrap();
    let (_, loaded) = fresh.open(Access::Plan).await.unwrap();
    assert_eq!((names(&loaded.state), summaries(&loaded)), (vec!["a", "b", "c"], vec![RECOVERED]));
}
