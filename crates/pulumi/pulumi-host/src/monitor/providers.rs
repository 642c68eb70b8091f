//! Configures the default and explicit providers that a program uses.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::OnceCell;
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::{Block, Provider, ProviderAddress};
use trueup_pulumi_mapping::{ConversionContext, Mapping, Package, Properties, Property};
use trueup_value::{Origins, Value};

use super::Declaration;
use crate::context::{Context, NATIVE, NATIVE_ALIAS};
use crate::errors::invalid_input;
use crate::recorded_options::RecordedOptions;
use crate::urn::Urn;

/// Settings that SDKs send, but that no Terraform provider has.
const PULUMI_ONLY: [&str; 3] = ["version", "pluginDownloadURL", "skipGetEc2Platforms"];

/// The providers of one run. Each is configured when it is first needed.
pub(crate) struct ProviderRegistry {
    context: Rc<Context>,
    declared: RefCell<HashMap<ProviderAddress, Rc<Declaration>>>,
    configured: RefCell<HashMap<ProviderAddress, Rc<OnceCell<Configured>>>>,
    settings: RefCell<HashMap<ProviderAddress, Value>>,
}

type Configured = Result<Rc<dyn Provider>, Diagnostics>;

impl ProviderRegistry {
    pub(super) fn new(context: Rc<Context>) -> Self {
        Self {
            context,
            declared: RefCell::default(),
            configured: RefCell::default(),
            settings: RefCell::default(),
        }
    }

    /// Records an explicit provider that the program has declared.
    pub(super) async fn declare(
        &self,
        package: &Package,
        declaration: Declaration,
    ) -> Result<(), Diagnostics> {
        let address = declaration.urn.provider_address(package);
        self.declared.borrow_mut().insert(address.clone(), declaration.into());
        // An early delete may have configured this provider already, with the settings in the
        // state.
        let was_started = self.configured.borrow_mut().remove(&address).is_some();
        if was_started { self.get(&address).await.map(drop) } else { Ok(()) }
    }

    pub(crate) fn declaration(&self, address: &ProviderAddress) -> Option<Rc<Declaration>> {
        self.declared.borrow().get(address).cloned()
    }

    pub(crate) fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        self.settings.borrow().get(address).cloned()
    }

    /// The address of the provider that serves a resource or function of `package`.
    pub(super) fn address(&self, package: &Package, explicit: Option<&Urn>) -> ProviderAddress {
        match explicit {
            Some(urn) => urn.provider_address(package),
            None => self.context.default_provider(package),
        }
    }

    pub(crate) async fn get(&self, address: &ProviderAddress) -> Configured {
        let cell = self.configured.borrow_mut().entry(address.clone()).or_default().clone();
        cell.get_or_init(|| self.configure(address)).await.clone()
    }

    async fn configure(&self, address: &ProviderAddress) -> Configured {
        let provider = self.context.providers.open(address).await?;
        let declaration = self.declaration(address);
        let span = declaration.as_ref().and_then(|it| it.span);
        let settings =
            self.read_settings(address, declaration.as_deref(), &provider.catalog().provider())?;
        let (_, mut problems) =
            provider.validate_settings(&settings).await.split(&[&settings], |_| span);
        if !problems.has_errors() {
            problems.extend(provider.configure(&settings).await.split(&[&settings], |_| span).1);
        }
        self.settings.borrow_mut().insert(address.clone(), settings);
        match problems.has_errors() {
            true => Err(problems.into_iter().map(|problem| problem.about(address)).collect()),
            false => Ok(provider),
        }
    }

    fn read_settings(
        &self,
        address: &ProviderAddress,
        declaration: Option<&Declaration>,
        block: &Block,
    ) -> Result<Value, Diagnostics> {
        let config = &self.context.config;
        let namespace = if address.alias.as_deref() == Some(NATIVE_ALIAS) {
            NATIVE
        } else {
            &address.source.name
        };
        let given = match declaration {
            Some(declaration) => declaration.inputs.clone(),
            None if address.alias.is_none() || namespace == NATIVE => config.of_package(namespace),
            None => self.recorded_settings(address)?,
        };
        let package = Package::named(namespace).ok_or_else(|| not_declared(address))?;
        let given = given.into_iter().filter(|(key, _)| !PULUMI_ONLY.contains(&&**key));
        let given = given.map(|(key, setting)| (key, parse_json_setting(setting))).collect();
        let origins = |key: &str| declaration.map_or_else(Origins::default, |it| it.origins(key));
        let mapping = Mapping::of_settings(package, declaration.map_or("", |it| &it.version));
        let (settings, invalid_inputs) = mapping.value(
            block,
            &given,
            &ConversionContext { assets: &self.context.assets, origins: &origins },
        );
        let problems = invalid_inputs.into_iter().map(|invalid| {
            let key = invalid.path.split(['.', '[']).next().unwrap_or_default();
            let span: Option<Span> = declaration
                .map_or_else(|| config.span(&format!("{namespace}:{key}")), |it| it.span);
            invalid_input(&format!("the {namespace} provider"), invalid).at(span)
        });
        let problems: Diagnostics = problems.collect();
        if problems.has_errors() { Err(problems) } else { Ok(settings) }
    }

    /// The settings that the state records for an explicit provider that the program has not
    /// declared.
    fn recorded_settings(&self, address: &ProviderAddress) -> Result<Properties, Diagnostic> {
        for (.., object) in self.context.prior_state.objects().filter(|(_, it, _)| *it == address) {
            let settings =
                RecordedOptions::of(object)?.provider.map(|json| Property::from_json(&json));
            if let Some(Property::Object(settings)) = settings {
                return Ok(settings);
            }
        }
        Err(not_declared(address))
    }
}

/// SDKs send a setting that is an object or an array as JSON text.
fn parse_json_setting(setting: Property) -> Property {
    let text = setting.as_str().filter(|text| text.starts_with(['{', '[']));
    match text
        .and_then(|text| serde_json::from_str(text).ok())
        .map(|json| Property::from_json(&json))
    {
        Some(structure) if setting.has_secret() => structure.secret(),
        structure => structure.unwrap_or(setting),
    }
}

fn not_declared(address: &ProviderAddress) -> Diagnostic {
    let detail = format!(
        "The state has objects that belong to {address}, but does not have that provider's settings."
    );
    Diagnostic::error("Provider configuration not present", detail)
        .hint("Declare the provider in the program again, and apply.")
}
