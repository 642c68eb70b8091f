//! The "Order" section of a readable plan. It stays short on any stack; the JSON has it in full.

use std::collections::BTreeMap;

use trueup_diagnostic::counted;
use trueup_model::plan::{Cut, Dropped, Inferred, OrderChanges, OrderedStep, Step, Widened};
use trueup_model::rules::Purpose;

use crate::escape::one_line;
use crate::events::duration_text;
use crate::style::{Color, Ink};

/// A plan with more groups than this shows only the first few of each rule.
const MOST_GROUPS: usize = 16;
/// The most cut or dropped entries shown.
const MOST_ENTRIES: usize = 6;
/// The most addresses shown on one side of a group.
const MOST_ADDRESSES: usize = 5;

/// Nothing if no rule had a say.
pub(crate) fn order_text(order: &OrderChanges, color: Color) -> String {
    if order.inferred.is_empty() && order.created_first.is_empty() {
        return String::new();
    }
    let mut section = Section { out: String::new(), color, is_abridged: false };
    section.out +=
        &format!("\n{} inferred by rules (-rules=off removes it):\n", color.bold("Order"));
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
    // These change what is done, and not only when, so none is left out.
    order.widened.iter().for_each(|widened| section.widened(widened));
    if !order.created_first.is_empty() {
        let why = "these grants are replaced by other objects, so there need be no gap.";
        section.heading(&color.bold("Created first"), why);
        for (address, rule) in &order.created_first {
            section.out += &format!("    {} ({})\n", one_line(address), one_line(rule));
        }
    }
    if !order.cuts.is_empty() {
        section.heading(
            &color.bold("Cut"),
            "these references hold nothing up, to make room for that order.",
        );
        section.entries(&order.cuts, MOST_ENTRIES, "reader", Section::cut);
    }
    if !order.dropped.is_empty() {
        let why = "these waits would close a cycle, so a step may run before what it needs.";
        section.heading(&color.headline(Ink::Yellow, "Dropped"), why);
        section.entries(&order.dropped, MOST_ENTRIES, "step", |section, it| {
            section.dropped(it, order)
        });
    }
    if section.is_abridged {
        section.out +=
            "\n  \"trueup show -json\" on a saved plan lists the rest, under \"trueup\".\n";
    }
    section.out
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

    fn line(&mut self, label: &str, text: &str) {
        self.out +=
            &format!("    {} {text}\n", self.color.paint(Ink::Cyan, format_args!("{label:<6}")));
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
        let why = format!("{address} gains and loses permissions ({}).", one_line(&widened.rule));
        self.heading(&self.color.bold("Widen, switch, narrow"), &why);
        self.line("widen", &format!("{attribute} to allow both the old and the new:"));
        for line in interim_text(widened).lines() {
            self.line("", &format!("  {}", one_line(line)));
        }
        self.side("switch", &widened.switched);
        self.line("narrow", &format!("{attribute} to the planned document"));
    }

    fn cut(&mut self, cut: &Cut) {
        let targets =
            cut.targets.iter().map(|(it, why)| format!("{}: {}", step_text(it), one_line(why)));
        self.not_waiting(&cut.reader, targets.collect(), cut.has_more);
    }

    fn dropped(&mut self, dropped: &Dropped, order: &OrderChanges) {
        let rule =
            order.inferred.get(dropped.inferred).map(|it| format!(" ({})", one_line(&it.rule)));
        let rule = rule.unwrap_or_default();
        let skipped = dropped.prerequisites.iter().map(|it| step_text(it) + &rule);
        self.not_waiting(&dropped.consumer, skipped.collect(), dropped.has_more);
        if order
            .inferred
            .get(dropped.inferred)
            .is_some_and(|it| it.purpose == Purpose::Prerequisite)
        {
            self.side("held", &dropped.held_triggers);
            self.side("open", &dropped.free_triggers);
            self.line("window", window(dropped));
        }
    }

    fn not_waiting(&mut self, step: &OrderedStep, skipped: Vec<String>, has_more: bool) {
        self.out += &format!("    {} does not wait for\n", step_text(step));
        skipped.iter().take(MOST_ADDRESSES).for_each(|it| self.out += &format!("      {it}\n"));
        self.is_abridged |= skipped.len() > MOST_ADDRESSES;
        if has_more || skipped.len() > MOST_ADDRESSES {
            self.out += "      ... and more\n";
        }
    }
}

pub(crate) fn interim_text(widened: &Widened) -> &str {
    let text = widened.interim.as_str().filter(|_| !widened.interim.marks().is_secret());
    text.unwrap_or("(sensitive value)")
}

pub(crate) fn window(dropped: &Dropped) -> &'static str {
    match (dropped.held_triggers.is_empty(), dropped.free_triggers.is_empty()) {
        (_, false) => "the open triggers cannot wait either, and may set it running too early",
        (false, true) => "the held triggers wait instead, so only other callers can come too early",
        (true, true) => "from that step until those have taken effect, it works without them",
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
    }
}
