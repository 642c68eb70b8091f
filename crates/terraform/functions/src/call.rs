//! What the body of a function works with: its arguments, its errors, and the limits on its result.

use std::cell::Cell;
use std::fmt;
use std::ops::Deref;

use trueup_hcl::Failure;
use trueup_value::{Fields, IBig, Marks, Number, Str, Type, Unknown, Value};

use crate::Context;

/// The longest string that a function may build or read from a file.
pub(crate) const MAX_TEXT_BYTES: usize = 256 << 20;

/// The most values that a function may produce by splitting or combining its arguments.
const MAX_VALUES: usize = 1 << 22;

pub(crate) type CallResult<T = Value> = Result<T, Error>;

/// Why a call failed. To keep secrets out of it, a message must quote arguments only through
/// [`Call::quote`] or [`Call::quote_argument`].
pub(crate) enum Error {
    Argument(usize, String),
    Call(String),
    Other(Failure),
}

/// Fails because of the argument at `position`.
pub(crate) fn invalid<T>(position: usize, reason: impl fmt::Display) -> CallResult<T> {
    Err(Error::Argument(position, reason.to_string()))
}

/// Fails the call without blaming one argument.
pub(crate) fn failed<T>(reason: impl fmt::Display) -> CallResult<T> {
    Err(Error::Call(reason.to_string()))
}

pub(crate) fn check_text_size(bytes: usize) -> CallResult<()> {
    if bytes <= MAX_TEXT_BYTES {
        return Ok(());
    }
    failed(format_args!("the result would be larger than {} MiB", MAX_TEXT_BYTES >> 20))
}

pub(crate) fn check_value_count(count: usize) -> CallResult<()> {
    if count <= MAX_VALUES {
        return Ok(());
    }
    failed(format_args!("the result would hold more than {MAX_VALUES} values"))
}

/// One call of a function. It dereferences to the arguments, which have been converted to the types
/// of their parameters.
pub(crate) struct Call<'a> {
    pub(crate) arguments: Vec<Value>,
    /// For each argument, whether it contained a sensitive or ephemeral value before its marks were
    /// removed.
    pub(crate) secrets: Vec<bool>,
    pub(crate) context: &'a Context,
    pub(crate) nesting: &'a TemplateNesting,
}

/// Tracks how deeply templates that include other templates are nested.
#[derive(Default)]
pub(crate) struct TemplateNesting {
    pub(crate) depth: Cell<usize>,
    /// Once the limit is exceeded, no further template is started. Otherwise a template that
    /// includes itself twice would take exponential time to fail.
    pub(crate) exceeded: Cell<bool>,
}

impl Deref for Call<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.arguments
    }
}

impl Call<'_> {
    /// A known string argument.
    pub(crate) fn text(&self, position: usize) -> &str {
        self[position].as_str().unwrap_or_default()
    }

    /// A known number argument.
    pub(crate) fn number(&self, position: usize) -> Number {
        self[position].as_number().cloned().unwrap_or(0.into())
    }

    pub(crate) fn integer(&self, position: usize) -> CallResult<i64> {
        let reason = "a whole number that fits in 64 bits is required";
        self.number(position).to_i64().map_or_else(|| invalid(position, reason), Ok)
    }

    pub(crate) fn count(&self, position: usize) -> CallResult<usize> {
        usize::try_from(self.integer(position)?)
            .or_else(|_| invalid(position, "it must not be negative"))
    }

    pub(crate) fn big_integer(&self, position: usize) -> CallResult<IBig> {
        self.number(position)
            .to_big()
            .map_or_else(|| invalid(position, "a whole number is required"), Ok)
    }

    /// The elements of a known list, set or tuple argument.
    pub(crate) fn items(&self, position: usize) -> &[Value] {
        self[position].as_items().unwrap_or_default()
    }

    /// The entries of a known map or object argument.
    pub(crate) fn entries(&self, position: usize) -> &Fields {
        static NONE: Fields = Fields::new();
        self[position].as_entries().unwrap_or(&NONE)
    }

    pub(crate) fn is_wholly_known(&self) -> bool {
        self.iter().all(Value::is_wholly_known)
    }

    pub(crate) fn is_secret(&self, position: usize) -> bool {
        self.secrets[position]
    }

    pub(crate) fn has_secret(&self) -> bool {
        self.secrets.contains(&true)
    }

    /// Prepares an argument to be stored in a [`Shape`](trueup_value::Shape), by marking it
    /// sensitive again if any argument was secret.
    pub(crate) fn for_shape(&self, value: &Value) -> Value {
        value.clone().with_marks(&Marks { sensitive: self.has_secret(), ..Marks::default() })
    }

    /// Quotes text that was derived from the arguments, or hides it if any argument is secret.
    pub(crate) fn quote(&self, text: &str) -> String {
        quoted(text, self.has_secret())
    }

    /// Quotes a string argument, or hides it if it is secret.
    pub(crate) fn quote_argument(&self, position: usize) -> String {
        quoted(self.text(position), self.is_secret(position))
    }

    /// Fails with a message that starts with the quoted string argument at `position`.
    pub(crate) fn reject<T>(&self, position: usize, predicate: impl fmt::Display) -> CallResult<T> {
        invalid(position, format_args!("{} {predicate}", self.quote_argument(position)))
    }

    /// An unknown result. It carries the origins of everything in the arguments, since any of it
    /// may end up in the result.
    pub(crate) fn unknown(&self, ty: Type) -> Value {
        self.refined_unknown(Unknown::new(ty))
    }

    pub(crate) fn refined_unknown(&self, unknown: Unknown) -> Value {
        let origins = self.iter().map(|argument| argument.deep_marks().origins).collect();
        Value::from(unknown).with_marks(&Marks::from_origins(origins))
    }
}

pub(crate) fn string_list(texts: impl IntoIterator<Item = impl Into<Str>>) -> Value {
    Value::list(Type::String, texts.into_iter().map(Value::string))
}

fn quoted(text: &str, is_secret: bool) -> String {
    const MAX_SHOWN: usize = 200;
    match text.char_indices().nth(MAX_SHOWN) {
        _ if is_secret => "(sensitive value)".into(),
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
