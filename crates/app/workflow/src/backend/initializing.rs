//! The backend step of `init`: works out the settings, migrates states if the backend has changed,
//! and records the result.

use std::iter::{once, once_with};

use trueup_backends::Dialect;
use trueup_config::Config;
use trueup_diagnostic::Diagnostic;
use trueup_model::state::State;

use super::declared::BackendBlock;
use super::migration::Migration;
use super::record::{self, InitRecord};
use super::settings::Settings;
use super::workspaces::{ProjectHome, Workspaces};
use crate::context::{Context, DEFAULT_WORKSPACE};
use crate::other_engine::SignsOfTerraform;
use crate::{Notice, Result};

/// How many other workspaces are read to learn which engine wrote them.
const MAX_STATES_SAMPLED: usize = 3;

pub struct BackendInit<'a> {
    /// The values of `-backend-config`.
    pub overrides: Vec<&'a str>,
    pub on_change: OnBackendChange,
    /// Whether to copy states without asking (`-force-copy`).
    pub is_forced: bool,
}

/// What to do if the configured backend differs from the one that the last `init` recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnBackendChange {
    Refuse,
    /// Use the new backend as it is, and forget the old one.
    Reconfigure,
    /// Copy the old backend's states to the new one.
    Migrate,
}

impl BackendInit<'_> {
    /// Sets up the backend. Returns the state of the selected workspace, and whether the project is
    /// used with Terraform. The record of the backend is written last, so after a failure the same
    /// command can simply be run again.
    pub(crate) async fn run(
        &self,
        context: &Context,
        config: Option<&Config>,
        signs: &SignsOfTerraform,
    ) -> Result<(State, bool)> {
        let block = BackendBlock::find(context, config)?;
        let before = match self.on_change {
            OnBackendChange::Reconfigure => None,
            _ => InitRecord::read(&context.options.data_dir)?,
        };
        let settings = self.settings(context, block.as_ref(), before.as_ref()).await?;
        let at_block = |problem: Diagnostic| problem.at(block.as_ref().map(|it| it.span));
        let old = match &before {
            None if self.needs_no_migration(&settings) => None,
            None => block.as_ref().map(|_| Settings::default()),
            Some(record) if record.settings.is_equivalent(&settings) => None,
            Some(record) if self.on_change == OnBackendChange::Refuse => {
                let detail = record::describe_change(&record.settings, &settings);
                let problem = Diagnostic::error("Backend configuration changed", detail);
                return Err(at_block(problem)
                    .hiding_source()
                    .hint(record::CHANGED_BACKEND_HINT)
                    .into());
            }
            Some(record) => Some(record.settings.clone()),
        };
        let home = ProjectHome::here(context)?;
        let new = Workspaces::connect(settings.clone(), home.clone())
            .map_err(|problem| at_block(problem).hiding_source())?;
        let mut copied = None;
        if let Some(old) = &old {
            let from = Workspaces::connect(old.clone(), home)?;
            let is_forced = self.is_forced;
            copied = Some(Migration { context, from: &from, to: &new, is_forced }.run().await?);
        }
        let name = match context.stack()? {
            Some(stack) => stack.name.clone(),
            None if old.is_none() && settings.is_local() => context.workspace()?.into(),
            None => existing_workspace(context, &new).await?,
        };
        let state = new.backend(&name)?.read(context)?.state;

        let dialect = dialect(signs, &new, &name, &state);
        let after = block.as_ref().map(|it| InitRecord::new(settings, it, dialect));
        let is_stale = match (&before, &block) {
            // A record that still matches is not rewritten. It may be from another release of
            // either engine, which would not accept the hash in ours.
            (Some(before), Some(block)) => {
                let is_certain = dialect == Dialect::Terraform || signs.in_lock_file.is_some();
                let is_foreign = is_certain && before.is_foreign_to(dialect, block);
                old.is_some() || !before.has_hash_of(block) || is_foreign
            }
            (None, None) => InitRecord::path(&context.options.data_dir).exists(),
            _ => true,
        };
        if is_stale {
            InitRecord::write(&context.options.data_dir, after, dialect)?;
        }
        if context.stack()?.is_none() && name != context.workspace()? {
            context.select_workspace(&name)?;
            context.ui.show(Notice::Paragraph(&format!("Switched to workspace {name:?}.")));
        }
        // Empty the local files that were migrated. Otherwise every `init -reconfigure` would offer
        // to copy them again.
        if let Some(copied) = copied.filter(|_| before.is_none()) {
            copied.empty_local_files(context).await?;
        }
        if let Some(old) = old {
            context.ui.show(Notice::Success(&match &block {
                Some(block) => {
                    format!("Successfully configured the backend {:?}!", block.builder.kind)
                }
                None => format!("Successfully unset the backend {:?}. State is local.", old.kind),
            }));
        }
        Ok((state, dialect == Dialect::Terraform))
    }

    /// Whether a directory without a recorded backend can start using `settings` without an offer
    /// to migrate existing local states.
    fn needs_no_migration(&self, settings: &Settings) -> bool {
        !self.is_forced
            && match self.on_change {
                OnBackendChange::Refuse => record::needs_no_init(settings),
                OnBackendChange::Reconfigure => settings.is_local(),
                OnBackendChange::Migrate => false,
            }
    }

    /// The backend's full settings. Without `-backend-config`, the settings of an earlier `init`
    /// are reused as long as the block has not changed.
    async fn settings(
        &self,
        context: &Context,
        block: Option<&BackendBlock>,
        before: Option<&InitRecord>,
    ) -> Result<Settings> {
        let Some(block) = block else {
            if self.overrides.iter().any(|it| !it.is_empty()) {
                let detail =
                    "-backend-config has no effect, because the project declares no backend.";
                let warning = Diagnostic::warning("Missing backend configuration", detail);
                context.check(warning.hint("Add a block such as `backend \"local\" {}`."))?;
            }
            return Ok(Settings::default());
        };
        if let Some(record) = before.filter(|_| self.overrides.is_empty())
            && record.matches(block)?
        {
            return Ok(record.settings.clone());
        }
        let mut builder = block.builder.clone();
        builder.add(&self.overrides, &context.sources)?;
        if before.is_none() || self.on_change != OnBackendChange::Refuse {
            builder.complete(context).await?;
        }
        Ok(builder.settings()?)
    }
}

