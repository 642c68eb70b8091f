pub(super) mod platforms;
pub(super) mod schema;

use std::collections::{BTreeMap, BTreeSet};

use trueup_config::{Config, Module, ModuleId};
use trueup_model::{Constraints, ProviderSource};
use trueup_workflow::{Project, Values};

use crate::args::Command;
use crate::args::flags::VARIABLES;
use crate::context::{Context, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "providers",
    summary: "Show which providers each module and the state require.",
    details: "",
    operands: &[],
    flags: &[VARIABLES],
    unsupported: &["test-directory"],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    let project = Project::load(context, Values::Static).await?;
    project.require_files()?;
    let state = project.read_state(context)?;
    let mut text = String::from("\nProviders required by configuration:\n.\n");
    draw(project.config(context)?, ModuleId::ROOT, "", &mut text);
    text.push('\n');
    let recorded: BTreeSet<_> = state.instances.values().map(|it| &it.provider.source).collect();
    if !recorded.is_empty() {
        text.push_str("Providers required by state:\n\n");
        text.extend(recorded.iter().map(|source| format!("    provider[{source}]\n\n")));
    }
    context.ui.write(text);
    Ok(Exit::Success)
}

fn draw(config: &Config, id: ModuleId, indent: &str, text: &mut String) {
    let providers = required_by(&config[id].module).into_iter();
    let providers =
        providers.map(|(source, versions)| (format!("provider[{source}] {versions}"), None));
    let calls =
        config[id].children.iter().map(|(name, child)| (format!("module.{name}"), Some(*child)));
    let mut branches = providers.chain(calls).peekable();
    while let Some((label, child)) = branches.next() {
        let (fork, below) = if branches.peek().is_some() {
            ("├── ", "│   ")
        } else {
            ("└── ", "    ")
        };
        text.push_str(&format!("{indent}{fork}{}\n", label.trim_end()));
        if let Some(child) = child {
            draw(config, child, &format!("{indent}{below}"), text);
        }
    }
}

fn required_by(module: &Module) -> BTreeMap<ProviderSource, Constraints> {
    let declared = module.required_providers.iter().map(|(name, it)| (name, Some(&it.constraints)));
    let configured = module.providers.values().map(|it| (&it.name.local_name, it.version.as_ref()));
    let used = module.resources.values().map(|it| (&it.provider.name.local_name, None));
    let mut required = BTreeMap::<_, Constraints>::new();
    for (name, versions) in declared.chain(configured).chain(used) {
        let merged = required.entry(module.provider_source(name)).or_default();
        versions.into_iter().for_each(|versions| merged.merge(versions));
    }
    required
}
