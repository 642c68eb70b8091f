//! Writes block-style YAML with quoted strings. The text often becomes a resource argument, so it
//! must equal OpenTofu's byte for byte, including where long lines are folded.

use trueup_value::{Data, Value};

const FOLD_AFTER_COLUMN: usize = 80;
const MAX_INLINE_KEY_BYTES: usize = 128;

pub(super) fn document(value: &Value) -> String {
    let mut writer = Writer::default();
    writer.node(value, 0, 2);
    if writer.column > 0 {
        writer.push("\n");
    }
    let is_plain = matches!(value.data(), Data::Null(_) | Data::Bool(_) | Data::Number(_));
    if is_plain {
        writer.push("...\n");
    }
    writer.text
}

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
    /// Whether the current line has more than indentation and the markers `-`, `?` and `:`.
    has_content: bool,
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

fn can_be_block_scalar(text: &str) -> bool {
    text.contains('\n')
        && text.chars().all(is_printable)
        && !text.split(is_break).any(|line| line.ends_with(' '))
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.has_content = !text.ends_with(is_break);
        self.column = if self.has_content { self.column + text.chars().count() } else { 0 };
    }

    /// Moves to column `indent`. A new line is started unless the current one has only markers.
    fn indent(&mut self, indent: usize) {
        if self.has_content || self.column > indent {
            self.push("\n");
        }
        self.text.extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
    }

    fn marker(&mut self, marker: &str, indent: usize) {
        self.indent(indent);
        self.push(marker);
        self.has_content = false;
    }

    fn word(&mut self, word: &str) {
        if self.column > 0 && !self.text.ends_with(' ') {
            self.push(" ");
        }
        self.push(word);
    }

    /// Writes `value`. A collection's entries start at column `indent`, and a string's continuation
    /// lines at `text_indent`.
    fn node(&mut self, value: &Value, indent: usize, text_indent: usize) {
        match value.data() {
            Data::Null(_) | Data::Unknown(_) => self.word("null"),
            Data::Bool(flag) => self.word(&flag.to_string()),
            Data::Number(number) => self.word(&number.to_string()),
            Data::String(text) => self.string(text, text_indent),
            Data::Map(entries) | Data::Object(entries) if entries.is_empty() => self.word("{}"),
            Data::Map(entries) | Data::Object(entries) => {
                entries.iter().for_each(|(key, value)| self.entry(key, value, indent));
            }
            _ if value.children().next().is_none() => self.word("[]"),
            _ => {
                for item in value.children() {
                    self.marker("-", indent);
                    self.node(item, indent + 2, indent + 2);
                }
            }
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        let inner = indent + 2;
        if key.len() > MAX_INLINE_KEY_BYTES || key.contains(is_break) {
            self.marker("?", indent);
            self.string(key, inner);
            self.marker(":", indent);
            return self.node(value, inner, inner);
        }
        self.indent(indent);
        self.quoted(key, None);
        self.push(":");
        self.node(value, if value.as_items().is_some() { indent } else { inner }, inner);
    }

    fn string(&mut self, text: &str, indent: usize) {
        if !can_be_block_scalar(text) {
            return self.quoted(text, Some(indent));
        }
        let body = text.strip_suffix(is_break);
        let keeps_blank_lines =
            body.is_some_and(|body| body.is_empty() || body.ends_with(is_break));
        self.word(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.push(if keeps_blank_lines {
            "+\n"
        } else if body.is_some() {
            "\n"
        } else {
            "-\n"
        });
        for line in text.split_inclusive(is_break) {
            if !line.starts_with(is_break) {
                self.indent(indent);
            }
            self.push(line);
        }
    }

    fn quoted(&mut self, text: &str, fold_to: Option<usize>) {
        self.word("\"");
        for (at, character) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
            let may_fold = character == ' '
                && !before.is_empty()
                && !before.ends_with(' ')
                && !after.is_empty();
            match fold_to.filter(|_| may_fold && self.column > FOLD_AFTER_COLUMN) {
                Some(indent) => {
                    self.indent(indent);
                    self.push(if after.starts_with(' ') { "\\" } else { "" });
                }
                None => self.push(&escaped(character)),
            }
        }
        self.push("\"");
    }
}

fn escaped(character: char) -> String {
    let special = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}".chars();
    let named = special.zip("0abtnvfre\"\\NLP".chars()).find(|(special, _)| *special == character);
    match (named, character as u32) {
        (Some((_, name)), _) => format!("\\{name}"),
        _ if is_printable(character) => character.into(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}
