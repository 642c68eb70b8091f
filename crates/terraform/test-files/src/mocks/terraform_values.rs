//! Fills in the computed attributes of a mocked or overridden object, as Terraform does.
//!
//! Unlike OpenTofu, Terraform ignores a given value that it has no use for, completes a partial
//! object, and makes up a different string for each attribute of each object.

use std::hash::{DefaultHasher, Hash, Hasher};

use trueup_config::Constants;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::Answer;
use trueup_model::{Attribute, Block, Nesting};
use trueup_provider_contract::without_write_only;
use trueup_value::{Data, Step, Str, Type, Value, ValueError};

const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyz0123456789";
const STRING_LENGTH: usize = 8;

/// Which computed attributes to fill in, and with what.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filling {
    /// Those that are null become unknown, as in a real provider's plan.
    NullWithUnknown,
    NullWithValue,
    UnknownWithValue,
}

/// Determines the strings that are made up. Terraform's are random, but an apply plans each object
/// again, and must then get the strings that its plan showed.
#[derive(Clone, Copy)]
pub(super) struct Seed(u64);

/// What the test gives for one part of an object.
type Given = Result<Option<Value>, ValueError>;

impl Filling {
    pub(super) fn apply_to(
        self,
        object: &Value,
        schema: &Block,
        given: &Constants,
        seed: Seed,
    ) -> Answer<Value> {
        let given = Ok(Some(Value::object(given.clone())));
        match self.object(&object.unmarked_deep(), schema, &given, seed) {
            Ok(value) => Answer::ok(without_write_only(schema, &value)),
            Err(error) => {
                let detail = format!("A value in the mock or override does not fit: {error}.");
                let problem = Diagnostic::error("Failed to compute attribute", detail);
                Answer::failed(problem.hint("Give it the type that the provider's schema has."))
            }
        }
    }

    fn object(
        self,
        object: &Value,
        schema: &Block,
        given: &Given,
        seed: Seed,
    ) -> Result<Value, ValueError> {
        try_map_children(object, |step, value| {
            let Some(name) = step.name() else { return Ok(value.clone()) };
            let (given, seed) = (member(given, name), seed.with(name));
            let is_blank =
                if self == Self::UnknownWithValue { !value.is_known() } else { value.is_null() };
            let nested = match schema.attributes.get(name) {
                Some(it) if it.computed && is_blank && self == Self::NullWithUnknown => {
                    return Ok(Value::unknown(it.ty.clone()));
                }
                Some(it) if it.computed && is_blank => return attribute(it, given?, seed),
                Some(it) => it.nested.as_ref().map(|it| (it.nesting, &it.block)),
                None => schema.blocks.get(name).map(|it| (it.nesting, &it.block)),
            };
            // The test gives one object, which applies to every element of a nested collection.
            match nested {
                None => Ok(value.clone()),
                Some((Nesting::Single | Nesting::Group, it)) => {
                    self.object(value, it, &given, seed)
                }
                Some((nesting, it)) => try_map_children(value, |step, element| {
                    // An element's position in a set can change as its values become known.
                    let seed = if nesting == Nesting::Set { seed } else { seed.with(step) };
                    self.object(element, it, &given, seed)
                }),
            }
        })
    }
}

impl Seed {
    pub(super) fn new(run: &str) -> Self {
        Self(0).with(run)
    }

    pub(super) fn with(self, part: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, part).hash(&mut hasher);
        Self(hasher.finish())
    }

    fn string(self) -> String {
        let base = ALPHABET.len() as u64;
        let digits = std::iter::successors(Some(self.0), |it| Some(it / base)).take(STRING_LENGTH);
        digits.map(|it| char::from(ALPHABET[(it % base) as usize])).collect()
    }
}

/// The error is kept until an attribute needs a value, since otherwise the given one is ignored.
fn member(given: &Given, name: &str) -> Given {
    match given.clone()? {
        Some(it) if matches!(it.data(), Data::Object(_)) => Ok(it.get(name)),
        Some(_) => Err(ValueError::new("one object is required, for all the blocks of this type")),
        None => Ok(None),
    }
}

fn attribute(schema: &Attribute, given: Option<Value>, seed: Seed) -> Result<Value, ValueError> {
    let is_nested_collection = schema.nested.is_some() && schema.ty.element().is_some();
    match given {
        Some(it) if !is_nested_collection => completed(&it, &schema.ty, seed),
        Some(it) if !matches!(it.data(), Data::Object(_)) => {
            Err(ValueError::new("Terraform's mocks cannot add elements to a nested attribute"))
        }
        _ => Ok(made_up(&schema.ty, seed)),
    }
}

/// Converts a given value to `ty`, after making up the attributes that its objects lack.
fn completed(given: &Value, ty: &Type, seed: Seed) -> Result<Value, ValueError> {
    let element = ty.element().filter(|it| matches!(it, Type::Object(_)));
    let value = match (ty, element, given.as_entries(), given.as_items()) {
        (Type::Object(object), _, Some(_), _) => {
            let attributes = object.attributes.iter().map(|(name, ty)| {
                let value = match given.get(name) {
                    Some(it) => completed(&it, ty, seed.with(name)),
                    None => Ok(made_up(ty, seed.with(name))),
                };
                Ok((name.clone(), value.map_err(|it| it.inside(Step::Attribute(name.clone())))?))
            });
            Value::object(attributes.collect::<Result<Vec<_>, ValueError>>()?)
        }
        (_, Some(element), entries, items) => {
            let loose = entries.map(|it| Value::object(it.clone()));
            let loose = loose.or(items.map(|it| Value::tuple(it.to_vec())));
            let loose = loose.as_ref().unwrap_or(given);
            try_map_children(loose, |step, it| completed(it, element, seed.with(step)))?
        }
        _ => given.clone(),
    };
    value.convert(ty)
}

fn made_up(ty: &Type, seed: Seed) -> Value {
    match ty {
        Type::String => Value::string(seed.string()),
        Type::Number => 0.into(),
        Type::Bool => false.into(),
        Type::List(element) => Value::list(Type::clone(element), []),
        Type::Set(element) => Value::set(Type::clone(element), []),
        Type::Map(element) => Value::map::<Str>(Type::clone(element), []),
        Type::Tuple(elements) => {
            Value::tuple(elements.iter().enumerate().map(|(at, it)| made_up(it, seed.with(at))))
        }
        Type::Object(object) => Value::object(
            object.attributes.iter().map(|(name, it)| (name.clone(), made_up(it, seed.with(name)))),
        ),
        Type::Dynamic => Value::null(Type::Dynamic),
    }
}

/// Like [`Value::map_children`], but returns the first error, with the path to it.
fn try_map_children(
    value: &Value,
    mut replace: impl FnMut(&Step, &Value) -> Result<Value, ValueError>,
) -> Result<Value, ValueError> {
    let replaced = value.steps().map(|(step, it)| replace(&step, it).map_err(|it| it.inside(step)));
    let mut replaced = replaced.collect::<Result<Vec<_>, _>>()?.into_iter();
    Ok(value.map_children(|_, child| replaced.next().unwrap_or_else(|| child.clone())))
}
