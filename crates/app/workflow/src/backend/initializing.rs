//! What `init` does about the backend.

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::State;

use super::declared::Block;
use super::migration::Migration;
use super::record::{self, Record};
use super::settings::Settings;
use super::workspaces::Home;
use super::{Declared, Workspaces};
use crate::context::{Context, DEFAULT_WORKSPACE};
use crate::user_interface::Notice;

pub struct Initialization<'a> {
    /// The values of `-backend-config`.
    pub overrides: Vec<&'a str>,
    pub on_change: OnChange,
    /// Whether to copy states without asking.
    pub is_forced: bool,
}

/// What to do if the backend is not the one of the last `init`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnChange {
    Refuse,
    /// Forget the old one.
    Reconfigure,
    /// Copy its states.
    Migrate,
}

impl Initialization<'_> {
    /// Returns the selected state. The record changes last, so a failure can be mended and the
    /// same command run again.
    pub(crate) async fn run(
        &self,
        context: &Context,
        declared: Declared,
    ) -> Result<State, Diagnostics> {
        let block = Block::of_directory(context, || Ok(declared))?;
        let before = match self.on_change {
            OnChange::Reconfigure => None,
            _ => Record::read(&context.options.data_dir)?,
        };
        let settings = self.settings(context, block.as_ref(), before.as_ref()).await?;
        let placed = |problem: Diagnostic| problem.at(block.as_ref().map(|it| it.span));
        let old = match &before {
            None if self.takes_over_as_it_is(&settings) => None,
            None => block.as_ref().map(|_| Settings::default()),
            Some(record) if record.settings.is_same_as(&settings) => None,
            Some(record) if self.on_change == OnChange::Refuse => {
                let detail = record::change(&record.settings, &settings);
                let problem = Diagnostic::error("Backend configuration changed", detail);
                return Err(placed(problem).hiding_source().hint(record::WAYS_ON).into());
            }
            Some(record) => Some(record.settings.clone()),
        };
        let home = Home::here(context)?;
        let new = Workspaces::connect(settings.clone(), home.clone())
            .map_err(|problem| placed(problem).hiding_source())?;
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

        let after = block.as_ref().map(|it| Record { settings, hash: Some(it.draft.hash()) });
        let is_stale = match (&before, &block) {
            // Terraform's record is left alone, since Terraform would refuse ours.
            (Some(before), Some(block)) => old.is_some() || !before.has_hash_of(block),
            (None, None) => Record::path(&context.options.data_dir).exists(),
            _ => true,
        };
        if is_stale {
            Record::write(&context.options.data_dir, after)?;
        }
        if context.stack()?.is_none() && name != context.workspace()? {
            context.select_workspace(&name)?;
            context.ui.show(Notice::Paragraph(&format!("Switched to workspace {name:?}.")));
        }
        // Left as they are, they would be offered again at each `-reconfigure`.
        if let Some(copied) = copied.filter(|_| before.is_none()) {
            copied.retire(context).await?;
        }
        if let Some(old) = old {
            context.ui.show(Notice::Success(&match &block {
                Some(block) => {
                    format!("Successfully configured the backend {:?}!", block.draft.kind)
                }
                None => format!("Successfully unset the backend {:?}. State is local.", old.kind),
            }));
        }
        Ok(state)
    }

    /// Whether a first backend is a local one that calls for no question about other files.
    fn takes_over_as_it_is(&self, settings: &Settings) -> bool {
        !self.is_forced
            && match self.on_change {
                OnChange::Refuse => record::needs_no_init(settings),
                OnChange::Reconfigure => settings.is_local(),
                OnChange::Migrate => false,
            }
    }

    /// Without `-backend-config`, what an earlier `init` was given stays while the block does.
    async fn settings(
        &self,
        context: &Context,
        block: Option<&Block>,
        before: Option<&Record>,
    ) -> Result<Settings, Diagnostics> {
        let Some(block) = block else {
            if self.overrides.iter().any(|it| !it.is_empty()) {
                let detail = "-backend-config has no effect, as the project names no backend.";
                let warning = Diagnostic::warning("Missing backend configuration", detail);
                context.check(warning.hint("Add a block such as `backend \"local\" {}`."))?;
            }
            return Ok(Settings::default());
        };
        if let Some(record) = before.filter(|_| self.overrides.is_empty())
            && record.is_of(block)?
        {
            return Ok(record.settings.clone());
        }
        let mut draft = block.draft.clone();
        draft.add(&self.overrides, &context.sources)?;
        if before.is_none() || self.on_change != OnChange::Refuse {
            draft.complete(context).await?;
        }
        Ok(draft.settings()?)
    }
}

/// The selected workspace if the backend has it, or else the one to select in its place.
async fn existing_workspace(context: &Context, all: &Workspaces) -> Result<String, Diagnostic> {
    let selected = context.workspace()?;
    if selected == DEFAULT_WORKSPACE {
        return Ok(selected.into());
    }
    let names = if all.can_be_many() { all.names()? } else { vec![DEFAULT_WORKSPACE.into()] };
    let is_overridden = context.overriding_workspace().is_some();
    // The first apply creates the workspace that TF_WORKSPACE names.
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
