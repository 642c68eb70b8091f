//! The address of a resource block.
//!
//! An object lists every block that it depends on, however indirectly, so a chain of 2,000
//! resources has two million of these. An address is therefore one shared pointer, which keeps its
//! text.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use trueup_value::Str;

use super::instance::{InstanceAddress, ModulePath, Resource, dot};

/// A resource block with no instance keys, such as `module.a.aws_vpc.main`.
#[derive(Clone, PartialEq, Eq)]
pub struct BlockAddress(Arc<BlockParts>);

/// What a [`BlockAddress`] dereferences to.
#[derive(PartialEq, Eq)]
pub struct BlockParts {
    text: Str,
    pub module: ModulePath,
    pub resource: Resource,
}

impl BlockAddress {
    pub fn new(module: ModulePath, resource: Resource) -> Self {
        let text = format!("{module}{}{resource}", dot(module.0.len())).into();
        Self(Arc::new(BlockParts { text, module, resource }))
    }

    /// The state sorts dependencies by this text.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }
}

impl InstanceAddress {
    pub fn block(&self) -> BlockAddress {
        BlockAddress::new(self.module.path(), self.resource.clone())
    }
}

impl std::ops::Deref for BlockAddress {
    type Target = BlockParts;

    fn deref(&self) -> &BlockParts {
        &self.0
    }
}

impl Hash for BlockAddress {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.as_str().hash(hasher);
    }
}

impl Ord for BlockAddress {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.module, &self.resource).cmp(&(&other.module, &other.resource))
    }
}

impl PartialOrd for BlockAddress {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for BlockAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for BlockAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for BlockAddress {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// Each address is parsed once for each thread, and shared by all the lists that name it.
impl<'de> Deserialize<'de> for BlockAddress {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(SharingVisitor)
    }
}

struct SharingVisitor;

impl de::Visitor<'_> for SharingVisitor {
    type Value = BlockAddress;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<BlockAddress, E> {
        thread_local!(static KNOWN: RefCell<HashMap<Str, BlockAddress>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            if let Some(address) = known.get(text) {
                return Ok(address.clone());
            }
            let address: BlockAddress = text.parse().map_err(E::custom)?;
            known.insert(address.text.clone(), address.clone());
            Ok(address)
        })
    }
}
