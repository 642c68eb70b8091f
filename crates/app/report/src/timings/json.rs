//! Timings for programs, with nothing folded or left out.

use std::time::Duration;

use super::{Doing, Piece, Timings, Total, length};
use crate::json::{Members, array, object, string};

const FORMAT: &str = "1.0";

impl Timings {
    pub(crate) fn json(&self) -> Members {
        let phases = self.phases.iter().map(|(it, time)| (it.names().key, seconds(*time)));
        let calls = self.calls.iter().map(|(it, all)| (Doing::Call(*it).names().key, total(all)));
        let waits = self.waits.iter().map(|(it, all)| (Doing::Wait(*it).names().key, total(all)));
        let paths = self.paths.iter().map(|path| {
            object()
                .text("phase", path.phase.names().key)
                .raw("seconds", seconds(path.time))
                .raw("steps", array(path.pieces.iter().map(piece)))
        });
        object()
            .text("format_version", FORMAT)
            .raw("seconds", seconds(self.total))
            .raw("phases", phases.collect::<Members>())
            .raw("calls", calls.collect::<Members>())
            .raw("slowest_calls", array(self.slowest.iter().map(piece)))
            .raw("waits", waits.collect::<Members>())
            .raw("critical_paths", array(paths))
    }
}

fn total(total: &Total) -> Members {
    object()
        .raw("count", total.count)
        .raw("seconds", seconds(total.time))
        .raw("longest_seconds", seconds(total.longest))
}

fn piece(piece: &Piece) -> Members {
    object()
        .text("kind", piece.doing.names().key)
        .maybe("subject", piece.subject.as_ref().map(string))
        .raw("start_seconds", seconds(piece.span.start))
        .raw("seconds", seconds(length(&piece.span)))
}

fn seconds(time: Duration) -> String {
    format!("{:.6}", time.as_secs_f64())
}
