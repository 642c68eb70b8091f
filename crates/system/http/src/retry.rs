//! Which failures are worth another try, and when.

use std::time::Duration;

use crate::{Error, Transfer, Watcher};

/// One try's failure.
#[derive(Debug)]
pub enum Failure {
    Lasting(Error),
    /// With the pause that the server asked for.
    Passing(Error, Option<Duration>),
}

/// The pause doubles after each try.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub count: u32,
    pub first_pause: Duration,
    pub longest_pause: Duration,
}

impl Retries {
    pub fn run<T>(
        &self,
        watch: Watcher,
        mut attempt: impl FnMut() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (mut left, mut pause) = (self.count, self.first_pause);
        loop {
            match attempt() {
                Err(Failure::Passing(error, asked)) if left > 0 => {
                    let after = asked.unwrap_or(pause).min(self.longest_pause);
                    watch(Transfer::Retrying { after, error });
                    std::thread::sleep(after);
                    (left, pause) = (left - 1, pause.saturating_mul(2));
                }
                last => return last,
            }
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lasting(error) | Failure::Passing(error, _) => error,
        }
    }
}

/// A `Retry-After` header, which holds either seconds or a date.
pub(crate) fn asked_pause(header: &str, now: jiff::Timestamp) -> Option<Duration> {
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
        let seconds = |header| asked_pause(header, now).map(|it| it.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:28:09 GMT"), Some(9));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:27:00 GMT"), Some(0));
        assert_eq!(seconds("-1"), None);
    }
}
