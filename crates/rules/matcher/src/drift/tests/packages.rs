use super::{Disk, code, zipped};
use crate::drift::package::{Obstacle, Package};

fn files(bytes: &[u8]) -> Result<String, Obstacle> {
    Package::open(&Disk::holding(bytes).path())?.files().map(|it| it.to_string())
}

#[test]
fn only_names_modes_and_contents_count() {
    let (a, b) = (("a", 0o644, "1"), ("b", 0o644, "2"));
    let usual = files(&zipped(&[a, b], 2020)).unwrap();
    assert_eq!(files(&zipped(&[b, a], 2021)).unwrap(), usual);
    let others: [&[_]; 5] = [
        &[a],
        &[a, ("b", 0o755, "2")],
        &[a, ("c", 0o644, "2")],
        &[("a", 0o644, "2"), ("b", 0o644, "1")],
        &[a, b, ("empty", 0o644, "")],
    ];
    for other in others {
        assert_ne!(files(&zipped(other, 2020)).unwrap(), usual, "{other:?}");
    }
}

#[test]
fn what_is_no_whole_zip_cannot_be_compared() {
    let whole = code(&"abc".repeat(100), 2020);
    let mut corrupt = whole.clone();
    corrupt[42] ^= 0x55;
    for bytes in [b"", &b"text"[..], &whole[..whole.len() - 5], &corrupt] {
        assert_eq!(files(bytes), Err("is not a readable zip archive"));
    }
    let disk = Disk::holding(b"");
    assert_eq!(Package::open(&format!("{}.gone", disk.path())).err(), Some("is missing"));
    assert_eq!(
        Package::open(&disk.0.path().to_string_lossy()).err(),
        Some("is not a regular file")
    );
}

#[test]
fn the_index_and_the_unpacked_size_are_bounded() {
    let names: Vec<String> = (0..200).map(|at| format!("file-{at}")).collect();
    let many: Vec<_> = names.iter().map(|name| (&**name, 0o644, "12345")).collect();
    let disk = Disk::holding(&zipped(&many, 2020));
    let package = Package::open(&disk.path()).unwrap();
    assert!(package.files_within(1 << 20, 1000).is_ok());
    assert_eq!(package.files_within(1 << 20, 999).err(), Some("is too large to compare"));
    assert_eq!(package.files_within(5000, 1000).err(), Some("is too large to compare"));
}
