//! A made-up object: its configuration, then the values that the test gives, then invented ones.

use trueup_config::Constants;
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_model::provider::{Answer, AttributeDiagnostic};
use trueup_model::{Attribute, Block, NestedBlock, Nesting};
use trueup_provider_contract::without_write_only;
use trueup_value::{Data, Path, Str, Type, Value};

use super::text::Texts;

pub(super) fn compose(
    type_name: &str,
    schema: &Block,
    config: &Value,
    given: &Constants,
) -> Answer<Value> {
    let mut composer = Composer { texts: Texts::for_type(type_name), problems: Vec::new() };
    let value = without_write_only(schema, &composer.object(schema, config, given));
    let complaint = |diagnostic| AttributeDiagnostic { diagnostic, path: Path::root() };
    let diagnostics: Vec<_> = composer.problems.into_iter().map(complaint).collect();
    Answer { reply: diagnostics.is_empty().then_some(value), diagnostics }
}

/// It goes through attributes and then blocks, each by name, so that every string gets its turn at
/// the same point as in OpenTofu.
struct Composer {
    texts: Texts,
    problems: Vec<Diagnostic>,
}

impl Composer {
    fn object(&mut self, schema: &Block, config: &Value, given: &Constants) -> Value {
        let mut object = Constants::new();
        for (name, attribute) in &schema.attributes {
            // With `ignore_changes = all` the configuration holds what only the provider sets.
            let written = config
                .get(name)
                .filter(|it| !it.is_null() && (attribute.optional || attribute.required));
            object.insert(name.clone(), self.attribute(name, attribute, written, given.get(name)));
        }
        for (name, nested) in &schema.blocks {
            let written = config.get(name).unwrap_or_else(|| nested.empty_value());
            object.insert(name.clone(), self.blocks(name, nested, written, given.get(name)));
        }
        for name in given.keys().filter(|name| !object.contains_key(*name)) {
            let problem = invalid_block(name, "The provider's schema has nothing of this name.");
            self.problems
                .push(problem.hint("Remove it.").maybe_hint(did_you_mean(name, object.keys())));
        }
        Value::object(object)
    }

    fn attribute(
        &mut self,
        name: &Str,
        schema: &Attribute,
        written: Option<Value>,
        given: Option<&Value>,
    ) -> Value {
        let invalid = |detail: String| {
            Diagnostic::error(format!("Invalid mock/override field `{name}`"), detail)
        };
        let Some(given) = given else {
            return written.unwrap_or_else(|| match schema.computed {
                true => self.invented(&schema.ty),
                false => Value::null(schema.ty.clone()),
            });
        };
        if written.is_some() {
            let problem =
                invalid(format!("The configuration sets {name}, and a test cannot change that."));
            self.problems.push(problem.hint("Remove it from the mock or override."));
        }
        if !schema.computed {
            let summary = format!("Non-computed field `{name}` is not allowed to be overridden");
            let problem =
                Diagnostic::error(summary, "A test gives only what a provider would compute.");
            self.problems.push(problem.hint("Remove it from the mock or override."));
        }
        given.convert(&schema.ty).unwrap_or_else(|error| {
            let problem = invalid(format!("The value does not fit: {error}."));
            self.problems.push(problem.hint(format!("Give a value of the type {}.", schema.ty)));
            Value::null(schema.ty.clone())
        })
    }

    /// One given object serves every block of its type.
    fn blocks(
        &mut self,
        name: &Str,
        schema: &NestedBlock,
        written: Value,
        given: Option<&Value>,
    ) -> Value {
        let is_single = matches!(schema.nesting, Nesting::Single | Nesting::Group);
        let is_absent = written.is_null()
            || written.is_known() && !is_single && written.children().next().is_none();
        let none = Constants::new();
        let given = match given {
            None => &none,
            Some(it) if !matches!(it.data(), Data::Object(_)) => {
                let problem =
                    invalid_block(name, "Blocks take one object, however many there are.");
                self.problems.push(problem.hint(format!("Write {name} = {{ ... }}.")));
                return written;
            }
            Some(_) if is_absent => {
                let problem =
                    invalid_block(name, "The configuration has no such block to fill in.");
                self.problems.push(problem.hint("Remove it from the mock or override."));
                return written;
            }
            Some(it) => it.as_entries().unwrap_or(&none),
        };
        let mut fill = |it: &Value| match it.is_known() && !it.is_null() {
            true => self.object(&schema.block, it, given),
            false => it.clone(),
        };
        if is_single { fill(&written) } else { written.map_children(|_, it| fill(it)) }
    }

    fn invented(&mut self, ty: &Type) -> Value {
        match ty {
            Type::String => Value::string(self.texts.draw()),
            Type::Number => 0.into(),
            Type::Bool => false.into(),
            Type::List(element) => Value::list(Type::clone(element), []),
            Type::Set(element) => Value::set(Type::clone(element), []),
            Type::Map(element) => Value::map::<Str>(Type::clone(element), []),
            Type::Tuple(elements) => Value::tuple(elements.iter().map(|it| self.invented(it))),
            Type::Object(object) => Value::object(
                object.attributes.iter().map(|(name, it)| (name.clone(), self.invented(it))),
            ),
            Type::Dynamic => Value::null(Type::Dynamic),
        }
    }
}

fn invalid_block(name: &str, detail: &str) -> Diagnostic {
    Diagnostic::error(format!("Invalid override for block field `{name}`"), detail)
}
