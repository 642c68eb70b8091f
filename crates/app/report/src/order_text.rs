//! The "Order" section of a plan's text. It is abridged for large plans, whose JSON has it in full.

use std::collections::BTreeMap;

use trueup_diagnostic::counted;
use trueup_model::plan::{Cut, Dropped, Inferred, OrderChanges, OrderedStep, Step, Widened};
use trueup_model::rules::Purpose;

use crate::escape::one_line;
use crate::events::duration_text;
use crate::style::{Color, Style};

/// A plan with more groups than this shows only the first few of each rule.
const MOST_GROUPS: usize = 16;
/// The most cut or dropped entries shown.
const MOST_ENTRIES: usize = 6;
/// The most steps that are listed under one label.
const MOST_ADDRESSES: usize = 5;

/// A heading of the Order section, and its explanation with line breaks for the terminal.
pub(crate) type Topic = (&'static str, &'static str);

pub(crate) const CREATED_FIRST: Topic = (
    "Created first",
    "Each of these grants is created before the one that it\n\
     replaces is destroyed, so that access is not interrupted.",
);
pub(crate) const CUT: Topic = (
    "Cut",
    "These steps refer to resources that they do not need to wait for.\n\
     They skip that wait, because it conflicts with the inferred order.",
);
pub(crate) const DROPPED: Topic = (
    "Dropped",
    "These inferred waits are left out because they would form a\n\
     cycle, so a step may run before something that it needs.",
);
pub(crate) const SEE_JSON: &str =
    "\n  \"trueup show -json\" on a saved plan lists the rest, under \"trueup\".\n";

/// The text is empty if rules did not change the order.
pub(crate) fn order_text(order: &OrderChanges, color: Color) -> String {
    if order.inferred.is_empty() && order.created_first.is_empty() {
        return String::new();
    }
    let mut section = Section { out: String::new(), color, is_abridged: false };
    section.out += &format!(
        "\n{} inferred by rules, from dependencies that the configuration does not\n\
         state (-rules=off removes it):\n",
        color.bold("Order")
    );
    let mut by_rule = BTreeMap::<_, Vec<&Inferred>>::new();
    for inferred in &order.inferred {
        by_rule.entry((&inferred.rule, &inferred.reason)).or_default().push(inferred);
    }
    let share = match order.inferred.len() {
        ..=MOST_GROUPS => MOST_GROUPS,
        _ => (MOST_GROUPS / 2 / by_rule.len()).max(1),
    };
    for ((rule, reason), groups) in by_rule {
        section.heading(&color.bold(one_line(rule)), &one_line(reason));
        section.entries(&groups, share, "group", |section, group| section.group(group));
    }
    // These change what is done, and not only when, so they are never abridged.
    order.widened.iter().for_each(|widened| section.widened(widened));
    if !order.created_first.is_empty() {
        section.topic(CREATED_FIRST, Style::Bold);
        for (address, rule) in &order.created_first {
            section.out += &format!("    {} ({})\n", one_line(address), one_line(rule));
        }
    }
    if !order.cuts.is_empty() {
        section.topic(CUT, Style::Bold);
        section.entries(&order.cuts, MOST_ENTRIES, "step", Section::cut);
    }
    if !order.dropped.is_empty() {
        section.topic(DROPPED, Style::Yellow);
        section.entries(&order.dropped, MOST_ENTRIES, "step", |section, it| {
            section.dropped(it, order)
        });
    }
    section.out + if section.is_abridged { SEE_JSON } else { "" }
}

struct Section {
    out: String,
    color: Color,
    is_abridged: bool,
}

impl Section {
    fn heading(&mut self, name: &str, explanation: &str) {
        self.out += &format!("\n  # {name}: {explanation}\n");
    }

    fn topic(&mut self, (name, explanation): Topic, style: Style) {
        self.heading(&self.color.headline(style, name), &explanation.replace('\n', "\n  # "));
    }

    fn line(&mut self, label: &str, text: &str) {
        self.out +=
            &format!("    {} {text}\n", self.color.paint(Style::Cyan, format_args!("{label:<6}")));
    }

    fn entries<T>(
        &mut self,
        entries: &[T],
        most: usize,
        noun: &str,
        write: impl Fn(&mut Self, &T),
    ) {
        for (position, entry) in entries.iter().take(most).enumerate() {
            if position > 0 {
                self.out.push('\n');
            }
            write(self, entry);
        }
        if entries.len() > most {
            self.is_abridged = true;
            let rest = counted(entries.len() - most, &format!("more {noun}"));
            self.out += &format!("\n    ... and {rest}\n");
        }
    }

