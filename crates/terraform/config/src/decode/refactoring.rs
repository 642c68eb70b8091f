//! `moved`, `removed` and `import` blocks.

use trueup_diagnostic::Span;
use trueup_hcl::{Block, Content, Expr, FixedSchema};
use trueup_model::{ResourceMode, Target};

use super::Decoder;
use super::address::has_instance_keys;
use crate::{Import, ImportBy, Moved, Removed};

const MOVED: FixedSchema = FixedSchema { required: &["from", "to"], ..FixedSchema::EMPTY };

const REMOVED: FixedSchema = FixedSchema {
    required: &["from"],
    optional: &[],
    blocks: &[("lifecycle", &[]), ("connection", &[]), ("provisioner", &["type"])],
};

const REMOVED_LIFECYCLE: FixedSchema = FixedSchema { optional: &["destroy"], ..FixedSchema::EMPTY };

const IMPORT: FixedSchema = FixedSchema {
    required: &["to"],
    optional: &["id", "identity", "for_each", "provider"],
    blocks: &[],
};

fn mode(target: &Target) -> Option<ResourceMode> {
    target.resource.as_ref().map(|(resource, _)| resource.mode)
}

impl Decoder<'_> {
    pub(super) fn moved(&mut self, block: &Block) {
        let (content, span) = (block.body.content(&MOVED, self.problems), block.header);
        let ends = ["from", "to"].map(|name| self.literal_address(content.expr(name)?));
        let [Some(from), Some(to)] = ends else { return };
        if [&from, &to].map(mode).contains(&Some(ResourceMode::Ephemeral)) {
            let detail = "An ephemeral resource is not in the state, so it cannot be moved.";
            self.error(span, "Invalid \"moved\" address", detail, "Remove this block.");
        } else if from.resource.is_some() != to.resource.is_some() {
            let detail = "One address is of a module and the other of a resource.";
            self.error(span, "Invalid \"moved\" addresses", detail, "Name two of the same kind.");
        } else {
            self.module.moved.push(Moved { span, from, to });
        }
    }

    pub(super) fn removed(&mut self, block: &Block) {
        let (content, span) = (block.body.content(&REMOVED, self.problems), block.header);
        let lifecycle = self.at_most_one(content.blocks_of("lifecycle"));
        let lifecycle = lifecycle.map(|it| it.body.content(&REMOVED_LIFECYCLE, self.problems));
        let destroy = lifecycle.as_ref().and_then(|it| it.expr("destroy"));
        if destroy.is_none() {
            let detail =
                "This block does not say whether to destroy, so the objects are forgotten.";
            let hint = "Add lifecycle { destroy = false }, or true to destroy them.";
            self.warn(span, "Missing lifecycle from the removed block", detail, hint);
        }
        let destroy = self.flag(destroy).unwrap_or(false);
        let connection = self.at_most_one(content.blocks_of("connection")).map(|it| &it.body);
        let provisioners = self.provisioners(content.blocks_of("provisioner"), connection);
        let Some(from) = content.expr("from").and_then(|it| self.removed_address(it)) else {
            return;
        };
        for provisioner in &provisioners {
            let (span, summary) = (provisioner.span, "Invalid \"removed\" block");
            if from.resource.is_none() {
                let detail = "A module has no provisioners.";
                self.error(span, summary, detail, "Write a removed block for the resource itself.");
            } else if !provisioner.on_destroy {
                let detail = "A removed resource is never created.";
                self.error(span, summary, detail, "Add when = destroy to the provisioner.");
            } else if !destroy {
                let summary = "Removed block provisioners will not be executed";
                let detail = "The objects are forgotten, not destroyed.";
                self.warn(span, summary, detail, "Remove the provisioner.");
            }
        }
        let (module, resource) = (from.module.path(), from.resource.map(|(resource, _)| resource));
        self.module.removed.push(Removed { span, module, resource, destroy, provisioners });
    }

    fn removed_address(&mut self, expr: &Expr) -> Option<Target> {
        let from = self.literal_address(expr)?;
        let (detail, hint) = if has_instance_keys(&from) {
            ("A removed block covers every instance.", "Remove the instance keys.")
        } else if mode(&from).is_some_and(|mode| mode != ResourceMode::Managed) {
            ("Only managed resources and modules need a removed block.", "Remove this block.")
        } else {
            return Some(from);
        };
        self.error(expr.span(), "Invalid \"removed\" address", detail, hint);
        None
    }

    pub(super) fn import(&mut self, block: &Block) {
        let (content, span) = (block.body.content(&IMPORT, self.problems), block.header);
        let provider = content.expr("provider").and_then(|it| self.provider_ref(it));
        let (Some(to), Some(by)) = (content.expr("to"), self.import_by(&content, span)) else {
            return;
        };
        let Some(address) = self.address(to) else { return };
        let managed = address.resource.clone().filter(|(it, _)| it.mode == ResourceMode::Managed);
        let Some((resource, last)) = managed else {
            let detail = "Only a managed resource can be imported.";
            let hint = "Name a resource block.";
            return self.error(to.span(), "Invalid import address", detail, hint);
        };
        if let Some(text) = address.literal().map(|target| target.to_string())
            && let Some(first) = self.imported.insert(text.clone(), span)
        {
            self.duplicate("import block", &text, first, span);
        }
        self.module.imports.push(Import {
            span,
            to_span: to.span(),
            module: address.calls.iter().map(|it| (it.name.clone(), it.key_expr())).collect(),
            resource,
            key: last.key_expr(),
            by,
            for_each: content.expr("for_each").cloned(),
            provider,
        });
    }

    fn import_by(&mut self, content: &Content, span: Span) -> Option<ImportBy> {
        match (content.expr("id"), content.expr("identity")) {
            (Some(id), None) => return Some(ImportBy::Id(id.clone())),
            (None, Some(identity)) => return Some(ImportBy::Identity(identity.clone())),
            (None, None) => {
                let detail = "An import block needs either \"id\" or \"identity\".";
                let hint = "Add id = ..., or identity = { ... }.";
                self.error(span, "Missing required argument", detail, hint);
            }
            (Some(_), Some(identity)) => {
                let detail = "Each of \"id\" and \"identity\" says which object to import.";
                self.error(
                    identity.span(),
                    "Conflicting import arguments",
                    detail,
                    "Keep only one.",
                );
            }
        }
        None
    }
}
