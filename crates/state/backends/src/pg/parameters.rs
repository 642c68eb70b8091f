//! Parses a connection string, the `PG*` variables and the password file.
//!
//! This is written by hand because the result must equal that of OpenTofu's Go driver. The parser
//! in `tokio-postgres` refuses `sslrootcert`, `verify-full` and server settings, and the `url`
//! crate refuses `postgres://user@/db?host=/socket`.
//!
//! No error quotes the string, since any part of a malformed one may be the password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::Environment;

const VARIABLES: [(&str, &str); 21] = [
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGDATABASE", "dbname"),
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGOPTIONS", "options"),
    ("PGPASSFILE", "passfile"),
    ("PGPASSWORD", "password"),
    ("PGPORT", "port"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSERVICE", "service"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLSNI", "sslsni"),
    ("PGTZ", "timezone"),
    ("PGUSER", "user"),
];

/// Connection parameters by libpq's keywords. No value is empty.
pub(super) type Parameters = BTreeMap<String, String>;

/// The string overrides the environment. The error is a phrase to follow the setting's name.
pub(super) fn read(text: &str, env: Environment) -> Result<Parameters, &'static str> {
    let url = ["postgres://", "postgresql://"].iter().find_map(|it| text.strip_prefix(it));
    let written = url.map_or_else(|| parse_pairs(text), parse_url)?;
    let is_keyword = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    if written.iter().any(|(key, _)| key.is_empty() || !key.chars().all(is_keyword)) {
        return Err(NEITHER);
    }
    let inherited = VARIABLES.iter().filter_map(|&(name, key)| Some((key.into(), env(name)?)));
    let mut parameters: Parameters = inherited.chain(written).collect();
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

const NEITHER: &str = "must be a postgres:// URL, or pairs such as host=db user=me";

fn parse_url(rest: &str) -> Result<Vec<(String, String)>, &'static str> {
    const UNENCODED: &str = "must percent-encode any /, ?, # or @ in its password and names";
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') || rest.contains('#') {
        return Err(UNENCODED);
    }
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (address, ""),
    };
    let host = host.trim_matches(['[', ']']);
    let decoded = |text: &str| {
        percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| "must be UTF-8")
    };
    let mut pairs = Vec::new();
    for (key, value) in [
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", database),
    ] {
        pairs.push((key.to_owned(), decoded(value)?));
    }
    for pair in query.split('&').filter(|it| !it.is_empty()) {
        let (key, value) = pair.split_once('=').ok_or(UNENCODED)?;
        pairs.push((decoded(key)?, decoded(&value.replace('+', " "))?));
    }
    // A part that a URL leaves out comes from the environment.
    pairs.retain(|(_, value)| !value.is_empty());
    Ok(pairs)
}

fn parse_pairs(text: &str) -> Result<Vec<(String, String)>, &'static str> {
    let (mut rest, mut pairs) = (text.trim_start(), Vec::new());
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=').ok_or(NEITHER)?;
        let after = after.trim_start();
        let is_quoted = after.starts_with('\'');
        let (mut chars, mut value) = (after[usize::from(is_quoted)..].chars(), String::new());
        loop {
            match chars.next() {
                Some('\\') => value.push(chars.next().ok_or("must not end in a backslash")?),
                Some('\'') if is_quoted => break,
                Some(c) if is_quoted || !c.is_whitespace() => value.push(c),
                None if is_quoted => return Err("has a quote that is not closed"),
                _ => break,
            }
        }
        pairs.push((key.trim_end().to_owned(), value));
        rest = chars.as_str().trim_start();
    }
    Ok(pairs)
}

/// The password that a `.pgpass` file gives for a host, port, database and user.
pub(super) fn password_in(file: &str, wanted: [&str; 4]) -> Option<String> {
    let lines = file.trim_start_matches('\u{feff}').lines().filter(|it| !it.starts_with('#'));
    lines.map(fields).find_map(|fields| {
        let is_match = fields.iter().zip(wanted).all(|(field, it)| field == "*" || field == it);
        fields.into_iter().nth(4).filter(|_| is_match)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut chars, mut fields, mut field) = (line.chars(), Vec::new(), String::new());
    while let Some(c) = chars.next() {
        match c {
            '\\' => field.extend(chars.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            c => field.push(c),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> Result<String, &'static str> {
        let env = |name: &str| (name == "PGUSER").then(|| "inherited".to_owned());
        let pairs = read(text, &env)?.into_iter().map(|(key, value)| format!("{key}={value}"));
        Ok(pairs.collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn both_forms_go_before_the_environment() {
        for (text, expected) in [
            ("", "user=inherited"),
            ("postgres://", "user=inherited"),
            ("postgres://u:p%2F+@x@h:1/d%20b", "dbname=d b|host=h|password=p/+@x|port=1|user=u"),
            ("postgresql://[::1]?options=-c+a%3Db", "host=::1|options=-c a=b|user=inherited"),
            ("postgres:///d?host=/run&user=a@b", "dbname=d|host=/run|user=a@b"),
            (" host = h\r\n password='a \\'b\\\\' user=é\\ x", "host=h|password=a 'b\\|user=é x"),
            ("user='' port=", ""),
        ] {
            assert_eq!(shown(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_string_whose_password_could_be_misread_is_refused() {
        for text in [
            "postgres://u:12/3@h/d",
            "postgres://u:12#3@h/d",
            "postgres://u:12?3@h/d",
            "postgres://u:12?3@h/d?sslmode=disable",
            "postgre://u:p@h/d?sslmode=disable",
            "password=two words host=h",
            "password='open",
            "password=a\\",
        ] {
            assert!(shown(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_first_matching_line_of_a_password_file_counts() {
        let file = "# h:1:d:u:no\r\nh:1\r\nh:2:*:*:other\r\n*:1:d:u:a\\:b\\\\\r\n*:*:*:u:last\r\n";
        assert_eq!(password_in(file, ["h", "1", "d", "u"]).as_deref(), Some("a:b\\"));
        assert_eq!(password_in(file, ["h", "1", "e", "u"]).as_deref(), Some("last"));
        assert_eq!(password_in(file, ["h", "1", "d", "v"]), None);
    }
}
