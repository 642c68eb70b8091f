//! The built-in functions of the Terraform language, with the same results as OpenTofu's.
//!
//! [`lookup`] finds a [`Function`], which is called with values and a [`Context`]. Each family of
//! functions has a module that lists their signatures. The `invoke` module does what all calls have
//! in common: it checks and converts the arguments, and handles unknowns and marks.
//!
//! `try`, `can` and `convert` take expressions, so the evaluator implements them. This crate does
//! not know about modules, resources or providers.

mod call;
mod collections;
mod context;
mod conversions;
mod crypto;
mod encodings;
mod files;
mod format;
mod invoke;
mod networks;
mod numbers;
mod patterns;
mod signature;
mod strings;
mod templates;
mod time;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use context::{Context, Phase};
pub use signature::Function;
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_hcl::Failure;
use trueup_value::Value;

static FUNCTIONS: LazyLock<BTreeMap<&str, Function>> = LazyLock::new(|| {
    let families = [
        collections::functions,
        conversions::functions,
        crypto::functions,
        encodings::functions,
        files::functions,
        format::functions,
        networks::functions,
        numbers::functions,
        patterns::functions,
        strings::functions,
        templates::functions,
        time::functions,
    ];
    families.iter().flat_map(|family| family()).map(|function| (function.name, function)).collect()
});

/// The function called `name`, or `core::name`.
pub fn lookup(name: &str) -> Option<&'static Function> {
    FUNCTIONS.get(name.strip_prefix("core::").unwrap_or(name))
}

/// The name of every function, in order and without `core::`.
pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().copied()
}

/// Whether the function exists and its result depends only on its arguments, so that it can be
/// cached for the rest of the run.
pub fn is_pure(name: &str) -> bool {
    lookup(name).is_some_and(|function| !function.is_impure && !function.reads_files)
}

/// Whether the function returns a different result on each call, as `uuid` does.
pub fn varies_by_call(name: &str) -> bool {
    lookup(name).is_some_and(|function| function.is_impure)
}

/// Calls a function by name. This is what an implementation of `Scope::call` needs.
pub fn call(name: &str, arguments: Vec<Value>, context: &Context) -> Result<Value, Failure> {
    lookup(name).ok_or_else(|| no_such_function(name))?.call(arguments, context)
}

fn no_such_function(name: &str) -> Failure {
    let name = name.to_owned();
    Failure::lazy(move || {
        let hint = match name.as_str() {
            "list" => Some("Write tolist([...]) instead.".into()),
            "map" => Some("Write tomap({...}) instead.".into()),
            _ => did_you_mean(
                name.trim_start_matches("core::"),
                names().chain(["try", "can", "convert"]),
            ),
        };
        let detail = format!("There is no function named {name:?}.");
        Diagnostic::error("Call to unknown function", detail).maybe_hint(hint)
    })
}
