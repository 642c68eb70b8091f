//! `resource`, `data` and `ephemeral` blocks.

use trueup_diagnostic::Span;
use trueup_hcl::{DynamicStep, Expr, FixedSchema, Key, StepKind, Traversal};
use trueup_model::{Ignored, Resource, ResourceMode};
use trueup_value::{Path, Step};

use super::Decoder;
use super::condition::references_to;
use super::layers::{Declaration, Layers};
use crate::reference::keyword;
use crate::{Condition, ProviderRef, Reference, Referent, ResourceBlock, Trigger};

const RESOURCE: FixedSchema = FixedSchema {
    required: &[],
    optional: &["count", "for_each", "provider", "depends_on"],
    blocks: &[
        ("_", &[]),
        ("lifecycle", &[]),
        ("locals", &[]),
        ("connection", &[]),
        ("provisioner", &["type"]),
    ],
};

/// `connection` is not reserved here, because a data source may have an argument of that name.
const DATA: FixedSchema =
    FixedSchema { blocks: &[("_", &[]), ("lifecycle", &[]), ("locals", &[])], ..RESOURCE };

const LIFECYCLE: FixedSchema = FixedSchema {
    required: &[],
    optional: &[
        "enabled",
        "create_before_destroy",
        "prevent_destroy",
        "destroy",
        "ignore_changes",
        "replace_triggered_by",
    ],
    blocks: &[("precondition", &[]), ("postcondition", &[]), ("action_trigger", &[])],
};

