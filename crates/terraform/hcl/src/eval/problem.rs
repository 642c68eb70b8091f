//! What can go wrong in evaluation. A fault is plain data, and is put into words only if no `try`,
//! `can` or conditional drops it.

use trueup_diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use trueup_value::{Str, Type, Value, ValueError};

use super::Failure;
use crate::Expr;

pub(super) struct Problem {
    pub span: Span,
    pub fault: Fault,
    /// Any value in the fault may be a secret, marked or not.
    pub hides_values: bool,
    /// The innermost expression that failed, and the loop variables that it saw.
    pub within: Option<Expr>,
    pub bound: Vec<(Str, Value)>,
}

pub(super) enum Fault {
    Reference(Failure),
    Call(Failure),
    /// In the template of a JSON string.
    Syntax(Diagnostics),
    NoVariables,
    NoFunctions,
    Unsuitable(Role, Value),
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
    RepeatedKey(Value),
    RepeatedProperty(Value),
    NothingSucceeded(Vec<Problem>),
    CanArity,
}

impl Fault {
    pub(super) fn is_fatal(&self) -> bool {
        matches!(self, Self::Reference(failure) | Self::Call(failure) if failure.is_fatal)
    }
}

/// A place that needs a primitive value.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Arithmetic,
    Logic,
    Condition,
    Text,
    /// The key of an item in an object that is being made.
    Key,
    /// The index into a list or tuple.
    Position,
    /// The index into a map or object.
    Lookup,
}

impl Role {
    pub(super) fn ty(self) -> Type {
        match self {
            Self::Arithmetic | Self::Position => Type::Number,
            Self::Logic | Self::Condition => Type::Bool,
            Self::Text | Self::Key | Self::Lookup => Type::String,
        }
    }
}

const NULL_HINT: &str = "Test for null first, or give a fallback with try or coalesce.";

fn error(summary: &str, detail: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary, detail).hint(hint)
}

impl Problem {
    pub(super) fn render(self) -> Diagnostics {
        let words = Words { hides_values: self.hides_values };
        let mut diagnostic = match self.fault {
            Fault::Syntax(problems) => return problems,
            Fault::Reference(failure) => failure.into_diagnostic(),
            Fault::Call(failure) => words.failed_call(failure),
            Fault::NoVariables => error(
                "Variables not allowed",
                "A fixed value is required here, so it cannot refer to anything.",
                "Write the value out. If this is meant as text, put it in double quotes.",
            ),
            Fault::NoFunctions => error(
                "Function calls not allowed",
                "A fixed value is required here, so it cannot call a function.",
                "Write the value out.",
            ),
            Fault::Unsuitable(role, value) => unsuitable(role, &value),
            Fault::NoAttribute(value, name) => words.no_attribute(&value, &name),
            Fault::NoElement(collection, key) => words.no_element(&collection, &key),
            Fault::NotIndexable(value) => not_indexable(&value),
            Fault::NotIterable(value) => not_iterable(&value),
            Fault::NotExpandable(value) => error(
                "Invalid expanding argument value",
                format!("\"...\" spreads a list, set or tuple, but this is {}.", kind_of(&value)),
                "Remove the \"...\", or pass a list.",
            ),
            Fault::SplatOfNull => {
                error("Splat of null value", "This list, set or tuple is null.", NULL_HINT)
            }
            Fault::UndefinedArithmetic => error(
                "Operation failed",
                "The result is undefined, as it is for zero divided by zero.",
                "Test the operands first, with a conditional.",
            ),
            Fault::InconsistentBranches(then, otherwise) => words.inconsistent(&then, &otherwise),
            Fault::BranchConversion(reason) => words.branch_conversion(reason),
            Fault::AmbiguousKey => error(
                "Ambiguous attribute key",
                "This key could be a reference, or a name with dots in it.",
                "Put a reference in parentheses, and a name in double quotes.",
            ),
            Fault::RepeatedKey(key) => error(
                "Duplicate object key",
                format!("Two elements yield the same key, {}.", words.quote(&key)),
                "Make the keys unique, or write \"...\" after the value to group by key.",
            ),
            Fault::RepeatedProperty(key) => error(
                "Duplicate object attribute",
                format!("This object already has the property {}.", words.quote(&key)),
                "Remove one of the two.",
            ),
            Fault::NothingSucceeded(failures) => nothing_succeeded(failures),
            Fault::CanArity => error(
                "Wrong number of function arguments",
                "The function can takes exactly one argument.",
                "Write can(expression).",
            ),
        };
        diagnostic.span.get_or_insert(self.span);
        diagnostic.into()
    }
}

/// The messages that quote values or keys, and so must know what is secret.
struct Words {
    hides_values: bool,
}

impl Words {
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

/// The first place where two types part.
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

fn unsuitable(role: Role, value: &Value) -> Diagnostic {
    let (summary, hint) = match role {
        Role::Arithmetic => ("Invalid operand", "To join strings, write \"${a}${b}\"."),
        Role::Logic => ("Invalid operand", "Compare the value with something, as in x != \"\"."),
        Role::Condition => {
            ("Invalid condition", "Compare the value with something, as in x != \"\".")
        }
        Role::Text => {
            ("Invalid template interpolation value", "Make it text with jsonencode or join.")
        }
        Role::Key => ("Invalid object key", "Use a name or an id of the value as the key."),
        Role::Position => ("Invalid index", "The elements of a list or tuple are numbered from 0."),
        Role::Lookup => ("Invalid index", "The elements of a map or object are found by name."),
    };
    let detail = format!("A {} is required here, but this is {}.", role.ty(), kind_of(value));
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

fn nothing_succeeded(failures: Vec<Problem>) -> Diagnostic {
    let reasons =
        failures.into_iter().flat_map(Problem::render).collect::<Diagnostics>().deduplicated();
    let lines: String = reasons.iter().map(|reason| format!("\n- {reason}")).collect();
    let detail = format!("No argument of try could be evaluated.{lines}");
    error(
        "Error in function call",
        detail,
        "End the call with a value that cannot fail, such as null.",
    )
}
