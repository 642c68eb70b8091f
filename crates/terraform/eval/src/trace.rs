//! Follows a part of a value back to the expression that produces it, without evaluating anything.
//! A diagnostic can then point at the line that the user has to change.

use trueup_config::{Config, ModuleId};
use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::{Call, Expr, Key, StepKind, Traversal};
use trueup_model::BlockAddress;
use trueup_value::{Path, Step};

/// A safety limit. Named values that form a cycle are rejected before anything is traced.
const MAX_HOPS: usize = 64;

/// An expression in a module, and the steps from its value to the part that is being traced.
#[derive(Clone)]
pub(crate) struct ValueSource {
    pub module: ModuleId,
    pub expr: Expr,
    pub steps: Vec<Step>,
}

/// Finds the smallest expression that is certain to produce the value at `path` in a resource.
/// Returns `None` unless the path starts at an argument, as opposed to a nested block.
pub(crate) fn source_of(config: &Config, block: &BlockAddress, path: &Path) -> Option<Span> {
    let (first, rest) = path.0.split_first()?;
    // This reports nested blocks as errors, but they are valid in a resource, so that is ignored.
    let arguments = config.resource(block)?.body.just_attributes(&mut Diagnostics::new());
    let expr = arguments.into_iter().find(|it| Some(&it.name.text) == first.name())?.expr;
    let start = ValueSource { module: config.node(&block.module)?.id, expr, steps: rest.to_vec() };
    Some(start.follow(config, 0).expr.span())
}

impl ValueSource {
    /// Goes back for as long as the source of the value is certain.
    fn follow(self, config: &Config, hops: usize) -> Self {
        match self.next(config, hops).filter(|_| hops < MAX_HOPS) {
            Some(next) => next.follow(config, hops + 1),
            None => self,
        }
    }

    /// Takes one step back: into a function's argument, to the definition of a named value, or into
    /// an element of a literal.
    pub(crate) fn next(&self, config: &Config, hops: usize) -> Option<Self> {
        if let Some(call) = self.expr.as_call() {
            return self.through_call(&call, config, hops).filter(|_| !call.expands_last);
        }
        if let Ok(reference) = self.expr.as_traversal() {
            return self.through_name(&reference, config);
        }
        let (step, rest) = self.steps.split_first()?;
        let part = match step {
            Step::Index(at) => self.expr.as_list().ok()?.get(*at)?,
            Step::Attribute(name) | Step::Key(name) => {
                let is_named = |key: &Expr| {
                    key.as_string() == Some(name) || key.as_keyword().as_ref() == Some(name)
                };
                &self.expr.as_map().ok()?.iter().rfind(|(key, _)| is_named(key))?.1
            }
        };
        Some(self.with(part, rest))
    }

    /// Looks through the functions that only encode, convert or rearrange their arguments.
    fn through_call(&self, call: &Call, config: &Config, hops: usize) -> Option<Self> {
        // Traces an argument as a whole, to see whether it comes from a list or map literal.
        let whole = |argument| self.with(argument, &[]).follow(config, hops + 1);
        match (call.name.as_str(), self.steps.first()?) {
            (
                "jsonencode" | "yamlencode" | "tolist" | "tomap" | "sensitive" | "nonsensitive",
                _,
            ) => Some(self.with(call.arguments.first()?, &self.steps)),
            ("concat", &Step::Index(mut at)) => {
                for (position, argument) in call.arguments.iter().enumerate() {
                    let is_last = position + 1 == call.arguments.len();
                    let length = whole(argument).expr.as_list().ok().map(<[Expr]>::len);
                    if is_last || at < length? {
                        let steps = [&[Step::Index(at)], &self.steps[1..]].concat();
                        return Some(self.with(argument, &steps));
                    }
                    at -= length?;
                }
                None
            }
            ("merge", _) => {
                for argument in call.arguments.iter().rev() {
                    let map = Self { steps: self.steps.clone(), ..whole(argument) };
                    map.expr.as_map().ok()?;
                    if let Some(entry) = map.next(config, hops + 1) {
                        return Some(entry);
                    }
                }
                None
            }
            _ => None,
        }
    }

    /// Goes from a reference to the definition of the local value, variable or module output.
    pub(crate) fn through_name(&self, reference: &Traversal, config: &Config) -> Option<Self> {
        let (node, name) = (&config[self.module], reference.attribute(0)?);
        let (module, expr, taken) = match reference.root.as_str() {
            "local" => (node.id, &node.module.locals.get(name)?.expr, 1),
            "var" => (node.parent?, &config.call(node.id)?.arguments.get(name)?.expr, 1),
            "module" => {
                let at = if reference.key(1).is_some() { 2 } else { 1 };
                let child = &config[*node.children.get(name)?];
                (child.id, &child.module.outputs.get(reference.attribute(at)?)?.value, at + 1)
            }
            _ => return None,
        };
        let own = reference.steps[taken..].iter().map(|step| match &step.kind {
            StepKind::Attribute(name) | StepKind::Index(Key::String(name)) => {
                Step::Key(name.clone())
            }
            StepKind::Index(Key::Int(at)) => Step::Index(*at as usize),
        });
        Some(Self { module, expr: expr.clone(), steps: own.chain(self.steps.clone()).collect() })
    }

    fn with(&self, expr: &Expr, steps: &[Step]) -> Self {
        Self { module: self.module, expr: expr.clone(), steps: steps.to_vec() }
    }
}
