//! Records the backend in a saved plan, and finds the same state again when the plan is applied.

use serde::{Deserialize, Serialize};
use trueup_config::Config;
use trueup_diagnostic::Diagnostic;

use super::record::InitRecord;
use super::settings::Settings;
use super::workspaces::ProjectHome;
use super::{Backend, DEFAULT_PATH, Workspaces, only_for_files};
use crate::system::has_content;
use crate::{Context, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedBackend {
    settings: Settings,
    /// The state's location as it is shown to users, which contains no secret.
    place: String,
}

impl Backend {
    /// Returns `None` for a file that `-state` names. That flag must be given again to apply the
    /// plan.
    pub(crate) fn save(&self) -> Option<SavedBackend> {
        Some(SavedBackend { settings: self.settings.clone()?, place: self.location.to_string() })
    }

    /// Finds the state that a saved plan was made from. The directory's current settings are
    /// preferred, because the credentials in the saved ones may have expired.
    pub(crate) fn restore(
        context: &Context,
        saved: Option<&SavedBackend>,
        config: Option<&Config>,
    ) -> Result<Self> {
        let is_named = context.options.state.is_some();
        let Some(saved) = saved.filter(|it| !is_named || !it.settings.is_local()) else {
            return Self::locate_for_plans(context, config);
        };
        if is_named {
            return Err(only_for_files("state", &saved.place).into());
        }
        // A record without a backend normally means that the default local state is in use. A saved
        // local backend needs no `init`, so it is overruled only if that default state exists.
        let needs_record = !saved.settings.is_local() || has_content(DEFAULT_PATH.as_ref());
        let settings = match InitRecord::read(&context.options.data_dir)? {
            Some(record) => record.settings,
            None if needs_record && InitRecord::path(&context.options.data_dir).exists() => {
                Settings::default()
            }
            None => saved.settings.clone(),
        };
        let backend =
            Workspaces::connect(settings, ProjectHome::here(context)?)?.selected(context)?;
        if backend.location.to_string() == saved.place {
            return Ok(backend);
        }
        let detail = format!(
            "The plan was made for the state in {}, and this directory is now set up for {}.",
            saved.place, backend.location
        );
        Err(Diagnostic::error("Saved plan is for another backend", detail)
            .hint("Make a new plan, or run `trueup init -reconfigure` with the plan's settings.")
            .into())
    }
}
