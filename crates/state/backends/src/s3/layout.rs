//! Maps between workspace names and object keys.

use trueup_diagnostic::Diagnostic;

use crate::object_names::cleaned;
use crate::settings::Settings;

const DEFAULT_WORKSPACE: &str = "default";

pub(super) struct Layout {
    key: String,
    /// The start of the key of every workspace but the default one. It is empty or ends in a slash.
    pub(super) workspace_prefix: String,
}

impl Layout {
    pub(super) fn read(settings: &Settings) -> Result<Self, Diagnostic> {
        let key =
            settings.text("key").ok_or_else(|| settings.invalid("key", "must not be empty"))?;
        // Unlike other settings, this one differs between empty and unset.
        let prefix = settings.values.get("workspace_key_prefix").and_then(|it| it.as_str());
        let prefix = prefix.unwrap_or("env:");
        for (name, text) in [("key", key), ("workspace_key_prefix", prefix)] {
            if text.starts_with('/') || text.ends_with('/') {
                return Err(settings.invalid(name, "must not start or end with \"/\""));
            }
        }
        let workspace_prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Ok(Self { key: key.into(), workspace_prefix })
    }

    pub(super) fn key_of(&self, workspace: &str) -> Result<String, Diagnostic> {
        if workspace == DEFAULT_WORKSPACE {
            return Ok(self.key.clone());
        } else if matches!(workspace, "" | "." | "..") || workspace.contains('/') {
            let detail = format!("{workspace:?} would name another state's object in the bucket.");
            return Err(Diagnostic::error("Invalid workspace name", detail));
        }
        // OpenTofu cleans these keys as it would a file path, though not the default workspace's
        // key.
        Ok(cleaned(&format!("{}{workspace}/{}", self.workspace_prefix, self.key)))
    }

    pub(super) fn workspace_at<'a>(&self, key: &'a str) -> Option<&'a str> {
        let (name, rest) = key.strip_prefix(&self.workspace_prefix)?.split_once('/')?;
        (rest == self.key && !matches!(name, "" | DEFAULT_WORKSPACE)).then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(workspace_prefix: &str, key: &str) -> Layout {
        Layout { key: key.into(), workspace_prefix: workspace_prefix.into() }
    }

    #[test]
    fn a_workspace_is_a_folder_between_the_prefix_and_the_key() {
        assert_eq!(layout("env:/", "./a//b").key_of("default").unwrap(), "./a//b");
        assert_eq!(layout("env:/", "./a//c/../b").key_of("dev").unwrap(), "env:/dev/a/b");
        assert_eq!(layout("", "a").key_of("dev").unwrap(), "dev/a");
        for name in ["", "..", "a/b"] {
            layout("env:/", "a").key_of(name).unwrap_err();
        }
    }

    #[test]
    fn other_objects_are_not_workspaces() {
        let layout = layout("x/y/", "a/b");
        assert_eq!(layout.workspace_at("x/y/dev/a/b"), Some("dev"));
        for key in ["x/y/dev/a/b.tflock", "x/y/dev/c/a/b", "x/y//a/b", "x/y/default/a/b", "a/b"] {
            assert_eq!(layout.workspace_at(key), None, "{key}");
        }
    }
}
