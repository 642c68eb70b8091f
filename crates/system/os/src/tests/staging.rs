use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::{StagedFile, StagedFolder, write_cache};

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names = Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
    names.sort();
    names
}

fn mode_of(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

struct Broken;

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("cut off"))
    }
}

#[test]
fn a_staged_file_that_fails_halfway_leaves_the_old_file_and_nothing_else() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("main.tf");
    fs::write(&path, "old").unwrap();
    assert!(StagedFile::like(&path).unwrap().fill(b"half".chain(Broken)).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(names_in(dir.path()), ["main.tf"]);
}

#[test]
fn a_file_of_the_user_keeps_its_mode_and_the_links_to_it() {
    let dir = tempfile::tempdir().unwrap();
    let (path, link) = (dir.path().join("main.tf"), dir.path().join("link.tf"));
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o664)).unwrap();
    symlink("main.tf", &link).unwrap();
    let staged = StagedFile::like(&link).unwrap().fill(&b"new"[..]).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    staged.commit().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!((mode_of(&path), link.is_symlink()), (0o664, true));
}

#[test]
fn a_cache_gets_its_folder_and_is_private() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("deep/er/entry");
    write_cache(&path, b"kept").unwrap();
    assert_eq!((fs::read(&path).unwrap(), mode_of(&path)), (b"kept".to_vec(), 0o600));
}

#[test]
fn a_folder_changes_only_on_commit_and_keeps_nothing_old() {
    let dir = tempfile::tempdir().unwrap();
    let target = dir.path().join("package");
    let staged_with = |name| {
        let staging = StagedFolder::beside(&target).unwrap();
        fs::create_dir(staging.path()).unwrap();
        fs::write(staging.path().join(name), "").unwrap();
        staging
    };
    staged_with("first").commit().unwrap();
    drop(staged_with("abandoned"));
    assert_eq!(names_in(&target), ["first"]);
    staged_with("second").commit().unwrap();
    assert_eq!(names_in(&target), ["second"]);
    assert_eq!(names_in(dir.path()), ["package"]);
}
