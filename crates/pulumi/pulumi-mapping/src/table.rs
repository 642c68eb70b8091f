//! The generated table that maps Pulumi's tokens and property names to Terraform's.
//!
//! After its first line, `names.txt` is sorted by the first word of each line:
//!
//! - `TOKEN TYPE SHAPE` maps a token to a Terraform type. `TOKEN@6` is for SDKs of that major
//!   version.
//! - `#KEY SHAPE` defines a shape that other lines refer to.
//!
//! Most properties are simply the attribute's name in camel case. A shape is a comma-separated list
//! of the attributes for which that is not enough. After an attribute's name, `=NAME` gives the
//! property's name, `!` says that Pulumi shows the list as its only element, and `#KEY` gives the
//! shape of the objects inside.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use trueup_model::ProviderSource;

static ROWS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    include_str!("../names.txt").lines().skip(1).filter_map(|it| it.split_once(' ')).collect()
});

/// A Pulumi package, and the Terraform provider that serves it.
#[derive(Debug, PartialEq, Eq)]
pub struct Package {
    pub name: &'static str,
    pub provider: &'static str,
    /// The version constraint for the provider, which the table was generated to match.
    pub versions: &'static str,
}

pub static PACKAGES: [Package; 6] = [
    Package { name: "archive", provider: "archive", versions: "~> 2.0" },
    Package { name: "aws", provider: "aws", versions: "~> 6.0" },
    Package { name: "aws-native", provider: "aws", versions: "~> 6.0" },
    Package { name: "eks", provider: "aws", versions: "~> 6.0" },
    Package { name: "random", provider: "random", versions: "~> 3.0" },
    Package { name: "tls", provider: "tls", versions: "~> 4.0" },
];

/// The providers that have resources which grant permissions to their other resources.
const PROVIDERS_WITH_GRANTS: [&str; 1] = ["aws"];

/// Whether a resource of this Terraform type may be a grant, or may have to wait for one.
pub fn has_grants(type_name: &str) -> bool {
    type_name.split_once('_').is_some_and(|(provider, _)| PROVIDERS_WITH_GRANTS.contains(&provider))
}

impl Package {
    pub fn named(name: &str) -> Option<&'static Self> {
        PACKAGES.iter().find(|package| package.name == name)
    }

    /// The name of the package that a resource, function or provider token belongs to.
    pub fn name_in(token: &str) -> &str {
        let token = token.strip_prefix("pulumi:providers:").unwrap_or(token);
        token.split(':').next().unwrap_or_default()
    }

    pub fn source(&self) -> ProviderSource {
        ProviderSource::implied(self.provider)
    }
}

/// The Terraform equivalent of a Pulumi resource type, function or provider.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub package: &'static Package,
    pub type_name: &'static str,
    pub(crate) layout: Layout,
}

impl Mapping {
    /// Looks up a token. `version` is the version of the package's SDK, or empty for the newest.
    pub fn find(token: &str, version: &str) -> Option<Self> {
        let package = Package::named(Package::name_in(token))?;
        let major = version.trim_start_matches('v').split('.').next().unwrap_or_default();
        let row = ROWS.get(&*format!("{token}@{major}")).or_else(|| ROWS.get(token))?;
        let (type_name, layout) = row.split_once(' ').unwrap_or((row, ""));
        Some(Self { package, type_name, layout: Layout(layout) })
    }

    /// The mapping for the settings of a package's provider.
    pub fn of_settings(package: &'static Package, version: &str) -> Self {
        let version = if package.name == package.provider { version } else { "" };
        let found = Self::find(&format!("pulumi:providers:{}", package.provider), version);
        let layout = found.map(|it| it.layout).unwrap_or_default();
        Self { package, type_name: package.provider, layout }
    }

    /// Every token that has a mapping.
    pub fn tokens() -> impl Iterator<Item = &'static str> {
        ROWS.keys().copied().filter(|key| !key.contains(['#', '@']))
    }
}

/// How the attributes of one object appear in Pulumi: a `SHAPE` in the format described above.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout(&'static str);

/// How one attribute appears in Pulumi.
pub(crate) struct Field {
    pub(crate) property: Cow<'static, str>,
    /// True for a list that Pulumi shows as its only element, or as null if it is empty.
    pub(crate) is_flat: bool,
    pub(crate) inner: Layout,
}

impl Layout {
    pub(crate) fn field(self, attribute: &str) -> Field {
        let mut entries = self.0.split(',').filter_map(|entry| entry.strip_prefix(attribute));
        let entry = entries.find(|rest| rest.starts_with(['=', '!', '#'])).unwrap_or_default();
        let (entry, key) = entry.split_at(entry.find('#').unwrap_or(entry.len()));
        let name = entry.trim_end_matches('!').strip_prefix('=');
        Field {
            property: name.map_or_else(|| camel(attribute).into(), Cow::Borrowed),
            is_flat: entry.ends_with('!'),
            inner: Layout(ROWS.get(key).copied().unwrap_or_default()),
        }
    }

    /// The attributes that this layout has an entry for.
    pub(crate) fn listed(self) -> impl Iterator<Item = &'static str> + Clone {
        self.0.split(',').filter_map(|entry| entry.split(['=', '!', '#']).next())
    }

    /// Finds which of `attributes` a property stands for. An entry in the table takes precedence
    /// over the camel-case rule.
    pub(crate) fn attribute<'a>(
        self,
        property: &str,
        attributes: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<&'a str> {
        let mut renames = self.0.split(',').filter_map(|entry| entry.split_once('='));
        let renamed = renames.find(|(_, rest)| rest.split(['!', '#']).next() == Some(property));
        let listed = renamed.and_then(|(name, _)| attributes.clone().find(|it| *it == name));
        listed.or_else(|| attributes.into_iter().find(|it| spells(it, property)))
    }
}

fn camel(attribute: &str) -> String {
    let mut words = attribute.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        name.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        name.extend(letters);
    }
    name
}

/// Whether `property` is `attribute` in camel case, or unchanged. Python programs can use snake
/// case in the paths of resource options.
fn spells(attribute: &str, property: &str) -> bool {
    let letters = attribute.bytes().filter(|&it| it != b'_');
    attribute == property || letters.count() == property.len() && camel(attribute) == property
}
