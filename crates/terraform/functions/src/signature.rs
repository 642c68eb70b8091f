//! The declarations of functions and their parameters. A function's body only ever sees the
//! arguments that its parameters accept.

use trueup_value::{Type, Value};

use crate::call::{Call, CallResult};

/// One built-in function.
pub struct Function {
    pub(crate) name: &'static str,
    pub(crate) parameters: Vec<Parameter>,
    /// The variadic parameter, which takes all the arguments after those of `parameters`.
    pub(crate) rest: Option<Parameter>,
    pub(crate) result_type: Computation<Type>,
    pub(crate) may_be_null: bool,
    pub(crate) is_impure: bool,
    pub(crate) reads_files: bool,
    pub(crate) body: Computation<Value>,
}

type Computation<T> = Box<dyn Fn(&Call) -> CallResult<T> + Send + Sync>;

impl Function {
    pub(crate) fn new(
        name: &'static str,
        parameters: impl Into<Vec<Parameter>>,
        result_type: Type,
        body: impl Fn(&Call) -> CallResult + Send + Sync + 'static,
    ) -> Self {
        Self::generic(name, parameters, move |_| Ok(result_type.clone()), body)
    }

    /// A function whose result type depends on its arguments. If unknown arguments keep `body` from
    /// running, `result_type` is called instead.
    pub(crate) fn generic(
        name: &'static str,
        parameters: impl Into<Vec<Parameter>>,
        result_type: impl Fn(&Call) -> CallResult<Type> + Send + Sync + 'static,
        body: impl Fn(&Call) -> CallResult + Send + Sync + 'static,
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

    /// Like [`Function::text`], for a body that can fail.
    pub(crate) fn fallible_text<const N: usize>(
        name: &'static str,
        parameters: [&'static str; N],
        body: fn(&Call) -> CallResult,
    ) -> Self {
        Self::new(name, parameters.map(string), Type::String, body)
    }

    pub(crate) fn variadic(self, rest: Parameter) -> Self {
        Self { rest: Some(rest), ..self }
    }

    /// Declares that the result may be null, so an unknown result is not refined as non-null.
    pub(crate) fn nullable(self) -> Self {
        Self { may_be_null: true, ..self }
    }

    /// Declares that the result differs from call to call, so it is unknown until apply.
    pub(crate) fn impure(self) -> Self {
        Self { is_impure: true, ..self }
    }

    /// Declares that the function reads files, or renders a template that may. Its result is then
    /// never cached.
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
    pub(crate) flow: MarkFlow,
}

/// How the marks of an argument reach the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MarkFlow {
    /// All marks, at any depth, go on the result.
    Whole,
    /// Elements keep their own origins, but a secret at any depth makes the whole result secret.
    Origins,
    /// Elements keep all their own marks. Only the marks of the container go on the result.
    Elements,
    /// The body receives the marks, and must put them on the result itself.
    Manual,
}

pub(crate) fn typed(name: &'static str, ty: Type) -> Parameter {
    Parameter {
        name,
        ty,
        takes_null: false,
        takes_unknown: false,
        takes_untyped: false,
        flow: MarkFlow::Whole,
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

    pub(crate) fn makes_result_unknown(&self, argument: &Value) -> bool {
        argument.as_unknown().is_some_and(|unknown| {
            !if unknown.ty == Type::Dynamic { self.takes_untyped } else { self.takes_unknown }
        })
    }

    pub(crate) fn flow(self, flow: MarkFlow) -> Self {
        Self { flow, ..self }
    }

    /// Declares that the function only rearranges this argument's elements, so each keeps its own
    /// marks.
    pub(crate) fn per_element(self) -> Self {
        self.flow(MarkFlow::Elements)
    }
}
