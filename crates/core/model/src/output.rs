use serde::{Deserialize, Serialize};
use trueup_value::{Type, Value};

/// An output of the root module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: Value,
    pub sensitive: bool,
}

impl Output {
    /// Returns the reason why a state file cannot hold this value, if there is one.
    pub fn obstacle(value: &Value) -> Option<String> {
        fn depth(ty: &Type) -> usize {
            ty.parts().map(|part| depth(part) + 1).max().unwrap_or(0)
        }
        fn is_finite(value: &Value) -> bool {
            value.as_number().is_none_or(|it| !it.is_infinite()) && value.children().all(is_finite)
        }
        if depth(&value.ty()) > Value::MAX_DEPTH {
            return Some(format!("it is nested more than {} deep", Value::MAX_DEPTH));
        }
        (!is_finite(value)).then(|| "JSON has no infinity".into())
    }
}
