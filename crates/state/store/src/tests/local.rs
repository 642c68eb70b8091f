use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use trueup_model::Output;
use trueup_value::{Number, Value};

use super::*;
use crate::Backup;

fn outputs(value: Value) -> Record {
    vec![Edit::Outputs([("o".into(), Output { value, sensitive: false })].into())]
}

#[tokio::test]
async fn an_apply_keeps_the_inode_and_lineage_and_backs_up_the_old_state() {
    let project = Project::holding(&["a", "b"]).await;
    let inode = || project.path(STATE).metadata().unwrap().ino();
    let (first_inode, before, old) = (inode(), project.read().snapshot_id, project.bytes(STATE));
    let store = project.apply(NEVER, &[]).await;
    store.append(vec![Edit::Remove { address: address("a") }]).await.unwrap();
    store.close().unwrap();

    let after = project.read();
    assert_eq!((names(&after.state), inode()), (vec!["b"], first_inode));
    assert_eq!(
        (&after.snapshot_id.lineage, after.snapshot_id.serial),
        (&before.lineage, before.serial + 1)
    );
    assert_eq!(project.bytes(BACKUP), old);
    assert_eq!(project.listing(), [STATE, BACKUP]);
    assert!(
        before.ensure_current(&after.snapshot_id).unwrap_err().detail.contains("serial 1 to 2")
    );
    assert!(store.append(begin("late")).await.is_err());
}

#[tokio::test]
async fn an_apply_that_changes_nothing_writes_nothing() {
    let project = Project::holding(&["a"]).await;
    let before = project.bytes(STATE);
    project.apply(NEVER, &["a"]).await.close().unwrap();
    assert_eq!((project.bytes(STATE), project.listing()), (before, vec![STATE.into()]));
}

#[tokio::test]
async fn a_rewrite_at_the_same_serial_makes_a_plan_stale() {
    let project = Project::holding(&["a"]).await;
    let planned = project.read().snapshot_id;
    planned.ensure_current(&project.open(NEVER).await.1.snapshot_id).unwrap();
    project.write(STATE, [project.bytes(STATE), b"\n".into()].concat());
    assert!(
        planned
            .ensure_current(&project.read().snapshot_id)
            .unwrap_err()
            .detail
            .contains("rewritten")
    );
}

#[tokio::test]
async fn a_plan_without_a_state_creates_no_file() {
    let project = Project::new();
    let (_store, loaded) = Store::open(&project.options(Access::Plan)).await.unwrap();
    assert!(!loaded.snapshot_id.exists() && project.listing().is_empty());
}

#[tokio::test]
async fn new_files_are_private_and_an_old_state_keeps_its_mode() {
    let project = Project::holding(&["a"]).await;
    let mode = |name: &str| project.path(name).metadata().unwrap().mode() & 0o777;
    let store = project.apply(Duration::ZERO, &["b"]).await;
    eventually(async || project.snapshot().is_some_and(|it| it.instances.len() == 2)).await;
    assert_eq!([STATE, JOURNAL, BACKUP].map(mode), [0o600; 3]);
    fs::set_permissions(project.path(STATE), PermissionsExt::from_mode(0o640)).unwrap();
    store.append(created("c", "")).await.unwrap();
    store.close().unwrap();
    assert_eq!(mode(STATE), 0o640);
}

#[tokio::test]
async fn state_out_leaves_its_source_alone() {
    let project = Project::holding(&["a"]).await;
    let (before, out) = (project.bytes(STATE), project.path("new/out.tfstate"));
    let (out, backup) = (Some(out), Backup::At(project.path("saved")));
    let options = StoreOptions { out, backup, ..project.options(Access::Apply) };
    let (store, loaded) = Store::open(&options).await.unwrap();
    assert_eq!(loaded.snapshot_id, project.read().snapshot_id);
    store.append(created("b", "")).await.unwrap();
    store.close().unwrap();
    assert_eq!(names(&StateLocation::file(options.out.unwrap()).read().unwrap().state), ["a", "b"]);
    assert_eq!([project.bytes(STATE), project.bytes("saved")], [before.clone(), before]);
}

#[tokio::test]
async fn a_link_to_a_state_yet_to_be_made_has_its_journal_beside_the_target() {
    let (project, target) = (Project::new(), Project::new());
    symlink(target.path(STATE), project.path(STATE)).unwrap();
    let _store = project.apply(NEVER, &["a"]).await;
    assert_eq!([names(&project.read().state), names(&target.read().state)], [["a"], ["a"]]);
}

#[tokio::test]
async fn an_output_that_no_file_can_hold_is_refused_and_costs_nothing_else() {
    let nested =
        |depth| (0..depth).fold(Value::null(trueup_value::Type::Bool), |it, _| Value::tuple([it]));
    let project = Project::new();
    let store = project.apply(NEVER, &["a"]).await;
    store.append(outputs(nested(99))).await.unwrap();
    let refusal = store.append(outputs(Number::infinity(false).into())).await.unwrap_err();
    assert!(refusal.detail.contains("output \"o\""));
    let from_journal = project.read().state;
    store.close().unwrap();
    assert_eq!((names(&from_journal), &from_journal.outputs["o"].value), (vec!["a"], &nested(99)));
    assert_eq!(project.snapshot(), Some(from_journal));
}

#[tokio::test]
async fn a_reader_sees_every_reported_result_while_snapshots_are_rewritten() {
    let project = Project::new();
    let store = project.apply(Duration::ZERO, &[]).await;
    for count in 1..=60 {
        store.append(created(&format!("r{count}"), "")).await.unwrap();
        let loaded = project.read();
        assert_eq!((loaded.state.instances.len(), summaries(&loaded)), (count, vec![]));
    }
}
