/// Describes the attributes and block types that a body may contain. JSON syntax cannot be decoded
/// without a schema.
///
/// A name may be both an attribute and a block type. Native syntax then yields whichever is
/// written, and JSON yields an attribute.
pub trait Schema {
    fn has_attribute(&self, name: &str) -> bool;

    /// The names of the labels of the block type `name`, or `None` if there is no such block type.
    fn block_labels(&self, name: &str) -> Option<&[&str]>;

    /// The attributes whose absence is an error.
    fn required(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Every attribute and block type, for spelling suggestions.
    fn names(&self) -> Vec<&str>;
}

/// A schema made of slices, so that it can be declared as a constant.
#[derive(Clone, Copy, Debug)]
pub struct FixedSchema<'a> {
    pub required: &'a [&'a str],
    pub optional: &'a [&'a str],
    /// Each block type with the names of its labels.
    pub blocks: &'a [(&'a str, &'a [&'a str])],
}

impl FixedSchema<'_> {
    pub const EMPTY: FixedSchema<'static> =
        FixedSchema { required: &[], optional: &[], blocks: &[] };
}

impl Schema for FixedSchema<'_> {
    fn has_attribute(&self, name: &str) -> bool {
        self.required.contains(&name) || self.optional.contains(&name)
    }

    fn block_labels(&self, name: &str) -> Option<&[&str]> {
        self.blocks.iter().find(|(kind, _)| *kind == name).map(|(_, labels)| *labels)
    }

    fn required(&self) -> Vec<&str> {
        self.required.to_vec()
    }

    fn names(&self) -> Vec<&str> {
        let blocks = self.blocks.iter().map(|(kind, _)| kind);
        self.required.iter().chain(self.optional).chain(blocks).copied().collect()
    }
}
