//! The inputs and services that every phase of one command shares.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{OnceCell, watch};
use trueup_config::{Config, RootValues};
use trueup_diagnostic::{Diagnostics, Position, Span};
use trueup_model::{Location, Observer, ProviderAddress};
use trueup_value::Value;

use crate::Options;
use crate::config_graph::ConfigGraph;
use crate::provider_pool::ProviderPool;

pub(crate) struct CommandContext {
    pub config: Arc<Config>,
    /// The values that the user gave for the root module's variables.
    pub values: RootValues,
    pub providers: ProviderPool,
    pub observer: Rc<dyn Observer>,
    pub options: Options,
    /// Becomes true when the user interrupts the command.
    pub interrupted: watch::Sender<bool>,
    /// The settings that each provider was last configured with, which the rules look at.
    pub provider_settings: RefCell<HashMap<ProviderAddress, Value>>,
    /// Filled by [`Self::graph`], because building the graph needs the providers' schemas.
    pub graph: OnceCell<(Rc<ConfigGraph>, Diagnostics)>,
}

impl CommandContext {
    /// Builds the config graph on first use, and returns it with the problems found in doing so.
    pub(crate) async fn graph(&self) -> &(Rc<ConfigGraph>, Diagnostics) {
        let build = async || {
            let (mut problems, sources) = (Diagnostics::new(), &self.options.sources);
            let graph =
                ConfigGraph::build(&self.config, &self.providers, sources, &mut problems).await;
            // Expressions are evaluated synchronously, so these must be running beforehand.
            for address in &graph.function_providers {
                problems.keep(self.providers.open(address).await);
            }
            (Rc::new(graph), problems)
        };
        self.graph.get_or_init(build).await
    }

    /// Returns `None` until a phase has built the graph.
    pub(crate) fn built_graph(&self) -> Option<&ConfigGraph> {
        Some(&self.graph.get()?.0)
    }

    /// Turns a span into a file name, line and column, which a saved plan can hold.
    pub(crate) fn location(&self, span: Span) -> Option<Location> {
        let file = self.options.sources.get(span.file)?;
        let Position { line, column } = file.position(span.start);
        Some(Location { file: file.name.clone(), line, column })
    }
}
