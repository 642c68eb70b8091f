//! The provider that needs no plugin: `terraform.io/builtin/terraform`.
//!
//! It has `terraform_data`, `terraform_remote_state` and three functions. [`WithBuiltin`] adds it
//! to other providers. This crate does not know how state is stored: a [`StateReader`] does.

mod catalog;
mod data;
mod functions;
mod literal;
mod provider;
mod remote_state;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::{Catalog, Provider, ProviderAddress, ProviderSource, Providers};
use trueup_value::{Type, Value};

use provider::Builtin;
pub use remote_state::{StateLocation, StateReader};

/// The built-in provider, and `others` for every other source.
pub struct WithBuiltin {
    others: Rc<dyn Providers>,
    builtin: Rc<Builtin>,
}

impl WithBuiltin {
    pub fn new(others: Rc<dyn Providers>, states: Rc<dyn StateReader>) -> Self {
        Self { others, builtin: Rc::new(Builtin::new(states)) }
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

/// An attribute of an object, or null if it has none of that name.
fn field(object: &Value, name: &str) -> Value {
    object.get(name).unwrap_or_else(|| Value::null(Type::Dynamic))
}
