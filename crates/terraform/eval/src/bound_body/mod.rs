//! The body of a resource or provider block, matched against its provider's schema.
//!
//! Binding finds structural errors and is done once per block. The result is then evaluated for
//! each instance of the block.

mod bind;
mod evaluate;

use trueup_diagnostic::Span;
use trueup_hcl::{Expr, Name, Traversal};
use trueup_model::Nesting;
use trueup_value::{Path, Step, Str, Type, Value};

pub(crate) use evaluate::{convert_argument, keys_and_values};

/// The arguments and nested blocks of one body, each matched to its part of the schema.
pub(crate) struct BoundBody {
    span: Span,
    /// The value that the body would have if it were empty.
    empty: Value,
    arguments: Vec<Argument>,
    block_types: Vec<BlockType>,
}

struct Argument {
    name: Str,
    expr: Expr,
    /// The attribute's type. Unlike the schema's type, it marks the optional attributes of a nested
    /// type.
    constraint: Type,
    /// Whether the attribute is computed only, so that the configuration must not set it.
    read_only: bool,
}

/// All the nested blocks of one type in a body, such as every `ingress` block.
struct BlockType {
    name: Str,
    nesting: Nesting,
    min_items: usize,
    max_items: usize,
    /// The type of one block's value.
    element: Type,
    /// The value to use when there are no blocks, because every `dynamic` block generated none.
    empty: Value,
    blocks: Vec<BoundBlock>,
}

/// One nested block as it is written, which may be a `dynamic` block.
struct BoundBlock {
    header: Span,
    /// The block's key, if the schema nests these blocks as a map.
    label: Option<Expr>,
    dynamic: Option<Dynamic>,
    body: BoundBody,
}

/// The `for_each` and iterator name of a `dynamic` block.
struct Dynamic {
    for_each: Expr,
    iterator: Str,
}

/// Collects the references and function calls in expressions. References to the iterator of an
/// enclosing `dynamic` block are left out.
#[derive(Default)]
pub(crate) struct References<'a> {
    pub traversals: Vec<&'a Traversal>,
    pub functions: Vec<&'a Name>,
}

impl<'a> References<'a> {
    pub(crate) fn add(&mut self, expr: &'a Expr) {
        self.add_within(expr, &[]);
    }

    fn add_within(&mut self, expr: &'a Expr, iterators: &[&str]) {
        let free = |reference: &&Traversal| !iterators.contains(&reference.root.as_str());
        self.traversals.extend(expr.variables().into_iter().filter(free));
        self.functions.extend(expr.functions());
    }

    pub(crate) fn add_body(&mut self, body: &'a BoundBody) {
        self.add_body_within(body, &[]);
    }

    fn add_body_within(&mut self, body: &'a BoundBody, iterators: &[&str]) {
        body.arguments.iter().for_each(|argument| self.add_within(&argument.expr, iterators));
        for block in body.block_types.iter().flat_map(|block_type| &block_type.blocks) {
            let mut inner = iterators.to_vec();
            if let Some(dynamic) = &block.dynamic {
                self.add_within(&dynamic.for_each, iterators);
                inner.push(&dynamic.iterator);
            }
            block.label.iter().for_each(|label| self.add_within(label, &inner));
            self.add_body_within(&block.body, &inner);
        }
    }
}

impl BoundBody {
    /// Finds the smallest span that is certain to contain the source of the value at `path`.
    pub(crate) fn locate(&self, path: &Path) -> Span {
        self.locate_steps(&path.0)
    }

    /// Collects every expression that may contribute to the value at `steps`. Each comes with the
    /// steps that remain to be taken inside the expression's value.
    pub(crate) fn expressions<'a>(
        &'a self,
        steps: &'a [Step],
        found: &mut Vec<(&'a Expr, &'a [Step])>,
    ) {
        let (name, rest) = (steps.first().and_then(Step::name), steps.get(1..).unwrap_or_default());
        let matches_path = |it: &Str| name.is_none_or(|name| name == it);
        found.extend(
            self.arguments.iter().filter(|it| matches_path(&it.name)).map(|it| (&it.expr, rest)),
        );
        for block_type in self.block_types.iter().filter(|it| matches_path(&it.name)) {
            let inside = block_type.steps_inside_block(rest);
            let is_fixed = block_type.blocks.iter().all(|it| it.dynamic.is_none());
            let blocks = match rest.first() {
                Some(&Step::Index(at)) if is_fixed => {
                    block_type.blocks.get(at..=at).unwrap_or_default()
                }
                _ => &block_type.blocks[..],
            };
            for block in blocks {
                found.extend(block.dynamic.iter().map(|it| (&it.for_each, &[][..])));
                block.body.expressions(inside, found);
            }
        }
    }

    fn locate_steps(&self, steps: &[Step]) -> Span {
        let Some(name) = steps.first().and_then(Step::name) else { return self.span };
        if let Some(argument) = self.arguments.iter().find(|argument| argument.name == *name) {
            return argument.expr.span();
        }
        let block_type = self.block_types.iter().find(|block_type| block_type.name == *name);
        block_type.and_then(|block_type| block_type.locate(&steps[1..])).unwrap_or(self.span)
    }
}

impl BlockType {
    /// Whether the schema allows at most one block, whose value is then not in a collection.
    fn is_single(&self) -> bool {
        matches!(self.nesting, Nesting::Single | Nesting::Group)
    }

    /// Skips the step that selects one block from the collection, if there is a collection.
    fn steps_inside_block<'a>(&self, steps: &'a [Step]) -> &'a [Step] {
        steps.get(usize::from(!self.is_single())..).unwrap_or_default()
    }

    fn locate(&self, steps: &[Step]) -> Option<Span> {
        let first = self.blocks.first()?;
        let inside = self.steps_inside_block(steps);
        let block = match steps.first() {
            _ if self.blocks.len() == 1 => Some(first),
            Some(Step::Index(at)) if self.nesting == Nesting::List => {
                let certain = self.blocks.iter().take(*at).all(|it| it.dynamic.is_none());
                self.blocks.get(*at).filter(|_| certain)
            }
            Some(Step::Key(key) | Step::Attribute(key)) => (self.blocks.iter())
                .find(|it| it.label.as_ref().and_then(Expr::as_string) == Some(key)),
            _ => None,
        };
        Some(block.map_or(first.header, |block| block.body.locate_steps(inside)))
    }
}
