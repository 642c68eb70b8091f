//! Loads the CLI configuration: `.tofurc`, `.terraformrc` and the `.tfrc` files.

mod hosts;
mod syntax;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span, did_you_mean};
use trueup_model::ProviderSource;
use trueup_registry_client::{NetworkSettings, RegistryClient};

use crate::errors::file_error;
use crate::method::{Method, MethodKind, Pattern};
use crate::package::Server;
use crate::{Environment, Result};
use syntax::{Item, Node};

const INVALID: &str = "Invalid CLI configuration";
const METHODS: [&str; 5] =
    ["dev_overrides", "direct", "filesystem_mirror", "network_mirror", "oci_mirror"];

/// The settings for providers and registries. Other settings are ignored: they serve OCI
/// registries, which trueup refuses, or have no effect on it.
#[derive(Clone, Debug, Default)]
pub struct CliConfig {
    pub(crate) methods: Vec<Method>,
    /// For each overridden provider, the folder whose binary is used without any check against the
    /// lock file.
    pub(crate) dev_overrides: BTreeMap<ProviderSource, PathBuf>,
    pub(crate) plugin_cache: Option<PathBuf>,
    /// Whether a cached package may be locked without asking its source.
    pub(crate) trusts_cache: bool,
    pub(crate) network: NetworkSettings,
    has_installation_block: bool,
}

impl CliConfig {
    pub fn load(environment: &Environment, sources: &Sources, problems: &mut Diagnostics) -> Self {
        let mut config =
            Self { plugin_cache: environment.path("TF_PLUGIN_CACHE_DIR"), ..Self::default() };
        let variables = environment.variables.iter();
        config.network.variables = variables
            .filter_map(|(name, value)| Some((name.to_str()?.into(), value.to_str()?.into())))
            .collect();
        let opt_in = config.network.variables.get("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE");
        config.trusts_cache = opt_in.is_some_and(|it| !["", "0"].contains(&it.as_str()));
        for path in files(environment, problems) {
            for item in problems.keep(read(&path, sources)).unwrap_or_default() {
                problems.keep(config.read_setting(&item, environment));
            }
        }
        if !config.has_installation_block {
            let mirrors = environment.implied_mirrors().into_iter().map(MethodKind::Folder);
            config.methods =
                mirrors.chain([MethodKind::ImpliedRegistry]).map(Method::from).collect();
        }
        config
    }

    /// A client with the user's credentials and proxies.
    pub fn client(&self) -> RegistryClient {
        RegistryClient::new(self.network.clone())
    }

    fn read_setting(&mut self, item: &Item, environment: &Environment) -> Result<()> {
        match item.key.as_str() {
            "plugin_cache_dir" if self.plugin_cache.is_none() => {
                let path = environment.expand(item.text()?);
                self.plugin_cache = Some(path).filter(|path| path != Path::new(""));
            }
            "provider_installation" => {
                if std::mem::replace(&mut self.has_installation_block, true) {
                    return Err(invalid(
                        item.span,
                        "There may be only one provider_installation block.",
                    ));
                }
                item.body()?.into_iter().try_for_each(|method| self.read_method(method))?;
            }
            "credentials" => {
                item.body()?.into_iter().try_for_each(|it| self.read_credentials(it))?
            }
            "credentials_helper" => {
                item.body()?.into_iter().try_for_each(|it| self.read_helper(it, environment))?;
            }
            "registry_protocols" => {
                let count = |name| item.argument(name)?.map(Item::count).transpose();
                let network = &mut self.network;
                network.retries = network.retries.or(count("retry_count")?);
                network.timeout_seconds =
                    network.timeout_seconds.or(count("request_timeout_seconds")?);
            }
            "plugin_cache_may_break_dependency_lock_file" => self.trusts_cache |= item.flag()?,
            "host" => item.body()?.into_iter().try_for_each(|it| self.read_host(it))?,
            _ => {}
        }
        Ok(())
    }

    fn read_method(&mut self, item: &Item) -> Result<()> {
        for body in item.bodies()? {
            let argument = |name: &str| body.iter().find(|it| it.key == name);
            let required = |name: &str| {
                let missing = || invalid(item.span, format!("{} needs a {name:?}.", item.key));
                argument(name).ok_or_else(missing)?.text()
            };
            let kind = match item.key.as_str() {
                "dev_overrides" => {
                    body.iter().try_for_each(|it| self.read_override(it))?;
                    continue;
                }
                "filesystem_mirror" => MethodKind::Folder(required("path")?.into()),
                "network_mirror" => MethodKind::network_mirror(required("url")?)
                    .ok_or_else(|| invalid(item.span, "A network_mirror's url must use https."))?,
                "oci_mirror" => required("repository_template").map(|_| MethodKind::OciMirror)?,
                "direct" => MethodKind::Server(Server::Registry),
                other => {
                    let detail = format!("There is no installation method named {other:?}.");
                    return Err(invalid(item.span, detail).maybe_hint(did_you_mean(other, METHODS)));
                }
            };
            let patterns = |name| argument(name).map_or(Ok(Vec::new()), Item::patterns);
            let (include, exclude) = (patterns("include")?, patterns("exclude")?);
            let retries = argument("download_retry_count").map(Item::count).transpose()?;
            self.methods.push(Method { kind, include, exclude, retries });
        }
        Ok(())
    }

