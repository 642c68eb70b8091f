//! Arguments that are read without a scope: constants, keywords and lists of references.

use trueup_hcl::{Expr, Name, Traversal, is_identifier};
use trueup_model::Constraints;
use trueup_value::{Str, Type, Value};

use super::Decoder;
use super::layers::Layers;
use crate::{Reference, Repetition, versions};

impl Decoder<'_> {
    pub(super) fn name(&mut self, label: &Name, what: &str) -> Str {
        if !is_identifier(label) {
            self.error(
                label.span,
                format!("Invalid {what}"),
                format!("{:?} cannot be written as a name.", label.text),
                "Start with a letter or \"_\", and go on with letters, digits, \"_\" and \"-\".",
            );
        }
        label.text.clone()
    }

    fn constant(&mut self, expr: &Expr, ty: Type, wanted: &str) -> Option<Value> {
        let value = self.problems.keep(expr.constant())?;
        let converted = value.convert(&ty).ok().filter(|value| !value.is_null());
        if converted.is_none() {
            let detail = format!("This argument must be {wanted}.");
            self.error(expr.span(), "Unsuitable value type", detail, format!("Write {wanted}."));
        }
        converted
    }

    pub(super) fn flag(&mut self, expr: Option<&Expr>) -> Option<bool> {
        self.constant(expr?, Type::Bool, "true or false")?.as_bool()
    }

    pub(super) fn text(&mut self, expr: Option<&Expr>) -> Option<Str> {
        self.constant(expr?, Type::String, "a string")?.as_str().map(Str::from)
    }

    pub(super) fn constraints(&mut self, expr: &Expr) -> Option<Constraints> {
        let text = self.text(Some(expr))?;
        self.problems.keep(versions::strict(&text).map_err(|it| it.at(expr.span())))
    }

    /// Removes the quotes that Terraform 0.11 required around references and keywords, with a
    /// warning.
    pub(super) fn unquote(&mut self, expr: &Expr, what: &str) -> Expr {
        let Some(inner) = expr.unquoted() else { return expr.clone() };
        let summary = format!("Quoted {what} are deprecated");
        self.warn(expr.span(), &summary, "This is not a string.", "Remove the quotes.");
        inner
    }

    /// Reads an argument that must be one of two keywords. Returns true for `yes`, and false for
    /// `no` or if the argument is absent. Legacy quotes are accepted only if `allows_quotes`.
    pub(super) fn choice(
        &mut self,
        expr: Option<&Expr>,
        name: &str,
        [no, yes]: [&str; 2],
        allows_quotes: bool,
    ) -> bool {
        let Some(expr) = expr else { return false };
        let bare = if allows_quotes { self.unquote(expr, "keywords") } else { expr.clone() };
        let keyword = bare.as_keyword().unwrap_or_default();
        if ![no, yes].contains(&&*keyword) {
            let quotes = if allows_quotes { "" } else { ", without quotes" };
            let detail = format!("{name} is either {no} or {yes}{quotes}.");
            let hint = format!("Write {name} = {yes}, or remove the argument.");
            self.error(expr.span(), format!("Invalid {name:?} keyword"), detail, hint);
        }
        &*keyword == yes
    }

    pub(super) fn list<'a>(&mut self, expr: Option<&'a Expr>) -> &'a [Expr] {
        expr.and_then(|expr| self.problems.keep(expr.as_list())).unwrap_or_default()
    }

    pub(super) fn traversal(&mut self, expr: &Expr) -> Option<Traversal> {
        let traversal = self.unquote(expr, "references").as_traversal();
        self.problems.keep(traversal)
    }

    pub(super) fn depends_on(&mut self, layers: &Layers) -> Vec<Traversal> {
        for attribute in layers.overrides().iter().filter_map(|it| it.attribute("depends_on")) {
            if !self.list(Some(&attribute.expr)).is_empty() {
                let detail = "An override file cannot change depends_on.";
                let hint = "Set it in the original block.";
                self.error(attribute.name.span, "Unsupported override", detail, hint);
            }
        }
        let written = self.list(layers.base().expr("depends_on"));
        written.iter().filter_map(|expr| self.dependency(expr)).collect()
    }

    fn dependency(&mut self, expr: &Expr) -> Option<Traversal> {
        let mut traversal = self.traversal(expr)?;
        let reference = self.problems.keep(Reference::parse(&traversal))?;
        let whole = reference.whole_steps();
        if traversal.root.as_str() == "action" && traversal.steps.len() > whole {
            let (detail, hint) = ("Nothing can depend on an action.", "Name what triggers it.");
            self.error(expr.span(), "Invalid depends_on reference", detail, hint);
            return None;
        }
        if traversal.steps.len() > whole {
            traversal.steps.truncate(whole);
            let detail = "depends_on names whole objects, not their attributes.";
            let hint = format!("Write {traversal}.");
            self.error(expr.span(), "Invalid depends_on reference", detail, hint);
        }
        Some(traversal)
    }

    pub(super) fn repetition(&mut self, layers: &Layers, lifecycle: &Layers) -> Repetition {
        let enabled = self.base_only(lifecycle, "enabled");
        let (count, for_each) = (layers.expr("count"), layers.expr("for_each"));
        let mut pairs = vec![(("count", count), ("enabled", enabled))];
        pairs.push((("for_each", for_each), ("enabled", enabled)));
        pairs.extend(layers.0.iter().map(|layer| {
            let written = |name| (name, layer.expr(name));
            (written("count"), written("for_each"))
        }));
        for pair in pairs {
            if let ((first, Some(_)), (second, Some(expr))) = pair {
                let summary = format!("Invalid combination of {first:?} and {second:?}");
                let detail = "Each of them decides which instances there are.";
                self.error(expr.span(), summary, detail, "Keep only one.");
            }
        }
        if let (Some(_), Some(expr)) = (count, for_each)
            && !layers.overrides().is_empty()
        {
            let detail = "With overrides this block has both. As in OpenTofu, count decides.";
            self.warn(expr.span(), "for_each ignored", detail, "Use the same one in every file.");
        }
        (count.cloned().map(Repetition::Count))
            .or(for_each.cloned().map(Repetition::ForEach))
            .or(enabled.cloned().map(Repetition::Enabled))
            .unwrap_or_default()
    }
}
