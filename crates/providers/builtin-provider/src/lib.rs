//! The built-in provider `terraform.io/builtin/terraform`, which runs without a plugin.
//!
//! It has the resource `terraform_data`, the data source `terraform_remote_state` and three
//! functions. [`WithBuiltin`] adds it to a set of other providers. This crate must not know how
//! state is stored, so the caller supplies a [`StateReader`].

mod catalog;
mod data_store;
mod functions;
mod literal;
mod provider;
mod remote_state;
mod terraform_data;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::{Catalog, Provider, ProviderAddress, ProviderSource, Providers};
use trueup_value::{Type, Value};

pub use data_store::holds_store;
use provider::BuiltinProvider;
pub use remote_state::{StateLocation, StateReader};

/// Serves the built-in provider itself, and passes every other source on to `others`.
pub struct WithBuiltin {
    others: Rc<dyn Providers>,
    builtin: Rc<BuiltinProvider>,
}

impl WithBuiltin {
    pub fn new(others: Rc<dyn Providers>, states: Rc<dyn StateReader>) -> Self {
        Self { others, builtin: Rc::new(BuiltinProvider::new(states)) }
    }

    /// Gives `terraform_data` the `store` block of Terraform 1.16. Without this call its objects
    /// have exactly OpenTofu's attributes. Call it before any schema is read.
    pub fn enable_store(&self) {
        self.builtin.enable_store();
    }

    fn builtin(&self, source: &ProviderSource) -> Result<Rc<dyn Provider>, Diagnostic> {
        if &*source.name == "terraform" {
            return Ok(self.builtin.clone());
        }
        let detail = format!("There is no built-in provider named {:?}.", source.name);
        Err(Diagnostic::error("Invalid dependency on built-in provider", detail)
            .hint("The only one is terraform.io/builtin/terraform."))
    }
}

#[async_trait(?Send)]
impl Providers for WithBuiltin {
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        match source.is_builtin() {
            true => Ok(self.builtin(source)?.catalog()),
            false => self.others.catalog(source).await,
        }
    }

    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        match address.source.is_builtin() {
            true => self.builtin(&address.source),
            false => self.others.open(address).await,
        }
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        self.others.spelling(source)
    }
}

/// Returns an attribute of an object, or null if the object has no such attribute.
fn field(object: &Value, name: &str) -> Value {
    object.get(name).unwrap_or_else(|| Value::null(Type::Dynamic))
}
