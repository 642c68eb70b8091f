//! One call of a function: checking arguments against the signature, and marking the result.

use std::fmt;
use std::ops::Deref;

use trueup_diagnostic::Diagnostic;
use trueup_hcl::Failure;
use trueup_value::{Fields, IBig, Marks, Number, Str, Type, Unknown, Value};

use crate::signature::{Flow, Parameter};
use crate::templates::Nesting;
use crate::{Context, Function, Phase};

/// No function makes a string, or reads a file into one, that is longer than this.
pub(crate) const MAX_TEXT_BYTES: usize = 256 << 20;

/// No function cuts or multiplies its arguments into more values than this.
const MAX_VALUES: usize = 1 << 22;

pub(crate) type Outcome<T = Value> = Result<T, Error>;

/// A message quotes the arguments only through [`Call::quote`].
pub(crate) enum Error {
    Argument(usize, String),
    Call(String),
    Other(Failure),
}

pub(crate) fn invalid<T>(position: usize, reason: impl fmt::Display) -> Outcome<T> {
    Err(Error::Argument(position, reason.to_string()))
}

pub(crate) fn failed<T>(reason: impl fmt::Display) -> Outcome<T> {
    Err(Error::Call(reason.to_string()))
}

pub(crate) fn check_text_size(bytes: usize) -> Outcome<()> {
    if bytes <= MAX_TEXT_BYTES {
        return Ok(());
    }
    failed(format_args!("the result would be larger than {} MiB", MAX_TEXT_BYTES >> 20))
}

pub(crate) fn check_value_count(count: usize) -> Outcome<()> {
    if count <= MAX_VALUES {
        return Ok(());
    }
    failed(format_args!("the result would hold more than {MAX_VALUES} values"))
}

/// The arguments, converted to the types of their parameters.
pub(crate) struct Call<'a> {
    arguments: Vec<Value>,
    /// Which arguments held anything secret.
    secrets: Vec<bool>,
    pub(crate) context: &'a Context,
    pub(crate) nesting: &'a Nesting,
}

impl Function {
    pub fn call(&self, arguments: Vec<Value>, context: &Context) -> Result<Value, Failure> {
        self.call_nested(arguments, context, &Nesting::default())
    }

    pub(crate) fn call_nested(
        &self,
        arguments: Vec<Value>,
        context: &Context,
        nesting: &Nesting,
    ) -> Result<Value, Failure> {
        self.check_count(arguments.len())?;
        let call = Call { arguments, secrets: Vec::new(), context, nesting };
        self.run(call).map_err(|error| self.failure(error))
    }

    fn check_count(&self, given: usize) -> Result<(), Failure> {
        let (name, wanted) = (self.name, self.parameters.len());
        if let Some(missing) = self.parameters.get(given) {
            let detail = format!("The call of {name:?} has no value for {:?}.", missing.name);
            return Err(Diagnostic::error("Not enough function arguments", detail).into());
        }
        if given > wanted && self.rest.is_none() {
            let detail = format!("The call of {name:?} gives {given}, and it takes {wanted}.");
            let problem = Diagnostic::error("Too many function arguments", detail);
            return Err(Failure::from(problem).in_argument(wanted));
        }
        Ok(())
    }

