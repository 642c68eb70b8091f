use std::fs::{self, File};
use std::os::unix::net::UnixListener;

use rustix::fs::{FlockOperation, fcntl_lock};

use crate::permissions::socket_folder_in;
use crate::{
    FileIdentity, is_locked, is_private, lock_for_process, partial_path, private_file,
    replace_durably, sync_file, try_lock, unlock,
};

#[test]
fn a_lock_survives_the_closing_of_another_descriptor_and_keeps_posix_locks_out() {
    let state = tempfile::NamedTempFile::new().unwrap();
    let open = || private_file().open(state.path()).unwrap();
    let lock_as_opentofu = || fcntl_lock(open(), FlockOperation::NonBlockingLockExclusive);
    let holder = open();
    assert!(try_lock(&holder).unwrap());
    fs::read(state.path()).unwrap();
    assert!(is_locked(&File::open(state.path()).unwrap()));
    assert!(!try_lock(&open()).unwrap());
    assert!(lock_as_opentofu().is_err());
    unlock(&holder);
    assert!(!is_locked(&open()));
    assert!(lock_as_opentofu().is_ok());
}

#[test]
fn a_posix_lock_keeps_the_state_lock_out() {
    let (state, mut has_waited) = (tempfile::NamedTempFile::new().unwrap(), false);
    let rival = private_file().open(state.path()).unwrap();
    assert!(try_lock(&rival).unwrap());
    let release = || {
        has_waited = true;
        unlock(&rival);
    };
    lock_for_process(state.as_file(), release).unwrap();
    assert!(has_waited && is_locked(&rival) && !try_lock(&rival).unwrap());
}

#[test]
fn a_durable_replacement_is_private_and_overwrites_what_a_crash_left() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("terraform.tfstate.copy");
    assert_eq!(partial_path(&path), folder.path().join("terraform.tfstate.copy.partial"));
    fs::write(&path, "old").unwrap();
    let old = FileIdentity::of(&path.metadata().unwrap());
    private_file().create(true).open(partial_path(&path)).unwrap().set_len(99).unwrap();
    replace_durably(&path, b"new").unwrap();
    let new = path.metadata().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert!(is_private(&new) && FileIdentity::of(&new) != old && !partial_path(&path).exists());
}

#[test]
fn a_durable_replacement_that_fails_leaves_no_partial_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("taken");
    fs::create_dir(&path).unwrap();
    assert!(replace_durably(&path, b"secret").is_err());
    assert!(!partial_path(&path).exists());
}

#[test]
fn a_file_that_cannot_be_synced_at_all_is_an_error() {
    let (_reader, writer) = std::io::pipe().unwrap();
    assert!(sync_file(&std::os::fd::OwnedFd::from(writer).into()).is_err());
}

#[test]
fn the_socket_folder_is_private_and_short_under_any_tmpdir() {
    let root = tempfile::tempdir().unwrap();
    let [long, spaced] = ["x".repeat(120), "a b".into()].map(|name| root.path().join(name));
    fs::create_dir(&long).and_then(|()| fs::create_dir(&spaced)).unwrap();
    for preferred in [long, spaced, root.path().join("missing"), root.path().into()] {
        let folder = socket_folder_in(&preferred).unwrap();
        let socket = folder.path().join("plugin4294967295");
        assert!(is_private(&folder.path().metadata().unwrap()));
        assert!(socket.to_str().is_some_and(|it| it.len() < 104 && !it.contains(' ')));
        UnixListener::bind(socket).unwrap();
    }
}
