//! Registering a resource: from its declaration to the outputs that the program gets.

use std::rc::Rc;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_model::{Action, Halted, ResourceMode, ResourceSchema};
use trueup_pulumi_mapping::{Mapping, Package, Properties, Refusal};

use super::declaration::Kind;
use super::submission::Subject;
use super::{Declaration, Desk, Monitor, Resource};
use crate::context::Context;
use crate::{eks, unsupported};

impl Monitor {
    /// A failure is reported, and shows in the resource's needs.
    pub(crate) async fn register(&self, declaration: Declaration, desk: &dyn Desk) -> Rc<Resource> {
        let mut resource = declaration.resource();
        let is_new = self.registry.declare(&declaration.urn);
        let result = match is_new {
            true => Box::pin(self.build(declaration, &mut resource, desk)).await,
            false => Err(self.report(duplicate(&declaration))),
        };
        resource.needs.has_failed |= result.is_err();
        if is_new { self.registry.add(resource) } else { resource.into() }
    }

    async fn build(
        &self,
        declaration: Declaration,
        resource: &mut Resource,
        desk: &dyn Desk,
    ) -> Result<(), Halted> {
        let refuse = |problem: Diagnostic| self.report(problem.at(declaration.span));
        let token = &declaration.urn.token;
        if let Some(option) = declaration.options.unsupported.first() {
            return Err(refuse(unsupported(format!("the resource option {option}"))));
        }
        match (declaration.kind, token.strip_prefix("pulumi:providers:")) {
            (Kind::Component, _) => Ok(()),
            (Kind::Remote, _) if eks::is_built_in(token) => {
                eks::build(self, &declaration, resource, desk).await
            }
            (Kind::Remote, _) => Err(refuse(unsupported(format!("the component {token}")))),
            (Kind::Custom, Some(name)) => {
                let package = Package::named(name).ok_or_else(|| refuse(no_mapping(token)))?;
                resource.id = name.into();
                resource.outputs = declaration.inputs.clone().into();
                self.providers.declare(package, declaration).await.map_err(|it| self.report(it))
            }
            (Kind::Custom, None) => self.manage(&declaration, resource, desk).await,
        }
    }

    async fn manage(
        &self,
        declaration: &Declaration,
        resource: &mut Resource,
        desk: &dyn Desk,
    ) -> Result<(), Halted> {
        let placed = |problems: Diagnostics| {
            self.report(
                problems.into_iter().map(|it| it.at(declaration.span)).collect::<Diagnostics>(),
            )
        };
        let Declaration { urn, version, .. } = declaration;
        let found = self.context.schema(&urn.token, version, ResourceMode::Managed).await;
        let (mapping, schema) = found.map_err(|problem| placed(problem.into()))?;
        let address = urn.address().filter(|_| !resource.needs.has_failed).ok_or(Halted)?;
        if !self.registry.claim(&address) {
            return Err(self.report(duplicate(declaration)));
        }
        self.context
            .spans
            .borrow_mut()
            .extend(declaration.span.map(|span| (address.clone(), span)));
        let subject =
            Subject { monitor: self, declaration, mapping, schema: &schema, address: &address };
        let needs = &mut resource.needs;
        let value = if self.context.selects(&address) {
            let planned = desk.submit(subject.submission(needs).map_err(placed)?).await?;
            needs.is_deleted_first |= planned.action == Action::DeleteThenCreate;
            resource.action = Some(planned.action);
            Some(planned.value)
        } else {
            self.context.recorded_value(&address, &schema.block)
        };
        needs.blocks.insert(address.block());
        needs.instances = [address].into();
        if let Some(value) = value {
            resource.origins = value.marks().origins.clone();
            resource.id = mapping.id(&value);
            resource.outputs = mapping.properties(&value).into();
        }
        keep_secret(resource.outputs.get_mut(), &declaration.options.secret_outputs);
        Ok(())
    }
}

impl Context {
    pub(crate) async fn schema(
        &self,
        token: &str,
        version: &str,
        mode: ResourceMode,
    ) -> Result<(Mapping, Arc<ResourceSchema>), Diagnostic> {
        let mapping = Mapping::find(token, version).ok_or_else(|| no_mapping(token))?;
        let catalog = self.providers.catalog(&mapping.package.source()).await.map_err(|problem| {
            match &*problem.summary {
                "Missing required provider" => problem.hint(format!(
                    "List Pulumi's {} package among the project's dependencies, and run `trueup init`.",
                    mapping.package.name
                )),
                _ => problem,
            }
        })?;
        let schema = catalog.resource(mode, mapping.type_name)?.ok_or_else(|| {
            let detail = format!(
                "{token} is {}, which the installed provider does not have.",
                mapping.type_name
            );
            Diagnostic::error("Invalid resource type", detail).hint("Run `trueup init -upgrade`.")
        })?;
        Ok((mapping, schema))
    }
}

pub(super) fn keep_secret(outputs: &mut Properties, names: &[String]) {
    for (_, output) in outputs.iter_mut().filter(|(name, it)| names.contains(name) && !it.is_null())
    {
        *output = std::mem::take(output).secret();
    }
}

pub(crate) fn refused(owner: &str, Refusal { path, reason, hint }: Refusal) -> Diagnostic {
    Diagnostic::error("Invalid input", format!("For {owner}, {path} {reason}.")).maybe_hint(hint)
}

pub(crate) fn no_mapping(token: &str) -> Diagnostic {
    match Package::name_in(token) {
        "pulumi-nodejs" | "pulumi-python" => unsupported("dynamic providers"),
        "aws" => unsupported(token)
            .hint("No Terraform type is known for it. If it is new, it needs a newer provider and a newer trueup.")
            .maybe_hint(did_you_mean(token, Mapping::tokens())),
        name if Package::named(name).is_some() => unsupported(token),
        name => unsupported(format!("the Pulumi package {name:?}, which {token} belongs to")),
    }
}

fn duplicate(declaration: &Declaration) -> Diagnostic {
    let crate::urn::Urn { token, name, .. } = &declaration.urn;
    Diagnostic::error(
        "Duplicate resource",
        format!("The program has another {token} named {name:?}, or with that alias."),
    )
    .at(declaration.span)
    .hint("Give each resource a name of its own.")
}
