//! Evaluation errors and their messages. An error is recorded as plain data, and its message is
//! built only if no `try`, `can` or conditional drops it.

use trueup_diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use trueup_value::{Str, Type, Value, ValueError};

use super::Failure;
use crate::Expr;

pub(super) struct EvalError {
    pub span: Span,
    pub cause: Cause,
    /// Whether every value in the error must be treated as secret, even if it has no mark.
    pub hides_values: bool,
    /// The innermost expression that failed. `bound` holds the loop variables that were in scope.
    pub within: Option<Expr>,
    pub bound: Vec<(Str, Value)>,
}

pub(super) enum Cause {
    Reference(Failure),
    Call(Failure),
    /// A syntax error in the template inside a JSON string, or in the type given to `convert`.
    Syntax(Diagnostics),
    NoVariables,
    NoFunctions,
    WrongType(Usage, Value),
    NoAttribute(Value, Str),
    NoElement(Value, Value),
    NotIndexable(Value),
    NotIterable(Value),
    NotExpandable(Value),
    SplatOfNull,
    UndefinedArithmetic,
    InconsistentBranches(Value, Value),
    BranchConversion(ValueError),
    AmbiguousKey,
    DuplicateKey(Value),
    DuplicateProperty(Value),
    NothingSucceeded(Vec<EvalError>),
    CanArity,
    ConvertArity,
    NotConvertible(ValueError),
}

impl Cause {
    pub(super) fn is_fatal(&self) -> bool {
        matches!(self, Self::Reference(failure) | Self::Call(failure) if failure.is_fatal)
    }
}

/// The purpose for which an expression needs a primitive value. It determines the required type and
/// the error message.
#[derive(Clone, Copy)]
pub(super) enum Usage {
    Arithmetic,
    Logic,
    Condition,
    Text,
    /// The key of an item in an object constructor or a `for` expression.
    Key,
    /// The index into a list or tuple.
    ListIndex,
    /// The index into a map or object.
    MapKey,
}

impl Usage {
    pub(super) fn ty(self) -> Type {
        match self {
            Self::Arithmetic | Self::ListIndex => Type::Number,
            Self::Logic | Self::Condition => Type::Bool,
            Self::Text | Self::Key | Self::MapKey => Type::String,
        }
    }
}

const NULL_HINT: &str = "Test for null first, or give a fallback with try or coalesce.";

fn error(summary: &str, detail: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary, detail).hint(hint)
}

impl EvalError {
    pub(super) fn render(self) -> Diagnostics {
        let messages = MessageBuilder { hides_values: self.hides_values };
        let mut diagnostic = match self.cause {
            Cause::Syntax(problems) => return problems,
            Cause::Reference(failure) => failure.into_diagnostic(),
            Cause::Call(failure) => messages.failed_call(failure),
            Cause::NoVariables => error(
                "Variables not allowed",
                "A fixed value is required here, so it cannot refer to anything.",
                "Write the value out. If this is meant as text, put it in double quotes.",
            ),
            Cause::NoFunctions => error(
                "Function calls not allowed",
                "A fixed value is required here, so it cannot call a function.",
                "Write the value out.",
            ),
            Cause::WrongType(usage, value) => wrong_type(usage, &value),
            Cause::NoAttribute(value, name) => messages.no_attribute(&value, &name),
            Cause::NoElement(collection, key) => messages.no_element(&collection, &key),
            Cause::NotIndexable(value) => not_indexable(&value),
            Cause::NotIterable(value) => not_iterable(&value),
            Cause::NotExpandable(value) => error(
                "Invalid expanding argument value",
                format!("\"...\" spreads a list, set or tuple, but this is {}.", kind_of(&value)),
                "Remove the \"...\", or pass a list.",
            ),
            Cause::SplatOfNull => {
                error("Splat of null value", "This list, set or tuple is null.", NULL_HINT)
            }
            Cause::UndefinedArithmetic => error(
                "Operation failed",
                "The result is undefined, as it is for zero divided by zero.",
                "Test the operands first, with a conditional.",
            ),
            Cause::InconsistentBranches(then, otherwise) => {
                messages.inconsistent(&then, &otherwise)
            }
            Cause::BranchConversion(reason) => messages.branch_conversion(reason),
            Cause::AmbiguousKey => error(
                "Ambiguous attribute key",
                "This key could be a reference, or a name with dots in it.",
                "Put a reference in parentheses, and a name in double quotes.",
            ),
            Cause::DuplicateKey(key) => error(
                "Duplicate object key",
                format!("Two elements yield the same key, {}.", messages.quote(&key)),
                "Make the keys unique, or write \"...\" after the value to group by key.",
            ),
            Cause::DuplicateProperty(key) => error(
                "Duplicate object attribute",
                format!("This object already has the property {}.", messages.quote(&key)),
                "Remove one of the two.",
            ),
            Cause::NothingSucceeded(failures) => nothing_succeeded(failures),
            Cause::CanArity => error(
                "Wrong number of function arguments",
                "The function can takes exactly one argument.",
                "Write can(expression).",
            ),
            Cause::ConvertArity => error(
                "Wrong number of function arguments",
                "The function convert takes a value and a type.",
                "Write it like convert(value, list(string)).",
            ),
            Cause::NotConvertible(reason) => {
                // The reason may quote a key of the value.
                let reason = match self.hides_values {
                    true => "it does not fit the type".into(),
                    false => reason.to_string(),
                };
                let detail = format!("Invalid value for \"value\" parameter of convert: {reason}.");
                error("Invalid function argument", detail, "Change the value or the type.")
            }
        };
        diagnostic.span.get_or_insert(self.span);
        diagnostic.into()
    }
}

