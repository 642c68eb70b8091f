//! The schemas of one provider binary, packed so that one type can be read without decoding the
//! rest.
//!
//! The packed form is the same in memory and in the cache file: [`MAGIC`], the length and checksum
//! of the [`CacheIndex`], the index, and then one [`CacheEntry`] for each resource type. The index
//! holds each entry's position and checksum.

mod decode;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use prost::Message;
use trueup_model::{Block, FunctionSchema, ResourceMode, ResourceSchema};
use trueup_value::Str;

use crate::wire::{self, CacheEntry, CacheIndex, CacheLocation, Protocol};

// The folder's name also has the format's version, so that releases with different formats do not
// overwrite each other's files. A file holds only the parts of a response that the release which
// wrote it decodes, so the version must also rise whenever trueup starts to decode more.
pub(crate) const FOLDER: &str = "schemas-v2";
const MAGIC: &[u8; 16] = b"trueup schemas 2";

const HEADER_LENGTH: usize = MAGIC.len() + 8;

pub(crate) struct Schemas {
    pub(crate) provider: Arc<Block>,
    pub(crate) provider_meta: Option<Arc<Block>>,
    pub(crate) functions: Arc<BTreeMap<Str, FunctionSchema>>,
    pub(crate) capabilities: wire::ServerCapabilities,
    protocol: Protocol,
    index: CacheIndex,
    entries_start: u64,
    packed: Packed,
}

enum Packed {
    Memory(Vec<u8>),
    /// The file stays open, so it remains readable if another run replaces it.
    File {
        file: File,
        length: u64,
    },
}

pub(crate) enum SchemaError {
    /// The cache file is damaged, so the schemas must be fetched again.
    Damaged,
    /// The provider gave an invalid schema, for this reason.
    Invalid(String),
}

impl Schemas {
    /// Returns `None` unless the file has an intact index, and was made for the binary with this
    /// hash.
    pub(crate) fn open(path: &Path, hash: &str) -> Option<Self> {
        let file = File::open(path).ok()?;
        let length = file.metadata().ok()?.len();
        let schemas = Self::unpack(Packed::File { file, length }).ok()?;
        (schemas.index.hash == hash).then_some(schemas)
    }

    pub(crate) fn from_memory(packed: Vec<u8>) -> Result<Self, String> {
        Self::unpack(Packed::Memory(packed))
    }

    fn unpack(packed: Packed) -> Result<Self, String> {
        let (mut index, entries_start) = packed.index().ok_or("it is nested too deeply")?;
        let protocol = Protocol::from_number(index.protocol).ok_or("its protocol is not known")?;
        let general = index.general.take().unwrap_or_default();
        let block = |schema: &wire::Schema| decode::root(schema, protocol).map(Arc::new);
        Ok(Self {
            provider: general.provider.as_ref().map(block).transpose()?.unwrap_or_default(),
            provider_meta: general.provider_meta.as_ref().map(block).transpose()?,
            functions: Arc::new(decode::functions(&general.functions)?),
            capabilities: general.capabilities.unwrap_or_default(),
            protocol,
            index,
            entries_start,
            packed,
        })
    }

    pub(crate) fn names(&self, mode: ResourceMode) -> impl Iterator<Item = &str> {
        let locations =
            self.index.locations.iter().filter(move |location| location.mode == mode_number(mode));
        locations.map(|location| location.name.as_str())
    }

    /// Returns the position of a resource type in the index.
    pub(crate) fn find(&self, mode: ResourceMode, name: &str) -> Option<usize> {
        let wanted = (mode_number(mode), name);
        self.index
            .locations
            .binary_search_by(|location| (location.mode, &*location.name).cmp(&wanted))
            .ok()
    }

    pub(crate) fn read(&self, position: usize) -> Result<ResourceSchema, SchemaError> {
        let location = &self.index.locations[position];
        let bytes = self.packed.read(self.entries_start + location.offset, location.length);
        let bytes = bytes.filter(|bytes| crc32fast::hash(bytes) == location.checksum);
        let entry = decode::message::<CacheEntry>(&bytes.ok_or(SchemaError::Damaged)?);
        entry
            .and_then(|entry| decode::resource(&entry.schema, entry.identity, self.protocol))
            .map_err(SchemaError::Invalid)
    }
}

impl Packed {
    fn index(&self) -> Option<(CacheIndex, u64)> {
        let header = self.read(0, HEADER_LENGTH as u64)?;
        let (&[length, checksum], _) = header.strip_prefix(MAGIC)?.as_chunks() else { return None };
        let length = u64::from(u32::from_le_bytes(length));
        let bytes = self.read(HEADER_LENGTH as u64, length)?;
        if crc32fast::hash(&bytes) != u32::from_le_bytes(checksum) {
            return None;
        }
        Some((CacheIndex::decode(&*bytes).ok()?, HEADER_LENGTH as u64 + length))
    }

    fn read(&self, offset: u64, count: u64) -> Option<Vec<u8>> {
        let end = offset.checked_add(count)?;
        match self {
            Self::Memory(bytes) => bytes.get(offset as usize..end as usize).map(<[u8]>::to_vec),
            Self::File { length, .. } if end > *length => None,
            Self::File { file, .. } => {
                let mut bytes = vec![0; count as usize];
                trueup_os::read_exact_at(file, &mut bytes, offset).ok().map(|()| bytes)
            }
        }
    }
}

fn mode_number(mode: ResourceMode) -> u32 {
    match mode {
        ResourceMode::Managed => 0,
        ResourceMode::Data => 1,
        ResourceMode::Ephemeral => 2,
        ResourceMode::Action => 3,
    }
}

/// Builds the packed form from the provider's two schema responses.
pub(crate) fn pack(
    hash: &str,
    protocol: Protocol,
    mut general: wire::SchemasResponse,
    mut identities: BTreeMap<String, wire::IdentitySchema>,
) -> Vec<u8> {
    let (mut entries, mut locations) = (Vec::new(), Vec::new());
    let actions = std::mem::take(&mut general.actions).into_iter();
    let mut actions = actions.map(|(name, action)| (name, action.schema)).collect();
    for (mode, schemas) in [
        (ResourceMode::Managed, &mut general.managed),
        (ResourceMode::Data, &mut general.data),
        (ResourceMode::Ephemeral, &mut general.ephemeral),
        (ResourceMode::Action, &mut actions),
    ] {
        for (name, schema) in std::mem::take(schemas) {
            let identity = identities.remove(&name).filter(|_| mode == ResourceMode::Managed);
            let entry = CacheEntry { schema, identity }.encode_to_vec();
            let (offset, length) = (entries.len() as u64, entry.len() as u64);
            let checksum = crc32fast::hash(&entry);
            locations.push(CacheLocation {
                mode: mode_number(mode),
                name,
                offset,
                length,
                checksum,
            });
            entries.extend_from_slice(&entry);
        }
    }
    let index = CacheIndex {
        hash: hash.into(),
        protocol: protocol as u32,
        general: Some(general),
        locations,
    };
    let index = index.encode_to_vec();
    let (length, checksum) = (index.len() as u32, crc32fast::hash(&index));
    [&MAGIC[..], &length.to_le_bytes(), &checksum.to_le_bytes(), &index, &entries].concat()
}
