//! Checking a configuration without a state or credentials, for `validate` and `check`.

use std::collections::HashSet;

use trueup_audit::Audit;
use trueup_diagnostic::Diagnostic;
use trueup_eval::Terraform;
use trueup_matcher::Rulebook;
use trueup_model::state::State;
use trueup_report::timings::Phase;

use crate::{Context, InstalledProviders, NeededValues, Prestarted, Project, Result};

/// Validates the configuration, its test files, and the local modules that those run.
pub async fn validate(context: &Context) -> Result<()> {
    let prestarted = Prestarted::begin(context);
    let project = Project::load(context, NeededValues::Static).await?;
    let installed = InstalledProviders::find(context, &project.requirements(), prestarted)?;
    let _timer = context.stopwatch.phase(Phase::Validating);
    let program = project.terraform(context, installed.providers.clone())?;
    let mut problems = program.validate().await;
    let mut seen = HashSet::new();
    for file in &project.config(context)?.tests {
        problems.extend(file.run_errors.clone());
        for run in &file.runs {
            problems.extend(run.run_errors.clone());
            // Validate each local module once. Remote modules are left to their authors.
            let module =
                run.module.as_ref().filter(|it| it.is_local() && seen.insert(it.identity()));
            if let Some(tree) = module.and(run.tree()) {
                let (providers, observer) = (installed.providers.clone(), context.observer.clone());
                let (values, options) = (Default::default(), project.options(context)?);
                let program = Terraform::new(tree.clone(), values, providers, observer, options);
                problems.extend(program.validate().await);
            }
        }
    }
    context.check(problems.deduplicated())
}

/// The built-in rules, with the settings and packs of the working directory.
pub fn load_rulebook(context: &Context) -> Result<Rulebook> {
    trueup_builtin_rules::load(&trueup_matcher::RuleFiles::read(".".as_ref())?, &context.sources)
}

pub async fn audit_configuration(context: &Context, rules: &Rulebook) -> Result<Audit> {
    if trueup_pulumi_host::Project::find(".".as_ref(), &context.sources)?.is_some() {
        let hint = "Run `pulumi stack export --file stack.json`, and then `trueup check -pulumi-export stack.json`.";
        let problem = Diagnostic::unsupported("`check` on the source of a Pulumi program");
        return Err(problem.hint(hint).into());
    }
    let project = Project::load(context, NeededValues::Optional).await?;
    let hint = "Name the module's folder: `trueup -chdir=DIR check`.";
    project.require_files().map_err(|problem| problem.hint(hint))?;
    let (program, config) =
        (project.evaluator(context, &State::default())?, project.config(context)?);
    trueup_audit::audit(&program, config, rules, &context.sources, &context.options.data_dir).await
}