/// Builds the messages that quote values or keys, leaving out any that are secret.
struct MessageBuilder {
    hides_values: bool,
}

impl MessageBuilder {
    fn shows(&self, value: &Value) -> bool {
        !self.hides_values && !value.marks().is_secret()
    }

    fn quote(&self, value: &Value) -> String {
        if self.shows(value) { format!("{value:?}") } else { "(sensitive value)".into() }
    }

    fn failed_call(&self, failure: Failure) -> Diagnostic {
        let diagnostic = failure.into_diagnostic();
        if !self.hides_values {
            return diagnostic;
        }
        let detail = "The reason is not shown, because this runs over a sensitive collection.";
        error(
            &diagnostic.summary,
            detail,
            "To see it, try the call on a value that is not sensitive.",
        )
    }

    fn suggestion(&self, container: &Value, name: &str) -> Option<String> {
        match (container.as_entries(), container.ty()) {
            _ if !self.shows(container) => None,
            (Some(entries), _) => did_you_mean(name, entries.keys()),
            (None, Type::Object(object)) => did_you_mean(name, object.attributes.keys()),
            _ => None,
        }
    }

    fn no_attribute(&self, value: &Value, name: &str) -> Diagnostic {
        const SUMMARY: &str = "Unsupported attribute";
        let no_attributes = || format!("This is {}, which has no attributes.", kind_of(value));
        let fallback = "If it may be absent, give a fallback with try or lookup.";
        let problem = match value.ty() {
            _ if value.is_null() => {
                let detail = format!("This value is null, so it has no attribute {name:?}.");
                error("Attempt to get attribute from null value", detail, NULL_HINT)
            }
            Type::Object(_) => {
                error(SUMMARY, format!("This object has no attribute named {name:?}."), fallback)
            }
            Type::Map(_) => {
                error("Missing map element", format!("This map has no key {name:?}."), fallback)
            }
            Type::List(_) | Type::Tuple(_) => {
                let hint = format!("Write [0].{name} for one element, or [*].{name} for all.");
                error(SUMMARY, no_attributes(), hint)
            }
            Type::Set(_) => {
                error(SUMMARY, no_attributes(), format!("Write [*].{name} for all elements."))
            }
            _ => error(SUMMARY, no_attributes(), format!("Remove \".{name}\".")),
        };
        problem.maybe_hint(self.suggestion(value, name))
    }

    fn no_element(&self, collection: &Value, key: &Value) -> Diagnostic {
        let mut detail =
            format!("There is no element {} in {}", self.quote(key), kind_of(collection));
        match collection.known_length().filter(|_| self.shows(collection)) {
            Some(0) => detail.push_str(" that is empty."),
            Some(length) => detail.push_str(&format!(" of length {length}.")),
            None => detail.push('.'),
        }
        let hint = match key.as_number() {
            Some(_) => {
                "Indexes are whole numbers from 0. If it may be absent, give a fallback with try."
            }
            None => "If it may be absent, give a fallback with try or lookup.",
        };
        let name = key.as_str().filter(|_| self.shows(key));
        error("Invalid index", detail, hint)
            .maybe_hint(name.and_then(|name| self.suggestion(collection, name)))
    }

