//! Retries with exponential backoff, which give way to a server's `Retry-After`.
//!
//! The caller supplies the whole attempt, and not just a request. That lets a download start again
//! after a broken transfer, and lets a write of state check whether the last attempt took effect.

use std::time::Duration;

use crate::{OnProgress, Result, Transfer};

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    pub max_retries: u32,
    /// The delay before the first retry. It doubles after each one.
    pub min_delay: Duration,
    /// No delay is longer than this, even if the server asks for it.
    pub max_delay: Duration,
}

impl RetryPolicy {
    /// Repeats `attempt` while it fails with a transient error, and reports each retry.
    pub fn run<T>(
        &self,
        on_progress: OnProgress,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        for retry in 0..self.max_retries {
            let error = match attempt() {
                Err(error) if error.is_transient => error,
                outcome => return outcome,
            };
            let backoff = self.min_delay.saturating_mul(2_u32.saturating_pow(retry));
            let after = error.retry_after.unwrap_or(backoff).min(self.max_delay);
            on_progress(Transfer::Retrying { after, error });
            std::thread::sleep(after);
        }
        attempt()
    }
}

/// Reads a `Retry-After` header, which holds either a number of seconds or a date.
pub(crate) fn parse_retry_after(header: &str, now: jiff::Timestamp) -> Option<Duration> {
    header.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        Some(date.duration_since(now).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_asked_for_in_seconds_or_by_date() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        let seconds = |header| parse_retry_after(header, now).map(|it| it.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:28:09 GMT"), Some(9));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:27:00 GMT"), Some(0));
        assert_eq!(seconds("-1"), None);
    }
}
