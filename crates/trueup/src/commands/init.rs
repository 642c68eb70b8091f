use trueup_install::InstallOptions;
use trueup_state::State;

use super::get::load_fetching;
use crate::args::flags::{INPUT, LOCK, LOCK_TIMEOUT, VARIABLES, WARNINGS};
use crate::args::{Arguments, Command, Flag, Takes};
use crate::backend::Backend;
use crate::context::{Context, Exit, Outcome};
use crate::installed::{setup, with_state};
use crate::project::{Project, Values};
use crate::ui::Transfers;

pub(super) const COMMAND: Command = Command {
    name: "init",
    summary: "Install the modules and providers that the configuration and the state need.",
    details: "It records providers' versions and hashes in .terraform.lock.hcl, and is safe to repeat.",
    operands: &[],
    flags: &[
        &[UPGRADE, PLUGIN_DIR, LOCKFILE, BACKEND, RECONFIGURE, GET, INPUT, LOCK, LOCK_TIMEOUT],
        VARIABLES,
        WARNINGS,
    ],
    unsupported: &[
        "backend-config",
        "consolidate-errors",
        "force-copy",
        "from-module",
        "ignore-remote-version",
        "json",
        "migrate-state",
        "test-directory",
    ],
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
    let setup = setup(context)?;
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
        let backend = Backend::initialize(context, &project.backend(), args.is_on(&RECONFIGURE))?;
        state = backend.read(context)?.state;
    }
    if project.is_empty() && state.instances.is_empty() {
        ui.paragraph(&ui.bold("trueup initialized in an empty directory!"));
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
        ui.paragraph("Run `trueup plan` to see what would change.");
    }
    Ok(Exit::Success)
}
