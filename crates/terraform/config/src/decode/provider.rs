//! `provider` blocks, `required_providers` entries, and references to provider configurations.

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::{Attribute, Block, Expr, FixedSchema, Name};
use trueup_model::{Constraints, ProviderSource};
use trueup_value::Str;

use super::Decoder;
use super::address::{Segment, segments};
use super::layers::Declaration;
use crate::{ProviderBlock, ProviderName, ProviderRef, Repetition, RequiredProvider};

const PROVIDER: FixedSchema = FixedSchema {
    required: &[],
    optional: &["alias", "version", "for_each", "count", "depends_on", "source"],
    blocks: &[("_", &[]), ("lifecycle", &[]), ("locals", &[])],
};

/// The name and alias of a `provider` block. Errors in the alias are ignored here, and reported
/// when the block is decoded.
pub(super) fn name_of(block: &Block) -> ProviderName {
    let (content, _) = block.body.partial_content(&PROVIDER, &mut Diagnostics::new());
    let alias = content.attribute("alias").and_then(|it| it.expr.constant().ok());
    let alias =
        alias.and_then(|it| Some(it.convert(&trueup_value::Type::String).ok()?.as_str()?.into()));
    ProviderName { local_name: block.labels[0].text.clone(), alias }
}

impl Decoder<'_> {
    pub(super) fn provider(&mut self, declaration: &Declaration) {
        let name = name_of(&declaration.base);
        self.local_name(&name.local_name, declaration.base.labels[0].span);
        let (layers, body) = self.meta_layers(declaration, &PROVIDER);
        self.reserved(&layers, &["count", "depends_on", "source", "lifecycle", "locals"]);
        if let Some(expr) = layers.expr("alias")
            && let Some(text) = self.text(Some(expr))
        {
            self.name(&Name { text, span: expr.span() }, "provider configuration alias");
        }
        let for_each = self.base_only(&layers, "for_each").cloned();
        if let (Some(expr), None) = (&for_each, &name.alias) {
            let detail = "A provider's default configuration has exactly one instance.";
            let summary = "Alias required when using \"for_each\"";
            self.error(expr.span(), summary, detail, "Add alias = \"NAME\".");
        }
        let version = layers.expr("version").and_then(|expr| {
            let summary = "Version constraints inside provider configuration blocks are deprecated";
            let detail = "The constraint applies to the provider, not to this configuration of it.";
            self.warn(expr.span(), summary, detail, "Move it to required_providers.");
            self.constraints(expr)
        });
        let mut settings = Diagnostics::new();
        body.content(&FixedSchema::EMPTY, &mut settings);
        let (span, is_empty) = (declaration.base.header, settings.is_empty());
        let block = ProviderBlock { name: name.clone(), span, body, is_empty, for_each, version };
        self.module.providers.insert(name, block);
    }

    /// Warns when a resource or module has the same `for_each` as its provider. Removing a key
    /// would then also remove the provider instance that is needed to destroy the resource.
    pub(super) fn warn_of_shared_for_each(&mut self) {
        let module = &self.module;
        let resources =
            module.resources.values().map(|it| ("resource", &it.repetition, &it.provider));
        let calls = module.calls.values().flat_map(|call| {
            call.providers.iter().map(|it| ("module", &call.repetition, &it.in_parent))
        });
        let text = |expr: &Expr| {
            let file = self.sources.get(expr.span().file)?;
            Some(file.slice(expr.span()).split_whitespace().collect::<String>())
        };
        for (kind, repetition, used) in resources.chain(calls) {
            if let Repetition::ForEach(own) = repetition
                && let Some(shared) =
                    module.providers.get(&used.name).and_then(|it| it.for_each.as_ref())
                && !own.variables().is_empty()
                && text(own) == text(shared)
            {
                let summary = format!("Provider configuration for_each matches {kind}");
                let detail = format!(
                    "Removing a key also removes the instance of {} that must destroy its objects.",
                    used.name
                );
                let hint = format!("Let the {kind}'s for_each be a subset of the provider's.");
                self.problems.push(Diagnostic::warning(summary, detail).at(own.span()).hint(hint));
            }
        }
    }

    pub(super) fn local_name(&mut self, name: &str, span: Span) {
        let is_allowed = |c: char| c.is_alphanumeric() && !c.is_uppercase();
        if !name.split('-').all(|word| !word.is_empty() && word.chars().all(is_allowed)) {
            let detail = format!("{name:?} cannot be the name of a provider.");
            let hint = "Use lower-case letters and digits, with single dashes between them.";
            self.error(span, "Invalid provider local name", detail, hint);
        }
    }

    pub(super) fn provider_ref(&mut self, expr: &Expr) -> Option<ProviderRef> {
        let written = segments(&self.unquote(expr, "references"));
        let (local_name, alias, key) = match written.as_deref() {
            Some([Segment { name, key: None }]) => (name, None, None),
            Some([Segment { name, key: None }, alias]) => {
                (name, Some(alias.name.clone()), alias.key_expr())
            }
            _ => {
                let detail = "A provider's name is required here, perhaps with an alias.";
                let hint = "Write it like aws, aws.west or aws.by_region[each.key].";
                self.error(expr.span(), "Invalid provider configuration reference", detail, hint);
                return None;
            }
        };
        self.local_name(local_name, expr.span());
        let name = ProviderName { local_name: local_name.clone(), alias };
        Some(ProviderRef { name, key, span: expr.span() })
    }

    pub(super) fn required_provider(&mut self, Attribute { name, expr }: &Attribute) {
        self.local_name(name, name.span);
        let mut required = RequiredProvider {
            span: name.span,
            source: ProviderSource::implied(name),
            names_host: false,
            constraints: Constraints::default(),
            configuration_aliases: Vec::new(),
        };
        let Ok(items) = expr.as_map() else {
            required.constraints = self.constraints(expr).unwrap_or_default();
            self.module.required_providers.insert(name.text.clone(), required);
            return;
        };
        for (key, value) in items {
            match self.text(Some(key)).as_deref() {
                Some("source") => {
                    if let Some(written) = self.source(value) {
                        (required.source, required.names_host) = written;
                    }
                }
                Some("version") => required.constraints = self.constraints(value).unwrap_or_default(),
                Some("configuration_aliases") => {
                    let aliases = self.list(Some(value)).iter();
                    required.configuration_aliases =
                        aliases.filter_map(|it| self.configuration_alias(name, it)).collect();
                }
                Some(other) => self.error(
                    key.span(),
                    "Invalid required_providers object",
                    format!("A requirement has no attribute {other:?}."),
                    "Use source, version or configuration_aliases. Settings go in a provider block.",
                ),
                None => {}
            }
        }
        self.module.required_providers.insert(name.text.clone(), required);
    }

    /// Also returns whether the host is written.
    fn source(&mut self, expr: &Expr) -> Option<(ProviderSource, bool)> {
        let text = self.text(Some(expr))?;
        let detail = match text.parse::<ProviderSource>() {
            Ok(source)
                if !["terraform-", "opentofu-"].iter().any(|it| source.name.starts_with(it)) =>
            {
                return Some((source, text.split('/').count() == 3));
            }
            Ok(_) => format!("{text:?} names a repository; a provider's type has no such prefix."),
            Err(error) => format!("{error}."),
        };
        let hint = "Write NAMESPACE/TYPE or HOST/NAMESPACE/TYPE.";
        self.error(expr.span(), "Invalid provider source string", detail, hint);
        None
    }

    fn configuration_alias(&mut self, provider: &Name, expr: &Expr) -> Option<Str> {
        match segments(expr).as_deref() {
            Some([Segment { name, key: None }]) if *name == provider.text => return None,
            Some([Segment { name, key: None }, Segment { name: alias, key: None }])
                if *name == provider.text =>
            {
                return Some(alias.clone());
            }
            _ => {}
        }
        let detail = format!("Only configurations of {provider} can be listed here.");
        let hint = format!("Write {provider}.ALIAS, without quotes.");
        self.error(expr.span(), "Invalid configuration_aliases value", detail, hint);
        None
    }
}
