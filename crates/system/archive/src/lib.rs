//! Unpacks zip and tar archives, never outside the target folder.
//!
//! An [`ArchiveFormat`] is chosen by file name, and unpacks a file. As in OpenTofu, a link becomes
//! a plain file, so that no later entry can be written through it. This crate does not know where
//! an archive came from, or what it holds.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

const MAX_UNPACKED_BYTES: u64 = 16 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchiveFormat {
    Zip,
    Tar,
    TarGzip,
    /// A tar archive that the external program with this name decompresses.
    TarThrough(&'static str),
}

const EXTENSIONS: [(&str, ArchiveFormat); 11] = [
    ("zip", ArchiveFormat::Zip),
    ("tar", ArchiveFormat::Tar),
    ("tar.gz", ArchiveFormat::TarGzip),
    ("tgz", ArchiveFormat::TarGzip),
    ("tar.bz2", ArchiveFormat::TarThrough("bzip2")),
    ("tar.tbz2", ArchiveFormat::TarThrough("bzip2")),
    ("tbz2", ArchiveFormat::TarThrough("bzip2")),
    ("tar.xz", ArchiveFormat::TarThrough("xz")),
    ("txz", ArchiveFormat::TarThrough("xz")),
    ("tar.zst", ArchiveFormat::TarThrough("zstd")),
    ("tzst", ArchiveFormat::TarThrough("zstd")),
];

impl ArchiveFormat {
    /// Returns `None` if the name does not end in the extension of a supported format.
    pub fn of_file(name: &str) -> Option<Self> {
        let ends_in = |extension| name.strip_suffix(extension).is_some_and(|it| it.ends_with('.'));
        EXTENSIONS.into_iter().find(|(extension, _)| ends_in(*extension)).map(|it| it.1)
    }

    /// Creates `folder`, which must not exist yet, and unpacks `file` into it.
    pub fn unpack(self, mut file: &File, folder: &Path) -> io::Result<()> {
        file.rewind()?;
        fs::create_dir(folder)?;
        let mut target = Unpacker { folder, bytes_left: MAX_UNPACKED_BYTES };
        match self {
            Self::Zip => target.unpack_zip(file),
            Self::Tar => target.unpack_tar(BufReader::new(file)),
            Self::TarGzip => target.unpack_tar(flate2::read::MultiGzDecoder::new(file)),
            Self::TarThrough(program) => target.unpack_through(program, file),
        }
    }
}

struct Unpacker<'a> {
    folder: &'a Path,
    bytes_left: u64,
}

impl Unpacker<'_> {
    fn unpack_zip(&mut self, file: &File) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let path = self.entry_path(entry.name_raw())?;
            match entry.is_dir() {
                true => fs::create_dir_all(path)?,
                false => self.write(&path, entry.unix_mode().unwrap_or(0o755), entry)?,
            }
        }
        Ok(())
    }

    fn unpack_tar(&mut self, input: impl Read) -> io::Result<()> {
        let mut archive = tar::Archive::new(input);
        for entry in archive.entries()? {
            let entry = entry?;
            let (kind, path) = (entry.header().entry_type(), self.entry_path(&entry.path_bytes())?);
            if kind.is_dir() {
                fs::create_dir_all(path)?;
            } else if !kind.is_pax_global_extensions() {
                self.write(&path, entry.header().mode()?, entry)?;
            }
        }
        // Read on past the last entry, because a compressed stream's checksum is at its very end.
        io::copy(&mut archive.into_inner().take(self.bytes_left), &mut io::sink()).map(drop)
    }

    fn unpack_through(&mut self, program: &str, file: &File) -> io::Result<()> {
        let mut command = Command::new(program);
        command.arg("-dc").stdin(file.try_clone()?).stdout(Stdio::piped()).stderr(Stdio::null());
        let missing = |error| io::Error::other(format!("it needs the program {program}: {error}"));
        let (mut child, _watchdog) =
            trueup_os::spawn_blocking(command, trueup_os::ChildKind::InteractiveTool)
                .map_err(missing)?;
        let unpacked = child.stdout.take().map_or(Ok(()), |output| self.unpack_tar(output));
        match (unpacked, child.wait()?.success()) {
            (Ok(()), false) => Err(io::Error::other(format!("{program} cannot read it"))),
            (unpacked, _) => unpacked,
        }
    }

    /// Refuses an absolute name, and any name that contains `..`.
    fn entry_path(&self, name: &[u8]) -> io::Result<PathBuf> {
        let path = trueup_os::path_from_bytes(name);
        match path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir)) {
            true => Ok(self.folder.join(path)),
            false => {
                Err(io::Error::other(format!("its entry {path:?} would land outside the package")))
            }
        }
    }

    fn write(&mut self, path: &Path, mode: u32, content: impl Read) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = trueup_os::create_with_mode(path, mode & 0o777 | 0o600)?;
        self.bytes_left -= io::copy(&mut content.take(self.bytes_left), &mut file)?;
        match self.bytes_left {
            0 => Err(io::Error::other("it unpacks to more than 16 GiB")),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use tar::EntryType::{Link, Regular, Symlink};

    use super::*;

    #[test]
    fn no_entry_of_a_tar_reaches_outside() {
        let home = tempfile::tempdir().unwrap();
        let absolute = format!("{}/escaped", home.path().display());
        let cases: [&[(&str, tar::EntryType)]; 4] = [
            &[("a/../../escaped", Regular)],
            &[(&absolute, Regular)],
            &[("up", Symlink), ("up/escaped", Regular)],
            &[("up", Link), ("up/escaped", Regular)],
        ];
        for (index, entries) in cases.into_iter().enumerate() {
            let mut builder = tar::Builder::new(tempfile::tempfile().unwrap());
            for (name, kind) in entries {
                let mut header = tar::Header::new_gnu();
                header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
                header.set_entry_type(*kind);
                header.set_link_name("..").unwrap();
                header.set_mode(0o644);
                header.set_size(0);
                header.set_cksum();
                builder.append(&header, io::empty()).unwrap();
            }
            let folder = home.path().join(index.to_string());
            ArchiveFormat::Tar.unpack(&builder.into_inner().unwrap(), &folder).unwrap_err();
            assert!(!Path::new(&absolute).exists());
            assert_eq!(folder.join("up").is_file(), entries.len() == 2);
        }
    }
}
