use std::cell::Cell;

use trueup_config::Loader;
use trueup_diagnostic::Diagnostics;
use trueup_module_install::ModuleInstaller;
use trueup_provider_install::ProviderSetup;

use crate::args::flags::{TEST_DIRECTORY, VARIABLES};
use crate::args::{Command, Flag};
use crate::context::{Context, Exit, Outcome};
use crate::installed::setup;
use crate::project::{Project, Values};
use crate::ui::Transfers;

pub(super) const COMMAND: Command = Command {
    name: "get",
    summary: "Install the modules that the configuration calls.",
    details: "`trueup init` does this too.",
    operands: &[],
    flags: &[&[UPDATE, TEST_DIRECTORY], VARIABLES],
    unsupported: &["json"],
    run: |context| Box::pin(run(context)),
};

const UPDATE: Flag =
    Flag::switch("update", "Fetch installed modules again, at the newest versions allowed.");

async fn run(context: &Context) -> Outcome {
    let project = load_fetching(context, &setup(context)?, context.args.is_on(&UPDATE)).await?;
    project.configuration(context)?.config.record_local_modules(&context.data_dir)?;
    Ok(Exit::Success)
}

/// Loads the project, and installs the remote modules that it lacks on the way.
pub(super) async fn load_fetching(
    context: &Context,
    setup: &ProviderSetup,
    upgrade: bool,
) -> Result<Project, Diagnostics> {
    let (ui, transfers) = (context.ui.clone(), Transfers::new(&context.ui));
    let lacks_heading = Cell::new(context.args.command.name != COMMAND.name);
    let report = move |step| {
        if lacks_heading.take() {
            ui.paragraph(&ui.bold("Initializing modules..."));
        }
        transfers.of_module(step);
    };
    let modules = ModuleInstaller::new(setup.config.client(), context.may_ask_for_values(), report);
    let prepare = |loader: &mut Loader| loader.fetch_with(Box::new(modules), upgrade);
    Project::load_with(context, Values::Static, prepare).await
}