    fn run(&self, mut call: Call) -> Outcome {
        let parameters = || self.parameters.iter().chain(self.rest.iter().cycle());
        let (mut for_any_result, mut for_computed) = (Vec::new(), Vec::new());
        for (position, (argument, parameter)) in
            call.arguments.iter_mut().zip(parameters()).enumerate()
        {
            *argument =
                argument.convert(&parameter.ty).or_else(|error| invalid(position, error))?;
            if argument.is_null() && !parameter.takes_null {
                return invalid(position, "argument must not be null");
            }
            call.secrets.push(argument.deep_marks().is_secret());
            let marks = take_marks(argument, parameter);
            // OpenTofu leaves the secrecy of a moved collection off a result that it cannot compute.
            let keep = Marks::from_origins(marks.origins.clone());
            for_any_result.push(if parameter.flow == Flow::Elements {
                keep
            } else {
                marks.clone()
            });
            for_computed.push(marks);
        }
        let blocking = || {
            let unknown = call.iter().zip(parameters()).filter(|(v, p)| p.must_wait_for(v));
            unknown.map(|(argument, _)| argument.ty())
        };
        let (result, marks) = if blocking().any(|ty| ty == Type::Dynamic) {
            (call.unknown(Type::Dynamic), for_any_result)
        } else if blocking().next().is_some() || self.is_impure && call.context.phase == Phase::Plan
        {
            (call.unknown((self.result_type)(&call)?), for_any_result)
        } else {
            ((self.body)(&call)?, for_computed)
        };
        Ok(self.refined(result).with_marks(&marks.into_iter().collect()))
    }

    fn refined(&self, result: Value) -> Value {
        match result.as_unknown() {
            Some(unknown) if !self.may_be_null && unknown.ty != Type::Dynamic => {
                let mut unknown = unknown.clone();
                unknown.refinements.not_null = true;
                unknown.into_simplest_value().with_marks(result.marks())
            }
            _ => result,
        }
    }

    fn failure(&self, error: Error) -> Failure {
        let function = self.name;
        match error {
            Error::Argument(position, reason) => {
                let name = self.parameter(position).map_or("", |parameter| parameter.name);
                let problem = move || {
                    let detail =
                        format!("Invalid value for {name:?} parameter of {function}: {reason}.");
                    Diagnostic::error("Invalid function argument", detail)
                };
                Failure::lazy(problem).in_argument(position)
            }
            Error::Call(reason) => Failure::lazy(move || {
                let detail = format!("Call to function {function:?} failed: {reason}.");
                Diagnostic::error("Error in function call", detail)
            }),
            Error::Other(failure) => failure,
        }
    }
}

/// Takes from `argument` the marks that belong on the result.
fn take_marks(argument: &mut Value, parameter: &Parameter) -> Marks {
    let (own, deep) = (argument.marks().clone(), argument.deep_marks());
    match parameter.flow {
        Flow::Manual => Marks::default(),
        Flow::Elements if argument.is_null() => Marks::from_origins(own.origins),
        Flow::Elements => {
            *argument = argument.unmarked();
            own
        }
        Flow::Whole | Flow::Origins => {
            *argument = without_secrecy(argument);
            if parameter.flow == Flow::Whole {
                deep
            } else {
                Marks { origins: own.origins, ..deep }
            }
        }
    }
}

fn without_secrecy(value: &Value) -> Value {
    if !value.deep_marks().is_secret() {
        return value.clone();
    }
    let origins = Marks::from_origins(value.marks().origins.clone());
    value.unmarked().map_children(|_, child| without_secrecy(child)).with_marks(&origins)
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

    pub(crate) fn integer(&self, position: usize) -> Outcome<i64> {
        let reason = "a whole number that fits in 64 bits is required";
        self.number(position).to_i64().map_or_else(|| invalid(position, reason), Ok)
    }

    pub(crate) fn count(&self, position: usize) -> Outcome<usize> {
        usize::try_from(self.integer(position)?)
            .or_else(|_| invalid(position, "it must not be negative"))
    }

    pub(crate) fn big_integer(&self, position: usize) -> Outcome<IBig> {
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

    /// An argument as a [`Shape`](trueup_value::Shape) may hold it: still secret if it was.
    pub(crate) fn for_shape(&self, value: &Value) -> Value {
        value.clone().with_marks(&Marks { sensitive: self.has_secret(), ..Marks::default() })
    }

    /// Text from any of the arguments, fit for a message.
    pub(crate) fn quote(&self, text: &str) -> String {
        quoted(text, self.has_secret())
    }

    /// A string argument, fit for a message.
    pub(crate) fn quote_argument(&self, position: usize) -> String {
        quoted(self.text(position), self.is_secret(position))
    }

    /// A result that must wait, and so depends on everything in the arguments.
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
