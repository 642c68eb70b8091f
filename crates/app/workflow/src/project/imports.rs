//! Finds the `import` blocks that have no `resource` block yet, so that one can be generated.

use trueup_config::Import;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{InstanceAddress, InstanceKey};

use super::{Configuration, FrontEnd, NeededValues, Project, load_tree};
use crate::{Context, Result};

pub(crate) struct UndeclaredImport {
    pub(crate) address: InstanceAddress,
    /// The first line of the resource block, followed by a `provider` argument if the provider is
    /// not the one that the type implies.
    pub(crate) header: String,
}

impl Project {
    pub(crate) fn undeclared_imports(&self, context: &Context) -> Result<Vec<UndeclaredImport>> {
        let config = self.config(context)?;
        let is_undeclared =
            |it: &&Import| config.resource(&it.target(&config.root().path)).is_none();
        let imports = config.root().module.imports.iter().filter(is_undeclared);
        Ok(imports.map(undeclared).collect::<Result<_, _>>()?)
    }

    /// Loads the project again, with an extra file in its root module.
    pub(crate) fn with_file(&self, context: &Context, name: &str, text: &str) -> Result<Self> {
        let Configuration { values, snapshot, .. } = self.configuration(context)?;
        let (mut loader, _) = context.load_root(snapshot.clone().with_file(name, text))?;
        let config =
            load_tree(context, &mut loader, values, Diagnostics::new(), NeededValues::Required)?;
        Ok(Self {
            front_end: FrontEnd::Terraform(Configuration::new(
                context,
                config,
                values.clone(),
                loader,
            )),
            scope: self.scope.clone(),
            rules: self.rules.clone(),
            timestamp: self.timestamp.clone(),
        })
    }
}

fn undeclared(import: &Import) -> Result<UndeclaredImport, Diagnostic> {
    let has_keys = import.key.is_some()
        || import.for_each.is_some()
        || import.provider.as_ref().is_some_and(|it| it.key.is_some());
    if has_keys || !import.module.is_empty() {
        let detail = "Only a single resource of the root module can be generated, with no keys.";
        let problem = Diagnostic::error("Cannot generate configuration", detail);
        return Err(problem.at(import.to_span).hint("Write this resource block by hand."));
    }
    let resource = import.resource.clone();
    let mut header = format!("resource \"{}\" \"{}\" {{\n", resource.type_name, resource.name);
    let named = import.provider.as_ref().map(|it| it.name.to_string());
    if let Some(name) = named.filter(|it| resource.type_name.split('_').next() != Some(it)) {
        header += &format!("provider = {name}\n");
    }
    let address = InstanceAddress { module: Default::default(), resource, key: InstanceKey::None };
    Ok(UndeclaredImport { address, header })
}