    fn group(&mut self, group: &Inferred) {
        self.side("first", &group.first);
        if !group.settle.is_zero() {
            self.line("wait", &format!("{} for that to take effect", duration_text(group.settle)));
        }
        self.side("then", &group.then);
    }

    fn side(&mut self, label: &str, steps: &[OrderedStep]) {
        for (position, step) in steps.iter().take(MOST_ADDRESSES).enumerate() {
            self.line(if position == 0 { label } else { "" }, &step_text(step));
        }
        if steps.len() > MOST_ADDRESSES {
            self.is_abridged = true;
            self.line("", &format!("... and {} more", steps.len() - MOST_ADDRESSES));
        }
    }

    fn widened(&mut self, widened: &Widened) {
        let (address, attribute) = (one_line(&widened.address), one_line(&widened.attribute));
        let rule = one_line(&widened.rule);
        let why = format!(
            "{address} gains some permissions and loses\n  # others, so it is written twice ({rule})."
        );
        self.heading(&self.color.bold("Widen, switch, narrow"), &why);
        self.line("widen", &format!("{attribute} to allow both the old and the new permissions:"));
        for line in interim_text(widened).lines() {
            self.line("", &format!("  {}", one_line(line)));
        }
        self.side("switch", &widened.switched);
        self.line("narrow", &format!("{attribute} to the planned document"));
    }

    fn cut(&mut self, cut: &Cut) {
        let targets =
            cut.targets.iter().map(|(it, why)| format!("{}: {}", step_text(it), one_line(why)));
        self.list(&format!("{} does not wait for", step_text(&cut.reader)), targets, cut.has_more);
    }

    fn dropped(&mut self, dropped: &Dropped, order: &OrderChanges) {
        let group = order.inferred.get(dropped.inferred);
        let rule = group.map(|it| format!(" ({})", one_line(&it.rule))).unwrap_or_default();
        let skipped = dropped.prerequisites.iter().map(|it| step_text(it) + &rule);
        let title = format!("{} does not wait for", step_text(&dropped.consumer));
        self.list(&title, skipped, dropped.has_more);
        if group.is_some_and(|it| it.purpose == Purpose::Prerequisite) {
            for (title, steps) in triggers(dropped).into_iter().filter(|it| !it.1.is_empty()) {
                self.list(&format!("{title}:"), steps.iter().map(step_text), false);
            }
            self.out += &format!("    {}\n", remaining_risk(dropped));
        }
    }

    fn list(&mut self, title: &str, items: impl ExactSizeIterator<Item = String>, has_more: bool) {
        let is_too_long = items.len() > MOST_ADDRESSES;
        self.out += &format!("    {title}\n");
        self.out.extend(items.take(MOST_ADDRESSES).map(|it| format!("      {it}\n")));
        self.is_abridged |= is_too_long;
        if has_more || is_too_long {
            self.out += "      ... and more\n";
        }
    }
}

pub(crate) fn interim_text(widened: &Widened) -> &str {
    let text = widened.interim.as_str().filter(|_| !widened.interim.marks().is_secret());
    text.unwrap_or("(sensitive value)")
}

/// What invokes the step whose wait was dropped, such as a function's event sources, in two titled
/// lists.
pub(crate) fn triggers(dropped: &Dropped) -> [(&'static str, &[OrderedStep]); 2] {
    [
        ("What invokes it and waits in its place", &dropped.held_triggers),
        ("What invokes it and cannot wait either", &dropped.free_triggers),
    ]
}

pub(crate) fn remaining_risk(dropped: &Dropped) -> &'static str {
    match triggers(dropped).map(|(_, steps)| steps.is_empty()) {
        [_, false] => "Risk: it may be invoked before it has what it needs.",
        [false, true] => "Risk: only other callers can invoke it too early.",
        [true, true] => "Risk: it runs without what it needs until that has taken effect.",
    }
}

pub(crate) fn step_text(ordered: &OrderedStep) -> String {
    format!("{} {}", verb(ordered.step), one_line(&ordered.address))
}

pub(crate) fn verb(step: Step) -> &'static str {
    match step {
        Step::Keep => "keep",
        Step::Read => "read",
        Step::Create => "create",
        Step::Update => "update",
        Step::Widen => "widen",
        Step::Delete => "destroy",
        Step::Forget => "forget",
        Step::Invoke => "invoke",
    }
}
