//! The "Order" section of a readable plan. It stays short on any stack; the JSON has it in full.

use std::collections::BTreeMap;

use trueup_plan::{Cut, Dropped, Inferred, Order, OrderedStep, Step};

use crate::escape::one_line;
use crate::events::duration_text;
use crate::style::{Color, Ink, counted};

/// The most groups shown for one rule, and the most cut or dropped entries.
const MOST_ENTRIES: usize = 10;
/// The most addresses shown on one side of a group.
const MOST_ADDRESSES: usize = 5;

/// Nothing if no rule had a say.
pub(crate) fn order_text(order: &Order, color: Color) -> String {
    if order.inferred.is_empty() && order.cuts.is_empty() {
        return String::new();
    }
    let mut section = Section { out: String::new(), color, is_abridged: false };
    section.out +=
        &format!("\n{} inferred by rules (-rules=off removes it):\n", color.bold("Order"));
    let mut by_rule = BTreeMap::<_, Vec<&Inferred>>::new();
    for inferred in &order.inferred {
        by_rule.entry((&inferred.rule, &inferred.reason)).or_default().push(inferred);
    }
    for ((rule, reason), groups) in by_rule {
        section.heading(&color.bold(one_line(rule)), &one_line(reason));
        section.entries(&groups, "group", |section, group| section.group(group));
    }
    if !order.cuts.is_empty() {
        section.heading(
            &color.bold("Cut"),
            "these references hold nothing up, to make room for that order.",
        );
        section.entries(&order.cuts, "reader", Section::cut);
    }
    if !order.dropped.is_empty() {
        let why = "these waits would close a cycle, so a step may run before what it needs.";
        section.heading(&color.headline(Ink::Yellow, "Dropped"), why);
        section.entries(&order.dropped, "step", |section, it| section.dropped(it, order));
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
            &format!("    {} {text}\n", self.color.paint(Ink::Cyan, format_args!("{label:<5}")));
    }

    fn entries<T>(&mut self, entries: &[T], noun: &str, write: impl Fn(&mut Self, &T)) {
        for (position, entry) in entries.iter().take(MOST_ENTRIES).enumerate() {
            if position > 0 {
                self.out.push('\n');
            }
            write(self, entry);
        }
        if entries.len() > MOST_ENTRIES {
            self.is_abridged = true;
            let rest = counted(entries.len() - MOST_ENTRIES, &format!("more {noun}"));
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

    fn cut(&mut self, cut: &Cut) {
        let targets =
            cut.targets.iter().map(|(it, why)| format!("{}: {}", step_text(it), one_line(why)));
        self.not_waiting(&cut.reader, targets.collect(), cut.has_more);
    }

    fn dropped(&mut self, dropped: &Dropped, order: &Order) {
        let rule =
            order.inferred.get(dropped.inferred).map(|it| format!(" ({})", one_line(&it.rule)));
        let rule = rule.unwrap_or_default();
        let skipped = dropped.prerequisites.iter().map(|it| step_text(it) + &rule);
        self.not_waiting(&dropped.consumer, skipped.collect(), dropped.has_more);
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

fn step_text(ordered: &OrderedStep) -> String {
    let verb = match ordered.step {
        Step::Keep => "keep",
        Step::Read => "read",
        Step::Create => "create",
        Step::Update => "update",
        Step::Widen => "widen",
        Step::Delete => "destroy",
        Step::Forget => "forget",
    };
    format!("{verb} {}", one_line(&ordered.address))
}
