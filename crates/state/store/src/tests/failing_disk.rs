use std::process::Command;

use super::*;

/// Runs the calling test again in a process of its own, where this returns true. A limit on the
/// size of files would otherwise reach every test.
fn is_alone() -> bool {
    const ALONE: &str = "TRUEUP_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output = again.arg(std::thread::current().name().unwrap()).env(ALONE, "1").output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

/// Writes past this size then fail partway, as on a full disk.
fn limit_file_size(bytes: libc::rlim_t) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: ignoring a signal installs no handler, and `limit` outlives the call.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit), 0);
    }
}

#[tokio::test]
async fn a_full_disk_stops_appends_and_keeps_the_journal() {
    if !is_alone() {
        return;
    }
    let project = Project::holding(&["a"]).await;
    let store = project.apply(NEVER, &["b"]).await;
    limit_file_size(100);
    assert!(store.append(begin("c")).await.unwrap_err().detail.contains(JOURNAL));
    let error = store.close().unwrap_err();
    assert!(error.detail.contains(JOURNAL) && error.hint.as_ref().unwrap().contains("Keep"));
    assert!(Store::open(&project.options(Access::Apply)).await.is_err());

    limit_file_size(libc::RLIM_INFINITY);
    let state = project.open(NEVER).await.1.state;
    assert_eq!((names(&state), state.in_flight.len()), (vec!["a", "b"], 0));
}

#[tokio::test]
async fn a_result_that_missed_the_journal_reaches_the_last_snapshot() {
    if !is_alone() {
        return;
    }
    let project = Project::new();
    let store = project.apply(NEVER, &["a"]).await;
    store.append(begin("b")).await.unwrap();
    limit_file_size(project.path(JOURNAL).metadata().unwrap().len() + 10);
    assert!(store.append(created("b", "")).await.is_err());
    limit_file_size(libc::RLIM_INFINITY);
    assert!(store.append(begin("c")).await.is_err());
    store.close().unwrap();
    let state = project.snapshot().unwrap();
    assert_eq!((names(&state), state.in_flight.len()), (vec!["a", "b"], 0));
}

#[tokio::test]
async fn failing_snapshots_stop_new_calls_but_not_results() {
    let project = Project::holding(&["a"]).await;
    fs::create_dir(project.path(BACKUP)).unwrap();
    let store = project.apply(Duration::ZERO, &[]).await;
    eventually(async || store.append(begin("b")).await.is_err()).await;
    store.append(created("b", "")).await.unwrap();
    assert!(store.close().unwrap_err().detail.contains(BACKUP));
    assert_eq!(names(&project.open(NEVER).await.1.state), ["a", "b"]);
}

#[tokio::test]
async fn a_state_removed_during_the_run_is_rescued() {
    let project = Project::holding(&["a"]).await;
    let store = project.apply(NEVER, &["b"]).await;
    fs::remove_file(project.path(STATE)).unwrap();
    let error = store.close().unwrap_err();
    assert!(error.hint.as_ref().unwrap().contains("errored.tfstate"), "{error}");
    fs::copy(project.path("errored.tfstate"), project.path(STATE)).unwrap();
    let (_, loaded) = project.open(NEVER).await;
    assert_eq!((names(&loaded.state), summaries(&loaded)), (vec!["a", "b"], vec![]));
}
