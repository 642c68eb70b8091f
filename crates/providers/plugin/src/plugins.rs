//! The set of installed plugins, as the engine's source of providers.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;
use trueup_diagnostic::Diagnostic;
use trueup_model::{Catalog, Provider, ProviderAddress, ProviderSource, Providers};

use crate::background;
use crate::catalog::PluginCatalog;
use crate::options::{Binary, Options};
use crate::plugin::Plugin;
use crate::process::Launcher;
use crate::provider::PluginProvider;
use crate::secrets::Secrets;

/// The installed plugins. Dropping this ends their processes.
pub struct Plugins {
    plugins: BTreeMap<ProviderSource, Arc<Plugin>>,
    catalogs: RefCell<HashMap<ProviderSource, Rc<PluginCatalog>>>,
    opened: RefCell<HashMap<ProviderAddress, Rc<PluginProvider>>>,
    /// Set to true to shut down. Each process holds a receiver until it has ended, so the channel
    /// closes when the last process is gone.
    closing: watch::Sender<bool>,
}

impl Plugins {
    /// Starts no process. Each source must be spelt as it is installed, host name included.
    pub fn new(
        binaries: impl IntoIterator<Item = (ProviderSource, Binary)>,
        options: Options,
    ) -> Self {
        let (closing, secrets) = (watch::Sender::new(false), Arc::<Secrets>::default());
        let plugins = binaries.into_iter().map(|(source, binary)| {
            let (options, closing, secrets) = (options.clone(), closing.clone(), secrets.clone());
            let launcher = Launcher { source: source.clone(), binary, options, closing, secrets };
            (source, Arc::new(Plugin::new(launcher)))
        });
        let plugins = plugins.collect();
        Self { plugins, catalogs: RefCell::default(), opened: RefCell::default(), closing }
    }

    /// Starts the process that the first `open` of `source` will take, and loads its schemas,
    /// while the caller does other work. A failure is reported when the provider is needed.
    pub fn warm_up(&self, source: &ProviderSource) {
        if let Some(plugin) = self.plugins.get(source).cloned() {
            plugin.any_process();
            background::spawn(async move { _ = plugin.schemas().await });
        }
    }

    /// Asks every process to end, without waiting. Later calls to a provider fail.
    pub fn begin_shutdown(&self) {
        self.closing.send_replace(true);
    }

    /// Blocks until every process has ended. One that does not exit within two seconds is killed.
    pub fn shutdown(&self) {
        self.begin_shutdown();
        if !self.closing.is_closed() {
            let closing = self.closing.clone();
            background::block_on(async move { closing.closed().await });
        }
    }

    async fn load(&self, source: &ProviderSource) -> Result<Rc<PluginCatalog>, Diagnostic> {
        if let Some(catalog) = self.catalogs.borrow().get(source) {
            return Ok(catalog.clone());
        }
        let plugin = self.plugins.get(source).ok_or_else(|| not_installed(source))?;
        let loading = plugin.clone();
        let schemas = background::run(async move { loading.schemas().await }).await?;
        let mut catalogs = self.catalogs.borrow_mut();
        let catalog = catalogs.entry(source.clone());
        Ok(catalog.or_insert_with(|| Rc::new(PluginCatalog::new(plugin.clone(), schemas))).clone())
    }
}

#[async_trait(?Send)]
impl Providers for Plugins {
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        Ok(self.load(source).await?)
    }

    /// Waits for the schemas, but not for the process to start. The first call waits for that.
    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        let catalog = self.load(&address.source).await?;
        let mut opened = self.opened.borrow_mut();
        let provider = opened.entry(address.clone());
        Ok(provider.or_insert_with(|| Rc::new(PluginProvider::start(catalog))).clone())
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        self.plugins.get_key_value(source).map_or(source, |(installed, _)| installed).clone()
    }
}

impl Drop for Plugins {
    fn drop(&mut self) {
        self.shutdown();
    }
}

fn not_installed(source: &ProviderSource) -> Diagnostic {
    let detail = format!("The provider {} is needed, but is not installed.", source.short());
    Diagnostic::error("Missing required provider", detail).hint("Run `trueup init` to install it.")
}