    fn read_override(&mut self, item: &Item) -> Result<()> {
        let source = item.key.parse().map_err(|error| invalid(item.span, format!("{error}.")))?;
        self.dev_overrides.insert(source, item.text()?.into());
        Ok(())
    }

    pub(crate) fn override_warning(&self) -> Option<Diagnostic> {
        let lines = self.dev_overrides.iter();
        let lines =
            lines.map(|(source, path)| format!("\n - {} in {}", source.short(), path.display()));
        let lines = Some(lines.collect::<String>()).filter(|lines| !lines.is_empty())?;
        let detail =
            format!("These providers are used without any check of version or hash:{lines}");
        let warning = Diagnostic::warning("Provider development overrides are in effect", detail);
        Some(warning.hint("Remove dev_overrides from the CLI configuration to use releases."))
    }
}

fn files(environment: &Environment, problems: &mut Diagnostics) -> Vec<PathBuf> {
    match environment.named_config_file() {
        Some(path) if path.exists() => vec![path],
        Some(path) => {
            let detail = format!("The CLI configuration file {} does not exist.", path.display());
            let warning = Diagnostic::warning("Unable to open CLI configuration file", detail);
            problems.push(warning.hint("Correct or unset TF_CLI_CONFIG_FILE."));
            Vec::new()
        }
        None => {
            let usual = environment.usual_config_files().into_iter().filter(|path| {
                let checked = trueup_diagnostic::not_special(path);
                problems.keep(checked.map_err(|error| file_error(INVALID, path, error))).is_some()
            });
            usual.collect()
        }
    }
}

fn read(path: &Path, sources: &Sources) -> Result<Vec<Item>> {
    let bytes = std::fs::read(path).map_err(|error| file_error(INVALID, path, error))?;
    let file = trueup_hcl::decode_source(sources, &path.to_string_lossy(), &bytes);
    syntax::parse(&*file.map_err(Diagnostic::hiding_source)?)
}

/// These files may hold credentials, so an error never shows a line of them.
fn invalid(span: Span, detail: impl Into<String>) -> Diagnostic {
    let hint = "Correct the file, or name another in TF_CLI_CONFIG_FILE.";
    Diagnostic::error(INVALID, detail).at(span).hint(hint).hiding_source()
}

impl Item {
    fn text(&self) -> Result<&str> {
        match &self.value {
            Node::Text(text) => Ok(text),
            _ => Err(self.must_be("a string")),
        }
    }

    fn count(&self) -> Result<u32> {
        let count = self.text().ok().and_then(|it| it.parse().ok());
        count.ok_or_else(|| self.must_be("a whole number that is not negative"))
    }

    fn flag(&self) -> Result<bool> {
        match self.text() {
            Ok("true" | "1") => Ok(true),
            Ok("false" | "0") => Ok(false),
            _ => Err(self.must_be("true or false")),
        }
    }

    /// The body of each block with this name. JSON writes repeated blocks as a list.
    fn bodies(&self) -> Result<Vec<&[Item]>> {
        let nodes = match &self.value {
            Node::List(nodes) => nodes,
            node => std::slice::from_ref(node),
        };
        let bodies = nodes.iter().map(|node| match node {
            Node::Object(items) => Ok(&items[..]),
            _ => Err(self.must_be("a block")),
        });
        bodies.collect()
    }

    fn body(&self) -> Result<Vec<&Item>> {
        Ok(self.bodies()?.into_iter().flatten().collect())
    }

    fn patterns(&self) -> Result<Vec<Pattern>> {
        let pattern = |node: &Node| match node {
            Node::Text(text) => Pattern::parse(text),
            _ => None,
        };
        self.list("a list of patterns such as \"example.com/acme/*\"", pattern)
    }

    fn list<T>(&self, what: &str, read: impl Fn(&Node) -> Option<T>) -> Result<Vec<T>> {
        let elements = match &self.value {
            Node::List(nodes) => nodes.iter().map(read).collect(),
            _ => None,
        };
        elements.ok_or_else(|| self.must_be(what))
    }

    fn argument(&self, name: &str) -> Result<Option<&Item>> {
        Ok(self.body()?.into_iter().find(|it| it.key == name))
    }

    fn must_be(&self, what: &str) -> Diagnostic {
        invalid(self.span, format!("{:?} must be {what}.", self.key))
    }
}
