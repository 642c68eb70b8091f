//! Following a part of a value back to where it is written, without evaluating anything.

use trueup_config::{Config, ModuleId};
use trueup_diagnostic::Span;
use trueup_hcl::{Call, Expr, Key, StepKind, Traversal};
use trueup_value::Step;

/// Named values that refer to each other in a circle never get as far as a plan. This is a guard.
const MAX_HOPS: usize = 64;

/// An expression, and the way from its value to the part that is sought.
#[derive(Clone)]
pub(crate) struct Trail {
    pub module: ModuleId,
    pub expr: Expr,
    pub steps: Vec<Step>,
}

impl Trail {
    /// The narrowest expression that is sure to give the part.
    pub(crate) fn end(self, config: &Config) -> Span {
        self.follow(config, 0).expr.span()
    }

    fn follow(self, config: &Config, hops: usize) -> Self {
        match self.next(config, hops).filter(|_| hops < MAX_HOPS) {
            Some(next) => next.follow(config, hops + 1),
            None => self,
        }
    }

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

    fn through_call(&self, call: &Call, config: &Config, hops: usize) -> Option<Self> {
        // The whole value of an argument, as far back as that can be followed.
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
