//! Configuring providers from their blocks.

use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::provider::Answer;
use trueup_model::{Block, Halted, InstanceKey, Mode, ModuleAddress, Provider, ProviderAddress};
use trueup_value::{Path, Value};

use super::{Evaluation, Spot, Stage};
use crate::outline::{Kind, ProviderNode};

impl Evaluation {
    /// Configures each provider once, however many ask for it.
    pub(crate) async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<Rc<dyn Provider>, Halted> {
        self.configured.get_or_make(address, Box::pin(self.configure(address))).await
    }

    /// The node of a provider's block. A module that has one is never repeated.
    pub(crate) async fn provider_spot(
        &self,
        address: &ProviderAddress,
    ) -> Result<Option<Spot>, Halted> {
        let Some(node) = self.outline.provider(address) else { return Ok(None) };
        let names = address.module.0.iter().cloned();
        let module =
            names.fold(ModuleAddress::default(), |it, name| it.child(name, InstanceKey::None));
        Ok(self.reach(&module).await?.map(|place| place.spot(node)))
    }

    async fn configure(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Halted> {
        let spot = self.provider_spot(address).await?;
        let is_implied = *address == ProviderAddress::default_for(address.source.clone());
        if spot.is_none() && !is_implied {
            return Err(self.halt(not_present(address)));
        }
        let provider = self.shared.registry.open(address).await.map_err(|it| self.halt(it))?;
        let mut written = None;
        if let Some(spot) = &spot {
            self.prepare(spot).await?;
            if !self.expansion(spot)?.contains(&address.key) {
                return Err(self.halt(no_instance(address).at(self.outline.nodes[spot.node].span)));
            }
            written = self.settings(spot, &address.key).map_err(|it| self.halt(it))?;
        }
        let settings = match written {
            Some(settings) => settings,
            None => empty_settings(address, &provider.catalog().provider())
                .map_err(|it| self.halt(it))?,
        };
        let provisional = self.provisional_settings.borrow().get(address).cloned();
        let is_provisional = provisional.is_some();
        let Some(settings) = self.usable(address, provisional.unwrap_or(settings)) else {
            let span = spot.map(|spot| self.outline.nodes[spot.node].span);
            return Err(self.halt(unknown_settings(address).at(span)));
        };
        self.report(self.hear_provider(
            address,
            &settings,
            provider.validate_settings(&settings).await,
        ))?;
        let heard = self.hear_provider(address, &settings, provider.configure(&settings).await);
        // Its resources wait for a round in which the settings are known.
        if heard.has_errors() && is_provisional && self.mode() == Some(Mode::Normal) {
            return Err(Halted);
        }
        self.report(heard)?;
        self.shared.settings.borrow_mut().insert(address.clone(), settings);
        Ok(provider)
    }

    /// An apply needs known settings. But a destroy or a refresh makes nothing known, so it goes on
    /// with what its plan assumed.
    fn usable(&self, address: &ProviderAddress, settings: Value) -> Option<Value> {
        match &self.stage {
            _ if settings.is_wholly_known() => Some(settings),
            Stage::Apply(Mode::Normal, _) => None,
            Stage::Apply(_, results) => {
                let fill = |settings: Value, (path, assumed): &(Path, Value)| {
                    let unless_known =
                        |it: &Value| if it.is_wholly_known() { it } else { assumed }.clone();
                    settings.update_at(&path.0, &unless_known)
                };
                Some(results.assumed_settings.get(address)?.iter().fold(settings, fill))
            }
            Stage::Validate | Stage::Plan(_) | Stage::Console(_) => Some(settings),
        }
    }

    /// `None` if the block is empty.
    pub(crate) fn settings(
        &self,
        spot: &Spot,
        key: &InstanceKey,
    ) -> Result<Option<Value>, Diagnostics> {
        let Kind::Provider(node) = &self.outline.nodes[spot.node].kind else { return Ok(None) };
        let ProviderNode { form: Some(form), flaws, .. } = &**node else { return Ok(None) };
        let mut problems = flaws.clone();
        let scope = self.scope(&spot.place).with_iteration(self.iteration(spot, key));
        let settings = form.evaluate(&scope, &mut problems);
        if problems.has_errors() { Err(problems) } else { Ok(Some(settings)) }
    }

    /// What a provider says of its settings, placed in its block.
    pub(crate) fn hear_provider(
        &self,
        address: &ProviderAddress,
        settings: &Value,
        answer: Answer<()>,
    ) -> Diagnostics {
        let node = self.outline.provider(address).map(|id| &self.outline.nodes[id]);
        let locate = |path: &Path| match &node?.kind {
            Kind::Provider(provider) if !path.0.is_empty() => {
                Some(provider.form.as_ref()?.locate(path))
            }
            _ => Some(node?.span),
        };
        answer.split(&[settings], locate).1.into_iter().map(|it| it.about(address)).collect()
    }
}

fn empty_settings(address: &ProviderAddress, schema: &Block) -> Result<Value, Diagnostic> {
    let attributes =
        schema.attributes.iter().filter(|(_, it)| it.required).map(|(name, _)| &**name);
    let blocks = schema.blocks.iter().filter(|(_, it)| it.min_items > 0).map(|(name, _)| &**name);
    let required: Vec<&str> = attributes.chain(blocks).collect();
    if required.is_empty() {
        return Ok(schema.empty_value());
    }
    let detail =
        format!("The provider {} requires {}.", address.source.short(), required.join(", "));
    let hint = format!("Set that in a provider {:?} block.", address.source.name);
    Err(Diagnostic::error("Invalid provider configuration", detail).hint(hint))
}

fn not_present(address: &ProviderAddress) -> Diagnostic {
    let detail =
        format!("The state has objects that belong to {address}, which is no longer configured.");
    Diagnostic::error("Provider configuration not present", detail)
        .hint("Put the provider block back until those objects are destroyed.")
}

fn no_instance(address: &ProviderAddress) -> Diagnostic {
    let detail = format!("A resource belongs to {address}, but this block has no such instance.");
    Diagnostic::error("Provider instance not present", detail)
        .hint("Keep a key in the provider's for_each until its resources are destroyed.")
}

fn unknown_settings(address: &ProviderAddress) -> Diagnostic {
    let detail = format!("The settings of {address} depend on something that does not exist.");
    Diagnostic::error("Provider settings are not known", detail)
        .hint("Create what they depend on, or give the settings directly.")
}
