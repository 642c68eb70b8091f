//! Pulumi's auto-naming: the physical name that a resource gets if the program gives it none.

use trueup_model::Block;
use trueup_value::{Str, Type, Value};

use crate::Mapping;
use crate::overlay::{self, Naming, Style};

const SUFFIX_DIGITS: usize = 7;

/// How a resource gets its name in the cloud, and which attribute holds that name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PhysicalName {
    /// The type has no name attribute, or the provider chooses the name.
    None,
    /// The program chooses the name, so a replacement may get the same one.
    Given(Str),
    /// The name has just been generated, with a random suffix. An existing object keeps its old
    /// name.
    Generated(Str),
}

impl Mapping {
    /// Adds a physical name to `config`, if its type has one and the program has not set it.
    pub fn named(&self, block: &Block, config: Value, logical: &str) -> (Value, PhysicalName) {
        let Some(naming) = self.naming(block) else { return (config, PhysicalName::None) };
        let is_set = |name: &str| config.get(name).is_some_and(|it| !it.is_null());
        let attribute = Str::from(naming.attribute);
        let (text, name) = match naming.style {
            _ if is_set(&attribute) => return (config, PhysicalName::Given(attribute)),
            _ if is_set(&format!("{attribute}_prefix")) => return (config, PhysicalName::None),
            Style::Never => return (config, PhysicalName::None),
            Style::Logical => (logical.into(), PhysicalName::Given(attribute.clone())),
            _ => (generate(&naming, logical, &config), PhysicalName::Generated(attribute.clone())),
        };
        let mut entries = config.as_entries().cloned().unwrap_or_default();
        entries.insert(attribute, Value::string(text));
        (Value::object(entries), name)
    }

    fn naming<'a>(&self, block: &'a Block) -> Option<Naming<'a>> {
        let names = block.attributes.keys().map(|name| &**name);
        let usual = || Some(Naming::usual(self.layout.attribute("name", names)?));
        overlay::naming(self.type_name).or_else(usual).filter(|naming| {
            let attribute = block.attributes.get(naming.attribute);
            attribute.is_some_and(|it| it.ty == Type::String && (it.required || it.optional))
        })
    }
}

fn generate(naming: &Naming<'_>, logical: &str, config: &Value) -> String {
    let is_on = |flag| config.get(flag).and_then(|it| it.as_bool()) == Some(true);
    let (base, separator, ending) = match naming.style {
        Style::Lower => (logical.to_lowercase(), "-", ""),
        Style::Word => (logical.replace('-', "_").to_lowercase(), "_", ""),
        Style::Alias => (format!("alias/{}", logical.trim_start_matches("alias/")), "-", ""),
        Style::Fifo(flag) if is_on(flag) => (logical.into(), "-", ".fifo"),
        _ => (logical.into(), "-", ""),
    };
    let room = naming.longest - separator.len() - SUFFIX_DIGITS - ending.len();
    let base: String = base.chars().take(room).collect();
    let digits = fastrand::u32(..1 << (4 * SUFFIX_DIGITS));
    format!("{}{separator}{digits:0SUFFIX_DIGITS$x}{ending}", base.trim_end_matches('-'))
}
