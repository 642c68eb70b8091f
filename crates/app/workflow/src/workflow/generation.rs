//! `plan -generate-config-out`. A preliminary plan imports the objects into empty resource blocks.
//! Blocks are then generated from the imported values, and the real plan runs on those.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::Plan;
use trueup_model::{Import, Mode, ResourceMode, Target, quoted};
use trueup_report::generated_body;

use super::{RunRequest, Workflow};
use crate::project::{Scope, UndeclaredImport};
use crate::{Result, cannot};

const HEADING: &str = "# __generated__ by trueup\n\
    # Please review these resources and move them into your main configuration files.\n";

impl Workflow<'_> {
    /// Writes a resource block to `path` for each `import` block that has none, and adds the file
    /// to the project. No file is written if there is nothing to generate.
    pub async fn generate_config(&mut self, path: &Path) -> Result<()> {
        let context = self.context;
        if path.symlink_metadata().is_ok() {
            let detail = format!("{} already exists, and will not be overwritten.", path.display());
            let problem = Diagnostic::error("Target generated file already exists", detail);
            return Err(problem.hint("Name a new file.").into());
        }
        let mut wanted = self.project.undeclared_imports(context)?;
        // Generate one block for each address. The plan reports duplicate imports as an error.
        wanted.sort_by(|a, b| a.address.cmp(&b.address));
        wanted.dedup_by(|a, b| a.address == b.address);
        if wanted.is_empty() {
            return Ok(());
        }
        let name = name_in_root(path);
        let fetched = self.fetch(&name, &wanted).await?;
        let mut text = HEADING.to_owned();
        for import in &wanted {
            text += &self.block(&fetched, import).await?;
        }
        let bytes = trueup_hcl::format(&context.sources, &name, text.as_bytes())?;
        let written = File::create_new(path).and_then(|mut file| file.write_all(&bytes));
        written.map_err(cannot("write", path))?;
        let detail = format!("{} has a block for each import that had none.", path.display());
        let hint = "Review it before you apply. Secrets are left out, and arguments may conflict.";
        context.check(Diagnostic::warning("Configuration was generated", detail).hint(hint))?;
        self.project = self.project.with_file(context, &name, &String::from_utf8_lossy(&bytes))?;
        self.program =
            self.project.program(context, self.state(), self.installed.providers.clone())?;
        Ok(())
    }

    async fn fetch(&mut self, name: &str, wanted: &[UndeclaredImport]) -> Result<Plan> {
        let blocks: String = wanted.iter().map(|it| format!("{}}}\n", it.header)).collect();
        let mut probe = self.project.with_file(self.context, name, &blocks)?;
        let target = |UndeclaredImport { address, .. }: &UndeclaredImport| Target {
            module: address.module.clone(),
            resource: Some((address.resource.clone(), address.key.clone())),
        };
        let targets = wanted.iter().map(target).collect();
        probe.scope = Scope { targets, only_fetches: true, ..Scope::default() };
        self.program =
            probe.program(self.context, self.state(), self.installed.providers.clone())?;
        let request =
            RunRequest { mode: Mode::RefreshOnly, refresh: true, ..RunRequest::default() };
        let (plan, problems) = self.plan(&request).await;
        if problems.has_errors() { Err(problems) } else { Ok(plan) }
    }

    async fn block(&self, fetched: &Plan, import: &UndeclaredImport) -> Result<String, Diagnostic> {
        let address = &import.address;
        let absent = || {
            Diagnostic::error(
                "Cannot generate configuration",
                "The object to import could not be read.",
            )
            .about(address)
            .hint("Check that it exists, and that its provider's settings are known.")
        };
        let change = fetched.change(&address.current()).filter(|it| !it.before.value.is_null());
        let change = change.ok_or_else(absent)?;
        let catalog = self.installed.providers.catalog(&change.provider.source).await?;
        let schema = catalog.resource(ResourceMode::Managed, &address.resource.type_name)?;
        let body = generated_body(&schema.ok_or_else(absent)?.block, &change.before.value);
        let origin = match &change.imported {
            Some(Import::Id(id)) => format!(" from {}", quoted(id)),
            _ => String::new(),
        };
        Ok(format!("\n# __generated__ by trueup{origin}\n{}{body}}}\n", import.header))
    }
}

/// The name under which the generated file is added to the root module. If the loader would not
/// pick up `path` as an ordinary file of that module, a placeholder name is used.
fn name_in_root(path: &Path) -> String {
    let name = path.strip_prefix(".").unwrap_or(path).to_string_lossy();
    let is_loaded = name.ends_with(".tf")
        && !name.ends_with("override.tf")
        && !name.starts_with('.')
        && !name.contains('/');
    if is_loaded { name.into() } else { "(generated).tf".into() }
}
