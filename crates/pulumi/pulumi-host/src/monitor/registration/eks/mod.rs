//! Built-in versions of `eks.Cluster` and `eks.ManagedNodeGroup`, which Pulumi builds in a plugin.
//!
//! Each is a fixed set of AWS resources, which are registered just as a program would register
//! them.

mod access;
mod cluster;
mod kubeconfig;
mod node_group;

use std::cell::RefCell;
use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::Halted;
use trueup_pulumi_mapping::{Properties, Property};

use crate::errors::unsupported;
use crate::monitor::reads::{Lookup, LookupError};
use crate::monitor::{Declaration, Dependencies, Monitor, RegistrationSink, Resource};

const CLUSTER: &str = "eks:index:Cluster";
const NODE_GROUP: &str = "eks:index:ManagedNodeGroup";
const ROLE: &str = "aws:iam/role:Role";

pub(crate) fn is_built_in(token: &str) -> bool {
    [CLUSTER, NODE_GROUP].contains(&token)
}

/// Registers the component's children, and fills in the outputs and dependencies of `resource`.
pub(crate) async fn build(
    monitor: &Monitor,
    declaration: &Declaration,
    resource: &mut Resource,
    sink: &dyn RegistrationSink,
) -> Result<(), Halted> {
    if resource.needs.has_failed {
        return Err(Halted);
    }
    let component =
        BuiltInComponent { monitor, sink, declaration, needs: resource.needs.clone().into() };
    let outputs = match &*declaration.urn.token {
        CLUSTER => component.cluster().await,
        _ => component.managed_node_group().await,
    };
    resource.needs = component.needs.take();
    resource.outputs = outputs?.as_object().cloned().unwrap_or_default().into();
    resource.outputs.get_mut().retain(|_, output| !output.is_null());
    Ok(())
}

struct BuiltInComponent<'a> {
    monitor: &'a Monitor,
    sink: &'a dyn RegistrationSink,
    declaration: &'a Declaration,
    /// What a dependent of the component depends on. Each child is added as it is registered.
    needs: RefCell<Dependencies>,
}

/// An input of a child: its value, and the resources that the value comes from.
#[derive(Clone, Default)]
struct Input {
    value: Property,
    sources: Vec<Rc<Resource>>,
}

impl Input {
    fn of(resource: &Rc<Resource>, output: &str) -> Self {
        Self { value: resource.output(output), sources: vec![resource.clone()] }
    }

    fn is_null(&self) -> bool {
        self.value.is_null()
    }

    fn or(self, other: impl Into<Input>) -> Self {
        if self.is_null() { other.into() } else { self }
    }

    fn with(&self, value: Property) -> Self {
        Self { value, sources: self.sources.clone() }
    }

    fn get(&self, key: &str) -> Self {
        self.with(self.value.get(key).clone())
    }

    /// Builds an object from the entries that are not null. If all of them are null, so is the
    /// result.
    fn object<const N: usize>(entries: [(&str, Input); N]) -> Self {
        let given: Vec<_> = entries.into_iter().filter(|(_, it)| !it.is_null()).collect();
        let sources = given.iter().flat_map(|(_, it)| it.sources.clone()).collect();
        let entries: Properties =
            given.into_iter().map(|(key, it)| (key.into(), it.value)).collect();
        Self {
            value: if entries.is_empty() { Property::Null } else { Property::Object(entries) },
            sources,
        }
    }

    /// Concatenates two arrays, or merges two objects.
    fn merge(&self, other: &Input) -> Self {
        let value = match (self.value.plain(), other.value.plain()) {
            (Property::Null, _) => other.value.clone(),
            (_, Property::Null) => self.value.clone(),
            (Property::Array(a), Property::Array(b)) => Property::Array([&a[..], b].concat()),
            (Property::Object(a), Property::Object(b)) => {
                Property::Object(a.clone().into_iter().chain(b.clone()).collect())
            }
            (Property::Unknown, _) | (_, Property::Unknown) => Property::Unknown,
            // The types do not match. Pass both on, so that converting to the schema reports the
            // error.
            _ => Property::Array(vec![self.value.clone(), other.value.clone()]),
        };
        let is_secret = self.value.has_secret() || other.value.has_secret();
        Self {
            value: if is_secret { value.secret() } else { value },
            sources: [&self.sources[..], &other.sources].concat(),
        }
    }
}

