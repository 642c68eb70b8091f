pub(super) mod platforms;

use std::collections::{BTreeMap, BTreeSet};

use trueup_config::{Config, Module, ModuleId};
use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ProviderSource};
use trueup_report::schemas_json;
use trueup_workflow::{NeededValues, Project, load_schemas};

use crate::args::flags::{JSON, VARIABLES};
use crate::commands::{Command, CommandContext, Exit, Outcome};

pub(super) const LIST: Command = Command {
    name: "providers",
    summary: "Show which providers each module and the state require.",
    details: "",
    operands: &[],
    flags: &[VARIABLES],
    unsupported: &["test-directory"],
    run: |context| Box::pin(list(context)),
};

pub(super) const SCHEMA: Command = Command {
    name: "providers schema",
    summary: "Show the schemas of the providers in use.",
    details: "It needs -json.",
    operands: &[],
    flags: &[&[JSON], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(schema(context)),
};

async fn schema(context: &CommandContext) -> Outcome {
    if !context.args.is_on(&JSON) {
        let problem = Diagnostic::error("JSON output required", "Schemas are shown only as JSON.");
        return Err(problem.hint("Add -json.").into());
    }
    let project = Project::load(context, NeededValues::Static).await?;
    let state = project.read_state(context)?;
    context.ui.line(&schemas_json(&load_schemas(context, project.requirements(), &state).await?)?);
    Ok(Exit::Success)
}

async fn list(context: &CommandContext) -> Outcome {
    let project = Project::load(context, NeededValues::Static).await?;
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
