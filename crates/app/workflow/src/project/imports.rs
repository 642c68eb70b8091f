//! The `import` blocks that have no `resource` block yet.

use trueup_config::Import;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{BlockAddress, InstanceAddress, InstanceKey};

use super::{Configuration, Front, Project, Values, load_tree};
use crate::context::Context;

pub(crate) struct Undeclared {
    pub(crate) address: InstanceAddress,
    /// The start of its block, with the provider if that is not the implied one.
    pub(crate) opening: String,
}

impl Project {
    pub(crate) fn undeclared_imports(
        &self,
        context: &Context,
    ) -> Result<Vec<Undeclared>, Diagnostics> {
        let config = self.config(context)?;
        let is_undeclared = |import: &&Import| {
            let (module, resource) = (import.module_path(), import.resource.clone());
            config.resource(&BlockAddress { module, resource }).is_none()
        };
        let imports = config.root().module.imports.iter().filter(is_undeclared);
        Ok(imports.map(undeclared).collect::<Result<_, _>>()?)
    }

    /// The same project, as if its root module also had this file.
    pub(crate) fn with_file(
        &self,
        context: &Context,
        name: &str,
        text: &str,
    ) -> Result<Self, Diagnostics> {
        let Configuration { values, snapshot, .. } = self.configuration(context)?;
        let (mut loader, _) = context.load_root(snapshot.clone().with_file(name, text))?;
        let config = load_tree(context, &mut loader, values, Diagnostics::new(), Values::Required)?;
        Ok(Self {
            front: Front::Terraform(Configuration::new(context, config, values.clone(), loader)),
            scope: self.scope.clone(),
            rules: self.rules.clone(),
            timestamp: self.timestamp.clone(),
        })
    }
}

fn undeclared(import: &Import) -> Result<Undeclared, Diagnostic> {
    let has_keys = import.key.is_some()
        || import.for_each.is_some()
        || import.provider.as_ref().is_some_and(|it| it.key.is_some());
    if has_keys || !import.module.is_empty() {
        let detail = "Only a single resource of the root module can be generated, with no keys.";
        let problem = Diagnostic::error("Cannot generate configuration", detail);
        return Err(problem.at(import.to_span).hint("Write this resource block by hand."));
    }
    let resource = import.resource.clone();
    let mut opening = format!("resource \"{}\" \"{}\" {{\n", resource.type_name, resource.name);
    let named = import.provider.as_ref().map(|it| it.name.to_string());
    if let Some(name) = named.filter(|it| resource.type_name.split('_').next() != Some(it)) {
        opening += &format!("provider = {name}\n");
    }
    let address = InstanceAddress { module: Default::default(), resource, key: InstanceKey::None };
    Ok(Undeclared { address, opening })
}
