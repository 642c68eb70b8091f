//! The commands that get providers for other platforms.

use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::ProviderSource;
use trueup_provider_install::{LockChange, Mirror, PlatformOptions, Requirements};

use crate::args::flags::VARIABLES;
use crate::args::{Arguments, Command, Flag, Takes};
use crate::context::{Context, Exit, Outcome};
use crate::installed::setup;
use crate::project::{Project, Values};
use crate::ui::Transfers;

pub(super) const LOCK: Command = Command {
    name: "providers lock",
    summary: "Add the hashes of providers' packages to the lock file.",
    details: "It asks each provider's registry, whatever mirrors the CLI configuration names.",
    operands: &["[PROVIDER...]"],
    flags: &[&[PLATFORM, FS_MIRROR, NET_MIRROR], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(lock(context)),
};

pub(super) const MIRROR: Command = Command {
    name: "providers mirror",
    summary: "Download providers into a folder that can serve as a mirror.",
    details: "It takes the locked versions, or else the newest allowed, from each one's registry.",
    operands: &["DIR"],
    flags: &[&[PLATFORM], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(mirror(context)),
};

const PLATFORM: Flag = Flag::new(
    "platform",
    Takes::Text("OS_ARCH"),
    "For this platform, not this machine's. May be repeated.",
);
const FS_MIRROR: Flag = Flag::new("fs-mirror", Takes::Path, "Take packages from this folder.");
const NET_MIRROR: Flag =
    Flag::new("net-mirror", Takes::Text("URL"), "Take packages from this network mirror.");

async fn lock(context: &Context) -> Outcome {
    let Context { args, ui, .. } = context;
    let (setup, options) = (setup(context)?, options(args)?);
    let wanted = narrowed(requirements(context).await?, &args.operands)?;
    let transfers = Transfers::new(ui);
    let report = &mut |step| transfers.of_provider(step);
    let change =
        ui.checked(|problems| setup.lock_platforms(&wanted, &options, report, problems))?;
    ui.paragraph(&ui.green(match change {
        LockChange::Unchanged => "Success! The lock file needed no change.",
        _ => "Success! trueup has updated the lock file.",
    }));
    Ok(Exit::Success)
}

async fn mirror(context: &Context) -> Outcome {
    let Context { args, ui, .. } = context;
    let (setup, options, wanted) = (setup(context)?, options(args)?, requirements(context).await?);
    let (transfers, folder) = (Transfers::new(ui), Path::new(&args.operands[0]));
    let report = &mut |step| transfers.of_provider(step);
    ui.checked(|problems| setup.mirror(&wanted, (&options, folder), report, problems))?;
    Ok(Exit::Success)
}

fn options(args: &Arguments) -> Result<PlatformOptions, Diagnostic> {
    let folder = args.value(&FS_MIRROR).map(|it| Mirror::Folder(it.into()));
    let network = args.value(&NET_MIRROR).map(|it| Mirror::Network(it.into()));
    Arguments::exclusive(folder.is_some() && network.is_some(), "-fs-mirror", "-net-mirror")?;
    let platforms = args.values(&PLATFORM).map(Into::into).collect();
    Ok(PlatformOptions { platforms, mirror: folder.or(network) })
}

async fn requirements(context: &Context) -> Result<Requirements, Diagnostics> {
    let project = Project::load(context, Values::Static).await?;
    project.require_files()?;
    Ok(project.requirements())
}

/// Only the providers that are named, if any are.
fn narrowed(all: Requirements, names: &[String]) -> Result<Requirements, Diagnostic> {
    let pick = |name: &String| {
        let found = name.parse::<ProviderSource>().ok().and_then(|it| all.get_key_value(&it));
        found.map(|(source, it)| (source.clone(), it.clone())).ok_or_else(|| {
            let detail = format!("The configuration requires no provider {name:?}.");
            Diagnostic::error("Invalid provider argument", detail)
                .hint("`trueup providers` lists them.")
        })
    };
    if names.is_empty() { Ok(all) } else { names.iter().map(pick).collect() }
}
