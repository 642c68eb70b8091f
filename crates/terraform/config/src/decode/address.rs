//! Addresses as they are written in `moved`, `removed` and `import` blocks.

use trueup_hcl::{DynamicStep, Expr, Key, StepKind};
use trueup_model::{InstanceKey, ModuleAddress, ModuleStep, Resource, ResourceMode, Target};
use trueup_value::Str;

use super::Decoder;
use crate::reference::instance_key;

/// One dot-separated name in an address, with the index that follows it.
#[derive(Clone)]
pub(super) struct Segment {
    pub name: Str,
    pub key: Option<Index>,
}

#[derive(Clone)]
pub(super) struct Index {
    expr: Expr,
    literal: Option<Key>,
}

impl Segment {
    pub(super) fn key_expr(&self) -> Option<Expr> {
        self.key.as_ref().map(|index| index.expr.clone())
    }

    /// The instance key, or `None` if the index is an expression that must be evaluated.
    fn literal_key(&self) -> Option<InstanceKey> {
        self.key
            .as_ref()
            .map_or(Some(InstanceKey::None), |it| it.literal.as_ref().map(instance_key))
    }
}

pub(super) fn segments(expr: &Expr) -> Option<Vec<Segment>> {
    // Check for a keyword first, because `null` is also the name of a provider.
    if let Some(name) = expr.as_keyword() {
        return Some(vec![Segment { name, key: None }]);
    }
    let (root, steps) = expr.as_dynamic_traversal()?;
    let mut segments = vec![Segment { name: root.text, key: None }];
    for step in steps {
        let index = match step {
            DynamicStep::Index(expr) => Index { expr, literal: None },
            DynamicStep::Static(step) => match step.kind {
                StepKind::Index(key) => {
                    Index { expr: Expr::from_value(key.to_value(), step.span), literal: Some(key) }
                }
                StepKind::Attribute(name) => {
                    segments.push(Segment { name, key: None });
                    continue;
                }
            },
        };
        if segments.last_mut()?.key.replace(index).is_some() {
            return None;
        }
    }
    Some(segments)
}

pub(super) struct Address {
    pub calls: Vec<Segment>,
    /// The resource, and the segment that holds its name and instance key.
    pub resource: Option<(Resource, Segment)>,
}

impl Address {
    fn of(mut segments: &[Segment]) -> Option<Self> {
        let mut calls = Vec::new();
        while let [Segment { name, key: None }, call, rest @ ..] = segments
            && &**name == "module"
        {
            calls.push(call.clone());
            segments = rest;
        }
        let Some((first, rest)) = segments.split_first() else {
            return Some(Self { calls, resource: None });
        };
        let (mode, segments) = match (&*first.name, &first.key) {
            ("data", None) => (ResourceMode::Data, rest),
            ("ephemeral", None) => (ResourceMode::Ephemeral, rest),
            _ => (ResourceMode::Managed, segments),
        };
        let [Segment { name: type_name, key: None }, last] = segments else { return None };
        let resource = Resource { mode, type_name: type_name.clone(), name: last.name.clone() };
        Some(Self { calls, resource: Some((resource, last.clone())) })
    }

    /// The address as a target, or `None` if an index is an expression that must be evaluated.
    pub(super) fn literal(&self) -> Option<Target> {
        let step =
            |it: &Segment| Some(ModuleStep { name: it.name.clone(), key: it.literal_key()? });
        let module = ModuleAddress(self.calls.iter().map(step).collect::<Option<_>>()?);
        let resource = match &self.resource {
            Some((resource, part)) => Some((resource.clone(), part.literal_key()?)),
            None => None,
        };
        Some(Target { module, resource })
    }
}

impl Decoder<'_> {
    pub(super) fn address(&mut self, expr: &Expr) -> Option<Address> {
        let address = segments(expr).and_then(|segments| Address::of(&segments));
        if address.is_none() {
            let detail = "The address of a resource or a module is required here.";
            let hint = "Write it like aws_vpc.main or module.network, without quotes.";
            self.error(expr.span(), "Invalid address", detail, hint);
        }
        address
    }

    pub(super) fn literal_address(&mut self, expr: &Expr) -> Option<Target> {
        let target = self.address(expr)?.literal();
        if target.is_none() {
            let detail = "The instance keys of this address cannot be computed.";
            self.error(expr.span(), "Invalid address", detail, "Write them like [0] or [\"a\"].");
        }
        target
    }
}

pub(super) fn has_instance_keys(target: &Target) -> bool {
    let of_resource = target.resource.iter().map(|(_, key)| key);
    target
        .module
        .0
        .iter()
        .map(|step| &step.key)
        .chain(of_resource)
        .any(|key| *key != InstanceKey::None)
}
