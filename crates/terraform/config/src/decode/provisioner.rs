//! `provisioner` blocks.

use trueup_diagnostic::Diagnostic;
use trueup_hcl::{Block, Expr, FixedSchema};

use super::Decoder;
use super::layers::Declaration;
use crate::{Provisioner, Reference, Referent};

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

impl Decoder<'_> {
    pub(super) fn provisioners<'a>(
        &mut self,
        blocks: impl Iterator<Item = &'a Block>,
    ) -> Vec<Provisioner> {
        blocks.filter_map(|block| self.provisioner(block)).collect()
    }

    fn provisioner(&mut self, block: &Block) -> Option<Provisioner> {
        let kind = &block.labels[0];
        if kind.as_str() != "local-exec" {
            let refusal = Diagnostic::unsupported(format!("the {:?} provisioner", kind.text));
            self.problems.push(refusal.at(block.header));
            return None;
        }
        let (layers, rest) = self.meta_layers(&Declaration::of(block), &PROVISIONER);
        self.reserved(&layers, &["lifecycle"]);
        let content = rest.content(&LOCAL_EXEC, self.problems);
        let argument = |name| content.expr(name).cloned();
        let on_failure = layers.expr("on_failure");
        let provisioner = Provisioner {
            span: block.header,
            on_destroy: self.choice(layers.expr("when"), "when", ["create", "destroy"], true),
            continue_on_failure: self.choice(on_failure, "on_failure", ["fail", "continue"], true),
            command: argument("command")?,
            interpreter: argument("interpreter"),
            working_dir: argument("working_dir"),
            environment: argument("environment"),
            quiet: argument("quiet"),
            connection: self.at_most_one(layers.blocks("connection")).map(|it| it.body.clone()),
        };
        if provisioner.on_destroy {
            let connection = provisioner.connection.iter().flat_map(|body| body.expressions());
            self.check_destroy_references(
                provisioner.arguments().map(|(_, expr)| expr).chain(connection),
            );
        }
        Some(provisioner)
    }

    /// Checks the references of a destroy-time provisioner. It may refer only to its own resource,
    /// because anything else may already be gone when it runs.
    pub(super) fn check_destroy_references<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) {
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
