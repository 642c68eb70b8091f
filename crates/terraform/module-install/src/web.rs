//! Follows a web page or registry response that names a module's source instead of serving it.

use trueup_config::{Package, RemoteSource};
use trueup_http::{Error, OnProgress, Url};
use trueup_registry_client::RegistryClient;

/// Removes `archive=`, which is meant for trueup, from a query. The result includes its question
/// mark, or is empty.
pub(crate) fn server_query(query: &str) -> String {
    let pairs = query.split('&').filter(|it| !it.is_empty() && !it.starts_with("archive="));
    Some(Vec::from_iter(pairs).join("&"))
        .filter(|it| !it.is_empty())
        .map_or_else(String::new, |it| format!("?{it}"))
}

/// Asks a page for its module's source, which is in a header or a `<meta>` tag.
pub(crate) fn referral(
    client: &RegistryClient,
    page: &Url,
    on_progress: OnProgress,
) -> Result<RemoteSource, Error> {
    let document = client.document(&page.with_parameter("terraform-get", "1"), on_progress)?;
    let html = String::from_utf8_lossy(&document.body);
    let named = document.header("x-terraform-get").map(String::from).or_else(|| in_meta_tag(&html));
    let no_source =
        || Error::new("it is not named like an archive, and the page names no other source");
    let next = location(&document.url, &named.ok_or_else(no_source)?)?;
    match &next.package {
        Package::Url { url, .. } if url.starts_with("file:") => {
            Err(Error::new("the page refers to a path on this machine"))
        }
        _ => Ok(next),
    }
}

/// Parses a source that a response named. It may be relative to `base`.
pub(crate) fn location(base: &Url, text: &str) -> Result<RemoteSource, Error> {
    let is_relative = ["/", "./", "../"].iter().any(|start| text.starts_with(start));
    let text = if is_relative { base.join(text)?.unredacted() } else { text.into() };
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
