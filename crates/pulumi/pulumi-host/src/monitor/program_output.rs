//! Shows what a program prints and logs, with its secrets redacted.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use trueup_pulumi_mapping::{Properties, Property};

use crate::context::Context;
use crate::host::indented;

/// Shorter secrets are not redacted. Such text occurs in messages by chance, and redacting it there
/// would reveal the secret.
const SHORTEST_SECRET: usize = 4;
const BUFFERED_LINES: usize = 200;

pub(super) struct ProgramOutput {
    print: Rc<dyn Fn(&str)>,
    /// Each line of each secret, since output is redacted line by line. They are sorted by length,
    /// so that a secret which contains another is replaced first.
    secrets: RefCell<BTreeSet<(usize, String)>>,
    /// The last lines of standard error. They are held back, to go into the error if the program
    /// fails.
    stderr: RefCell<VecDeque<String>>,
}

impl ProgramOutput {
    pub(super) fn new(context: &Context) -> Self {
        let print = context.options.print.clone();
        let output = Self { print, secrets: RefCell::default(), stderr: RefCell::default() };
        context.config.secrets.iter().for_each(|secret| output.add_secret(secret));
        output
    }

    fn add_secret(&self, secret: &str) {
        let lines = secret.lines().filter(|line| line.len() >= SHORTEST_SECRET);
        self.secrets.borrow_mut().extend(lines.map(|line| (line.len(), line.into())));
    }

    /// Remembers the secrets in properties that are about to be sent to the program.
    pub(super) fn remember_secrets(&self, properties: &Properties) {
        let parts = properties.values().flat_map(Property::parts);
        let secrets =
            parts.filter(|it| matches!(it, Property::Secret(_))).flat_map(Property::parts);
        secrets.filter_map(Property::as_str).for_each(|secret| self.add_secret(secret));
    }

    pub(super) fn redact(&self, text: &str) -> String {
        let secrets = self.secrets.borrow();
        let longest_first = secrets.iter().rev();
        longest_first
            .fold(without_colors(text), |text, (_, it)| text.replace(it, "(sensitive value)"))
    }

    pub(super) fn print(&self, text: &str) {
        self.redact(text).lines().for_each(|line| (self.print)(line));
    }

    pub(super) fn buffer_stderr(&self, line: String) {
        let mut stderr = self.stderr.borrow_mut();
        stderr.push_back(line);
        if stderr.len() > BUFFERED_LINES {
            self.print(&stderr.pop_front().unwrap_or_default());
        }
    }

    pub(super) fn flush_stderr(&self) {
        self.stderr.take().iter().for_each(|line| self.print(line));
    }

    pub(super) fn take_stderr(&self) -> String {
        indented(&self.redact(&Vec::from(self.stderr.take()).join("\n")))
    }
}

/// Removes colour codes, which the Node.js SDK puts in stack traces even when there is no terminal.
fn without_colors(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |plain, piece| {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        plain + rest.strip_prefix('m').unwrap_or(piece)
    })
}