    fn inconsistent(&self, then: &Value, otherwise: &Value) -> Diagnostic {
        let shows_names =
            !self.hides_values && ![then, otherwise].iter().any(|v| v.deep_marks().is_secret());
        inconsistent(format!(
            "The true and false results have no common type: {}.",
            difference(&then.ty(), &otherwise.ty(), shows_names)
        ))
    }

    fn branch_conversion(&self, reason: ValueError) -> Diagnostic {
        let reason = if self.hides_values { reason.message } else { reason.to_string() };
        inconsistent(format!("This result does not convert to the type that both share: {reason}."))
    }
}

fn inconsistent(detail: String) -> Diagnostic {
    let hint = "Give both results the same type, or use null for one of them.";
    error("Inconsistent conditional result types", detail, hint)
}

/// Describes the first place where two types differ.
fn difference(a: &Type, b: &Type, shows_names: bool) -> String {
    let clashes = |a: &Type, b: &Type| Type::unify(&[a.clone(), b.clone()]).is_none();
    let inner = match (a, b) {
        (Type::Object(x), Type::Object(y)) if shows_names => {
            x.attributes.keys().chain(y.attributes.keys()).find_map(|name| {
                match (a.attribute(name), b.attribute(name)) {
                    (Some(a), Some(b)) => clashes(a, b)
                        .then(|| format!("in attribute {name:?}, {}", difference(a, b, true))),
                    _ => Some(format!("only one has the attribute {name:?}")),
                }
            })
        }
        (Type::Tuple(x), Type::Tuple(y)) if x.len() != y.len() => {
            Some(format!("they are tuples of {} and {} elements, of mixed types", x.len(), y.len()))
        }
        (Type::Tuple(x), Type::Tuple(y)) => {
            let place = x.iter().zip(y.iter()).position(|(a, b)| clashes(a, b));
            place.map(|at| format!("in element {at}, {}", difference(&x[at], &y[at], shows_names)))
        }
        _ => None,
    };
    inner.unwrap_or_else(|| format!("one is {} and the other {}", a_or_an(a), a_or_an(b)))
}

fn a_or_an(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "of any type".into(),
        Type::Object(_) => "an object".into(),
        _ => format!("a {ty}"),
    }
}

fn kind_of(value: &Value) -> String {
    if value.is_null() { "null".into() } else { a_or_an(&value.ty()) }
}

fn wrong_type(usage: Usage, value: &Value) -> Diagnostic {
    let (summary, hint) = match usage {
        Usage::Arithmetic => ("Invalid operand", "To join strings, write \"${a}${b}\"."),
        Usage::Logic => ("Invalid operand", "Compare the value with something, as in x != \"\"."),
        Usage::Condition => {
            ("Invalid condition", "Compare the value with something, as in x != \"\".")
        }
        Usage::Text => {
            ("Invalid template interpolation value", "Make it text with jsonencode or join.")
        }
        Usage::Key => ("Invalid object key", "Use a name or an id of the value as the key."),
        Usage::ListIndex => {
            ("Invalid index", "The elements of a list or tuple are numbered from 0.")
        }
        Usage::MapKey => ("Invalid index", "The elements of a map or object are found by name."),
    };
    let detail = format!("A {} is required here, but this is {}.", usage.ty(), kind_of(value));
    error(summary, detail, if value.is_null() { NULL_HINT } else { hint })
}

fn not_indexable(value: &Value) -> Diagnostic {
    match value.ty() {
        _ if value.is_null() => error(
            "Attempt to index null value",
            "This value is null, so it has no elements.",
            NULL_HINT,
        ),
        Type::Set(_) => error(
            "Invalid index",
            "The elements of a set have no order and no keys.",
            "Convert it with tolist, or take its only element with one.",
        ),
        _ => error(
            "Invalid index",
            format!("This is {}, which has no elements.", kind_of(value)),
            "Remove the index.",
        ),
    }
}

fn not_iterable(value: &Value) -> Diagnostic {
    let detail = format!("A for needs a collection, but this is {}.", kind_of(value));
    match value.is_null() {
        true => error("Iteration over null value", detail, NULL_HINT),
        false => {
            error("Iteration over non-iterable value", detail, "Put a lone value in brackets.")
        }
    }
}

fn nothing_succeeded(failures: Vec<EvalError>) -> Diagnostic {
    let reasons =
        failures.into_iter().flat_map(EvalError::render).collect::<Diagnostics>().deduplicated();
    let lines: String = reasons.iter().map(|reason| format!("\n- {reason}")).collect();
    let detail = format!("No argument of try could be evaluated.{lines}");
    error(
        "Error in function call",
        detail,
        "End the call with a value that cannot fail, such as null.",
    )
}
