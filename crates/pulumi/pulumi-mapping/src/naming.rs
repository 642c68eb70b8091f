//! The physical names that Pulumi gives to resources whose programs give none.

use trueup_model::Block;
use trueup_value::{Str, Type, Value};

use crate::Mapping;
use crate::overlay::{self, Naming, Style};

const SUFFIX_DIGITS: usize = 7;

/// The attribute that tells an object from others of its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    /// There is none, or the provider makes it up.
    None,
    /// The program decides it, so a replacement may get the same.
    Given(Str),
    /// It was just made up. An object that exists keeps the name that it has.
    Generated(Str),
}

impl Mapping {
    /// `config` with a physical name, if it lacks one and its type has one.
    pub fn named(&self, block: &Block, config: Value, logical: &str) -> (Value, Name) {
        let Some(naming) = self.naming(block) else { return (config, Name::None) };
        let is_set = |name: &str| config.get(name).is_some_and(|it| !it.is_null());
        let attribute = Str::from(naming.attribute);
        let (text, name) = match naming.style {
            _ if is_set(&attribute) => return (config, Name::Given(attribute)),
            _ if is_set(&format!("{attribute}_prefix")) => return (config, Name::None),
            Style::Never => return (config, Name::None),
            Style::Logical => (logical.into(), Name::Given(attribute.clone())),
            _ => (generate(&naming, logical, &config), Name::Generated(attribute.clone())),
        };
        let mut entries = config.as_entries().cloned().unwrap_or_default();
        entries.insert(attribute, Value::string(text));
        (Value::object(entries), name)
    }

    fn naming<'a>(&self, block: &'a Block) -> Option<Naming<'a>> {
        let names = block.attributes.keys().map(|name| &**name);
        let usual = || Some(Naming::usual(self.shape.attribute("name", names)?));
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
