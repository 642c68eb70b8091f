//! The schemas of a provider's configuration, resource types and functions.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use trueup_diagnostic::Diagnostic;
use trueup_value::{Str, Type, Value};

use crate::ResourceMode;

/// One provider's schemas. A large provider has thousands, so each is decoded when it is first
/// asked for.
pub trait Catalog {
    fn provider(&self) -> Arc<Block>;
    fn provider_meta(&self) -> Option<Arc<Block>>;
    /// Returns `Ok(None)` if the provider has no such type.
    fn resource(
        &self,
        mode: ResourceMode,
        type_name: &str,
    ) -> Result<Option<Arc<ResourceSchema>>, Diagnostic>;
    fn resource_names(&self, mode: ResourceMode) -> Vec<Str>;
    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>>;
}

#[derive(Debug, Default)]
pub struct ResourceSchema {
    pub version: u64,
    pub block: Block,
    pub identity: Option<IdentitySchema>,
    /// A member of the block that older engines do not know. The state leaves it out while it is
    /// null, so that they can still read the object.
    pub omitted_if_null: Option<Str>,
}

#[derive(Debug, Default)]
pub struct IdentitySchema {
    pub version: u64,
    /// This block has only attributes. Those that are `required` must be given on import.
    pub block: Block,
}

#[derive(Debug, Default)]
pub struct Block {
    pub attributes: BTreeMap<Str, Attribute>,
    pub blocks: BTreeMap<Str, NestedBlock>,
    pub description: String,
    pub markdown: bool,
    pub deprecated: bool,
    ty: OnceLock<Type>,
    empty: OnceLock<Value>,
}

#[derive(Debug)]
pub struct Attribute {
    /// If `nested` is set, this is the type that it implies.
    pub ty: Type,
    pub nested: Option<NestedType>,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
    pub description: String,
    pub markdown: bool,
}

/// The schema of the objects inside a nested attribute. Its block has only attributes.
#[derive(Debug)]
pub struct NestedType {
    pub nesting: Nesting,
    pub block: Block,
}

#[derive(Debug)]
pub struct NestedBlock {
    pub nesting: Nesting,
    pub block: Block,
    pub min_items: usize,
    /// Zero means that there is no limit.
    pub max_items: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Single,
    /// Like `Single`, but never null: when absent it is an object of empty values.
    Group,
    List,
    Set,
    Map,
}

#[derive(Clone, Debug)]
pub struct FunctionSchema {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
    pub summary: String,
    pub description: String,
    pub deprecation: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub allows_null: bool,
    pub allows_unknown: bool,
    pub description: String,
}

impl Block {
    pub fn new(attributes: BTreeMap<Str, Attribute>, blocks: BTreeMap<Str, NestedBlock>) -> Self {
        Self { attributes, blocks, ..Self::default() }
    }

    /// The type of this block's values.
    pub fn ty(&self) -> &Type {
        self.ty.get_or_init(|| {
            let attributes = self.attributes.iter().map(|(name, it)| (name.clone(), it.ty.clone()));
            let blocks = self.blocks.iter().map(|(name, nested)| (name.clone(), nested.ty()));
            Type::object(attributes.chain(blocks))
        })
    }

    /// The value of a block in which nothing is written.
    pub fn empty_value(&self) -> Value {
        let attributes =
            self.attributes.iter().map(|(name, it)| (name.clone(), Value::null(it.ty.clone())));
        let blocks = self.blocks.iter().map(|(name, nested)| (name.clone(), nested.empty_value()));
        self.empty.get_or_init(|| Value::object(attributes.chain(blocks))).clone()
    }
}

impl Attribute {
    /// An attribute of this type with none of its flags set.
    pub fn of(ty: Type) -> Self {
        Self {
            ty,
            nested: None,
            required: false,
            optional: false,
            computed: false,
            sensitive: false,
            write_only: false,
            deprecated: false,
            description: String::new(),
            markdown: false,
        }
    }
}

impl NestedBlock {
    /// The type of all the blocks together. Blocks with a dynamic attribute can differ in type, so
    /// a list or map of them is really a tuple or an object, and its type is dynamic.
    pub fn ty(&self) -> Type {
        match self.nesting {
            Nesting::List | Nesting::Map if self.block.ty().has_dynamic() => Type::Dynamic,
            nesting => nesting.wrap(self.block.ty().clone()),
        }
    }

    /// The value when no block of this type is written.
    pub fn empty_value(&self) -> Value {
        let element = self.block.ty().clone();
        match self.nesting {
            Nesting::Single => Value::null(element),
            Nesting::Group => self.block.empty_value(),
            Nesting::List if element.has_dynamic() => Value::tuple([]),
            Nesting::Map if element.has_dynamic() => Value::empty_object(),
            Nesting::List => Value::list(element, []),
            Nesting::Set => Value::set(element, []),
            Nesting::Map => Value::map::<Str>(element, []),
        }
    }
}

impl Nesting {
    /// The type of objects of type `element`, nested this way.
    pub fn wrap(self, element: Type) -> Type {
        match self {
            Nesting::Single | Nesting::Group => element,
            Nesting::List => Type::list(element),
            Nesting::Set => Type::set(element),
            Nesting::Map => Type::map(element),
        }
    }
}
