//! `provisioner` blocks.

use trueup_diagnostic::Diagnostics;
use trueup_hcl::{Block, Body, Expr, FixedSchema};

use super::Decoder;
use super::layers::Declaration;
use crate::{Provisioner, ProvisionerKind, Reference, Referent};

const PROVISIONER: FixedSchema = FixedSchema {
    required: &[],
    optional: &["when", "on_failure"],
    blocks: &[("_", &[]), ("connection", &[]), ("lifecycle", &[])],
};

const LOCAL_EXEC: FixedSchema = FixedSchema {
    required: &["command"],
    optional: &["interpreter", "working_dir", "environment", "quiet"],
    blocks: &[],
};

const REMOTE_EXEC: FixedSchema =
    FixedSchema { optional: &["inline", "script", "scripts"], ..FixedSchema::EMPTY };

const FILE: FixedSchema =
    FixedSchema { required: &["destination"], optional: &["source", "content"], blocks: &[] };

impl Decoder<'_> {
    /// `connection` is the block that stands beside the provisioners.
    pub(super) fn provisioners<'a>(
        &mut self,
        blocks: impl Iterator<Item = &'a Block>,
        connection: Option<&Body>,
    ) -> Vec<Provisioner> {
        let all: Vec<_> = blocks.map(|block| self.provisioner(block, connection)).collect();
        if all.iter().any(|provisioner| provisioner.on_destroy) {
            self.check_destroy_references(connection.into_iter().flat_map(Body::expressions));
        }
        all
    }

    fn provisioner(&mut self, block: &Block, inherited: Option<&Body>) -> Provisioner {
        let (layers, rest) = self.meta_layers(&Declaration::of(block), &PROVISIONER);
        self.reserved(&layers, &["lifecycle"]);
        let (kind, schema) = match block.labels[0].as_str() {
            "local-exec" => (ProvisionerKind::LocalExec, Some(LOCAL_EXEC)),
            "remote-exec" => (ProvisionerKind::RemoteExec, Some(REMOTE_EXEC)),
            "file" => (ProvisionerKind::File, Some(FILE)),
            other => (ProvisionerKind::Plugin(other.into()), None),
        };
        let mut argument_errors = Diagnostics::new();
        let content = schema.map(|schema| rest.content(&schema, &mut argument_errors));
        let on_failure = layers.expr("on_failure");
        let provisioner = Provisioner {
            kind,
            span: block.header,
            on_destroy: self.choice(layers.expr("when"), "when", ["create", "destroy"], true),
            continue_on_failure: self.choice(on_failure, "on_failure", ["fail", "continue"], true),
            arguments: content.unwrap_or_default().attributes,
            argument_errors,
            connection: self.at_most_one(layers.blocks("connection")).map(|it| it.body.clone()),
            inherited_connection: inherited.cloned(),
        };
        if provisioner.on_destroy {
            let connection = provisioner.connection.iter().flat_map(Body::expressions);
            self.check_destroy_references(
                provisioner.arguments().map(|(_, expr)| expr).chain(connection),
            );
        }
        provisioner
    }

    /// Checks the references of a destroy-time provisioner. It may refer only to its own resource,
    /// because anything else may already be gone when it runs.
    fn check_destroy_references<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        use Referent::{EachValue, Local, ModuleCall, Resource, Variable};
        for traversal in exprs.into_iter().flat_map(Expr::variables) {
            let Some(reference) = self.problems.keep(Reference::parse(traversal)) else { continue };
            if let Variable(_) | Local(_) | Resource(_) | ModuleCall(_) | EachValue =
                reference.referent
            {
                self.error(
                    reference.span,
                    "Invalid reference from destroy provisioner",
                    format!("{} may be gone when the resource is destroyed.", reference.referent),
                    "Use self, count.index or each.key. Keep other values in the resource itself.",
                );
            }
        }
    }
}