/// The engine that the project is also used with. `state` is that of the workspace `selected`.
fn dialect(signs: &SignsOfTerraform, all: &Workspaces, selected: &str, state: &State) -> Dialect {
    let Settings { kind, config } = &all.settings;
    // A fresh checkout starts in the default workspace, which many teams leave empty.
    let is_worth_looking = state.instances.is_empty()
        && all.has_many_states()
        && signs.required.keys().any(|it| it.is_public());
    let names = once_with(|| is_worth_looking.then(|| all.listing(selected).ok()).flatten());
    let others = names.flatten().flat_map(|it| it.names).filter(|it| it != selected);
    let others =
        others.take(MAX_STATES_SAMPLED).filter_map(|it| all.backend(&it).ok()?.plain_state());
    let verdicts = once(signs.in_state(state)).chain(others.map(|it| signs.in_state(&it)));
    Dialect::needed_for(kind, config).unwrap_or_else(|| match signs.is_terraform(verdicts) {
        true => Dialect::Terraform,
        false => Dialect::OpenTofu,
    })
}

/// Returns the selected workspace if the backend has it. Otherwise it picks the only workspace
/// there is, or asks the user to choose one.
async fn existing_workspace(context: &Context, all: &Workspaces) -> Result<String, Diagnostic> {
    let selected = context.workspace()?;
    if selected == DEFAULT_WORKSPACE {
        return Ok(selected.into());
    }
    let names = if all.has_many_states() {
        all.listing(selected)?.names
    } else {
        vec![DEFAULT_WORKSPACE.into()]
    };
    let is_overridden = context.overriding_workspace().is_some();
    // A workspace that TF_WORKSPACE names need not exist yet, since the first apply creates it.
    if names.iter().any(|it| it == selected) || (is_overridden && names.len() == 1) {
        return Ok(selected.into());
    }
    let missing = || {
        let detail = format!("Currently selected workspace {selected:?} does not exist.");
        Diagnostic::error("No such workspace", detail).hint(
            "Run `TF_WORKSPACE=default trueup init`, and then `trueup workspace new` or `select`.",
        )
    };
    match &names[..] {
        [only] => return Ok(only.clone()),
        _ if is_overridden || !context.options.may_ask => return Err(missing()),
        _ => {}
    }
    let list: String = (1..).zip(&names).map(|(n, name)| format!("\n{n}. {name}")).collect();
    let title = format!("\nThe currently selected workspace ({selected}) does not exist.");
    let description = format!("Enter the number of the one to select:\n{list}");
    let answer = context.ask(&title, &description).await?.unwrap_or_default();
    let index = answer.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    index.and_then(|index| names.get(index).cloned()).ok_or_else(missing)
}
