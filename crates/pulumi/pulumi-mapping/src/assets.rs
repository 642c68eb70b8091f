//! Writes assets and archives to files, so that a provider can read them.
//!
//! Each file is named after the hash of its content, and the same members always make the same zip.
//! So a file's name changes exactly when the resource that uses it should be updated.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use crate::{Properties, Property};

/// Names that are left out of archives, so that an archive of the project's folder holds no state.
const NEVER_PACKED: [&str; 4] =
    [".pulumi", ".terraform", ".terraform.lock.hcl", "terraform.tfstate.d"];

/// The members of an archive, by path.
type Files = BTreeMap<String, Vec<u8>>;
type AssetResult<T> = Result<T, String>;

/// The asset files written for one command. They may hold secrets, so dropping this removes them.
pub struct Assets {
    program_dir: PathBuf,
    folder: PathBuf,
    /// The SHA-256 of each file in base64, by path.
    written: RefCell<HashMap<String, String>>,
}

impl Assets {
    /// Relative paths in the program are resolved against `program_dir`. Files are written to
    /// `folder`, whose path ends up in the state.
    pub fn new(program_dir: PathBuf, folder: PathBuf) -> Self {
        Self { program_dir, folder, written: RefCell::default() }
    }

    /// Writes an asset or archive to a file, and returns the file's path.
    pub(crate) fn file(&self, given: &Property) -> AssetResult<String> {
        let (bytes, extension) = match given {
            Property::Archive(fields) => (self.archive(fields)?, ".zip"),
            Property::Asset(fields) => (self.asset(fields)?, ""),
            other => return Err(format!("it is {}", other.kind())),
        };
        let digest = Sha256::digest(&bytes);
        let path = self.folder.join(hex::encode(digest) + extension);
        let name = path.to_string_lossy().into_owned();
        if !self.written.borrow().contains_key(&name) {
            let made = trueup_os::create_private_folder(&self.folder);
            made.and_then(|()| fs::write(&path, bytes)).map_err(error_at(&path))?;
            self.written.borrow_mut().insert(name.clone(), BASE64_STANDARD.encode(digest));
        }
        Ok(name)
    }

    pub(crate) fn hash_of(&self, path: &str) -> Option<String> {
        self.written.borrow().get(path).cloned()
    }

    fn path(&self, fields: &Properties) -> AssetResult<PathBuf> {
        let field = |key| fields.get(key).and_then(Property::as_str).filter(|it| !it.is_empty());
        let local = field("path").or_else(|| field("uri")?.strip_prefix("file://"));
        local.map(|path| self.program_dir.join(path)).ok_or_else(|| match field("uri") {
            Some(_) => "trueup does not support remote assets and archives".into(),
            None => "it has no content".into(),
        })
    }

    fn asset(&self, fields: &Properties) -> AssetResult<Vec<u8>> {
        if fields.contains_key("path") || fields.contains_key("uri") {
            let path = self.path(fields)?;
            return fs::read(&path).map_err(error_at(&path));
        }
        Ok(fields.get("text").and_then(Property::as_str).unwrap_or_default().into())
    }

    /// Returns the bytes of a zip. If the program names an existing zip, that is used unchanged.
    fn archive(&self, fields: &Properties) -> AssetResult<Vec<u8>> {
        if let Some(path) = self.path(fields).ok().filter(|path| path.is_file()) {
            return read_zip(&path).map(|zip| zip.into_inner().into_inner());
        }
        let mut files = Files::new();
        self.collect_members(fields, "", &mut files)?;
        pack(&files).map_err(|error| error.to_string())
    }

    fn collect_members(
        &self,
        fields: &Properties,
        prefix: &str,
        files: &mut Files,
    ) -> AssetResult<()> {
        let Some(members) = fields.get("assets").and_then(Property::as_object) else {
            let path = self.path(fields)?;
            return match path.is_file() {
                true => unpack(&path, prefix, files),
                false => walk(&path, prefix, &mut Vec::new(), files),
            };
        };
        for (name, member) in members {
            match member.plain() {
                Property::Asset(fields) => {
                    _ = files.insert(joined(prefix, name), self.asset(fields)?)
                }
                Property::Archive(fields) => {
                    self.collect_members(fields, &joined(prefix, name), files)?
                }
                other => return Err(format!("its member {name:?} is {}", other.kind())),
            }
        }
        Ok(())
    }
}

impl Drop for Assets {
    fn drop(&mut self) {
        self.written.get_mut().keys().for_each(|path| _ = fs::remove_file(path));
    }
}

fn error_at<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> String {
    move |error| format!("{}: {error}", path.display())
}

fn joined(prefix: &str, name: &str) -> String {
    let parts = prefix.split('/').chain(name.split('/'));
    parts.filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

/// Adds the files under `folder`, following symbolic links. `ancestors` are the folders above this
/// one, and are used to detect a loop of links.
fn walk(
    folder: &Path,
    prefix: &str,
    ancestors: &mut Vec<PathBuf>,
    files: &mut Files,
) -> AssetResult<()> {
    let real = folder.canonicalize().map_err(error_at(folder))?;
    if ancestors.contains(&real) {
        return Err(error_at(folder)("it links to a folder that holds it"));
    }
    ancestors.push(real);
    for entry in fs::read_dir(folder).map_err(error_at(folder))? {
        let entry = entry.map_err(error_at(folder))?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        match fs::metadata(&path).map_err(error_at(&path))? {
            _ if NEVER_PACKED.contains(&&*name) => {}
            found if found.is_dir() => walk(&path, &joined(prefix, &name), ancestors, files)?,
            found if found.is_file() => {
                files.insert(joined(prefix, &name), fs::read(&path).map_err(error_at(&path))?);
            }
            _ => {}
        }
    }
    ancestors.pop();
    Ok(())
}

fn read_zip(path: &Path) -> AssetResult<zip::ZipArchive<Cursor<Vec<u8>>>> {
    let bytes = fs::read(path).map_err(error_at(path))?;
    let refused =
        |_| error_at(path)("it is not a zip, and trueup supports no other kind of archive file");
    zip::ZipArchive::new(Cursor::new(bytes)).map_err(refused)
}

fn unpack(path: &Path, prefix: &str, files: &mut Files) -> AssetResult<()> {
    let mut zip = read_zip(path)?;
    for index in 0..zip.len() {
        let mut member = zip.by_index(index).map_err(error_at(path))?;
        if !member.is_dir() {
            let name = joined(prefix, &String::from_utf8_lossy(member.name_raw()));
            member.read_to_end(files.entry(name).or_default()).map_err(error_at(path))?;
        }
    }
    Ok(())
}

/// Builds a zip. Every member is made executable, so that the `bootstrap` of a custom Lambda
/// runtime can run whatever its mode was on the machine that packed it.
fn pack(files: &Files) -> io::Result<Vec<u8>> {
    let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, options.unix_permissions(0o755))?;
        zip.write_all(bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}
