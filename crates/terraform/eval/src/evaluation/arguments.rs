//! Converting a collection for a variable once, however many instances of a module are given it.

use std::cell::RefCell;
use std::collections::HashMap;

use trueup_config::Variable;
use trueup_value::Value;

/// The latest conversion for each variable, by its address, which holds as long as the outline.
#[derive(Default)]
pub(crate) struct Arguments(RefCell<HashMap<*const Variable, (Value, Value)>>);

impl Arguments {
    /// As [`Variable::prepare`].
    pub(crate) fn prepare(
        &self,
        variable: &Variable,
        given: Option<Value>,
    ) -> Result<Value, String> {
        let source = given.as_ref().or(variable.default.as_ref());
        let Some(source) = source.filter(|it| it.children().next().is_some()).cloned() else {
            return variable.prepare(given);
        };
        let (mut latest, key) = (self.0.borrow_mut(), std::ptr::from_ref(variable));
        if let Some((_, prepared)) = latest.get(&key).filter(|(it, _)| it.is_copy_of(&source)) {
            return Ok(prepared.clone());
        }
        variable.prepare(given).inspect(|it| _ = latest.insert(key, (source, it.clone())))
    }
}
