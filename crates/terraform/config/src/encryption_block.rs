//! The `encryption` block before evaluation. Override files, and then `TF_ENCRYPTION`, are merged
//! into it.

use std::collections::{BTreeMap, HashSet};

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::{Block, Body, Content, Expr, FixedSchema};
use trueup_value::Type;

const ALIAS: &str = "encrypted_metadata_alias";
const ENCRYPTION: FixedSchema = FixedSchema {
    blocks: &[
        ("key_provider", &["type", "name"]),
        ("method", &["type", "name"]),
        ("state", &[]),
        ("plan", &[]),
        ("remote_state_data_sources", &[]),
    ],
    ..FixedSchema::EMPTY
};
const REMOTES: FixedSchema = FixedSchema {
    blocks: &[("default", &[]), ("remote_state_data_source", &["name"])],
    ..FixedSchema::EMPTY
};
const TARGET: FixedSchema =
    FixedSchema { required: &[], optional: &["method"], blocks: &[("fallback", &[])] };
const ENFORCEABLE: FixedSchema = FixedSchema { optional: &["method", "enforced"], ..TARGET };

/// An `encryption` block. Any part of it may be incomplete, because `TF_ENCRYPTION` can supply the
/// rest.
#[derive(Clone, Debug, Default)]
pub struct EncryptionBlock {
    /// Key providers and methods by address, such as `method.aes_gcm.main`.
    pub(crate) components: BTreeMap<String, Component>,
    pub(crate) targets: BTreeMap<Purpose, TargetBlock>,
}

/// A `key_provider` or `method` block.
#[derive(Clone, Debug)]
pub(crate) struct Component {
    pub block: Block,
    pub alias: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    State,
    Plan,
    RemoteDefault,
    Remote(String),
}

#[derive(Clone, Debug)]
pub(crate) struct TargetBlock {
    pub span: Span,
    pub enforced: bool,
    pub method: Option<Expr>,
    pub fallback: Option<Box<TargetBlock>>,
}

impl EncryptionBlock {
    pub(crate) fn merge(&mut self, body: &Body, problems: &mut Diagnostics) {
        for block in distinct(body.content(&ENCRYPTION, problems), problems) {
            match block.kind.as_str() {
                "key_provider" | "method" => self.component(block, problems),
                "state" => self.target(Purpose::State, target(&block, &ENFORCEABLE, problems)),
                "plan" => self.target(Purpose::Plan, target(&block, &ENFORCEABLE, problems)),
                _ => {
                    for block in distinct(block.body.content(&REMOTES, problems), problems) {
                        let name = block.labels.first().map(|label| label.to_string());
                        let purpose = name.map_or(Purpose::RemoteDefault, Purpose::Remote);
                        self.target(purpose, target(&block, &TARGET, problems));
                    }
                }
            }
        }
    }

    fn component(&mut self, mut block: Block, problems: &mut Diagnostics) {
        let mut alias = None;
        if block.kind.as_str() == "key_provider" {
            let schema = FixedSchema { optional: &[ALIAS], ..FixedSchema::EMPTY };
            let (content, rest) = block.body.partial_content(&schema, problems);
            block.body = rest;
            let value = constant(&content, ALIAS, Type::String, problems);
            alias = value.and_then(|it| it.as_str().filter(|it| !it.is_empty()).map(String::from));
        }
        let Some(base) = self.components.get_mut(&address(&block)) else {
            self.components.insert(address(&block), Component { block, alias });
            return;
        };
        // OpenTofu ignores an alias in an override. Using it would write files that OpenTofu cannot
        // open with the same settings.
        if alias.is_some() && alias != base.alias {
            let detail = format!("As in OpenTofu, {ALIAS} has no effect in an override.");
            let warning = Diagnostic::warning("Override ignored", detail).at(block.header);
            problems.push(warning.hint("Set it in the original block."));
        }
        base.block.body = base.block.body.overridden_by(&block.body);
    }

    fn target(&mut self, purpose: Purpose, mut over: TargetBlock) {
        if let Some(base) = self.targets.remove(&purpose) {
            over.enforced |= base.enforced;
            over.method = over.method.or(base.method);
            over.fallback = over.fallback.or(base.fallback);
        }
        self.targets.insert(purpose, over);
    }
}

fn target(block: &Block, schema: &FixedSchema, problems: &mut Diagnostics) -> TargetBlock {
    let content = block.body.content(schema, problems);
    let enforced = constant(&content, "enforced", Type::Bool, problems);
    TargetBlock {
        span: block.header,
        enforced: enforced.and_then(|it| it.as_bool()).unwrap_or_default(),
        method: content.expr("method").cloned(),
        fallback: distinct(content, problems)
            .first()
            .map(|it| target(it, &TARGET, problems).into()),
    }
}

fn constant(
    content: &Content,
    name: &str,
    ty: Type,
    problems: &mut Diagnostics,
) -> Option<trueup_value::Value> {
    let expr = content.expr(name)?;
    let converted = problems.keep(expr.constant())?.convert(&ty).map_err(|_| {
        let problem = Diagnostic::error("Unsuitable value type", format!("{name} must be a {ty}."));
        problem.at(expr.span()).hint("Change or remove it.")
    });
    problems.keep(converted)
}

/// The blocks of `content`. A block with the same type and labels as an earlier one is reported and
/// dropped.
fn distinct(content: Content, problems: &mut Diagnostics) -> Vec<Block> {
    let (mut blocks, mut seen) = (content.blocks, HashSet::new());
    blocks.retain(|block| {
        let is_first = seen.insert(address(block));
        if !is_first {
            let detail = format!("There is already a block for {}.", address(block));
            let problem = Diagnostic::error(format!("Duplicate {} block", block.kind), detail);
            problems.push(problem.at(block.header).hint("Rename or remove one of the two."));
        }
        is_first
    });
    blocks
}

fn address(block: &Block) -> String {
    let names = [&block.kind].into_iter().chain(&block.labels);
    names.map(|name| name.as_str()).collect::<Vec<_>>().join(".")
}
