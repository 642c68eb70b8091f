//! Keeps an access token, and renews it before it expires.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::Login;
use crate::Result;

const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// The lifetime of a token whose issuer states none that can be read. Issuers renew their own
/// copies five minutes before these expire.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(240);

/// The tokens of one login for one audience.
pub(crate) struct Tokens {
    login: Login,
    audience: &'static str,
    current: Mutex<Token>,
}

/// Its times are the wall clock's, which keeps running while the machine sleeps.
pub(crate) struct Token {
    pub(crate) secret: String,
    expires_at: SystemTime,
    renew_at: SystemTime,
}

impl Tokens {
    /// Gets the first token, so that a login which does not work fails at once.
    pub(crate) fn new(login: Login, audience: &'static str) -> Result<Self> {
        Ok(Self { current: Mutex::new(login.token(audience)?), login, audience })
    }

    pub(crate) fn current(&self) -> Result<String> {
        let mut token = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        token.renew_if_due(SystemTime::now(), || self.login.token(self.audience))?;
        Ok(token.secret.clone())
    }
}

impl Token {
    pub(super) fn new(secret: String, expires_at: SystemTime) -> Self {
        Self { secret, expires_at, renew_at: renewal_time(expires_at, SystemTime::now()) }
    }

    /// Reads the expiry from `expires_on` or `expires_in`.
    pub(super) fn expiring_as_in(secret: String, answer: &Value) -> Self {
        let after = |start: SystemTime, seconds: &Value| {
            start.checked_add(Duration::from_secs(Self::seconds(seconds)?))
        };
        let now = SystemTime::now();
        let stated = after(UNIX_EPOCH, &answer["expires_on"]).or(after(now, &answer["expires_in"]));
        Self::new(secret, stated.unwrap_or(now + ASSUMED_LIFETIME))
    }

    /// Some issuers write a number of seconds as a string.
    pub(super) fn seconds(value: &Value) -> Option<u64> {
        value.as_u64().or_else(|| value.as_str()?.parse().ok())
    }

    /// A failure to renew a token is no error while that token is still valid.
    fn renew_if_due(&mut self, now: SystemTime, issue: impl Fn() -> Result<Self>) -> Result<()> {
        if now >= self.renew_at {
            match issue() {
                Ok(renewed) => *self = renewed,
                Err(_) if now < self.expires_at => {
                    self.renew_at = renewal_time(self.expires_at, now)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn renewal_time(expires_at: SystemTime, now: SystemTime) -> SystemTime {
    expires_at - RENEWAL_MARGIN.min(expires_at.duration_since(now).unwrap_or_default() / 2)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Error;

    #[test]
    fn a_token_is_renewed_early_and_outlasts_a_failure_to_renew_it() {
        let mut token = Token::expiring_as_in("old".into(), &json!({"expires_in": "3600"}));
        let end = token.expires_at;
        let before_end = |seconds| end - Duration::from_secs(seconds);
        token.renew_if_due(before_end(301), || panic!("it is not due")).unwrap();
        token.renew_if_due(before_end(200), || Err(Error::login("down"))).unwrap();
        token.renew_if_due(before_end(101), || panic!("it has just been tried")).unwrap();
        token.renew_if_due(end, || Err(Error::login("down"))).unwrap_err();
        assert_eq!(token.secret, "old");
        token.renew_if_due(before_end(100), || Ok(Token::new("new".into(), end))).unwrap();
        assert_eq!(token.secret, "new");
    }

    #[test]
    fn an_expiry_that_cannot_be_read_is_taken_to_be_near() {
        let expiry = |answer| Token::expiring_as_in(String::new(), &answer).expires_at;
        let stated = expiry(json!({"expires_on": 7, "expires_in": 3600}));
        assert_eq!(stated, UNIX_EPOCH + Duration::from_secs(7));
        for unreadable in [json!("06/20/2099 02:57:58 +00:00"), json!(u64::MAX)] {
            assert!(expiry(json!({"expires_on": unreadable})) < SystemTime::now() + RENEWAL_MARGIN);
        }
    }
}