impl From<Property> for Input {
    fn from(value: Property) -> Self {
        Self { value, sources: Vec::new() }
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Property::from(text).into()
    }
}

impl BuiltInComponent<'_> {
    fn input(&self, key: &str) -> Input {
        let sources = self.declaration.sources.get(key).cloned().unwrap_or_default();
        Input { value: self.declaration.input(key).clone(), sources }
    }

    fn is_enabled(&self, key: &str) -> bool {
        *self.declaration.input(key).plain() == Property::Bool(true)
    }

    /// Fails if an input outside `supported` is set. An input that is `false` counts as not set.
    fn reject_inputs_except(&self, supported: &[&str]) -> Result<(), Halted> {
        let Declaration { inputs, urn, span, .. } = self.declaration;
        let is_set = |it: &Property| !matches!(it.plain(), Property::Null | Property::Bool(false));
        let refused = inputs.iter().filter(|(key, it)| is_set(it) && !supported.contains(&&***key));
        let problem = |key| unsupported(format!("the input {key} of {}", urn.token)).at(*span);
        self.check(refused.map(|(key, _)| problem(key)).collect())
    }

    fn check(&self, problems: Diagnostics) -> Result<(), Halted> {
        if problems.is_empty() { Ok(()) } else { Err(self.monitor.report(problems)) }
    }

    fn invalid(&self, at: &str, reason: impl std::fmt::Display) -> Diagnostic {
        let urn = &self.declaration.urn;
        let detail = format!("For the {} {:?}, {at} {reason}.", urn.token, urn.name);
        Diagnostic::error("Invalid input", detail).at(self.declaration.span)
    }

    fn child<const N: usize>(
        &self,
        token: &str,
        suffix: &str,
        inputs: [(&str, Input); N],
    ) -> Declaration {
        let mut child =
            self.declaration.child(token, &format!("{}{suffix}", self.declaration.urn.name));
        set_inputs(&mut child, inputs);
        child
    }

    async fn register(&self, child: Declaration) -> Result<Rc<Resource>, Halted> {
        let child = self.monitor.register(child, self.sink).await;
        self.needs.borrow_mut().add(&child.needs);
        if child.needs.has_failed { Err(Halted) } else { Ok(child) }
    }

    async fn look_up(&self, token: &str, arguments: Property) -> Result<Property, Halted> {
        let (provider, span) = (self.declaration.provider.as_ref(), self.declaration.span);
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        match self.monitor.look_up(Lookup { token, version: "", arguments, provider, span }).await {
            Ok(result) if result.is_empty() => Ok(Property::Unknown),
            Ok(result) => Ok(Property::Object(result)),
            Err(LookupError::FromProvider(problems) | LookupError::Fatal(problems)) => {
                Err(self.monitor.report(problems))
            }
        }
    }

    fn reference(&self, resource: &Resource) -> Property {
        Property::Reference {
            urn: self.monitor.context.stack.urn(&resource.urn),
            id: resource.id.clone().into(),
        }
    }

    fn referenced(&self, property: &Property) -> Option<Rc<Resource>> {
        let Property::Reference { urn, .. } = property.plain() else { return None };
        self.monitor.registry.find(urn)
    }
}

fn set_inputs<const N: usize>(child: &mut Declaration, inputs: [(&str, Input); N]) {
    for (key, Input { value, sources }) in inputs {
        child.inputs.insert(key.into(), value);
        child.sources.insert(key.into(), sources);
    }
}
