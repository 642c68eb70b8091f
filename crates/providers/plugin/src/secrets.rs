//! Redacts secrets from what providers log, by remembering the sensitive values that they were
//! sent.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{PoisonError, RwLock};

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use trueup_value::{Type, Value};

const REDACTED: &str = "(sensitive value)";
/// Shorter secrets are not redacted. Such text occurs in logs by chance, and redacting it there
/// would reveal the secret.
const SHORTEST: usize = 4;
/// A log may truncate a long secret, so a match of this many leading bytes is redacted too.
const PREFIX_LENGTH: usize = 32;

#[derive(Default)]
pub(crate) struct Secrets(RwLock<KnownSecrets>);

#[derive(Default)]
struct KnownSecrets {
    texts: BTreeSet<String>,
    /// Every text, in each encoding that a log may use for it.
    encodings: BTreeSet<Vec<u8>>,
    /// A bit set of the first two bytes of every encoding, which rules out most positions quickly.
    first_pairs: Vec<u64>,
}

impl Secrets {
    /// Remembers the sensitive and ephemeral strings and keys in `value`, which is sent as `ty`.
    pub(crate) fn remember(&self, value: &Value, ty: &Type) {
        for text in value.secret_texts(ty).into_iter().filter(|text| text.len() >= SHORTEST) {
            self.0.write().unwrap_or_else(PoisonError::into_inner).add(text);
        }
    }

    /// Replaces every known secret in `text` with a placeholder.
    pub(crate) fn hide<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if known.encodings.is_empty() {
            return text.into();
        }
        let (mut shown, mut hidden_until) = (String::new(), None);
        // Every position is tried, since one secret may start inside another.
        for (at, character) in text.char_indices() {
            let was_hiding = hidden_until.is_some_and(|end| at < end);
            match known.length_at(&text.as_bytes()[at..]) {
                Some(length) => {
                    shown.push_str(if was_hiding { "" } else { REDACTED });
                    hidden_until = hidden_until.max(Some(at + length));
                }
                None if was_hiding => {}
                None => shown.push(character),
            }
        }
        shown.into()
    }
}

impl KnownSecrets {
    fn add(&mut self, text: &str) {
        if !self.texts.insert(text.into()) {
            return;
        }
        self.first_pairs.resize(1 << 10, 0);
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST);
        for encoding in lines.chain([text]).flat_map(encodings).map(String::into_bytes) {
            if let Some((word, bit)) = first_pair_bit(&encoding) {
                self.first_pairs[word] |= bit;
                self.encodings.insert(encoding);
            }
        }
    }

    /// Returns the length of the secret that `text` starts with, if it starts with one.
    fn length_at(&self, text: &[u8]) -> Option<usize> {
        first_pair_bit(text).filter(|&(word, bit)| self.first_pairs[word] & bit != 0)?;
        let shared = |it: &[u8]| it.iter().zip(text).take_while(|(a, b)| a == b).count();
        let mut lengths = SHORTEST..=PREFIX_LENGTH.min(text.len());
        let whole = lengths.rfind(|&length| self.encodings.contains(&text[..length]));
        let long = text.get(..PREFIX_LENGTH).and_then(|start| {
            let from = self.encodings.range(start.to_vec()..);
            from.take_while(|it| it.starts_with(start)).map(|it| shared(it)).max()
        });
        long.or(whole)
    }
}

/// Returns the word and the bit in `first_pairs` for the first two bytes of `text`.
fn first_pair_bit(text: &[u8]) -> Option<(usize, u64)> {
    let pair = usize::from(u16::from_be_bytes(*text.first_chunk()?));
    Some((pair / 64, 1 << (pair % 64)))
}

/// The forms that `text` can take in a log. A log line is JSON, and may quote a request whose body
/// is itself JSON, a URL-encoded form or base64.
fn encodings(text: &str) -> Vec<String> {
    let base64 = base64::prelude::BASE64_STANDARD.encode(text);
    let bodies = [text.into(), in_json(text), in_go_json(text), in_form(text), base64];
    bodies.into_iter().flat_map(|body| [in_json(&body), in_go_json(&body), body]).collect()
}

fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

fn in_go_json(text: &str) -> String {
    in_json(text).replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")
}

fn in_form(text: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string().replace("%20", "+")
}

#[cfg(test)]
mod tests {
    use trueup_value::Marks;

    use super::*;

    fn remembering(texts: &[&str]) -> Secrets {
        let secret = Value::tuple(texts.iter().map(|&it| it.into()));
        let secrets = Secrets::default();
        let value = Value::tuple(["public".into(), secret.with_marks(&Marks::sensitive())]);
        secrets.remember(&value, &Type::Dynamic);
        secrets
    }

    #[test]
    fn the_keys_of_a_secret_are_redacted_unless_the_schema_declares_them() {
        let keyed = |key| Value::object([(key, true.into())]);
        let tags = Value::map(Type::Bool, [("mapkey", true.into())]);
        let value = Value::object([("tags", tags.clone()), ("free", keyed("objectkey"))]);
        let ty = Type::object([("tags", tags.ty()), ("free", Type::Dynamic)]);
        let secrets = Secrets::default();
        secrets.remember(&value.with_marks(&Marks::sensitive()), &ty);
        let hidden = secrets.hide("tags.mapkey free.objectkey");
        assert_eq!(hidden, "tags.(sensitive value) free.(sensitive value)");
    }

    #[test]
    fn a_secret_is_redacted_in_every_encoding() {
        let secrets = remembering(&["a\"b <é", "abc"]);
        for encoded in
            ["a\"b <é", r#"a\"b \u003cé"#, r#"a\\\"b \u003cé"#, "a%22b+%3C%C3%A9", "YSJiIDzDqQ=="]
        {
            let line = format!("public abc={encoded};");
            assert_eq!(secrets.hide(&line), "public abc=(sensitive value);");
        }
    }

    #[test]
    fn overlapping_cut_and_split_secrets_leave_nothing_behind() {
        let long = "0123456789".repeat(5);
        let secrets = remembering(&["wxyz12", "z12345!", &long, "first line\nsecond line"]);
        for line in ["[wxyz12345!]".into(), format!("[{}]", &long[..40]), "[second line]".into()] {
            assert_eq!(secrets.hide(&line), "[(sensitive value)]");
        }
    }
}
