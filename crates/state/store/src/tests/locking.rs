//! Races with OpenTofu for one state.

use std::io::Write;
use std::process::{Child, Stdio};

use super::*;

const NOTE: &str = ".terraform.tfstate.lock.info";
const REFUSED: &str = "Error acquiring the state lock";
const APPLY: &str = "apply -auto-approve -no-color";

fn declare(project: &Project, names: &[&str]) {
    let blocks = names.iter().map(|name| format!("resource \"terraform_data\" \"{name}\" {{}}\n"));
    project.write("main.tf", blocks.collect::<String>());
}

/// An apply that holds the lock, and waits for approval.
async fn waiting_tofu(project: &Project) -> Child {
    let child = project.tofu_command("apply").stdin(Stdio::piped()).spawn().unwrap();
    eventually(async || fs::read(project.path(NOTE)).is_ok_and(|it| !it.is_empty())).await;
    child
}

async fn open_patiently(project: &Project) -> (Store, LoadedState) {
    let options = StoreOptions { lock_timeout: Some(NEVER), ..project.options(Access::Apply) };
    Store::open(&options).await.unwrap()
}

#[tokio::test]
async fn opentofu_is_refused_even_after_we_have_read_our_own_state() {
    let project = Project::holding(&["a"]).await;
    declare(&project, &["a"]);
    for access in [Access::Plan, Access::Apply] {
        let (store, _) = Store::open(&project.options(access)).await.unwrap();
        // Closing these descriptors would drop a lock that belongs to the process.
        assert_eq!(names(&project.read().state), ["a"]);
        let error = project.tofu(APPLY).unwrap_err();
        assert!(error.contains(REFUSED) && error.contains("trueup, process"), "{error}");
        store.close().unwrap();
    }
    assert!(project.tofu(APPLY).unwrap().contains("0 added, 0 changed, 0 destroyed"));
}

#[tokio::test]
async fn opentofu_is_refused_while_snapshots_are_rewritten() {
    let project = Project::new();
    declare(&project, &["theirs"]);
    let store = project.apply(Duration::ZERO, &["a"]).await;
    let mut version = 0;
    for _ in 0..5 {
        let (mut tofu, serial) =
            (project.tofu_command(APPLY).spawn().unwrap(), project.read().snapshot_id.serial);
        while tofu.try_wait().unwrap().is_none() || project.read().snapshot_id.serial < serial + 2 {
            version += 1;
            store.append(created("a", &"x".repeat(version % 500))).await.unwrap();
        }
        let errors = String::from_utf8(tofu.wait_with_output().unwrap().stderr).unwrap();
        assert!(errors.contains(REFUSED), "{errors}");
    }
    store.close().unwrap();
    assert_eq!(project.tofu("state list").unwrap(), "terraform_data.a\n");
}

#[tokio::test]
async fn a_waiting_opentofu_carries_on_from_our_last_snapshot() {
    let project = Project::new();
    declare(&project, &["a", "b", "theirs"]);
    let store = project.apply(Duration::ZERO, &["a"]).await;
    let mut tofu = project.tofu_command(&format!("{APPLY} -lock-timeout=5m")).spawn().unwrap();
    let first_line =
        std::io::BufRead::lines(std::io::BufReader::new(tofu.stdout.as_mut().unwrap())).next();
    assert!(first_line.unwrap().unwrap().contains("Acquiring state lock"));
    store.append(created("b", "")).await.unwrap();
    store.close().unwrap();
    let output = String::from_utf8(tofu.wait_with_output().unwrap().stdout).unwrap();
    assert!(output.contains("1 added, 0 changed, 0 destroyed"), "{output}");
    assert_eq!(names(&project.read().state), ["a", "b", "theirs"]);
}

#[tokio::test]
async fn we_are_refused_until_opentofu_has_written_its_state() {
    let project = Project::holding(&["a"]).await;
    declare(&project, &["a", "theirs"]);
    let mut tofu = waiting_tofu(&project).await;
    for access in [Access::Plan, Access::Apply] {
        let error = Store::open(&project.options(access)).await.err().unwrap();
        assert!(error.summary == REFUSED && error.detail.contains("OperationTypeApply"), "{error}");
    }
    tofu.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    let loaded = loop {
        match Store::open(&project.options(Access::Apply)).await {
            Ok((_, loaded)) => break loaded,
            Err(error) => assert_eq!(error.summary, REFUSED),
        }
    };
    assert_eq!(names(&loaded.state), ["a", "theirs"]);
    assert!(tofu.wait().unwrap().success());
}

#[tokio::test]
async fn the_lock_is_ours_once_opentofu_is_killed_or_gives_up_its_first_apply() {
    for is_killed in [true, false] {
        let project = Project::new();
        declare(&project, &["theirs"]);
        let mut tofu = waiting_tofu(&project).await;
        let end = async { if is_killed { tofu.kill().unwrap() } else { drop(tofu.stdin.take()) } };
        let ((store, _), ()) = tokio::join!(biased; open_patiently(&project), end);
        assert!(!tofu.wait().unwrap().success());
        store.append(created("a", "")).await.unwrap();
        store.close().unwrap();
        assert_eq!(names(&project.read().state), ["a"]);
    }
}

#[tokio::test]
async fn a_second_apply_is_refused_even_without_locking() {
    let project = Project::new();
    let _first = project.apply(NEVER, &["a"]).await;
    for lock_timeout in [Some(Duration::from_millis(1)), None] {
        let options = StoreOptions { lock_timeout, ..project.options(Access::Apply) };
        assert_eq!(Store::open(&options).await.err().unwrap().summary, REFUSED);
    }
    let unlocked = StoreOptions { lock_timeout: None, ..project.options(Access::Plan) };
    assert_eq!(names(&Store::open(&unlocked).await.unwrap().1.state), ["a"]);
}
