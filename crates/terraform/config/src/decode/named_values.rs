//! Variables, local values and outputs.

use trueup_diagnostic::Diagnostic;
use trueup_hcl::{Block, FixedSchema};
use trueup_value::Str;

use super::Decoder;
use super::condition::references_to;
use super::layers::{Declaration, Layers};
use crate::{Output, Referent, Variable};

const VARIABLE: FixedSchema = FixedSchema {
    required: &[],
    optional: &[
        "type",
        "default",
        "const",
        "nullable",
        "sensitive",
        "ephemeral",
        "deprecated",
        "description",
    ],
    blocks: &[("validation", &[])],
};

const OUTPUT: FixedSchema = FixedSchema {
    required: &["value"],
    optional: &["type", "sensitive", "ephemeral", "deprecated", "description", "depends_on"],
    blocks: &[("precondition", &[])],
};

impl Decoder<'_> {
    pub(super) fn locals(&mut self, block: &Block, is_override: bool) {
        for local in block.body.just_attributes(self.problems) {
            let (name, span) = (self.name(&local.name, "local value name"), local.name.span);
            match (self.module.locals.insert(name.clone(), local), is_override) {
                (Some(first), false) => self.duplicate("local value", &name, first.name.span, span),
                (None, true) => self.nothing_to_override("local value", &name, span),
                _ => {}
            }
        }
    }

    pub(super) fn variable(&mut self, declaration: &Declaration) {
        let label = &declaration.base.labels[0];
        if super::call::is_meta_argument(label) {
            let detail = format!("{:?} has a meaning of its own in a module block.", label.text);
            self.error(label.span, "Invalid variable name", detail, "Choose another name.");
        }
        let layers = self.layers(declaration, &VARIABLE);
        let mut variable = Variable {
            name: self.name(label, "variable name"),
            span: declaration.base.header,
            constraint: None,
            default: None,
            is_const: self.flag(layers.expr("const")),
            nullable: self.flag(layers.expr("nullable")).unwrap_or(true),
            sensitive: self.flag(layers.expr("sensitive")).unwrap_or(false),
            ephemeral: self.flag(layers.expr("ephemeral")).unwrap_or(false),
            deprecated: self.deprecation(&layers),
            description: self.text(layers.expr("description")),
            validations: self.conditions(&layers, "validation"),
        };
        self.type_and_default(&mut variable, &layers);
        let own = Referent::Variable(variable.name.clone());
        for validation in &variable.validations {
            if references_to(&validation.condition, &own).is_empty() {
                self.error(
                    validation.condition.span(),
                    "Invalid variable validation condition",
                    format!("This condition does not refer to {own}, so it cannot validate it."),
                    "Move it to a variable that it refers to.",
                );
            }
        }
        self.module.variables.insert(variable.name.clone(), variable);
    }

    /// Reads `type` and `default`. As in OpenTofu, the default is converted again after each
    /// override, so it may pass through several types.
    fn type_and_default(&mut self, variable: &mut Variable, layers: &Layers) {
        let span = layers.expr("default").map(|expr| expr.span());
        let invalid = |reason: String| {
            Diagnostic::error("Invalid default value for variable", reason)
                .at(span)
                .hint("Change the default, or what the variable accepts.")
        };
        let mut found = Vec::new();
        for layer in &layers.0 {
            if let Some(ty) = layer.attribute("type") {
                variable.constraint = self.problems.keep(ty.expr.type_constraint());
            }
            if let Some(default) = layer.attribute("default") {
                let value = default.expr.constant();
                let conceal = |problem| variable.conceal(problem);
                variable.default =
                    value.map_err(|it| found.extend(it.into_iter().map(conceal))).ok();
            }
            match variable.default.take().map(|default| variable.convert(default)) {
                Some(Ok(default)) => variable.default = Some(default.unmarked_deep()),
                Some(Err(why)) => found.push(invalid(format!("It does not fit the type: {why}."))),
                None => {}
            }
        }
        if !variable.nullable && variable.default.as_ref().is_some_and(|it| it.is_null()) {
            found.push(invalid("It is null, but the variable has nullable = false.".into()));
        }
        let hide = |it: Diagnostic| if variable.is_secret() { it.hiding_source() } else { it };
        self.problems.extend(found.into_iter().map(hide));
    }

    pub(super) fn output(&mut self, declaration: &Declaration) {
        let layers = self.layers(declaration, &OUTPUT);
        let Some(value) = layers.expr("value").cloned() else { return };
        let output = Output {
            name: self.name(&declaration.base.labels[0], "output name"),
            span: declaration.base.header,
            value,
            constraint: (layers.expr("type"))
                .and_then(|it| self.problems.keep(it.full_type_constraint())),
            sensitive: self.flag(layers.expr("sensitive")).unwrap_or(false),
            ephemeral: self.flag(layers.expr("ephemeral")).unwrap_or(false),
            deprecated: self.deprecation(&layers),
            description: self.text(layers.expr("description")),
            depends_on: self.depends_on(&layers),
            preconditions: self.conditions(&layers, "precondition"),
        };
        self.module.outputs.insert(output.name.clone(), output);
    }

    fn deprecation(&mut self, layers: &Layers) -> Option<Str> {
        let expr = layers.expr("deprecated")?;
        let message = self.text(Some(expr))?;
        if message.trim().is_empty() {
            let hint = "Say what to use instead, or remove the argument.";
            self.error(expr.span(), "Invalid `deprecated` value", "The message is empty.", hint);
        }
        Some(message)
    }
}
