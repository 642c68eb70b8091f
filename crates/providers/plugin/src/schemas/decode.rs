//! Converts schemas from their wire form to the model's types.

use std::collections::BTreeMap;

use trueup_model::{
    Attribute, Block, FunctionSchema, IdentitySchema, NestedBlock, NestedType, Nesting, Parameter,
    ResourceSchema,
};
use trueup_value::{Str, Type};

use crate::wire::{self, Message, Protocol};

/// An error is a clause that says what is wrong with the schema.
type Decoded<T> = Result<T, String>;

/// Each nested attribute is decoded separately, so prost's recursion limit does not apply to them.
const MAX_ATTRIBUTE_DEPTH: usize = 100;

pub(super) fn message<M: Message>(bytes: &[u8]) -> Decoded<M> {
    M::decode(bytes).map_err(|error| error.to_string())
}

pub(super) fn resource(
    schema: &[u8],
    identity: Option<wire::IdentitySchema>,
    protocol: Protocol,
) -> Decoded<ResourceSchema> {
    let schema: wire::Schema = message(schema)?;
    Ok(ResourceSchema {
        version: version(schema.version)?,
        block: root(&schema, protocol)?,
        identity: identity.map(identity_schema).transpose()?,
        omitted_if_null: None,
    })
}

pub(super) fn root(schema: &wire::Schema, protocol: Protocol) -> Decoded<Block> {
    block(schema.block.as_ref(), protocol)
}

fn block(wire: Option<&wire::Block>, protocol: Protocol) -> Decoded<Block> {
    let Some(wire) = wire else { return Ok(Block::default()) };
    let blocks = wire.blocks.iter().map(|nested| {
        let decoded = NestedBlock {
            nesting: nesting(nested.nesting)?,
            block: block(nested.block.as_ref(), protocol)?,
            min_items: nested.min_items.try_into().unwrap_or(0),
            max_items: nested.max_items.try_into().unwrap_or(0),
        };
        Ok((nested.name.as_str().into(), decoded))
    });
    let attributes = attributes(&wire.attributes, protocol, 0)?;
    let mut block = Block::new(attributes, blocks.collect::<Decoded<_>>()?);
    block.description.clone_from(&wire.description);
    (block.markdown, block.deprecated) = (wire.markdown, wire.deprecated);
    Ok(block)
}

fn attributes(
    encoded: &[Vec<u8>],
    protocol: Protocol,
    depth: usize,
) -> Decoded<BTreeMap<Str, Attribute>> {
    if depth > MAX_ATTRIBUTE_DEPTH {
        return Err("its attributes are nested too deeply".into());
    }
    encoded.iter().map(|bytes| attribute(bytes, protocol, depth)).collect()
}

fn attribute(bytes: &[u8], protocol: Protocol, depth: usize) -> Decoded<(Str, Attribute)> {
    let wire: wire::Attribute = message(bytes)?;
    let (write_only, nested) = match protocol {
        Protocol::Five => (message::<wire::AttributeExtrasV5>(bytes)?.write_only, None),
        Protocol::Six => message(bytes)
            .map(|extras: wire::AttributeExtrasV6| (extras.write_only, extras.nested))?,
    };
    let nested = nested.map(|nested| -> Decoded<_> {
        let attributes = attributes(&nested.attributes, protocol, depth + 1)?;
        let block = Block::new(attributes, BTreeMap::new());
        Ok(NestedType { nesting: nesting(nested.nesting)?, block })
    });
    let nested = nested.transpose()?;
    let attribute = Attribute {
        ty: match &nested {
            Some(nested) => nested.nesting.wrap(nested.block.ty().clone()),
            None => ty(&wire.ty, &wire.name)?,
        },
        nested,
        required: wire.required,
        optional: wire.optional,
        computed: wire.computed,
        sensitive: wire.sensitive,
        write_only,
        deprecated: wire.deprecated,
        description: wire.description,
        markdown: wire.markdown,
    };
    Ok((wire.name.into(), attribute))
}

fn identity_schema(wire: wire::IdentitySchema) -> Decoded<IdentitySchema> {
    let attributes = wire.attributes.into_iter().map(|it| {
        let plain = Attribute::of(ty(&it.ty, &it.name)?);
        let (required, optional, description) = (it.required, it.optional, it.description);
        Ok((it.name.into(), Attribute { required, optional, description, ..plain }))
    });
    let block = Block::new(attributes.collect::<Decoded<_>>()?, BTreeMap::new());
    Ok(IdentitySchema { version: version(wire.version)?, block })
}

pub(super) fn functions(
    wire: &BTreeMap<String, wire::Function>,
) -> Decoded<BTreeMap<Str, FunctionSchema>> {
    let functions = wire.iter().map(|(name, it)| {
        let function = FunctionSchema {
            parameters: it.parameters.iter().map(parameter).collect::<Decoded<_>>()?,
            variadic: it.variadic.as_ref().map(parameter).transpose()?,
            returns: ty(it.returns.as_ref().map_or(&[], |returns| &returns.ty), name)?,
            summary: it.summary.clone(),
            description: it.description.clone(),
            deprecation: Some(it.deprecation.clone()).filter(|text| !text.is_empty()),
        };
        Ok((name.as_str().into(), function))
    });
    functions.collect()
}

fn parameter(wire: &wire::Parameter) -> Decoded<Parameter> {
    Ok(Parameter {
        name: wire.name.clone(),
        ty: ty(&wire.ty, &wire.name)?,
        allows_null: wire.allows_null,
        allows_unknown: wire.allows_unknown,
        description: wire.description.clone(),
    })
}

fn ty(json: &[u8], owner: &str) -> Decoded<Type> {
    Type::from_json(&String::from_utf8_lossy(json))
        .map_err(|error| format!("the type of {owner:?} is not valid ({error})"))
}

fn version(number: i64) -> Decoded<u64> {
    number.try_into().map_err(|_| format!("its version is {number}"))
}

fn nesting(number: i32) -> Decoded<Nesting> {
    Ok(match wire::Nesting::try_from(number) {
        Ok(wire::Nesting::Single) => Nesting::Single,
        Ok(wire::Nesting::List) => Nesting::List,
        Ok(wire::Nesting::Set) => Nesting::Set,
        Ok(wire::Nesting::Map) => Nesting::Map,
        Ok(wire::Nesting::Group) => Nesting::Group,
        _ => return Err(format!("nesting mode {number} is not known")),
    })
}
