//! Reads `.terraform.lock.hcl`, and writes it byte for byte as OpenTofu does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::str::FromStr;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_hcl::{Block, Expr, FixedSchema};
use trueup_model::{Constraints, ProviderSource, Version, quoted};
use trueup_os::StagedFile;

use crate::errors::file_error;
use crate::{Requirements, Result, hash, layout};

pub(crate) const NAME: &str = ".terraform.lock.hcl";
const HINT: &str =
    "Restore the lock file from version control, or delete it and run `trueup init`.";
const FILE: FixedSchema =
    FixedSchema { blocks: &[("provider", &["source"])], ..FixedSchema::EMPTY };
const ENTRY: FixedSchema =
    FixedSchema { required: &["version"], optional: &["constraints", "hashes"], blocks: &[] };

#[derive(Clone, Default)]
pub(crate) struct LockFile {
    /// The key is the host, namespace and name as written. `ProviderSource` treats the two public
    /// hosts as equal, but one file can list a provider under both.
    entries: BTreeMap<[String; 3], LockEntry>,
    /// Whether the file's header says that Terraform wrote it.
    pub(crate) is_from_terraform: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct LockEntry {
    pub(crate) source: ProviderSource,
    pub(crate) version: Version,
    pub(crate) constraints: Constraints,
    pub(crate) hashes: BTreeSet<String>,
}

impl LockEntry {
    pub(crate) fn has_scheme(&self, scheme: &str) -> bool {
        self.hashes.iter().any(|hash| hash.starts_with(scheme))
    }

    pub(crate) fn conflict_with(&self, constraints: &Constraints) -> String {
        let (name, version) = (self.source.short(), &self.version);
        format!(
            "{name} is locked at {version}, which does not match the constraint \"{constraints}\"."
        )
    }

    /// Whether it holds any hash that a package could be checked against.
    pub(crate) fn is_hashed(&self) -> bool {
        self.has_scheme(hash::CONTENTS) || self.has_scheme(hash::ARCHIVE)
    }
}

impl LockFile {
    /// A missing file counts as empty.
    pub(crate) fn read(root: &Path, sources: &Sources) -> Result<Self, Diagnostics> {
        let path = root.join(NAME);
        let bytes = match trueup_diagnostic::not_special(&path).and_then(fs::read) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => {
                read.map_err(|it| file_error("Failed to read dependency lock file", &path, it))?
            }
        };
        let file = trueup_hcl::decode_source(sources, NAME, &bytes)?;
        let is_from_terraform =
            file.line(1).is_some_and(|(_, it)| it.contains("\"terraform init\""));
        let mut lock = Self { is_from_terraform, ..Self::default() };
        let mut problems = Diagnostics::new();
        let content = trueup_hcl::parse_file(&file, &mut problems).content(&FILE, &mut problems);
        for block in &content.blocks {
            if read_entry(block, &mut problems).and_then(|entry| lock.insert(entry)).is_some() {
                let detail = "This provider is already locked above.";
                problems
                    .push(Diagnostic::error("Duplicate provider lock", detail).at(block.header));
            }
        }
        if problems.has_errors() {
            return Err(problems.into_iter().map(|problem| problem.hint(HINT)).collect());
        }
        Ok(lock)
    }

