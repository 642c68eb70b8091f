use std::sync::{Arc, PoisonError, RwLock};

/// The table of all source files that a [`Span`] can point into. Clones share the same table.
#[derive(Clone, Default)]
pub struct Sources {
    files: Arc<RwLock<Vec<Arc<SourceFile>>>>,
    concealed: Arc<RwLock<Concealed>>,
}

/// The files and strings that hold secrets, and so must not appear in source excerpts.
#[derive(Default)]
struct Concealed {
    files: Vec<FileId>,
    texts: Vec<String>,
}

impl Sources {
    /// Registers `text` under the name that messages show for it.
    pub fn add(&self, name: impl Into<String>, text: impl Into<Arc<str>>) -> Arc<SourceFile> {
        let text = text.into();
        let breaks = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        let mut files = self.files.write().unwrap_or_else(PoisonError::into_inner);
        let id = FileId(files.len() as u32);
        let file = Arc::new(SourceFile { id, name: name.into(), text, line_starts });
        files.push(file.clone());
        file
    }

    pub fn get(&self, id: FileId) -> Option<Arc<SourceFile>> {
        self.files.read().unwrap_or_else(PoisonError::into_inner).get(id.0 as usize).cloned()
    }

    pub fn conceal_file(&self, id: FileId) {
        self.concealed.write().unwrap_or_else(PoisonError::into_inner).files.push(id);
    }

    /// Keeps `secret` out of the excerpts of every file.
    pub fn conceal_text(&self, secret: &str) {
        self.concealed.write().unwrap_or_else(PoisonError::into_inner).texts.push(secret.into());
    }

    /// Whether showing `text`, which comes from or describes the file `id`, would reveal a secret.
    pub fn conceals(&self, id: FileId, text: &str) -> bool {
        let Concealed { files, texts } =
            &*self.concealed.read().unwrap_or_else(PoisonError::into_inner);
        files.contains(&id) || texts.iter().any(|secret| text.contains(secret))
    }

    /// Replaces each concealed text in `message`, whether or not it is quoted with escapes there.
    pub fn redact(&self, message: &mut String) {
        let concealed = self.concealed.read().unwrap_or_else(PoisonError::into_inner);
        let forms = concealed.texts.iter().flat_map(|it| [it.clone(), it.escape_debug().collect()]);
        let mut found: Vec<String> = forms.filter(|it| message.contains(it)).collect();
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in found {
            *message = message.replace(&secret, "(sensitive value)");
        }
    }

    /// Formats `span` as `main.tf:12`, for a message that mentions a second location.
    pub fn describe(&self, span: Span) -> String {
        match self.get(span.file) {
            Some(file) => format!("{}:{}", file.name, file.position(span.start).line),
            None => "an unknown place".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

pub struct SourceFile {
    pub id: FileId,
    pub name: String,
    pub text: Arc<str>,
    line_starts: Vec<u32>,
}

impl SourceFile {
    pub fn position(&self, offset: u32) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let before = self.text.get(self.line_starts[line - 1] as usize..offset as usize);
        let column = before.map_or(0, |text| text.trim_start_matches('\u{feff}').chars().count());
        Position { line, column: column + 1 }
    }

    /// Returns the byte offset and the text of a line, without its line ending. Lines count from 1.
    pub fn line(&self, line: usize) -> Option<(u32, &str)> {
        let start = *self.line_starts.get(line.checked_sub(1)?)?;
        let end = self.line_starts.get(line).map_or(self.text.len(), |&next| next as usize);
        Some((start, self.text[start as usize..end].trim_end_matches(['\r', '\n'])))
    }

    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }
}

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// A range of bytes in one source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, start: usize, end: usize) -> Self {
        Self { file, start: start as u32, end: end as u32 }
    }

    /// The smallest span that covers both.
    pub fn to(self, other: Span) -> Span {
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_characters_and_skip_a_byte_order_mark() {
        let file = Sources::default().add("main.tf", "\u{feff}é = 1\r\nb = 2");
        assert_eq!(file.position(6), Position { line: 1, column: 3 });
        assert_eq!(file.position(13), Position { line: 2, column: 3 });
        assert_eq!(file.line(2), Some((11, "b = 2")));
        assert_eq!(file.line(3), None);
    }
}
