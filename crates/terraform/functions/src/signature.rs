//! What a function declares about itself, so that its body sees only arguments that it can use.

use trueup_value::{Type, Value};

use crate::call::{Call, Outcome};

/// One built-in function.
pub struct Function {
    pub(crate) name: &'static str,
    pub(crate) parameters: Vec<Parameter>,
    /// Takes the arguments after those of `parameters`.
    pub(crate) rest: Option<Parameter>,
    pub(crate) result_type: Computation<Type>,
    pub(crate) may_be_null: bool,
    pub(crate) is_impure: bool,
    pub(crate) reads_files: bool,
    pub(crate) body: Computation<Value>,
}

type Computation<T> = Box<dyn Fn(&Call) -> Outcome<T> + Send + Sync>;

impl Function {
    pub(crate) fn new(
        name: &'static str,
        parameters: impl Into<Vec<Parameter>>,
        result_type: Type,
        body: impl Fn(&Call) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        Self::generic(name, parameters, move |_| Ok(result_type.clone()), body)
    }

    /// A function whose type depends on its arguments. `result_type` is asked only when some of
    /// them are unknown, in place of `body`.
    pub(crate) fn generic(
        name: &'static str,
        parameters: impl Into<Vec<Parameter>>,
        result_type: impl Fn(&Call) -> Outcome<Type> + Send + Sync + 'static,
        body: impl Fn(&Call) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            parameters: parameters.into(),
            rest: None,
            result_type: Box::new(result_type),
            may_be_null: false,
            is_impure: false,
            reads_files: false,
            body: Box::new(body),
        }
    }

    /// A function from strings to a string.
    pub(crate) fn text<const N: usize>(
        name: &'static str,
        parameters: [&'static str; N],
        body: impl Fn([&str; N]) -> String + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, parameters.map(string), Type::String, move |call| {
            Ok(Value::string(body(std::array::from_fn(|at| call.text(at)))))
        })
    }

    pub(crate) fn variadic(self, rest: Parameter) -> Self {
        Self { rest: Some(rest), ..self }
    }

    /// An unknown result is not promised to be other than null.
    pub(crate) fn nullable(self) -> Self {
        Self { may_be_null: true, ..self }
    }

    /// The result differs from call to call, so it is unknown until apply.
    pub(crate) fn impure(self) -> Self {
        Self { is_impure: true, ..self }
    }

    /// Or it renders a template, which may call anything.
    pub(crate) fn reading_files(self) -> Self {
        Self { reads_files: true, ..self }
    }

    pub(crate) fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.rest.as_ref())
    }
}

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) ty: Type,
    pub(crate) takes_null: bool,
    pub(crate) takes_unknown: bool,
    pub(crate) takes_untyped: bool,
    pub(crate) flow: Flow,
}

/// How the marks of an argument reach the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// All marks, however deep, go on the result.
    Whole,
    /// Elements keep their origins, but a secret anywhere makes the whole result secret.
    Origins,
    /// Elements keep all their marks. Only those of the container go on the result.
    Elements,
    /// The body sees the marks and places them itself.
    Manual,
}

pub(crate) fn typed(name: &'static str, ty: Type) -> Parameter {
    Parameter {
        name,
        ty,
        takes_null: false,
        takes_unknown: false,
        takes_untyped: false,
        flow: Flow::Whole,
    }
}

pub(crate) fn any(name: &'static str) -> Parameter {
    typed(name, Type::Dynamic)
}

pub(crate) fn string(name: &'static str) -> Parameter {
    typed(name, Type::String)
}

pub(crate) fn number(name: &'static str) -> Parameter {
    typed(name, Type::Number)
}

pub(crate) fn list(name: &'static str, element: Type) -> Parameter {
    typed(name, Type::list(element))
}

impl Parameter {
    pub(crate) fn or_null(self) -> Self {
        Self { takes_null: true, ..self }
    }

    /// The body runs even if the argument is unknown.
    pub(crate) fn or_unknown(self) -> Self {
        Self { takes_unknown: true, takes_untyped: true, ..self }
    }

    /// The body runs even if the argument is unknown, so long as its type is known.
    pub(crate) fn or_typed_unknown(self) -> Self {
        Self { takes_unknown: true, ..self }
    }

    pub(crate) fn must_wait_for(&self, argument: &Value) -> bool {
        argument.as_unknown().is_some_and(|unknown| {
            !if unknown.ty == Type::Dynamic { self.takes_untyped } else { self.takes_unknown }
        })
    }

    pub(crate) fn flow(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    /// The function only moves the elements of this argument, each with its own marks.
    pub(crate) fn moved(self) -> Self {
        self.flow(Flow::Elements)
    }
}
