//! Applies `depends_on` edits to the source files, and writes those files.

use std::{fs, io};

use trueup_diagnostic::{Diagnostic, SourceFile, Sources};
use trueup_hcl::{Editor, decode_source, format};
use trueup_os::StagedFile;

use crate::finding::{Audit, DependsOnEdit};

pub struct Patch {
    /// The file's path from the root module.
    pub file: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
    /// The number of blocks that the patch changes.
    pub blocks: usize,
}

impl Audit {
    /// The new content of the files, with every automatic fix applied. Nothing is written.
    pub fn patches(&self, sources: &Sources) -> Result<Vec<Patch>, Diagnostic> {
        let by_file = self.edits.chunk_by(|a, b| a.block.file == b.block.file);
        let patches = by_file.filter_map(|all| Some(patch(&*sources.get(all[0].block.file)?, all)));
        let mut patches = patches.collect::<Result<Vec<_>, _>>()?;
        patches.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(patches)
    }
}

/// Edits the file's bytes and not its text, so that a comment in another encoding is kept as it is.
fn patch(source: &SourceFile, edits: &[DependsOnEdit]) -> Result<Patch, Diagnostic> {
    let (name, scratch) = (&source.name, Sources::default());
    let before = fs::read(name).map_err(|error| cannot_write(name, &error))?;
    if !decode_source(&scratch, name, &before).is_ok_and(|now| now.text == source.text) {
        let detail = format!("{name} has changed since the audit read it. No file was written.");
        return Err(Diagnostic::error("File has changed", detail).hint("Run the command again."));
    }
    let (editor, mut after, mut copied) = (Editor::new(&source.text), Vec::new(), 0);
    for DependsOnEdit { block, targets } in edits {
        let edits = editor.add_to_list(block.start as usize, "depends_on", targets);
        for edit in edits.ok_or_else(|| cannot_edit(name).at(*block))? {
            after.extend_from_slice(&before[copied..edit.range.start]);
            after.extend_from_slice(edit.text.as_bytes());
            copied = edit.range.end;
        }
    }
    after.extend_from_slice(&before[copied..]);
    let mut problems = trueup_diagnostic::Diagnostics::new();
    trueup_hcl::parse_file(&*decode_source(&scratch, name, &after)?, &mut problems);
    if problems.has_errors() {
        return Err(cannot_edit(name));
    }
    // A longer list can shift the aligned comments around it, so a formatted file is formatted
    // again.
    if format(&scratch, name, &before).is_ok_and(|formatted| formatted == before) {
        after = format(&scratch, name, &after).unwrap_or(after);
    }
    Ok(Patch { file: name.clone(), before, after, blocks: edits.len() })
}

/// Replaces each file atomically. No file is replaced until the new content of all of them is on
/// the disk.
pub fn write_all(patches: &[Patch]) -> Result<(), Diagnostic> {
    let stage = |patch: &Patch| StagedFile::like(patch.file.as_ref())?.fill(&patch.after[..]);
    let staged = patches.iter().map(|it| stage(it).map_err(|error| cannot_write(&it.file, &error)));
    let staged = staged.collect::<Result<Vec<_>, _>>()?;
    for (file, patch) in staged.into_iter().zip(patches) {
        file.commit().map_err(|error| {
            let detail = format!("{error}. The files before it by name are fixed.");
            Diagnostic::error(format!("Cannot replace {}", patch.file), detail)
                .hint("Check its folder's permissions, and run the command again.")
        })?;
    }
    Ok(())
}

fn cannot_write(name: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot write {name}"), format!("{error}. No file was changed."))
        .hint("Check the permissions of the file and its folder, and the space on the disk.")
}

fn cannot_edit(name: &str) -> Diagnostic {
    let detail = format!("Adding depends_on would make {name} invalid. No file was changed.");
    Diagnostic::error("Cannot fix file", detail)
        .hint("This is a bug in trueup. `trueup check` lists what to add by hand.")
}
