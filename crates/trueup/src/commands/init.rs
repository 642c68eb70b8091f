use trueup_diagnostic::Diagnostic;
use trueup_provider_install::InstallOptions;
use trueup_workflow::init::{
    BackendInit, InitOptions, Initialized, OnBackendChange, init, install_modules,
};

use crate::args::flags::{
    IGNORE_REMOTE_VERSION, INPUT, LOCK, LOCK_TIMEOUT, STREAM, TEST_DIRECTORY, VARIABLES, WARNINGS,
};
use crate::commands::{Arguments, Command, CommandContext, Exit, Flag, Outcome, Takes};

pub(super) const INIT: Command = Command {
    name: "init",
    summary: "Set up the backend, and install the modules and providers that are needed.",
    details: "It records providers' versions and hashes in .terraform.lock.hcl, and is safe to repeat.",
    operands: &[],
    flags: &[
        &[UPGRADE, PLUGIN_DIR, LOCKFILE, GET_MODULES, FROM_MODULE, TEST_DIRECTORY, INPUT, STREAM],
        &[BACKEND, BACKEND_CONFIG, RECONFIGURE, MIGRATE_STATE, FORCE_COPY, LOCK, LOCK_TIMEOUT],
        &[IGNORE_REMOTE_VERSION],
        VARIABLES,
        WARNINGS,
    ],
    unsupported: &["consolidate-errors"],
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
const GET_MODULES: Flag = Flag::opt_out("get", "Download no modules.");

async fn run(context: &CommandContext) -> Outcome {
    let CommandContext { args, ui, .. } = context;
    let (upgrade, readonly_lock) = (args.is_on(&UPGRADE), args.value(&LOCKFILE).is_some());
    Arguments::exclusive(upgrade && readonly_lock, "-upgrade", "-lockfile=readonly")?;
    let plugin_dirs = args.values(&PLUGIN_DIR).map(Into::into).collect();
    let options = InitOptions {
        from_module: args.value(&FROM_MODULE).filter(|it| !it.is_empty()),
        installs_modules: args.is_on(&GET_MODULES),
        backend: Some(backend_options(args)?).filter(|_| args.is_on(&BACKEND)),
        providers: InstallOptions { upgrade, readonly_lock, plugin_dirs },
    };
    let found = init(context, &options).await?;
    if found == Initialized::EmptyDirectory {
        ui.paragraph(&ui.bold("trueup initialized in an empty directory!"));
        if !context.in_automation() {
            ui.paragraph("Add .tf files here, or name their folder: `trueup -chdir=DIR init`.");
        }
        return Ok(Exit::Success);
    }
    context.show_warnings();
    ui.paragraph(&ui.green("trueup has been successfully initialized!"));
    if !context.in_automation() {
        ui.paragraph(match args.is_on(&BACKEND) || found == Initialized::PulumiProgram {
            true => "Run `trueup plan` to see what would change.",
            false => "Run `trueup check` to audit the configuration.",
        });
    }
    Ok(Exit::Success)
}

fn backend_options(args: &Arguments) -> Result<BackendInit<'_>, Diagnostic> {
    let reconfigures = args.is_on(&RECONFIGURE);
    let both = reconfigures && args.is_on(&MIGRATE_STATE);
    Arguments::exclusive(both, "-migrate-state", "-reconfigure")?;
    let on_change = match args.is_on(&MIGRATE_STATE) || args.is_on(&FORCE_COPY) {
        _ if reconfigures => OnBackendChange::Reconfigure,
        true => OnBackendChange::Migrate,
        false => OnBackendChange::Refuse,
    };
    let overrides = args.values(&BACKEND_CONFIG).collect();
    Ok(BackendInit { overrides, on_change, is_forced: args.is_on(&FORCE_COPY) })
}

pub(super) const GET: Command = Command {
    name: "get",
    summary: "Install the modules that the configuration calls.",
    details: "`trueup init` does this too.",
    operands: &[],
    flags: &[&[UPDATE, TEST_DIRECTORY], VARIABLES],
    unsupported: &["json"],
    run: |context| Box::pin(get(context)),
};

const UPDATE: Flag =
    Flag::switch("update", "Fetch installed modules again, at the newest versions allowed.");

async fn get(context: &CommandContext) -> Outcome {
    install_modules(context, context.args.is_on(&UPDATE)).await?;
    Ok(Exit::Success)
}
