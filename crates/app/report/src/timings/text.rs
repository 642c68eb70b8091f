//! Timings as text, which fits on one screen however large the run.

use std::fmt::Display;
use std::time::Duration;

use trueup_diagnostic::counted;

use super::{CriticalPath, Interval, IntervalKind, Phase, Timings, Total, length};
use crate::escape::one_line;
use crate::style::Color;

const MOST_KINDS: usize = 6;
const MOST_CALLS: usize = 5;
const MOST_INTERVALS: usize = 8;
/// Anything that takes less than the total divided by this number gets no line of its own.
const LEAST_SHARE: u32 = 100;

impl Timings {
    pub fn text(&self, color: Color) -> String {
        let mut out = color.bold(self.headline());
        let mut section = |title: &str, rows: Vec<String>| {
            if !rows.is_empty() {
                out += &format!("\n\n{}\n{}", color.bold(title), rows.join("\n"));
            }
        };
        let matters = |time: Duration| time >= self.total / LEAST_SHARE;
        let phases = self.phases.iter().filter(|(_, time)| time.as_millis() > 0);
        section("Phases", phases.map(|(phase, time)| row(*time, phase.names().words)).collect());

        let kinds = self.calls.iter().take(MOST_KINDS).filter(|(_, it)| matters(it.time));
        let kinds = kinds.map(|(call, total)| total_row(IntervalKind::Call(*call), total, "call"));
        section("Calls, added up", kinds.collect());
        let slowest = self.slowest.iter().take(MOST_CALLS).filter(|it| matters(length(&it.span)));
        section("Slowest calls", slowest.map(interval_row).collect());
        let waits = self.waits.iter().filter(|(_, it)| matters(it.time));
        let waits = waits.map(|(wait, total)| total_row(IntervalKind::Wait(*wait), total, "time"));
        section("Waits", waits.collect());

        let (mut plans, mut applies) = (0, 0);
        for path in &self.paths {
            let seen = if path.phase == Phase::Planning { &mut plans } else { &mut applies };
            *seen += 1;
            let name = path.phase.names().key;
            let name = if *seen == 1 { format!("the {name}") } else { format!("{name} {seen}") };
            if matters(path.time) {
                section(&format!("Critical path of {name}, {}", clock(path.time)), path.rows());
            }
        }
        out
    }

    pub(crate) fn headline(&self) -> String {
        format!("Timings: {} in all", clock(self.total))
    }
}

impl CriticalPath {
    /// One row for each of the longest intervals, in order, and one for each run of shorter
    /// intervals between them.
    fn rows(&self) -> Vec<String> {
        let matters = |time: Duration| time >= self.time / LEAST_SHARE;
        let time = |at: &usize| length(&self.intervals[*at].span);
        let mut shown: Vec<_> = (0..self.intervals.len()).filter(|at| matters(time(at))).collect();
        shown.sort_by_key(|at| std::cmp::Reverse(time(at)));
        shown.truncate(MOST_INTERVALS);
        shown.sort_unstable();
        let (mut runs, mut next) = (Vec::new(), 0);
        for at in shown {
            runs.extend([&self.intervals[next..at], &self.intervals[at..=at]]);
            next = at + 1;
        }
        runs.push(&self.intervals[next..]);
        runs.retain(|run| !run.is_empty() && matters(sum(run)));
        // Join two periods of evaluation that only a hidden, short call separates.
        let is_evaluation =
            |run: &[Interval]| matches!(run, [it] if it.kind == IntervalKind::Evaluating);
        let rows = runs.chunk_by(|a, b| is_evaluation(a) && is_evaluation(b));
        rows.map(|runs| match runs {
            [[only]] => interval_row(only),
            [run] => folded_row(run),
            _ => columns(runs.iter().map(|run| sum(run)).sum(), IntervalKind::Evaluating, ""),
        })
        .collect()
    }
}

fn sum(run: &[Interval]) -> Duration {
    run.iter().map(|it| length(&it.span)).sum()
}

fn folded_row(run: &[Interval]) -> String {
    let end = run.iter().rev().find_map(|it| it.subject.as_ref());
    let end = end.map(|it| format!(", up to {}", one_line(it))).unwrap_or_default();
    row(sum(run), format!("{} shorter steps{end}", run.len()))
}

fn interval_row(interval: &Interval) -> String {
    let subject = interval.subject.as_ref().map(one_line).unwrap_or_default();
    columns(length(&interval.span), interval.kind, &subject)
}

fn total_row(kind: IntervalKind, total: &Total, noun: &str) -> String {
    let longest = (total.count > 1).then(|| format!(", the longest {}", clock(total.longest)));
    columns(total.time, kind, &(counted(total.count, noun) + &longest.unwrap_or_default()))
}

fn columns(time: Duration, kind: IntervalKind, detail: &str) -> String {
    row(time, format!("{:<21} {detail}", kind.names().words).trim_end())
}

fn row(time: Duration, text: impl Display) -> String {
    format!("{:>9}  {text}", clock(time))
}

fn clock(time: Duration) -> String {
    match time.as_millis() {
        0 => "<1ms".into(),
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..60_000 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        _ => format!("{}m{:02}s", time.as_secs() / 60, time.as_secs() % 60),
    }
}
