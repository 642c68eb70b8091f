//! The commands that fetch provider packages for other platforms.

use trueup_diagnostic::Diagnostic;
use trueup_provider_install::{LockChange, Mirror, PlatformOptions};
use trueup_workflow::init::{lock_providers, mirror_providers};

use crate::args::flags::VARIABLES;
use crate::commands::{Arguments, Command, CommandContext, Exit, Flag, Outcome, Takes};

pub(crate) const LOCK: Command = Command {
    name: "providers lock",
    summary: "Add the hashes of providers' packages to the lock file.",
    details: "It asks each provider's registry, whatever mirrors the CLI configuration names.",
    operands: &["[PROVIDER...]"],
    flags: &[&[PLATFORM, FS_MIRROR, NET_MIRROR], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(lock(context)),
};

pub(crate) const MIRROR: Command = Command {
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

async fn lock(context: &CommandContext) -> Outcome {
    let CommandContext { args, ui, .. } = context;
    let change = lock_providers(context, &options(args)?, &args.operands).await?;
    ui.paragraph(&ui.green(match change {
        LockChange::Unchanged => "Success! The lock file needed no change.",
        _ => "Success! trueup has updated the lock file.",
    }));
    Ok(Exit::Success)
}

async fn mirror(context: &CommandContext) -> Outcome {
    mirror_providers(context, &options(&context.args)?, context.args.operands[0].as_ref()).await?;
    Ok(Exit::Success)
}

fn options(args: &Arguments) -> Result<PlatformOptions, Diagnostic> {
    let folder = args.value(&FS_MIRROR).map(|it| Mirror::Folder(it.into()));
    let network = args.value(&NET_MIRROR).map(|it| Mirror::Network(it.into()));
    Arguments::exclusive(folder.is_some() && network.is_some(), "-fs-mirror", "-net-mirror")?;
    let platforms = args.values(&PLATFORM).map(Into::into).collect();
    Ok(PlatformOptions { platforms, mirror: folder.or(network) })
}
