//! Finds the logins in addresses: the part before `@`, and the query parameters that hold a token.
//!
//! The text may be a line of a file, a program's output or an address that does not parse, so no
//! URL parser is used.

use std::ops::Range;

/// The parameters of a module's source that say what to fetch. Any other may be a credential.
const PLAIN_PARAMETERS: [&str; 7] =
    ["archive", "aws_profile", "checksum", "depth", "ref", "region", "version"];

/// Whether a query parameter is named as credentials and the parts of signed URLs usually are.
pub fn is_credential_name(name: &str) -> bool {
    const PARTS: [&str; 11] = [
        "token",
        "secret",
        "pass",
        "auth",
        "cred",
        "signature",
        "sshkey",
        "apikey",
        "accesskey",
        "xamz",
        "xgoog",
    ];
    const NAMES: [&str; 9] = ["code", "expires", "jwt", "pwd", "se", "sig", "ske", "skt", "st"];
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    NAMES.contains(&&*name) || PARTS.iter().any(|it| name.contains(it))
}

/// Whether a line of a file seems to have an address with a login.
pub fn has_login(line: &str) -> bool {
    let is_source = line.contains("source") || line.contains("::");
    let is_secret = |range: Range<usize>| {
        is_source || is_credential_name(line[range].split('=').next().unwrap_or_default())
    };
    userinfo(line).next().is_some() || parameters(line).any(is_secret)
}

/// The logins in a module's source, or in a text that quotes some.
pub fn logins(text: &str) -> impl Iterator<Item = &str> {
    let parameters = parameters(text).map(|it| &text[it]);
    let values = parameters.map(|it| it.split_once('=').map_or(it, |(_, value)| value));
    userinfo(text).flat_map(|it| text[it].split(':')).chain(values)
}

/// Removes the logins from a module's source, or from a text that quotes some.
pub fn without_logins(text: &str) -> String {
    let with_at_sign = userinfo(text).map(|it| it.start..it.end + 1);
    let mut removed: Vec<_> =
        with_at_sign.chain(parameters(text).map(|it| it.start - 1..it.end)).collect();
    removed.sort_by_key(|it| it.start);
    let (mut shown, mut copied, mut lacks_question_mark) = (String::new(), 0, false);
    for range in removed.into_iter().chain(std::iter::once(text.len()..text.len())) {
        let kept = text.get(copied..range.start).unwrap_or_default();
        match kept.strip_prefix('&').filter(|_| lacks_question_mark) {
            Some(rest) => shown.extend(["?", rest]),
            None => shown.push_str(kept),
        }
        lacks_question_mark =
            lacks_question_mark && kept.is_empty() || text[range.clone()].starts_with('?');
        copied = copied.max(range.end);
    }
    shown
}

/// The words of a text, each with its offset. Double quotes and white space end a word.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split([' ', '\t', '\r', '\n', '"'])
        .scan(0, |next, word| Some((std::mem::replace(next, *next + word.len() + 1), word)))
}

/// The part before the `@` of each address. A name without a password counts too, since it may be a
/// token, unless it is a user of SSH.
fn userinfo(text: &str) -> impl Iterator<Item = Range<usize>> {
    words(text).filter_map(|(offset, word)| {
        let after = |mark: &str| word.find(mark).map(|at| at + mark.len());
        let start = after("://").or_else(|| after("git::"))?;
        let rest = &word[start..];
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        // A password may have a slash that nobody has escaped.
        let is_cut = word.contains("://")
            && !authority.starts_with('[')
            && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let end = authority.rfind('@').or_else(|| rest.find('@').filter(|_| is_cut))?;
        let is_ssh = word[..start].ends_with("ssh://") || !word.contains("://");
        let is_plain = &rest[..end] == "git" || is_ssh && !rest[..end].contains(':');
        (!is_plain).then_some(offset + start..offset + start + end)
    })
}

/// Each `NAME=VALUE` in the query of an address, except for the plain ones.
fn parameters(text: &str) -> impl Iterator<Item = Range<usize>> {
    let queries = words(text).filter_map(|(offset, word)| {
        let (address, query) = word.split_once('?')?;
        address.contains(['/', ':']).then_some((offset + address.len() + 1, query))
    });
    let pairs = queries.flat_map(|(start, query)| {
        query
            .split('&')
            .scan(start, |next, pair| Some((std::mem::replace(next, *next + pair.len() + 1), pair)))
    });
    let is_plain = |pair: &str| {
        pair.is_empty() || PLAIN_PARAMETERS.contains(&pair.split('=').next().unwrap_or_default())
    };
    pairs.filter(move |(_, pair)| !is_plain(pair)).map(|(start, pair)| start..start + pair.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_login_is_removed() {
        for (source, shown) in [
            ("git::https://ci:SECRET@h/m.git//a?ref=v@1", "git::https://h/m.git//a?ref=v@1"),
            ("git::https://SECRET@h:8443/m.git", "git::https://h:8443/m.git"),
            ("https://ci:a/b?SECRET@h/m.zip", "https://"),
            ("https://ci:a/SECRET@h/m.zip", "https://h/m.zip"),
            ("git::ssh://me:p@SECRET@h/m", "git::ssh://h/m"),
            ("git::me:SECRET@h:m.git", "git::h:m.git"),
            ("git@h:m.git?sshkey=SECRET==&a=SECRET&ref=1&b=SECRET", "git@h:m.git?ref=1"),
            ("b.s3.amazonaws.com/m.zip?aws_access_key_secret=SECRET", "b.s3.amazonaws.com/m.zip"),
            ("https://h/m?SECRET", "https://h/m"),
            ("no 'https://SECRET@h': é\nhttp://a:SECRET@i", "no 'https://h': é\nhttp://i"),
        ] {
            assert_eq!(without_logins(source), shown);
            assert!(logins(source).any(|it| it.contains("SECRET")), "{source}");
            assert!(has_login(&format!("source = \"{source}\"")), "{source}");
        }
    }

    #[test]
    fn an_address_without_a_login_is_left_alone() {
        for text in [
            "git::ssh://deploy@h/m.git?ref=v1&depth=1",
            "git@github.com:o/m.git",
            "https://h:8443/@scope/m.zip",
            "source = var.a ? \"./a\" : \"./b\"",
        ] {
            assert_eq!((without_logins(text), has_login(text)), (text.into(), false));
        }
        assert!(!has_login("url = \"https://h/?page=1\"") && has_login("\"https://h/?Api-Key=1\""));
    }
}
