//! Evaluates the `encryption` block, starting from its targets and following their references to
//! methods and key providers. Expressions may use the root module's variables and local values.

use std::collections::HashMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span, did_you_mean};
use trueup_hcl::{Content, Expr, Failure, FixedSchema, Scope, Traversal, decode_source};
use trueup_value::{Marks, Type, Value};

use super::{KeyProvider, Method, Settings, Target};
use crate::encryption_block::{Component, EncryptionBlock, Purpose, TargetBlock};
use crate::static_scope::{StaticInputs, StaticScope};
use crate::{Module, RootValues, files};

const VARIABLE: &str = "TF_ENCRYPTION";
const AES_GCM: FixedSchema = FixedSchema { required: &[], optional: &["keys", "aad"], blocks: &[] };

pub(super) type Evaluated<T> = Result<T, Diagnostic>;

pub(super) struct Evaluator<'a> {
    block: &'a EncryptionBlock,
    scope: StaticScope<'a>,
    /// The key providers evaluated so far, by address. An entry is `None` while it is being
    /// evaluated, which is how a cycle is detected.
    key_providers: HashMap<String, Option<Evaluated<Arc<KeyProvider>>>>,
    pub passphrases: Vec<String>,
}

impl Settings {
    /// Evaluates the root module's `encryption` block together with `environment`, the text of
    /// `TF_ENCRYPTION`. This derives no key and calls no service.
    pub fn evaluate(
        root: &Module,
        environment: &str,
        (values, workspace): (&RootValues, &str),
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Option<Self> {
        let mut block = root.encryption.clone();
        let mut found = merge_environment(&mut block, environment, sources);
        // A type that only OpenTofu has is refused later, and only if a file needs it.
        let wrong_types = block.components.values().filter_map(check_type);
        found.extend(wrong_types.filter(|it| !it.is_unsupported()));
        let inputs = StaticInputs::new(values, workspace, ".".as_ref(), sources);
        let mut evaluator = Evaluator {
            block: &block,
            scope: StaticScope::root(root, &inputs),
            key_providers: HashMap::new(),
            passphrases: Vec::new(),
        };
        let mut settings = Self::default();
        let is_readable = !found.has_errors();
        for (purpose, written) in block.targets.iter().filter(|_| is_readable) {
            let Some(target) = found.keep(evaluator.target(written)) else { continue };
            match purpose {
                Purpose::State => settings.state = Some(target),
                Purpose::Plan => settings.plan = Some(target),
                Purpose::RemoteDefault => settings.remote_default = Some(target),
                Purpose::Remote(name) => _ = settings.remotes.insert(name.clone(), target),
            }
        }
        settings.passphrases = evaluator.passphrases;
        settings.passphrases.iter().for_each(|text| sources.conceal_text(text));
        let is_valid = !found.has_errors();
        problems.extend(found);
        is_valid.then_some(settings)
    }
}

fn merge_environment(block: &mut EncryptionBlock, text: &str, sources: &Sources) -> Diagnostics {
    let mut problems = Diagnostics::new();
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return problems;
    }
    let Some(source) = problems.keep(decode_source(sources, VARIABLE, text.as_bytes())) else {
        return problems;
    };
    sources.conceal_file(source.id);
    let body = files::parse(&source, text.trim_start().starts_with('{'), &mut problems);
    let Some(error) = problems.first() else {
        block.merge(&body, &mut problems);
        return problems;
    };
    // Replace the parser's message, which quotes what it found and so may reveal part of a
    // passphrase.
    let column = error.span.map_or(1, |span| source.position(span.start).column);
    let detail = format!("{VARIABLE} cannot be read at column {column} of this line.");
    Diagnostic::error(&error.summary, detail)
        .at(error.span)
        .hint("It holds the inside of an encryption block, as HCL or JSON.")
        .into()
}

