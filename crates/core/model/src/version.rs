//! Versions, and the constraints that configurations and lock files put on them. They are parsed by
//! hand because they must be accepted, ordered and printed as OpenTofu does, which differs from
//! Cargo's rules.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use trueup_value::Str;

/// A semantic version. Missing numbers read as zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    /// The text after `-`, or empty.
    pub prerelease: Str,
    /// The text after `+`, or empty. Constraints ignore it.
    pub build: Str,
}

/// Conditions that must all hold, in the order and form that a lock file uses. An empty list admits
/// any release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints(Vec<Constraint>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Constraint {
    version: Version,
    operator: Operator,
}

/// The variants are in the order in which a lock file lists the conditions on one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Above,
    AtLeast,
    Exactly,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    AtMost,
    Below,
    Not,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionError {
    text: String,
    expected: &'static str,
}

impl Version {
    pub fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self { major, minor, patch, ..Self::default() }
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    /// Parses a version, and also returns how many of its three numbers were written.
    fn read(text: &str) -> Option<(Self, usize)> {
        let (text, build) = split_suffix(text, '+')?;
        let (text, prerelease) = split_suffix(text, '-')?;
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let numbers: Vec<u64> = text.split('.').map(number).collect::<Option<_>>()?;
        let at = |place: usize| numbers.get(place).copied().unwrap_or(0);
        let version = Self { prerelease, build, ..Self::new(at(0), at(1), at(2)) };
        (numbers.len() <= 3).then_some((version, numbers.len()))
    }

    fn precedence(&self, other: &Self) -> Ordering {
        let numbers = |it: &Self| (it.major, it.minor, it.patch, !it.is_prerelease());
        numbers(self).cmp(&numbers(other)).then_with(|| self.labels().cmp(other.labels()))
    }

    /// The parts of the prerelease. Numeric ones compare as numbers, and come before the others.
    fn labels(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.prerelease.split('.').map(|label| label.parse().map_err(|_| label))
    }
}

fn split_suffix(text: &str, separator: char) -> Option<(&str, Str)> {
    let Some((before, suffix)) = text.split_once(separator) else {
        return Some((text, Str::default()));
    };
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    suffix.split('.').all(is_label).then(|| (before, suffix.into()))
}

impl Constraints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A prerelease matches only if some condition asks for exactly that version.
    pub fn matches(&self, version: &Version) -> bool {
        let is_named = self.0.iter().any(|it| it.operator == Operator::Exactly);
        (is_named || !version.is_prerelease()) && self.0.iter().all(|it| it.holds_for(version))
    }

    /// Adds the conditions of `other`.
    pub fn merge(&mut self, other: &Constraints) {
        self.0.extend(other.0.iter().cloned());
        self.normalize();
    }

    /// Whether any release matches that has this major number, and a minor number in the range.
    pub fn admits(&self, major: u64, minors: std::ops::RangeInclusive<u64>) -> bool {
        // If any release matches, the lowest one is the start of the range, a version that a
        // condition names, or the next patch after that.
        let near_named = self.0.iter().flat_map(|Constraint { version: it, .. }| {
            [it.patch, it.patch.saturating_add(1)].map(|at| Version::new(it.major, it.minor, at))
        });
        let mut candidates = near_named.chain([Version::new(major, *minors.start(), 0)]);
        candidates.any(|it| it.major == major && minors.contains(&it.minor) && self.matches(&it))
    }

    fn normalize(&mut self) {
        self.0.sort();
        self.0.dedup();
    }
}

impl Constraint {
    fn read(text: &str) -> Option<Self> {
        let text = text.trim();
        let (symbol, rest) = text.split_at(text.find(|c| !"<>=!~".contains(c))?);
        let (version, numbers) = Version::read(rest.trim_start())?;
        let operator = match symbol {
            "" | "=" => Operator::Exactly,
            "!=" => Operator::Not,
            ">" => Operator::Above,
            ">=" => Operator::AtLeast,
            "<" => Operator::Below,
            "<=" => Operator::AtMost,
            "~>" if numbers == 3 => Operator::SameMinor,
            "~>" => Operator::SameMajor,
            _ => return None,
        };
        Some(Self { version, operator })
    }

