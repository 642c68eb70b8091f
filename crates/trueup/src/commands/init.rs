use trueup_diagnostic::Diagnostic;
use trueup_model::state::State;
use trueup_provider_install::InstallOptions;

use super::get::load_fetching;
use super::init_from_module;
use crate::args::flags::{INPUT, LOCK, LOCK_TIMEOUT, STREAM, TEST_DIRECTORY, VARIABLES, WARNINGS};
use crate::args::{Arguments, Command, Flag, Takes};
use crate::backend::{Initialization, OnChange};
use crate::context::{Context, Exit, Outcome};
use crate::installed::{setup, with_state};
use crate::project::{Project, Values};
use crate::ui::Transfers;

pub(super) const COMMAND: Command = Command {
    name: "init",
    summary: "Set up the backend, and install the modules and providers that are needed.",
    details: "It records providers' versions and hashes in .terraform.lock.hcl, and is safe to repeat.",
    operands: &[],
    flags: &[
        &[UPGRADE, PLUGIN_DIR, LOCKFILE, GET, FROM_MODULE, TEST_DIRECTORY, INPUT, STREAM],
        &[BACKEND, BACKEND_CONFIG, RECONFIGURE, MIGRATE_STATE, FORCE_COPY, LOCK, LOCK_TIMEOUT],
        VARIABLES,
        WARNINGS,
    ],
    unsupported: &["consolidate-errors", "ignore-remote-version"],
    run: |context| Box::pin(run(context)),
};

const UPGRADE: Flag =
    Flag::switch("upgrade", "Take the newest versions allowed, not the locked ones.");
const PLUGIN_DIR: Flag =
    Flag::new("plugin-dir", Takes::Path, "Look for providers only here. May be repeated.");
const LOCKFILE: Flag =
    Flag::new("lockfile", Takes::Choice(&["readonly"]), "Never change the lock file.");
const BACKEND: Flag = Flag::opt_out("backend", "Leave the backend and the state alone.");
const RECONFIGURE: Flag =
    Flag::switch("reconfigure", "Accept a changed backend, without moving the state.");
const BACKEND_CONFIG: Flag = Flag::new(
    "backend-config",
    Takes::Text("NAME=VALUE|FILE"),
    "Add to the backend's settings. May be repeated.",
);
const MIGRATE_STATE: Flag =
    Flag::switch("migrate-state", "Accept a changed backend, and offer to copy the state.");
const FORCE_COPY: Flag = Flag::switch("force-copy", "Migrate the state without asking.");
const FROM_MODULE: Flag =
    Flag::new("from-module", Takes::Text("SOURCE"), "First copy this module to the directory.");
const GET: Flag = Flag::opt_out("get", "Download no modules.");

async fn run(context: &Context) -> Outcome {
    let Context { args, ui, .. } = context;
    let options = InstallOptions {
        upgrade: args.is_on(&UPGRADE),
        readonly_lock: args.value(&LOCKFILE).is_some(),
        plugin_dirs: args.values(&PLUGIN_DIR).map(Into::into).collect(),
    };
    Arguments::exclusive(
        options.upgrade && options.readonly_lock,
        "-upgrade",
        "-lockfile=readonly",
    )?;
    let initialization = initialization(args)?;
    let setup = setup(context)?;
    if let Some(source) = args.value(&FROM_MODULE).filter(|it| !it.is_empty()) {
        init_from_module::copy(context, &setup, source)?;
    }
    let project = match args.is_on(&GET) {
        true => load_fetching(context, &setup, options.upgrade).await?,
        false => Project::load(context, Values::Static).await?,
    };
    if let Some(configuration) = project.as_configuration() {
        configuration.config.record_local_modules(&context.data_dir)?;
    }
    let mut state = State::default();
    if args.is_on(&BACKEND) {
        ui.paragraph(&ui.bold("Initializing the backend..."));
        state = initialization.run(context, project.backend()).await?;
    }
    if project.is_empty() && state.instances.is_empty() {
        ui.paragraph(&ui.bold("trueup initialized in an empty directory!"));
        if !context.in_automation() {
            ui.paragraph("Add .tf files here, or name their folder: `trueup -chdir=DIR init`.");
        }
        return Ok(Exit::Success);
    }

    ui.paragraph(&ui.bold("Initializing provider plugins..."));
    let requirements = with_state(project.requirements(), &state);
    let transfers = Transfers::new(ui);
    let mut report = |step| transfers.of_provider(step);
    let change =
        ui.checked(|problems| setup.install(&requirements, &options, &mut report, problems))?;
    if let Some(notice) = change.notice() {
        ui.paragraph(notice);
    }
    ui.show_warnings();
    ui.paragraph(&ui.green("trueup has been successfully initialized!"));
    if !context.in_automation() {
        ui.paragraph(match args.is_on(&BACKEND) || project.as_configuration().is_none() {
            true => "Run `trueup plan` to see what would change.",
            false => "Run `trueup check` to audit the configuration.",
        });
    }
    Ok(Exit::Success)
}

fn initialization(args: &Arguments) -> Result<Initialization<'_>, Diagnostic> {
    let reconfigures = args.is_on(&RECONFIGURE);
    let both = reconfigures && args.is_on(&MIGRATE_STATE);
    Arguments::exclusive(both, "-migrate-state", "-reconfigure")?;
    let on_change = match args.is_on(&MIGRATE_STATE) || args.is_on(&FORCE_COPY) {
        _ if reconfigures => OnChange::Reconfigure,
        true => OnChange::Migrate,
        false => OnChange::Refuse,
    };
    let overrides = args.values(&BACKEND_CONFIG).collect();
    Ok(Initialization { overrides, on_change, is_forced: args.is_on(&FORCE_COPY) })
}
