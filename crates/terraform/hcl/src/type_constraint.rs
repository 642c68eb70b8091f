//! Type expressions, such as `list(object({ name = optional(string, "x") }))`.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_value::{ObjectType, Str, Type, Value, ValueError, normalize};

use crate::defaults::Defaults;
use crate::{Call, Expr};

const KEYWORDS: [&str; 4] = ["string", "number", "bool", "any"];
const CONSTRUCTORS: [&str; 5] = ["list", "set", "map", "tuple", "object"];

/// A type, and the defaults of the optional attributes anywhere in it.
#[derive(Clone, Debug)]
pub struct TypeConstraint {
    pub ty: Type,
    pub defaults: Defaults,
}

impl TypeConstraint {
    /// Fills in optional attributes that are absent or null. Convert to [`Self::ty`] afterwards.
    pub fn apply_defaults(&self, value: Value) -> Value {
        self.defaults.apply(&value)
    }

    /// Fills in the defaults, and converts the result to the type.
    pub fn convert(&self, value: &Value) -> Result<Value, ValueError> {
        self.defaults.apply(value).convert(&self.ty)
    }
}

impl From<Type> for TypeConstraint {
    fn from(ty: Type) -> Self {
        Self { ty, defaults: Defaults::default() }
    }
}

type Decoded<T = TypeConstraint> = Result<T, Diagnostics>;

impl Expr {
    /// Reads the `type` argument of a variable. A bare `list` or `map` means `list(any)` or
    /// `map(any)`.
    pub fn type_constraint(&self) -> Decoded {
        match self.as_keyword().as_deref() {
            Some("list") => Ok(Type::list(Type::Dynamic).into()),
            Some("map") => Ok(Type::map(Type::Dynamic).into()),
            _ => constraint(self),
        }
    }

    /// Reads the `type` argument of an output or of `convert`, where a collection must name the
    /// type of its elements.
    pub fn full_type_constraint(&self) -> Decoded {
        constraint(self)
    }
}

fn invalid(expr: &Expr, detail: impl Into<String>, hint: impl Into<String>) -> Diagnostics {
    Diagnostic::error("Invalid type specification", detail).at(expr.span()).hint(hint).into()
}

fn constraint(expr: &Expr) -> Decoded {
    if let Some(call) = expr.as_call() {
        return constructed(expr, &call);
    }
    match expr.as_keyword().as_deref() {
        Some("string") => Ok(Type::String.into()),
        Some("number") => Ok(Type::Number.into()),
        Some("bool") => Ok(Type::Bool.into()),
        Some("any") => Ok(Type::Dynamic.into()),
        Some(name) => Err(misused(expr, name)),
        None => {
            let (detail, hint) = match expr.is_quoted() {
                true => {
                    ("A type is not written in quotes.", "Write string or list(string), unquoted.")
                }
                false => {
                    ("A type is required here.", "Write a type such as string or list(string).")
                }
            };
            Err(invalid(expr, detail, hint))
        }
    }
}

fn misused(expr: &Expr, name: &str) -> Diagnostics {
    let (detail, example) = match name {
        "list" | "set" | "map" => ("takes the type of its elements", format!("{name}(string)")),
        "tuple" => ("takes a list of types", "tuple([string, number])".into()),
        "object" => ("takes the types of its attributes", "object({ name = string })".into()),
        "optional" => (
            "takes a type and perhaps a default, and stands only for an attribute of an object",
            "object({ name = optional(string, \"default\") })".into(),
        ),
        _ if KEYWORDS.contains(&name) => ("takes no arguments", name.into()),
        _ => {
            let names = [KEYWORDS.as_slice(), &CONSTRUCTORS].concat();
            let hint = did_you_mean(name, &names)
                .unwrap_or_else(|| format!("Use one of {}.", names.join(", ")));
            return invalid(expr, format!("There is no type named {name:?}."), hint);
        }
    };
    invalid(expr, format!("{name} {detail}."), format!("Write it as {example}."))
}

fn constructed(expr: &Expr, call: &Call) -> Decoded {
    let wrong = || misused(expr, &call.name);
    let [argument] = call.arguments.as_slice() else { return Err(wrong()) };
    let collection = match call.name.as_str() {
        "list" => Type::list,
        "set" => Type::set,
        "map" => Type::map,
        "tuple" => return tuple(argument.as_list().map_err(|_| wrong())?),
        "object" => return object(argument.as_map().map_err(|_| wrong())?),
        _ => return Err(wrong()),
    };
    let element = constraint(argument)?;
    Ok(TypeConstraint {
        ty: collection(element.ty),
        defaults: Defaults::of_elements(element.defaults),
    })
}

fn tuple(elements: &[Expr]) -> Decoded {
    let mut problems = Diagnostics::new();
    let elements = elements.iter().filter_map(|element| problems.keep(constraint(element)));
    let (types, defaults): (Vec<_>, _) =
        elements.map(|element| (element.ty, element.defaults)).unzip();
    let read = TypeConstraint { ty: Type::tuple(types), defaults: Defaults::of_tuple(defaults) };
    if problems.is_empty() { Ok(read) } else { Err(problems) }
}

fn object(items: &[(Expr, Expr)]) -> Decoded {
    let mut problems = Diagnostics::new();
    let (mut object, mut defaults) = (ObjectType::default(), BTreeMap::new());
    for (key, expr) in items {
        let name = problems.keep(attribute_name(key, &object));
        let (Some(name), Some(read)) = (name, problems.keep(attribute(expr))) else { continue };
        if read.is_optional {
            object.optional.insert(name.clone());
        }
        object.attributes.insert(name.clone(), read.constraint.ty);
        defaults.insert(name, (read.default, read.constraint.defaults));
    }
    let read = TypeConstraint {
        ty: Type::Object(Arc::new(object)),
        defaults: Defaults::of_object(defaults),
    };
    if problems.is_empty() { Ok(read) } else { Err(problems) }
}

fn attribute_name(key: &Expr, object: &ObjectType) -> Decoded<Str> {
    match key.as_keyword().map(normalize) {
        None => {
            Err(invalid(key, "An attribute's name is required here.", "Write it without quotes."))
        }
        Some(name) if object.attributes.contains_key(&name) => Err(invalid(
            key,
            format!("The attribute {name:?} is listed twice."),
            "Remove one of the two.",
        )),
        Some(name) => Ok(name),
    }
}

struct AttributeType {
    constraint: TypeConstraint,
    is_optional: bool,
    default: Option<Value>,
}

fn attribute(expr: &Expr) -> Decoded<AttributeType> {
    let Some(call) = expr.as_call().filter(|call| call.name.as_str() == "optional") else {
        let constraint = constraint(expr)?;
        return Ok(AttributeType { constraint, is_optional: false, default: None });
    };
    let ([ty] | [ty, _]) = call.arguments.as_slice() else { return Err(misused(expr, "optional")) };
    let constraint = constraint(ty)?;
    let default =
        call.arguments.get(1).map(|expr| default_value(expr, &constraint.ty)).transpose()?;
    Ok(AttributeType { constraint, is_optional: true, default })
}

fn default_value(expr: &Expr, ty: &Type) -> Decoded<Value> {
    expr.constant()?.convert(ty).map_err(|reason| {
        let detail = format!("This default does not fit the attribute's type: {reason}.");
        Diagnostic::error("Invalid default value for optional attribute", detail)
            .at(expr.span())
            .hint("Change the default or the type.")
            .into()
    })
}