    fn holds_for(&self, version: &Version) -> bool {
        let order = version.precedence(&self.version);
        let same_major = order.is_ge() && version.major == self.version.major;
        match self.operator {
            Operator::Above => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Exactly => order.is_eq(),
            Operator::SameMinor => same_major && version.minor == self.version.minor,
            Operator::SameMajor => same_major,
            Operator::AtMost => order.is_le(),
            Operator::Below => order.is_lt(),
            Operator::Not => order.is_ne(),
        }
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let spelling = || (&self.prerelease, &self.build).cmp(&(&other.prerelease, &other.build));
        self.precedence(other).then_with(spelling)
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let error = || VersionError { text: text.into(), expected: "a version such as 1.2.3" };
        Version::read(text).map(|(version, _)| version).ok_or_else(error)
    }
}

impl FromStr for Constraints {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let expected = "a version constraint such as \">= 1.2.0, < 2.0.0\"";
        let parts = text.split(',').map(Constraint::read).collect::<Option<_>>();
        let mut constraints = Self(parts.ok_or(VersionError { text: text.into(), expected })?);
        constraints.normalize();
        Ok(constraints)
    }
}

fn write_suffixes(f: &mut fmt::Formatter<'_>, version: &Version) -> fmt::Result {
    let suffixes = [('-', &version.prerelease), ('+', &version.build)];
    let mut written = suffixes.iter().filter(|(_, text)| !text.is_empty());
    written.try_for_each(|(separator, text)| write!(f, "{separator}{text}"))
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        write_suffixes(f, self)
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = match self.operator {
            Operator::Above => "> ",
            Operator::AtLeast => ">= ",
            Operator::Exactly => "",
            Operator::SameMinor => "~> ",
            Operator::SameMajor => {
                write!(f, "~> {}.{}", self.version.major, self.version.minor)?;
                return write_suffixes(f, &self.version);
            }
            Operator::AtMost => "<= ",
            Operator::Below => "< ",
            Operator::Not => "!= ",
        };
        write!(f, "{symbol}{}", self.version)
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Constraint::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for VersionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not {}", self.text, self.expected)
    }
}

impl std::error::Error for VersionError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn constraints(text: &str) -> Constraints {
        text.parse().unwrap()
    }

    #[test]
    fn each_operator_admits_its_range() {
        for (text, inside, outside) in [
            ("~> 1.2", "1.9.0", "2.0.0"),
            ("~> 1", "1.9.0", "2.0.0"),
            ("~> 1.2.3", "1.2.9", "1.3.0"),
            ("~>1.2.3", "1.2.3", "1.2.2"),
            ("1.2", "1.2.0+linux", "1.2.1"),
            ("> 1, <= 2, != 1.5", "2.0.0", "1.5.0"),
            ("", "0.0.1", "1.0.0-rc1"),
            (">= 1.0.0-rc1", "1.0.0", "1.0.0-rc2"),
            ("= 1.0.0-rc1, > 0.9", "1.0.0-rc1", "1.0.0"),
        ] {
            assert!(constraints(text).matches(&inside.parse().unwrap()), "{text} {inside}");
            assert!(!constraints(text).matches(&outside.parse().unwrap()), "{text} {outside}");
        }
    }

    #[test]
    fn versions_sort_by_semantic_precedence() {
        let texts = ["1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "1.0.0", "1.2.0", "1.10.0"];
        assert!(texts.map(|text| text.parse::<Version>().unwrap()).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn merged_constraints_read_as_in_a_lock_file() {
        let mut all = constraints("< 4, ~> 3, >= 3.0");
        all.merge(&constraints("= 3.2.4,>=3, != 3.1"));
        assert_eq!(all.to_string(), ">= 3.0.0, ~> 3.0, != 3.1.0, 3.2.4, < 4.0.0");
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in ["x", ">=", "1.2.3.4", "=> 1", "1,", ">= 1 < 2", "1.x", "^1.2", "1.0-"] {
            assert!(text.parse::<Constraints>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_series_is_admitted_if_any_of_its_releases_is() {
        for text in ["1.5.7", "< 1.6", "> 1.14", "~> 1.5.0, != 1.5.0"] {
            assert!(constraints(text).admits(1, 0..=u64::MAX), "{text}");
        }
        for text in ["< 1", ">= 2", "~> 0.14", "> 1.5, < 1.5.1"] {
            assert!(!constraints(text).admits(1, 0..=u64::MAX), "{text}");
        }
    }
}
