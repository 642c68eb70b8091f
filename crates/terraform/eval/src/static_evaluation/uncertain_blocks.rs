//! Chooses the instances of blocks in a static evaluation, and tracks which may not really exist.
//!
//! A block whose `count` or `for_each` is unknown gets one *placeholder* instance, so that its
//! configuration can still be examined. Such a block is *uncertain*, and so is any block whose
//! instances are computed from an uncertain one.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use trueup_config::Repetition;
use trueup_value::{Marks, Origin, Type, Value};

use super::identities::Identities;
use crate::evaluation::{Expansion, Iteration, ModuleInstance, ModuleTree, NodeInstance};

/// The key in the address of a `for_each` placeholder. Expressions see an unknown `each.key`.
const PLACEHOLDER_KEY: &str = "*";

/// What to do with a block that is known to have no instances, such as one with `count = 0`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum EmptyBlocks {
    #[default]
    Omit,
    /// Give it a placeholder instance, to find the problems that it would have if it were enabled.
    AddPlaceholder,
}

#[derive(Default)]
pub(super) struct UncertainBlocks {
    empty_blocks: EmptyBlocks,
    blocks: RefCell<HashMap<NodeInstance, UncertainBlock>>,
    /// The origin of each of `blocks`.
    origins: RefCell<HashSet<Origin>>,
    saw_empty_block: Cell<bool>,
}

struct UncertainBlock {
    /// Marks the block's value, so that a `count` that is computed from it is uncertain too.
    origin: Origin,
    /// The value of `each` in the placeholder, if the block has a `for_each` placeholder.
    each: Option<Iteration>,
}

impl UncertainBlocks {
    pub(super) fn new(empty_blocks: EmptyBlocks) -> Self {
        Self { empty_blocks, ..Self::default() }
    }

    /// Chooses the instances of a resource or module call, given the `argument` that its `count`,
    /// `for_each` or `enabled` evaluated to, and the expansion that a plan would make of that.
    pub(super) fn choose_instances(
        &self,
        node: &NodeInstance,
        (repetition, argument): (&Repetition, &Value),
        written: Expansion,
        identities: &Identities,
    ) -> Expansion {
        let is_empty = written.len() == 0;
        if !matches!(written, Expansion::Unknown) && !self.affects(argument.marks()) {
            self.saw_empty_block.set(self.saw_empty_block.get() || is_empty);
            if !is_empty || self.empty_blocks == EmptyBlocks::Omit {
                return written;
            }
        }
        let (expansion, each) = match repetition {
            _ if !is_empty => (written, None),
            Repetition::Count(_) => (Expansion::Count(1), None),
            Repetition::ForEach(_) => {
                let (key, element) = identities.any_element(argument);
                let all = Value::object([(PLACEHOLDER_KEY, element.clone())]);
                (Expansion::Each(all), Some(Iteration::Each(key, Some(element))))
            }
            Repetition::Enabled(_) | Repetition::Single => (Expansion::Single, None),
        };
        let origin = identities.new_origin();
        self.origins.borrow_mut().insert(origin);
        self.blocks.borrow_mut().insert(node.clone(), UncertainBlock { origin, each });
        expansion
    }

    pub(super) fn saw_empty_block(&self) -> bool {
        self.saw_empty_block.get()
    }

    /// Adjusts the `usual` values of `count` and `each`, if the instance is a placeholder.
    pub(super) fn iteration(
        &self,
        node: &NodeInstance,
        usual: Iteration,
        ids: &Identities,
    ) -> Iteration {
        match (self.blocks.borrow().get(node).map(|it| it.each.clone()), usual) {
            (Some(Some(each)), _) => each,
            // The block's `for_each` is another block, and this key is that block's placeholder.
            (Some(None), Iteration::Each(key, value)) if key.as_str() == Some(PLACEHOLDER_KEY) => {
                Iteration::Each(ids.new_input(Type::String), value)
            }
            (_, usual) => usual,
        }
    }

    /// The marks to put on a block's value. They are empty unless the block is uncertain.
    pub(super) fn marks(&self, node: &NodeInstance) -> Marks {
        self.blocks.borrow().get(node).map(|it| Marks::from_origin(it.origin)).unwrap_or_default()
    }

    /// Whether a value with these marks was computed from an uncertain block.
    pub(super) fn affects(&self, marks: &Marks) -> bool {
        let origins = self.origins.borrow();
        marks.origins.to_set().iter().any(|origin| origins.contains(origin))
    }

    pub(super) fn contains(&self, node: &NodeInstance) -> bool {
        self.blocks.borrow().contains_key(node)
    }

    /// Whether none of the calls that lead to a module instance is uncertain.
    pub(super) fn surely_exists(&self, module: &ModuleInstance, tree: &ModuleTree) -> bool {
        let call = module.parent.as_ref().and_then(|parent| tree.call(parent, module.id));
        call.is_none_or(|call| !self.contains(&call) && self.surely_exists(&call.module, tree))
    }
}
