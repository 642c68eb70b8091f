//! Timings as JSON. Unlike the text, it leaves nothing out.

use std::time::Duration;

use super::{Interval, IntervalKind, Timings, Total, length};
use crate::json::{JsonObject, array, object, string};

const FORMAT: &str = "1.0";

impl Timings {
    pub(crate) fn json(&self) -> JsonObject {
        let phases = self.phases.iter().map(|(it, time)| (it.names().key, seconds(*time)));
        let calls =
            self.calls.iter().map(|(it, all)| (IntervalKind::Call(*it).names().key, total(all)));
        let waits =
            self.waits.iter().map(|(it, all)| (IntervalKind::Wait(*it).names().key, total(all)));
        let paths = self.paths.iter().map(|path| {
            object()
                .text("phase", path.phase.names().key)
                .raw("seconds", seconds(path.time))
                .raw("steps", array(path.intervals.iter().map(interval)))
        });
        object()
            .text("format_version", FORMAT)
            .raw("seconds", seconds(self.total))
            .raw("phases", phases.collect::<JsonObject>())
            .raw("calls", calls.collect::<JsonObject>())
            .raw("slowest_calls", array(self.slowest.iter().map(interval)))
            .raw("waits", waits.collect::<JsonObject>())
            .raw("critical_paths", array(paths))
    }
}

fn total(total: &Total) -> JsonObject {
    object()
        .raw("count", total.count)
        .raw("seconds", seconds(total.time))
        .raw("longest_seconds", seconds(total.longest))
}

fn interval(interval: &Interval) -> JsonObject {
    object()
        .text("kind", interval.kind.names().key)
        .maybe("subject", interval.subject.as_ref().map(string))
        .raw("start_seconds", seconds(interval.span.start))
        .raw("seconds", seconds(length(&interval.span)))
}

fn seconds(time: Duration) -> String {
    format!("{:.6}", time.as_secs_f64())
}
