//! Addresses that a server gives in place of a package.

use trueup_config::{Package, RemoteSource};
use trueup_http::{Client, Error, Url, Watcher};

/// The part of a query that is meant for the server, with its question mark.
pub(crate) fn own_query(query: &str) -> String {
    let pairs = query.split('&').filter(|it| !it.is_empty() && !it.starts_with("archive="));
    pairs
        .enumerate()
        .map(|(index, it)| format!("{}{it}", if index == 0 { '?' } else { '&' }))
        .collect()
}

/// Asks a page where its module is.
pub(crate) fn referral(client: &Client, page: &Url, watch: Watcher) -> Result<RemoteSource, Error> {
    let asking = page.in_full().split_once('?').map_or(String::new(), |it| format!("{}&", it.1));
    let document = client.document(&page.join(&format!("?{asking}terraform-get=1"))?, watch)?;
    let html = String::from_utf8_lossy(&document.body);
    let named = document.header("x-terraform-get").map(String::from).or_else(|| in_meta_tag(&html));
    let silent =
        || Error::new("it is not named like an archive, and the page names no other source");
    let next = location(&document.url, &named.ok_or_else(silent)?)?;
    match &next.package {
        Package::Url { url, .. } if url.starts_with("file:") => {
            Err(Error::new("the page refers to a path on this machine"))
        }
        _ => Ok(next),
    }
}

/// A source that the answer from `base` names.
pub(crate) fn location(base: &Url, text: &str) -> Result<RemoteSource, Error> {
    let is_relative = ["/", "./", "../"].iter().any(|start| text.starts_with(start));
    let text = if is_relative { base.join(text)?.in_full() } else { text.into() };
    RemoteSource::parse(&text)
        .ok_or_else(|| Error::new(format!("{base} names no valid module source")))
}

fn in_meta_tag(html: &str) -> Option<String> {
    let tags = html.split('<').filter_map(|it| Some(it.split_once('>')?.0));
    let mut tags = tags.filter(|it| it.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("meta")));
    let tag =
        tags.find(|it| matches!(attribute(it, "name"), Some("terraform-get" | "tofu-get")))?;
    Some(attribute(tag, "content")?.replace("&amp;", "&"))
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    let value = tag[tag.to_ascii_lowercase().find(name)? + name.len()..].trim_start();
    let value = value.strip_prefix('=')?.trim_start();
    match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next(),
        _ => value.split_whitespace().next(),
    }
}