fn check_type(Component { block, .. }: &Component) -> Option<Diagnostic> {
    let (what, supported, others): (_, _, &[&str]) = match block.kind.as_str() {
        "method" => ("encryption method", ["aes_gcm", "unencrypted"], &["external"]),
        _ => {
            let others = &["azure_vault", "external", "gcp_kms", "openbao"];
            ("key provider", ["pbkdf2", "aws_kms"], others)
        }
    };
    let problem = match block.labels[0].as_str() {
        kind if supported.contains(&kind) => return None,
        kind if others.contains(&kind) => Diagnostic::unsupported(format!("the {kind:?} {what}")),
        kind => {
            Diagnostic::error(format!("Unknown {what}"), format!("There is no {kind:?} {what}."))
                .hint(format!("Use {}.", supported.join(" or ")))
                .maybe_hint(did_you_mean(kind, supported))
        }
    };
    Some(problem.at(block.header))
}

impl<'a> Evaluator<'a> {
    fn target(&mut self, written: &TargetBlock) -> Evaluated<Target> {
        let mut methods = Vec::new();
        for step in std::iter::successors(Some(written), |it| it.fallback.as_deref()) {
            let (address, component) = self.method_of(step)?;
            methods.push(match component.block.labels[0].as_str() {
                "unencrypted" if written.enforced => {
                    let detail = format!("{address} cannot be used where enforced is true.");
                    return Err(Diagnostic::error("Unencrypted method is forbidden", detail)
                        .at(step.span)
                        .hint("Remove the method, or leave out enforced while you migrate."));
                }
                "unencrypted" => {
                    content(component, &FixedSchema::EMPTY).map(|_| Method::Unencrypted)
                }
                _ => self.aes_gcm(address, component),
            });
        }
        Ok(Target { span: written.span, methods })
    }

    fn method_of(&self, target: &TargetBlock) -> Evaluated<(String, &'a Component)> {
        let reference = target.method.as_ref().and_then(|expr| expr.as_traversal().ok());
        let span = target.method.as_ref().map_or(target.span, Expr::span);
        let address = reference.and_then(|it| address(&it, "method")).ok_or_else(|| {
            Diagnostic::error("No encryption method", "This block must name a method.")
                .at(span)
                .hint(format!("Write method = method.aes_gcm.NAME, here or in {VARIABLE}."))
        })?;
        let component = self.component(&address, "encryption method", span)?;
        Ok((address, component))
    }

    fn component(&self, address: &str, what: &str, span: Span) -> Evaluated<&'a Component> {
        self.block.components.get(address).ok_or_else(|| {
            let detail = format!("No block declares {address}.");
            Diagnostic::error(format!("Reference to undeclared {what}"), detail)
                .at(span)
                .hint(format!("Declare it in the encryption block, or in {VARIABLE}."))
                .maybe_hint(did_you_mean(address, self.block.components.keys()))
        })
    }

    fn aes_gcm(&mut self, address: String, component: &Component) -> Evaluated<Method> {
        check_type(component).map_or(Ok(()), Err)?;
        let content = content(component, &AES_GCM)?;
        let keys =
            self.key_provider_in(&content, "keys")?.ok_or_else(|| missing(component, "keys"))?;
        if ![16, 24, 32].contains(&keys.key_length()) {
            let detail = format!(
                "{address} takes a key of 16, 24 or 32 bytes, and {} gives {}.",
                keys.address,
                keys.key_length()
            );
            let problem =
                Diagnostic::error("Invalid key length", detail).at(component.block.header);
            return Err(problem.hint("Change the key provider's key_length."));
        }
        let aad = self.argument(&content, "aad", &Type::list(Type::Number))?;
        let byte = |item: &Value| u8::try_from(item.as_number()?.to_i64()?).ok();
        let aad = aad.iter().flat_map(Value::children).map(byte).collect::<Option<_>>();
        let aad = aad.ok_or_else(|| invalid(&content, "aad", "must hold numbers from 0 to 255"))?;
        Ok(Method::AesGcm { address, keys, aad })
    }

    /// Evaluates the key provider that the argument `name` refers to.
    pub(super) fn key_provider_in(
        &mut self,
        content: &Content,
        name: &str,
    ) -> Evaluated<Option<Arc<KeyProvider>>> {
        let Some(value) = self.argument(content, name, &Type::Dynamic)? else { return Ok(None) };
        let span = content.attribute(name).expect("it has a value").expr.span();
        let Some(address) = value.as_str().filter(|it| it.starts_with("key_provider.")) else {
            let problem = invalid(content, name, "must refer to a key provider");
            return Err(problem.hint(format!("Write {name} = key_provider.TYPE.NAME.")));
        };
        let component = self.component(address, "key provider", span)?;
        check_type(component).map_or(Ok(()), Err)?;
        let found = match self.key_providers.get(address) {
            Some(Some(known)) => known.clone(),
            Some(None) => {
                let detail = format!("{address} is chained to itself.");
                let problem = Diagnostic::error("Circular reference", detail).at(span);
                return Err(problem.hint("Give one key provider of the circle a passphrase."));
            }
            None => {
                self.key_providers.insert(address.into(), None);
                let found = self.key_provider(address, component).map(Arc::new);
                self.key_providers.insert(address.into(), Some(found.clone()));
                found
            }
        };
        found.map(Some)
    }

    /// Evaluates the argument `name` and removes its marks. Returns `None` if it is unset or null.
    pub(super) fn argument(
        &self,
        content: &Content,
        name: &str,
        ty: &Type,
    ) -> Evaluated<Option<Value>> {
        let Some(attribute) = content.attribute(name) else { return Ok(None) };
        let expr = &attribute.expr;
        let value = expr.evaluate(self).map_err(|found| redacted(&found[0], name, expr))?;
        let value = value.unmarked_deep().convert(ty).ok().filter(Value::is_wholly_known);
        let value = value.ok_or_else(|| {
            let wanted = if *ty == Type::Dynamic { "value".into() } else { ty.to_string() };
            invalid(content, name, &format!("must be a {wanted} that is known before planning"))
        })?;
        Ok(Some(value).filter(|it| !it.is_null()))
    }
}

