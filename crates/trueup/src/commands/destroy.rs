use trueup_model::Mode;

use crate::args::Command;
use crate::args::flags::{
    AUTO_APPROVE, PLANNING, RUNNING, STREAM, TARGETING, UNSUPPORTED_WHILE_APPLYING, VARIABLES,
    WARNINGS, WRITING,
};
use crate::context::{Context, Outcome};
use crate::request::request;

pub(super) const COMMAND: Command = Command {
    name: "destroy",
    summary: "Destroy every object in the state.",
    details: "This is `apply -destroy`. To save such a plan, run `plan -destroy -out=PATH`.",
    operands: &[],
    flags: &[&[AUTO_APPROVE, STREAM], PLANNING, TARGETING, VARIABLES, RUNNING, WRITING, WARNINGS],
    unsupported: UNSUPPORTED_WHILE_APPLYING,
    run: |context| Box::pin(run(context)),
};

async fn run(context: &Context) -> Outcome {
    super::apply::plan_and_apply(context, &request(context, Some(Mode::Destroy))?).await
}
