//! What a program prints, with its secrets taken out.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use trueup_pulumi_mapping::{Properties, Property};

use crate::context::Context;
use crate::host::indented;
use crate::project::Config;

const KEPT_LINES: usize = 200;

pub(super) struct Transcript {
    say: Rc<dyn Fn(&str)>,
    /// By length, and line by line, since that is how they would be printed.
    secrets: RefCell<BTreeSet<(usize, String)>>,
    /// The last of its standard error, which explains a crash.
    kept: RefCell<VecDeque<String>>,
}

impl Transcript {
    pub(super) fn new(context: &Context) -> Self {
        let say = context.options.say.clone();
        let transcript = Self { say, secrets: RefCell::default(), kept: RefCell::default() };
        context.config.secrets().for_each(|secret| transcript.hide(secret));
        transcript
    }

    fn hide(&self, secret: &str) {
        let lines = secret.lines().filter(|line| Config::is_worth_hiding(line));
        self.secrets.borrow_mut().extend(lines.map(|line| (line.len(), line.into())));
    }

    /// Notes the secrets in what the program is about to be given.
    pub(super) fn learn(&self, properties: &Properties) {
        let parts = properties.values().flat_map(Property::parts);
        let secrets =
            parts.filter(|it| matches!(it, Property::Secret(_))).flat_map(Property::parts);
        secrets.filter_map(Property::as_str).for_each(|secret| self.hide(secret));
    }

    pub(super) fn censored(&self, text: &str) -> String {
        let secrets = self.secrets.borrow();
        secrets
            .iter()
            .rev()
            .fold(without_colors(text), |text, (_, it)| text.replace(it, "(sensitive value)"))
    }

    pub(super) fn say(&self, text: &str) {
        self.censored(text).lines().for_each(|line| (self.say)(line));
    }

    pub(super) fn keep(&self, line: String) {
        let mut kept = self.kept.borrow_mut();
        kept.push_back(line);
        if kept.len() > KEPT_LINES {
            self.say(&kept.pop_front().unwrap_or_default());
        }
    }

    pub(super) fn say_kept(&self) {
        self.kept.take().iter().for_each(|line| self.say(line));
    }

    pub(super) fn take_kept(&self) -> String {
        indented(&self.censored(&Vec::from(self.kept.take()).join("\n")))
    }
}

/// The SDK for Node.js colours its stack traces, wherever they go.
fn without_colors(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |plain, piece| {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        plain + rest.strip_prefix('m').unwrap_or(piece)
    })
}