    /// Replaces the file atomically.
    pub(crate) fn write(&self, root: &Path) -> Result<()> {
        let path = root.join(NAME);
        let replace = || -> io::Result<()> {
            StagedFile::keeping_mode(&path, 0o644)?.fill(self.to_string().as_bytes())?.commit()
        };
        replace().map_err(|error| file_error("Failed to update dependency lock file", &path, error))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &LockEntry> {
        self.entries.values()
    }

    /// The entries of one provider under either public host. The one with the host of `source`
    /// comes first.
    pub(crate) fn entries_of(&self, source: &ProviderSource) -> impl Iterator<Item = &LockEntry> {
        layout::host_aliases(source).into_iter().filter_map(|it| self.entries.get(&key(&it)))
    }

    /// Whether new entries belong under Terraform's host. Returns `None` if the file is empty.
    pub(crate) fn is_for_terraform(&self, requirements: &Requirements) -> Option<bool> {
        if self.entries.is_empty() {
            return self.is_from_terraform.then_some(true);
        }
        // Each engine locks an address without a host under its own registry, so those entries say
        // more than the header does.
        let is_open = |source: &ProviderSource| &*source.host == ProviderSource::OPENTOFU_HOST;
        let implied = requirements.iter().filter(|(source, it)| is_open(source) && !it.names_host);
        let locked = implied.filter_map(|(source, _)| self.entries_of(source).next());
        let shown = locked.map(|it| !is_open(&it.source)).reduce(|any, next| any || next);
        Some(shown.unwrap_or(self.is_from_terraform))
    }

    pub(crate) fn insert(&mut self, entry: LockEntry) -> Option<LockEntry> {
        self.entries.insert(key(&entry.source), entry)
    }

    pub(crate) fn has_same_providers(&self, other: &Self) -> bool {
        self.entries.keys().eq(other.entries.keys())
    }

    /// Compares versions and hashes. Constraints are only recorded for readers, so a change in them
    /// alone does not rewrite the file.
    pub(crate) fn has_same_selections(&self, other: &Self) -> bool {
        let mut pairs = self.entries().zip(other.entries());
        self.has_same_providers(other)
            && pairs.all(|(a, b)| a.version == b.version && a.hashes == b.hashes)
    }
}

fn key(source: &ProviderSource) -> [String; 3] {
    [&source.host, &source.namespace, &source.name].map(|part| part.to_string())
}

fn read_entry(block: &Block, problems: &mut Diagnostics) -> Option<LockEntry> {
    let content = block.body.content(&ENTRY, problems);
    let expr = |name| content.attribute(name).map(|attribute| &attribute.expr);
    let label = block.labels.first()?;
    let source = problems.keep(canonical(label, label.span, "Invalid provider source address"));
    let version = expr("version").and_then(|expr| {
        let summary = "Invalid provider version number";
        problems.keep(text(expr, summary).and_then(|text| canonical(&text, expr.span(), summary)))
    });
    let constraints = problems.keep(expr("constraints").map(read_constraints).transpose());
    let hashes = problems.keep(expr("hashes").map(read_hashes).transpose());
    let (constraints, hashes) = (constraints?.unwrap_or_default(), hashes?.unwrap_or_default());
    Some(LockEntry { source: source?, version: version?, constraints, hashes })
}

fn read_constraints(expr: &Expr) -> Result<Constraints> {
    let summary = "Invalid provider version constraints";
    parsed(&text(expr, summary)?, expr.span(), summary)
}

fn read_hashes(list: &Expr) -> Result<BTreeSet<String>> {
    let summary = "Invalid provider hash string";
    let hashes = list.as_list()?.iter().map(|expr| {
        let hash = text(expr, summary)?;
        let detail = "A hash starts with its scheme and a colon, such as \"h1:\".";
        let has_scheme = hash.find(':').is_some_and(|colon| colon > 0);
        has_scheme.then_some(hash).ok_or_else(|| Diagnostic::error(summary, detail).at(expr.span()))
    });
    hashes.collect()
}

fn text(expr: &Expr, summary: &str) -> Result<String> {
    let text = expr.constant().ok().and_then(|value| value.as_str().map(String::from));
    text.ok_or_else(|| Diagnostic::error(summary, "A quoted string is required.").at(expr.span()))
}

fn parsed<T: FromStr<Err: fmt::Display>>(text: &str, span: Span, summary: &str) -> Result<T> {
    text.parse().map_err(|error| Diagnostic::error(summary, format!("{error}.")).at(span))
}

/// Parses a value that must be in its canonical form, as OpenTofu requires in this file.
fn canonical<T>(text: &str, span: Span, summary: &str) -> Result<T>
where
    T: FromStr<Err: fmt::Display> + ToString,
{
    let value: T = parsed(text, span, summary)?;
    match value.to_string() {
        full if full == text => Ok(value),
        full => Err(Diagnostic::error(summary, format!("It must be written {full:?}.")).at(span)),
    }
}

impl fmt::Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let engine = if self.is_from_terraform { "terraform" } else { "tofu" };
        writeln!(f, "# This file is maintained automatically by \"{engine} init\".")?;
        writeln!(f, "# Manual edits may be lost in future updates.")?;
        self.entries().try_for_each(|entry| write!(f, "\n{entry}"))
    }
}

impl fmt::Display for LockEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "provider \"{}\" {{", self.source)?;
        if self.constraints.is_empty() {
            writeln!(f, "  version = \"{}\"", self.version)?;
        } else {
            writeln!(f, "  version     = \"{}\"", self.version)?;
            writeln!(f, "  constraints = \"{}\"", self.constraints)?;
        }
        if !self.hashes.is_empty() {
            writeln!(f, "  hashes = [")?;
            self.hashes.iter().try_for_each(|hash| writeln!(f, "    {},", quoted(hash)))?;
            writeln!(f, "  ]")?;
        }
        writeln!(f, "}}")
    }
}
