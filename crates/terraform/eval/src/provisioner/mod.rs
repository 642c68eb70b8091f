//! Checks and runs provisioners.
//!
//! `arguments` evaluates a provisioner and its `connection` blocks, which gives a `job`. That is run
//! by `local_exec` with `process`, or by `remote` with the SSH settings from `connection`.

mod arguments;
mod connection;
mod job;
mod local_exec;
mod process;
mod remote;

use std::rc::Rc;

use trueup_config::{Provisioner, ProvisionerKind};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Scope;
use trueup_model::{InstanceAddress, Provisioning};
use trueup_value::Value;

use crate::context::CommandContext;
use crate::evaluation::{Evaluation, Iteration, ModuleInstance, ModuleTree};
use crate::removed_blocks::removed_block;
pub(crate) use arguments::validate;
use job::Job;
use local_exec::LocalExec;

/// Runs provisioners in order. A failure stops the rest, unless that provisioner has `on_failure =
/// continue` and the user has not interrupted the run.
pub(crate) async fn provision(
    context: &CommandContext,
    address: &InstanceAddress,
    provisioners: &[&Provisioner],
    scope: &dyn Scope,
) -> Diagnostics {
    for provisioner in provisioners {
        let outcome = match run(context, address, provisioner, scope).await {
            Ok(outcome) => outcome,
            Err(problems) => return problems,
        };
        if let Err(problem) = outcome
            && (!provisioner.continue_on_failure || *context.interrupted.borrow())
        {
            return problem.at(provisioner.span).about(address).into();
        }
    }
    Diagnostics::new()
}

/// The outer error says that the provisioner could not start, which `on_failure` does not cover.
async fn run(
    context: &CommandContext,
    address: &InstanceAddress,
    provisioner: &Provisioner,
    scope: &dyn Scope,
) -> Result<Result<(), Diagnostic>, Diagnostics> {
    if let Some(feature) = unsupported_feature(&[provisioner], scope) {
        return Err(Diagnostic::unsupported(feature).at(provisioner.span).about(address).into());
    }
    let job = Job::evaluate(context, address, provisioner, scope)?;
    let is_local = provisioner.kind == ProvisionerKind::LocalExec;
    let local = is_local.then(|| LocalExec::new(&job)).transpose()?;
    job.report(Provisioning::Started);
    let outcome = match local {
        Some(local) => local.run(&job).await,
        None => Box::pin(remote::run(&job)).await,
    };
    job.report(if outcome.is_ok() { Provisioning::Finished } else { Provisioning::Failed });
    Ok(outcome)
}

/// Names what one of the provisioners needs and trueup lacks, as far as the known values show.
pub(crate) fn unsupported_feature(all: &[&Provisioner], scope: &dyn Scope) -> Option<String> {
    all.iter().find_map(|provisioner| match &provisioner.kind {
        ProvisionerKind::LocalExec => None,
        ProvisionerKind::Plugin(name) => Some(format!("the provisioner plugin {name:?}")),
        ProvisionerKind::RemoteExec | ProvisionerKind::File => {
            let kind = arguments::connection_type(provisioner, scope)?;
            (kind.as_str() == Some("winrm")).then(|| "WinRM connections (type = \"winrm\")".into())
        }
    })
}

/// The provisioners that run before an object is deleted: those of its resource block, or else of
/// its `removed` block.
pub(crate) struct OnDestroy<'a> {
    pub provisioners: Vec<&'a Provisioner>,
    evaluation: &'a Evaluation,
    address: &'a InstanceAddress,
    module: Rc<ModuleInstance>,
}

impl<'a> OnDestroy<'a> {
    /// Returns `None` if the instance has none.
    pub(crate) fn of(evaluation: &'a Evaluation, address: &'a InstanceAddress) -> Option<Self> {
        let (config, block) = (&evaluation.context.config, address.block());
        let (module, all) = match config.node(&block.module).zip(config.resource(&block)) {
            Some((node, resource)) => (node.id, &resource.provisioners),
            None => removed_block(config, &block).map(|(id, it)| (id, &it.provisioners))?,
        };
        let provisioners: Vec<_> = all.iter().filter(|it| it.on_destroy).collect();
        // The module instance may no longer be declared. A detached one will do, because
        // destroy-time provisioners cannot refer to anything that is declared in their module.
        let module = (!provisioners.is_empty())
            .then(|| ModuleTree::detached(&evaluation.graph, module, address.module.clone()))?;
        Some(Self { provisioners, evaluation, address, module })
    }

    /// The scope in which `self` is the object that is about to be deleted.
    pub(crate) fn scope<'s>(&'s self, object: &'s Value) -> impl Scope + 's {
        let iteration = Iteration::of_key(&self.address.key);
        self.evaluation.scope(&self.module).with_iteration(iteration).with_self(object)
    }
}
