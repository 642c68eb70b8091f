//! Reads the `credentials`, `credentials_helper` and `host` blocks.

use std::path::PathBuf;

use trueup_http::normalize_host;
use trueup_registry_client::CredentialsHelper;

use super::syntax::{Item, Node};
use super::{CliConfig, invalid};
use crate::{Environment, Result, layout};

impl CliConfig {
    pub(super) fn read_credentials(&mut self, host: &Item) -> Result<()> {
        if let Some(token) = host.argument("token")? {
            self.network.tokens.insert(normalize_host(&host.key), token.text()?.into());
        }
        Ok(())
    }

    pub(super) fn read_host(&mut self, host: &Item) -> Result<()> {
        let services = host.argument("services")?.map(Item::body).transpose()?;
        let services = services.into_iter().flatten();
        let services = services.filter_map(|it| Some((it.key.clone(), it.text().ok()?.into())));
        self.network.services.insert(normalize_host(&host.key), services.collect());
        Ok(())
    }

    pub(super) fn read_helper(&mut self, helper: &Item, environment: &Environment) -> Result<()> {
        let text = |node: &Node| match node {
            Node::Text(text) => Some(text.clone()),
            _ => None,
        };
        let arguments = helper.argument("args")?.map(|it| it.list("a list of strings", text));
        let arguments = arguments.transpose()?.unwrap_or_default();
        let program = find_helper(&helper.key, environment);
        if self.network.helper.as_ref().is_some_and(|it| it.program != program) {
            return Err(invalid(helper.span, "There may be only one credentials_helper block."));
        }
        self.network.helper = Some(CredentialsHelper { program, arguments });
        Ok(())
    }
}

/// Returns a path even if the helper is missing, since that is an error only once a token is
/// needed.
fn find_helper(name: &str, environment: &Environment) -> PathBuf {
    let name = format!("terraform-credentials-{name}");
    let plugins = environment.path("HOME").unwrap_or_default().join(".terraform.d/plugins");
    let is_helper = |file: &String| {
        file.strip_prefix(&name).is_some_and(|it| it.is_empty() || it.starts_with("_v"))
    };
    let found =
        [plugins.clone(), plugins.join(layout::platform())].into_iter().find_map(|folder| {
            Some(folder.join(layout::names_in(&folder).ok()?.into_iter().rfind(is_helper)?))
        });
    found.unwrap_or_else(|| plugins.join(&name))
}