/// A reference to a key provider evaluates to its address as a string, which is also how JSON
/// syntax may refer to one. Every other value is marked sensitive, so that no function quotes it in
/// an error.
impl Scope for Evaluator<'_> {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        if reference.root.as_str() != "key_provider" {
            let (value, steps) = self.scope.resolve(reference)?;
            return Ok((value.with_marks(&Marks::sensitive()), steps));
        }
        let unsupported_type =
            || Diagnostic::unsupported("references other than to a whole key provider");
        let address = address(reference, "key_provider");
        Ok((Value::string(address.ok_or_else(|| Failure::from(unsupported_type()).fatal())?), 2))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.scope.call(name, arguments)
    }
}

/// Hides the details of an error if they could reveal a passphrase. A passphrase written without
/// quotes is read as a reference, and a function may quote its literal arguments.
fn redacted(problem: &Diagnostic, name: &str, expr: &Expr) -> Diagnostic {
    let is_named = |it: &&Traversal| matches!(it.root.as_str(), "var" | "local" | "key_provider");
    let is_harmless = expr.functions().is_empty() && expr.variables().iter().all(is_named);
    if is_harmless || problem.summary == "No value for required variable" {
        return problem.clone().hiding_source();
    }
    let detail =
        format!("{name} cannot be evaluated. The reason is left out, as it may be secret.");
    Diagnostic::error(&problem.summary, detail)
        .at(problem.span)
        .hiding_source()
        .hint("Use quoted text, variables, local values and built-in functions.")
}

fn address(reference: &Traversal, root: &str) -> Option<String> {
    let address = format!("{root}.{}.{}", reference.attribute(0)?, reference.attribute(1)?);
    (reference.root.as_str() == root && reference.steps.len() == 2).then_some(address)
}

/// Decodes the body of a key provider or method. The schema must not have required arguments,
/// because each override would then have to repeat them.
pub(super) fn content(component: &Component, schema: &FixedSchema) -> Evaluated<Content> {
    let mut problems = Diagnostics::new();
    let content = component.block.body.content(schema, &mut problems);
    problems.into_iter().next().map_or(Ok(content), |problem| Err(problem.hiding_source()))
}

pub(super) fn missing(component: &Component, name: &str) -> Diagnostic {
    Diagnostic::error("Missing required argument", format!("This block needs {name}."))
        .at(component.block.header)
        .hint(format!("Set it here, or in {VARIABLE}."))
}

pub(super) fn invalid(content: &Content, name: &str, rule: &str) -> Diagnostic {
    Diagnostic::error("Invalid encryption setting", format!("{name} {rule}."))
        .at(content.attribute(name).map(|attribute| attribute.expr.span()))
        .hiding_source()
}