impl Decoder<'_> {
    pub(super) fn resource(&mut self, mode: ResourceMode, declaration: &Declaration) {
        let labels = &declaration.base.labels;
        let type_name = self.name(&labels[0], "resource type name");
        let address = Resource { mode, type_name, name: self.name(&labels[1], "resource name") };
        let schema = if mode == ResourceMode::Data { &DATA } else { &RESOURCE };
        let (layers, body) = self.meta_layers(declaration, schema);
        let lifecycle = self.lifecycle(&layers, &LIFECYCLE);
        self.reserved(&layers, &["locals"]);
        if mode != ResourceMode::Managed {
            self.reject_managed_only(mode, &layers, &lifecycle);
        }
        if declaration.check.is_some() {
            self.reject_in_check(&layers);
        }
        let provider = layers.expr("provider").and_then(|expr| self.provider_ref(expr));
        let (ignore_changes, ignored_spans) = self.ignore_changes(&lifecycle);
        let triggers = self.base_only(&lifecycle, "replace_triggered_by");
        let triggers = self.list(triggers).iter();
        let connection = self.at_most_one(layers.blocks("connection")).map(|it| &it.body);
        let resource = ResourceBlock {
            span: declaration.base.header,
            body,
            repetition: self.repetition(&layers, &lifecycle),
            has_provider_argument: provider.is_some(),
            provider: provider.unwrap_or_else(|| ProviderRef::implied(&address, labels[0].span)),
            depends_on: self.depends_on(&layers),
            create_before_destroy: self.flag(lifecycle.expr("create_before_destroy")),
            prevent_destroy: lifecycle.expr("prevent_destroy").map(|it| self.prevent_destroy(it)),
            skip_destroy: self.flag(lifecycle.expr("destroy")) == Some(false),
            ignore_changes,
            ignored_spans,
            replace_triggered_by: triggers.filter_map(|expr| self.trigger(expr)).collect(),
            action_triggers: self.action_triggers(&address, &lifecycle),
            preconditions: self.resource_conditions(&address, &lifecycle, "precondition"),
            postconditions: self.resource_conditions(&address, &lifecycle, "postcondition"),
            provisioners: self.provisioners(layers.blocks("provisioner"), connection),
            connections: Vec::from_iter(connection.cloned()),
            check: declaration.check.clone(),
            address: address.clone(),
        };
        self.module.resources.insert(address, resource);
    }

    fn prevent_destroy(&mut self, expr: &Expr) -> Expr {
        let references = expr.variables();
        if references.is_empty() && expr.functions().is_empty() {
            self.flag(Some(expr));
        }
        for it in references.iter().filter(|it| ["count", "each"].contains(&it.root.as_str())) {
            let detail = format!(
                "prevent_destroy also guards instances that are no longer declared, and those have no {it}."
            );
            let hint = "Use a value that is the same for all instances, such as a variable.";
            self.error(it.span(), "Invalid reference in prevent_destroy", detail, hint);
        }
        expr.clone()
    }

    fn reject_managed_only(&mut self, mode: ResourceMode, layers: &Layers, lifecycle: &Layers) {
        let arguments = lifecycle.0.iter().flat_map(|layer| &layer.attributes).map(|it| &it.name);
        let blocks = layers.blocks("provisioner").chain(layers.blocks("connection"));
        let blocks = blocks.chain(lifecycle.blocks("action_trigger"));
        let names =
            arguments.filter(|it| it.as_str() != "enabled").chain(blocks.map(|it| &it.kind));
        for name in names {
            let summary = format!("Invalid {} block", keyword(mode));
            let detail = format!("Only a resource block has {name}.");
            self.error(name.span, summary, detail, "Move it to the resource that it is meant for.");
        }
    }

    fn reject_in_check(&mut self, layers: &Layers) {
        let arguments = ["count", "for_each"].map(|name| Some(&layers.attribute(name)?.name));
        for name in
            arguments.into_iter().flatten().chain(layers.blocks("lifecycle").map(|it| &it.kind))
        {
            let detail = format!("A data source inside a check block cannot have {name}.");
            let hint = "Remove it, or move the data source out of the check block.";
            self.error(name.span, "Invalid data block", detail, hint);
        }
    }

    fn resource_conditions(
        &mut self,
        own: &Resource,
        lifecycle: &Layers,
        kind: &str,
    ) -> Vec<Condition> {
        let (conditions, own) = (self.conditions(lifecycle, kind), Referent::Resource(own.clone()));
        let exprs = conditions.iter().flat_map(|it| [&it.condition, &it.error_message]);
        for reference in exprs.flat_map(|expr| references_to(expr, &own)) {
            let detail = format!("A condition of {own} cannot refer to it by name.");
            let hint = "Refer to it as self, in a postcondition.";
            self.error(reference.span, format!("Invalid reference in {kind}"), detail, hint);
        }
        conditions
    }

    /// Reads `ignore_changes`. As in OpenTofu, an override can neither empty the list nor replace
    /// `all`.
    fn ignore_changes(&mut self, lifecycle: &Layers) -> (Ignored, Vec<(Path, Span)>) {
        let (mut is_all, mut paths) = (false, Vec::new());
        for expr in lifecycle.exprs("ignore_changes") {
            if expr.as_keyword().as_deref() == Some("all") {
                is_all = true;
                continue;
            }
            let elements = self.list(Some(expr));
            let listed: Vec<_> = elements.iter().filter_map(|it| self.ignored_path(it)).collect();
            if is_all || (elements.is_empty() && !paths.is_empty()) {
                self.ignored_override("ignore_changes", expr.span());
            } else {
                paths = listed;
            }
        }
        match (is_all, paths.is_empty()) {
            (true, _) => (Ignored::All, Vec::new()),
            (false, true) => (Ignored::Nothing, paths),
            (false, false) => {
                (Ignored::Paths(paths.iter().map(|it| it.0.clone()).collect()), paths)
            }
        }
    }

    fn ignored_path(&mut self, expr: &Expr) -> Option<(Path, Span)> {
        if expr.as_string() == Some("*") {
            let (detail, hint) = ("\"*\" is not an attribute.", "Write ignore_changes = all.");
            self.error(expr.span(), "Invalid ignore_changes wildcard", detail, hint);
            return None;
        }
        let Traversal { root, steps } = self.traversal(expr)?;
        let steps = steps.into_iter().map(|step| match step.kind {
            StepKind::Attribute(name) => Step::Attribute(name),
            StepKind::Index(Key::String(key)) => Step::Key(key),
            StepKind::Index(Key::Int(index)) => Step::Index(index as usize),
        });
        Some((Path([Step::Attribute(root.text)].into_iter().chain(steps).collect()), expr.span()))
    }

    fn trigger(&mut self, expr: &Expr) -> Option<Trigger> {
        let Some(trigger) = as_trigger(expr) else {
            let detail =
                "Only a resource, an instance or one of their attributes can be a trigger.";
            let hint = "For another value, put it in a terraform_data resource and refer to that.";
            self.error(expr.span(), "Invalid replace_triggered_by expression", detail, hint);
            return None;
        };
        for step in &trigger.steps {
            let DynamicStep::Index(index) = step else { continue };
            for traversal in index.variables() {
                let referent = Reference::parse(traversal).map(|it| it.referent);
                if !matches!(referent, Ok(Referent::CountIndex | Referent::EachKey)) {
                    let summary = "Invalid reference in replace_triggered_by expression";
                    let detail = format!("{traversal} cannot be used in this index.");
                    self.error(traversal.span(), summary, detail, "Use count.index or each.key.");
                }
            }
        }
        Some(trigger)
    }
}

fn as_trigger(expr: &Expr) -> Option<Trigger> {
    let (root, mut steps) = expr.as_dynamic_traversal()?;
    let leading = steps.iter().map_while(|step| match step {
        DynamicStep::Static(step) => Some(step.clone()),
        DynamicStep::Index(_) => None,
    });
    let reference = Reference::parse(&Traversal { root, steps: leading.collect() }).ok()?;
    let Referent::Resource(resource) = reference.referent else { return None };
    Some(Trigger { span: expr.span(), resource, steps: steps.split_off(reference.steps) })
}
