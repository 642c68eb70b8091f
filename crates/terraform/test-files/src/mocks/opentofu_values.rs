//! Builds the value of a mocked or overridden resource as OpenTofu does. Each attribute comes from
//! the configuration, or else from the test file, or else is generated if it is computed.

use trueup_config::Constants;
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_model::provider::{Answer, AttributeDiagnostic};
use trueup_model::{Attribute, Block, NestedBlock, Nesting};
use trueup_provider_contract::without_write_only;
use trueup_value::{Data, Path, Str, Type, Value};

use super::strings::StringGenerator;

pub(super) fn mock_object(
    type_name: &str,
    schema: &Block,
    config: &Value,
    given: &Constants,
) -> Answer<Value> {
    let mut generator =
        ValueGenerator { strings: StringGenerator::for_type(type_name), problems: Vec::new() };
    let value = without_write_only(schema, &generator.object(schema, config, given));
    let at_root = |diagnostic| AttributeDiagnostic { diagnostic, path: Path::root() };
    let diagnostics: Vec<_> = generator.problems.into_iter().map(at_root).collect();
    Answer { reply: diagnostics.is_empty().then_some(value), diagnostics }
}

/// Visits attributes and then blocks, each in order of name. The order matters, because generated
/// strings come from one sequence and must be the same as OpenTofu's.
struct ValueGenerator {
    strings: StringGenerator,
    problems: Vec<Diagnostic>,
}

impl ValueGenerator {
    fn object(&mut self, schema: &Block, config: &Value, given: &Constants) -> Value {
        let mut object = Constants::new();
        for (name, attribute) in &schema.attributes {
            // With `ignore_changes = all`, the configuration also holds computed-only attributes.
            // Those do not count as set by the user.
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
            let problem = invalid_block(
                name,
                "The provider's schema has no attribute or block with this name.",
            );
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
                true => self.generate(&schema.ty),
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
            let problem = Diagnostic::error(summary, "A test can set only computed attributes.");
            self.problems.push(problem.hint("Remove it from the mock or override."));
        }
        given.convert(&schema.ty).unwrap_or_else(|error| {
            let problem = invalid(format!("The value does not fit: {error}."));
            self.problems.push(problem.hint(format!("Give a value of the type {}.", schema.ty)));
            Value::null(schema.ty.clone())
        })
    }

    /// Fills in the nested blocks of one type. The test gives one object for all of them.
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
                    invalid_block(name, "Give one object. It applies to every block of this type.");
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

    fn generate(&mut self, ty: &Type) -> Value {
        match ty {
            Type::String => Value::string(self.strings.next_string()),
            Type::Number => 0.into(),
            Type::Bool => false.into(),
            Type::List(element) => Value::list(Type::clone(element), []),
            Type::Set(element) => Value::set(Type::clone(element), []),
            Type::Map(element) => Value::map::<Str>(Type::clone(element), []),
            Type::Tuple(elements) => Value::tuple(elements.iter().map(|it| self.generate(it))),
            Type::Object(object) => Value::object(
                object.attributes.iter().map(|(name, it)| (name.clone(), self.generate(it))),
            ),
            Type::Dynamic => Value::null(Type::Dynamic),
        }
    }
}

fn invalid_block(name: &str, detail: &str) -> Diagnostic {
    Diagnostic::error(format!("Invalid override for block field `{name}`"), detail)
}
