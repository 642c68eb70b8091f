use serde_json::json;
use trueup_workflow::locked_versions;

use crate::args::flags::JSON;
use crate::commands::{Command, CommandContext, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "version",
    summary: "Show the versions of the language, trueup and the locked providers.",
    details: "The first line gives the language level, which wrapper tools read.",
    operands: &[],
    flags: &[&[JSON]],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const LANGUAGE_LEVEL: &str = "1.11.0";
const RELEASE: &str = env!("CARGO_PKG_VERSION");

async fn run(context: &CommandContext) -> Outcome {
    // Wrapper tools ask for the version first, so a damaged lock file must not make this fail.
    let providers = locked_versions(context);
    let (ui, platform) = (&context.ui, trueup_os::platform());
    if context.args.is_on(&JSON) {
        let versions = json!({
            "terraform_version": LANGUAGE_LEVEL,
            "trueup_version": RELEASE,
            "platform": platform,
            "provider_selections": providers,
        });
        ui.line(&format!("{versions:#}"));
    } else {
        ui.line(&format!("trueup v{LANGUAGE_LEVEL}\nrelease {RELEASE}\non {platform}"));
        providers
            .iter()
            .for_each(|(source, version)| ui.line(&format!("+ provider {source} v{version}")));
    }
    Ok(Exit::Success)
}
