//! Replacing the expressions of a body.

use super::{Attribute, Block, Body, BodyKind, Content};
use crate::Expr;

impl Body {
    /// The same body with `replace` applied to each of [`Body::expressions`].
    pub fn substituted(&self, replace: &mut dyn FnMut(&Expr) -> Expr) -> Body {
        let mut attributes = |all: &[Attribute]| {
            all.iter()
                .map(|it| Attribute { name: it.name.clone(), expr: replace(&it.expr) })
                .collect()
        };
        let kind = match &self.0.1 {
            BodyKind::Native(content) => {
                let attributes = attributes(&content.attributes);
                let block = |it: &Block| Block { body: it.body.substituted(replace), ..it.clone() };
                BodyKind::Native(Content {
                    attributes,
                    blocks: content.blocks.iter().map(block).collect(),
                })
            }
            BodyKind::Json(properties) => BodyKind::Json(attributes(properties)),
            BodyKind::Overridden { base, overrides } => BodyKind::Overridden {
                base: base.substituted(replace),
                overrides: overrides.iter().map(|it| it.substituted(replace)).collect(),
            },
            BodyKind::Joined(first, second) => {
                BodyKind::Joined(first.substituted(replace), second.substituted(replace))
            }
        };
        Self::of(kind, self.span())
    }
}
