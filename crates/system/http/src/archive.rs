//! Unpacks archives, never outside the folder that is given.
//!
//! A link becomes a plain file, as in OpenTofu, so that no later entry can be written through it.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

const MAX_UNPACKED_BYTES: u64 = 16 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zip,
    Tar,
    TarGzip,
    /// Decompressed by this program.
    TarThrough(&'static str),
}

const EXTENSIONS: [(&str, Format); 11] = [
    ("zip", Format::Zip),
    ("tar", Format::Tar),
    ("tar.gz", Format::TarGzip),
    ("tgz", Format::TarGzip),
    ("tar.bz2", Format::TarThrough("bzip2")),
    ("tar.tbz2", Format::TarThrough("bzip2")),
    ("tbz2", Format::TarThrough("bzip2")),
    ("tar.xz", Format::TarThrough("xz")),
    ("txz", Format::TarThrough("xz")),
    ("tar.zst", Format::TarThrough("zstd")),
    ("tzst", Format::TarThrough("zstd")),
];

impl Format {
    pub fn of_file(name: &str) -> Option<Self> {
        let ends_in = |extension| name.strip_suffix(extension).is_some_and(|it| it.ends_with('.'));
        EXTENSIONS.into_iter().find(|(extension, _)| ends_in(*extension)).map(|it| it.1)
    }

    /// `folder` must not exist yet.
    pub fn unpack(self, mut file: &File, folder: &Path) -> io::Result<()> {
        file.rewind()?;
        fs::create_dir(folder)?;
        let mut target = Target { folder, room: MAX_UNPACKED_BYTES };
        match self {
            Self::Zip => target.take_zip(file),
            Self::Tar => target.take_tar(BufReader::new(file)),
            Self::TarGzip => target.take_tar(flate2::read::MultiGzDecoder::new(file)),
            Self::TarThrough(program) => target.take_through(program, file),
        }
    }
}

struct Target<'a> {
    folder: &'a Path,
    room: u64,
}

impl Target<'_> {
    fn take_zip(&mut self, file: &File) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let path = self.place(entry.name_raw())?;
            match entry.is_dir() {
                true => fs::create_dir_all(path)?,
                false => self.write(&path, entry.unix_mode().unwrap_or(0o755), entry)?,
            }
        }
        Ok(())
    }

    fn take_tar(&mut self, input: impl Read) -> io::Result<()> {
        let mut archive = tar::Archive::new(input);
        for entry in archive.entries()? {
            let entry = entry?;
            let (kind, path) = (entry.header().entry_type(), self.place(&entry.path_bytes())?);
            if kind.is_dir() {
                fs::create_dir_all(path)?;
            } else if !kind.is_pax_global_extensions() {
                self.write(&path, entry.header().mode()?, entry)?;
            }
        }
        // A compressed stream's checksum is at its very end.
        io::copy(&mut archive.into_inner().take(self.room), &mut io::sink()).map(drop)
    }

    fn take_through(&mut self, program: &str, file: &File) -> io::Result<()> {
        let mut command = Command::new(program);
        command.arg("-dc").stdin(file.try_clone()?).stdout(Stdio::piped()).stderr(Stdio::null());
        let missing = |error| io::Error::other(format!("it needs the program {program}: {error}"));
        let (mut child, _watchdog) =
            trueup_os::spawn_blocking(command, trueup_os::ChildKind::InteractiveTool)
                .map_err(missing)?;
        let taken = child.stdout.take().map_or(Ok(()), |output| self.take_tar(output));
        match (taken, child.wait()?.success()) {
            (Ok(()), false) => Err(io::Error::other(format!("{program} cannot read it"))),
            (taken, _) => taken,
        }
    }

    fn place(&self, name: &[u8]) -> io::Result<PathBuf> {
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
        self.room -= io::copy(&mut content.take(self.room), &mut file)?;
        match self.room {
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
            Format::Tar.unpack(&builder.into_inner().unwrap(), &folder).unwrap_err();
            assert!(!Path::new(&absolute).exists());
            assert_eq!(folder.join("up").is_file(), entries.len() == 2);
        }
    }
}
