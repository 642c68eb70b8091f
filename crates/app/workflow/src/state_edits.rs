//! Changing the state without a plan. No remote object is touched.

use std::collections::BTreeSet;
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Edit, Move, Object};
use trueup_model::{InstanceAddress, ProviderAddress, ProviderSource, Target};
use trueup_pulumi_host::{Checkpoint, Stack, import_list};
use trueup_store::{Access, Backup};

use crate::backend::{Backend, LockedState};
use crate::{Context, InstalledProviders, Prestarted, Result, Scope};

/// Moves a module, a resource or an instance to another address. `into` names another state file
/// to move it to, and where to back up that file.
pub async fn move_objects(
    context: &Context,
    (from, to): (&Target, &Target),
    into: Option<(&Path, Backup)>,
    is_dry_run: bool,
) -> Result<Move> {
    let backend = Backend::find_existing(context)?;
    let (locked, source) = backend.lock_for_edit(context, &context.options.backup).await?;
    let (other, mut destination) = match into.filter(|(path, _)| !backend.is_at(path)) {
        None => (None, source.state.clone()),
        Some((path, _)) if is_dry_run => {
            (None, backend.move_destination(path).read(context)?.state)
        }
        Some((path, backup)) => {
            let (other, current) =
                backend.move_destination(path).lock_for_edit(context, &backup).await?;
            (Some(other), current.state)
        }
    };
    let found = Move::new((&source.state, from), (&destination, to))?;
    let departure = found.departure(&source.state);
    if let Some(other) = other {
        // In this order, a crash between the two commits leaves the objects in both states. In the
        // opposite order it would lose them.
        other.commit(found.arrival(&source.state, destination)).await?;
        locked.commit(departure).await?;
    } else if !is_dry_run {
        destination.apply(departure.clone());
        locked.commit([departure, found.arrival(&source.state, destination)].concat()).await?;
    }
    Ok(found)
}

/// Removes the instances that match any filter from the state, and returns their addresses.
pub async fn forget_instances(
    context: &Context,
    filters: &[Target],
    is_dry_run: bool,
) -> Result<Vec<InstanceAddress>> {
    let backend = Backend::find_existing(context)?;
    let (locked, current) = backend.lock_for_edit(context, &context.options.backup).await?;
    let mut chosen = current.state.addresses();
    chosen.retain(|address| filters.iter().any(|filter| filter.contains(address)));
    if !is_dry_run {
        if chosen.is_empty() {
            let problem = Diagnostic::error("Invalid target address", "No matching objects found.");
            return Err(problem
                .hint("Run `trueup state list` to see what the state holds.")
                .into());
        }
        locked.commit(chosen.iter().flat_map(|it| current.state.forgetting(it)).collect()).await?;
    }
    Ok(chosen.into_iter().cloned().collect())
}

/// A change of provider that awaits approval. The state stays locked until this is dropped.
pub struct ProviderReplacement {
    /// The addresses of the affected resources.
    pub resources: BTreeSet<String>,
    edits: Vec<Edit>,
    locked: LockedState,
}

impl ProviderReplacement {
    pub async fn prepare(
        context: &Context,
        from: &ProviderSource,
        to: &ProviderSource,
    ) -> Result<Self> {
        let backend = Backend::find_existing(context)?;
        let (locked, current) = backend.lock_for_edit(context, &context.options.backup).await?;
        let (mut edits, mut resources) = (Vec::new(), BTreeSet::new());
        for (address, old, object) in current.state.objects() {
            // Sources normally compare equal across the OpenTofu and Terraform registries. Here the
            // host counts, because moving from one registry to the other is the usual purpose.
            if old.source == *from && old.source.host == from.host {
                let InstanceAddress { module, resource, .. } = address.instance.clone();
                let resource = Some((resource, Default::default()));
                resources.insert(Target { module, resource }.to_string());
                let provider = ProviderAddress { source: to.clone(), ..old.clone() };
                edits.push(Edit::Put { address, provider, object: object.clone() });
            }
        }
        Ok(Self { resources, edits, locked })
    }

    pub async fn commit(self) -> Result<(), Diagnostic> {
        self.locked.commit(self.edits).await
    }
}

/// Marks an instance as tainted or not. Returns false if it has no current object in the state.
pub async fn set_tainted(
    context: &Context,
    address: &InstanceAddress,
    tainted: bool,
) -> Result<bool> {
    if tainted && !address.is_managed() {
        let detail = format!("{address} is not a managed resource, so it cannot be tainted.");
        return Err(Diagnostic::error("Invalid address", detail).into());
    }
    let backend = Backend::find(context)?;
    if !backend.exists(context)? {
        return Ok(false);
    }
    let (locked, current) = backend.lock(context, Access::Apply).await?;
    let Some(instance) = current.state.instances.get(address) else { return Ok(false) };
    let Some(old) = &instance.current else { return Ok(false) };
    if !tainted && !old.tainted {
        let detail = format!("{address} is not tainted, so it cannot be untainted.");
        return Err(Diagnostic::error("Resource instance is not tainted", detail).into());
    }
    let (provider, object) = (instance.provider.clone(), Object { tainted, ..Object::clone(old) });
    let edit = Edit::Put { address: address.current(), provider, object: object.into() };
    Ok(locked.commit(vec![edit]).await.map(|()| true)?)
}

/// Fills a stack's empty state from a Pulumi stack export or checkpoint. Returns the stack's name
/// and the number of resources.
pub async fn import_pulumi(context: &Context, file: &Path) -> Result<(String, usize)> {
    let stack = required_stack(context)?;
    let checkpoint = Checkpoint::read(file)?;
    let (locked, current) = Backend::find(context)?.lock(context, Access::Apply).await?;
    if !current.state.instances.is_empty() {
        let detail = format!("The state of the stack {} already has resources.", stack.name);
        let problem = Diagnostic::error("State is not empty", detail);
        return Err(problem.hint("To start again, move the state's folder away first.").into());
    }
    let requirements = checkpoint.providers().into_iter().map(|it| (it, Default::default()));
    let installed =
        InstalledProviders::find(context, &requirements.collect(), Prestarted::default())?;
    let options = Scope::default().pulumi_options(context);
    let (edits, problems) =
        checkpoint.edits(stack.clone(), installed.providers.clone(), options).await;
    context.check(problems)?;
    let count = edits.iter().filter(|edit| matches!(edit, Edit::Put { .. })).count();
    locked.commit(edits).await?;
    Ok((stack.name.clone(), count))
}

/// The stack's resources, in the format of `pulumi import --file`.
pub fn export_pulumi(context: &Context) -> Result<String> {
    required_stack(context)?;
    Ok(import_list(&Backend::find(context)?.read(context)?.state)?)
}

fn required_stack(context: &Context) -> Result<&Stack, Diagnostic> {
    context.stack()?.ok_or_else(|| {
        Diagnostic::error("No Pulumi project", "This directory has no Pulumi.yaml.")
            .hint("Run the command in the program's directory.")
    })
}
