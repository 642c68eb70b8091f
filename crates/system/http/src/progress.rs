//! Progress reports for a request that is under way.

use std::fmt;
use std::time::Duration;

use crate::Error;

/// Receives progress reports, on the thread that made the request.
pub type OnProgress<'a> = &'a dyn Fn(Transfer);

/// One progress report. It displays as a single line.
#[derive(Clone, Debug)]
pub enum Transfer {
    Received { bytes: u64, total: Option<u64> },
    Retrying { after: Duration, error: Error },
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDTH: usize = 24;
        let megabytes = |bytes: &u64| *bytes as f64 / 1e6;
        match self {
            Self::Received { bytes, total: None } => write!(f, "{:.1} MB", megabytes(bytes)),
            Self::Received { bytes, total: Some(total) } => {
                let (done, all) = (megabytes(bytes), megabytes(total));
                let bar = "=".repeat(WIDTH.min((done / all * WIDTH as f64) as usize));
                write!(f, "[{bar:WIDTH$}] {done:.1} of {all:.1} MB")
            }
            Self::Retrying { after, error } => write!(f, "{error}. Retrying in {after:?}..."),
        }
    }
}
