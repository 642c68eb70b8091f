//! The backend of a saved plan.

use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Diagnostics};

use super::record::Record;
use super::settings::Settings;
use super::workspaces::Home;
use super::{Backend, DEFAULT_PATH, Declared, Workspaces, only_for_files};
use crate::context::Context;
use crate::system::has_content;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedBackend {
    settings: Settings,
    /// Names the state, and holds no secret.
    place: String,
}

impl Backend {
    /// `None` for a file that `-state` names, which must be named again.
    pub(crate) fn save(&self) -> Option<SavedBackend> {
        Some(SavedBackend { settings: self.settings.clone()?, place: self.location.to_string() })
    }

    /// The state that a plan was made from. The directory's settings are used if it has any, since
    /// the credentials in the plan's may have expired.
    pub(crate) fn restore(
        context: &Context,
        saved: Option<&SavedBackend>,
        declared: Declared,
    ) -> Result<Self, Diagnostics> {
        let is_named = context.options.state.is_some();
        let Some(saved) = saved.filter(|it| !is_named || !it.settings.is_local()) else {
            return Self::locate_for_plans(context, declared);
        };
        if is_named {
            return Err(only_for_files("state", &saved.place).into());
        }
        // A local backend needs no `init`, so an empty record rules it out only beside a state.
        let needs_record = !saved.settings.is_local() || has_content(DEFAULT_PATH.as_ref());
        let settings = match Record::read(&context.options.data_dir)? {
            Some(record) => record.settings,
            None if needs_record && Record::path(&context.options.data_dir).exists() => {
                Settings::default()
            }
            None => saved.settings.clone(),
        };
        let backend = Workspaces::connect(settings, Home::here(context)?)?.selected(context)?;
        if backend.location.to_string() == saved.place {
            return Ok(backend);
        }
        let detail = format!(
            "The plan is of the state in {}, and this directory is now set up for {}.",
            saved.place, backend.location
        );
        Err(Diagnostic::error("Saved plan is for another backend", detail)
            .hint("Make a new plan, or run `trueup init -reconfigure` with the plan's settings.")
            .into())
    }
}
