//! Registers a resource, from its declaration to the outputs that the program gets back. A built-in
//! component registers each of its children in the same way.

mod desired;
mod eks;
mod ignored_sets;

use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{Action, Halted, ResourceMode};
use trueup_pulumi_mapping::Package;

use super::declaration::Kind;
use super::{Declaration, Monitor, RegistrationSink, Resource};
use crate::errors::{no_mapping, unsupported};
use desired::ManagedResource;

impl Monitor {
    /// Registers a resource of any kind. A failure is reported, and sets `needs.has_failed` in the
    /// result.
    pub(crate) async fn register(
        &self,
        declaration: Declaration,
        sink: &dyn RegistrationSink,
    ) -> Rc<Resource> {
        let mut resource = declaration.resource();
        let is_new = self.registry.declare(&declaration.urn);
        let result = match is_new {
            true => Box::pin(self.build(declaration, &mut resource, sink)).await,
            false => Err(self.report(duplicate(&declaration))),
        };
        resource.needs.has_failed |= result.is_err();
        if is_new { self.registry.add(resource) } else { resource.into() }
    }

    async fn build(
        &self,
        declaration: Declaration,
        resource: &mut Resource,
        sink: &dyn RegistrationSink,
    ) -> Result<(), Halted> {
        let refuse = |problem: Diagnostic| self.report(problem.at(declaration.span));
        let token = &declaration.urn.token;
        if let Some(option) = declaration.options.unsupported.first() {
            return Err(refuse(unsupported(format!("the resource option {option}"))));
        }
        match (declaration.kind, token.strip_prefix("pulumi:providers:")) {
            (Kind::Component, _) => Ok(()),
            (Kind::RemoteComponent, _) if eks::is_built_in(token) => {
                eks::build(self, &declaration, resource, sink).await
            }
            (Kind::RemoteComponent, _) => {
                Err(refuse(unsupported(format!("the component {token}"))))
            }
            (Kind::Custom, Some(name)) => {
                let package = Package::named(name).ok_or_else(|| refuse(no_mapping(token)))?;
                resource.id = name.into();
                resource.outputs = declaration.inputs.clone().into();
                self.providers.declare(package, declaration).await.map_err(|it| self.report(it))
            }
            (Kind::Custom, None) => self.register_managed(&declaration, resource, sink).await,
        }
    }

    /// Submits a managed resource to the engine. One that is not targeted keeps its recorded value.
    async fn register_managed(
        &self,
        declaration: &Declaration,
        resource: &mut Resource,
        sink: &dyn RegistrationSink,
    ) -> Result<(), Halted> {
        let report_here = |problems: Diagnostics| {
            self.report(Diagnostics::from_iter(
                problems.into_iter().map(|it| it.at(declaration.span)),
            ))
        };
        let Declaration { urn, version, .. } = declaration;
        let found = self.context.schema(&urn.token, version, ResourceMode::Managed).await;
        let (mapping, schema) = found.map_err(|problem| report_here(problem.into()))?;
        let address = urn.address().filter(|_| !resource.needs.has_failed).ok_or(Halted)?;
        if !self.registry.claim(&address) {
            return Err(self.report(duplicate(declaration)));
        }
        self.context
            .spans
            .borrow_mut()
            .extend(declaration.span.map(|span| (address.clone(), span)));
        let managed = ManagedResource {
            monitor: self,
            declaration,
            mapping,
            schema: &schema,
            address: &address,
        };
        let needs = &mut resource.needs;
        let value = if self.context.selects(&address) {
            let planned = sink.submit(managed.registration(needs).map_err(report_here)?).await?;
            needs.is_deleted_first |= planned.action == Action::DeleteThenCreate;
            resource.action = Some(planned.action);
            Some(planned.value)
        } else {
            self.context.prior_value(&address, &schema.block)
        };
        needs.blocks.insert(address.block());
        needs.instances = [address].into();
        if let Some(value) = value {
            resource.origins = value.marks().origins.clone();
            resource.id = mapping.id(&value);
            resource.outputs = mapping.properties(&value).into();
        }
        resource.mark_secret(&declaration.options.secret_outputs);
        Ok(())
    }
}

fn duplicate(declaration: &Declaration) -> Diagnostic {
    let crate::urn::Urn { token, name, .. } = &declaration.urn;
    let detail = format!("The program has another {token} named {name:?}, or with that alias.");
    let problem = Diagnostic::error("Duplicate resource", detail).at(declaration.span);
    problem.hint("Give each resource a name of its own.")
}
