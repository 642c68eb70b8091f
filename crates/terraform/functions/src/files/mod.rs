//! Functions on paths, and those that read files.

mod glob;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use trueup_value::{Type, Value};

use crate::Function;
use crate::call::{Call, CallResult, MAX_TEXT_BYTES, check_text_size, failed, invalid};
use crate::encodings::to_base64;
use crate::signature::string;

pub(crate) fn functions() -> Vec<Function> {
    let path = || [string("path").per_element()];
    let searched = [string("path").per_element(), string("pattern").per_element()];
    vec![
        Function::fallible_text("abspath", ["path"], absolute),
        Function::text("basename", ["path"], |[path]| base_name(path).into()),
        Function::text("dirname", ["path"], |[path]| {
            text_of(&clean(Path::new(&path[..path.rfind('/').map_or(0, |at| at + 1)])))
        }),
        Function::fallible_text("pathexpand", ["path"], |call| {
            Ok(Value::string(text_of(&expanded(call)?)))
        }),
        Function::new("file", path(), Type::String, |call| read_text(call).map(Value::string))
            .reading_files(),
        Function::new("filebase64", path(), Type::String, |call| {
            Ok(Value::string(to_base64(&read(call)?)))
        })
        .reading_files(),
        Function::new("fileexists", path(), Type::Bool, exists).reading_files(),
        Function::new("fileset", searched, Type::set(Type::String), glob::file_set).reading_files(),
    ]
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into()
}

fn base_name(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit('/').next() {
        _ if path.is_empty() => ".",
        Some("") | None => "/",
        Some(name) => name,
    }
}

/// Resolves `.` and `..` without looking at the file system, like Go's `filepath.Clean`. OpenTofu
/// does this before it opens a file.
fn clean(path: &Path) -> PathBuf {
    let mut kept = Vec::new();
    for component in path.components() {
        match (component, kept.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = kept.pop(),
            _ => kept.push(component),
        }
    }
    if kept.is_empty() { ".".into() } else { kept.iter().collect() }
}

fn absolute(call: &Call) -> CallResult {
    match std::path::absolute(clean(&call.context.base_dir.join(call.text(0)))) {
        Ok(path) => Ok(Value::string(text_of(&clean(&path)))),
        Err(error) => failed(format_args!("the working directory cannot be found: {error}")),
    }
}

/// The first argument, with a leading `~` replaced by the home directory.
fn expanded(call: &Call) -> CallResult<PathBuf> {
    match (call.text(0).strip_prefix('~'), &call.context.home_dir) {
        (None, _) => Ok(call.text(0).into()),
        (Some(rest), _) if !rest.is_empty() && !rest.starts_with(['/', '\\']) => {
            invalid(0, "~ can stand only for your own home directory")
        }
        (Some(rest), Some(home)) => Ok(clean(&home.join(rest.trim_start_matches('/')))),
        (Some(_), None) => invalid(0, "there is no home directory to put in place of ~; set HOME"),
    }
}

fn resolved(call: &Call) -> CallResult<PathBuf> {
    Ok(clean(&call.context.base_dir.join(expanded(call)?)))
}

/// Opens the file that the first argument names, and passes it to `consume`.
pub(crate) fn with_file<T>(
    call: &Call,
    consume: impl FnOnce(File) -> io::Result<T>,
) -> CallResult<T> {
    File::open(resolved(call)?).and_then(consume).or_else(|error| match error.kind() {
        ErrorKind::NotFound => invalid(0, format_args!(
            "no file exists at {}; a file that a resource creates must be read through that resource",
            call.quote_argument(0)
        )),
        _ => call.reject(0, format_args!("cannot be read: {error}")),
    })
}

fn read(call: &Call) -> CallResult<Vec<u8>> {
    let mut bytes = Vec::new();
    with_file(call, |file| file.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes))?;
    check_text_size(bytes.len())?;
    Ok(bytes)
}

pub(crate) fn read_text(call: &Call) -> CallResult<String> {
    String::from_utf8(read(call)?)
        .or_else(|_| call.reject(0, "is not UTF-8 text; filebase64() reads any file"))
}

fn exists(call: &Call) -> CallResult {
    match resolved(call)?.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(true.into()),
        Ok(_) => call.reject(0, "exists, but is not a regular file"),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false.into()),
        Err(error) => call.reject(0, format_args!("cannot be examined: {error}")),
    }
}
