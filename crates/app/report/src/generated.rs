//! Generates a `resource` block for an existing object, for `plan -generate-config-out`.

use trueup_model::{Attribute, Block, Nesting, quoted};
use trueup_value::{Data, Value};

/// The lines inside the block, without indentation. Secrets are left out.
pub fn generated_body(block: &Block, value: &Value) -> String {
    // Providers on the legacy SDK declare an optional `id` that cannot really be set.
    body(block, value, &|name, it| name != "id" || !it.computed)
}

fn body(block: &Block, value: &Value, admits: &dyn Fn(&str, &Attribute) -> bool) -> String {
    let mut out = String::new();
    for (name, attribute) in &block.attributes {
        let is_wanted = attribute.required || attribute.optional && !attribute.deprecated;
        if let Some(value) = value.get(name).filter(|_| is_wanted && admits(name, attribute)) {
            out += &format!("{name} = {}\n", argument(attribute, &value));
        }
    }
    for (name, nested) in block.blocks.iter().filter(|(_, it)| !it.block.deprecated) {
        let Some(value) = value.get(name).filter(|it| !it.is_null()) else { continue };
        let one = |label: &str, item: &Value| match value.marks().union(item.marks()).is_secret() {
            true => format!("{name} {label}{{}} # sensitive\n"),
            false => format!("{name} {label}{{\n{}}}\n", inner(&nested.block, item)),
        };
        match nested.nesting {
            Nesting::Single | Nesting::Group => out += &one("", &value),
            _ if value.marks().is_secret() => out += &format!("# {name} is sensitive\n"),
            Nesting::List | Nesting::Set => out.extend(value.children().map(|it| one("", it))),
            Nesting::Map => {
                let entries = value.as_entries().into_iter().flatten();
                out.extend(entries.map(|(key, it)| one(&format!("{} ", quoted(key)), it)));
            }
        }
    }
    out
}

fn inner(block: &Block, value: &Value) -> String {
    body(block, value, &|_, _| true)
}

fn argument(attribute: &Attribute, value: &Value) -> String {
    const HIDDEN: &str = "null # sensitive";
    let Some(nested) = attribute.nested.as_ref().filter(|_| !value.is_null()) else {
        return match value.as_str() {
            _ if attribute.sensitive || value.deep_marks().is_secret() => HIDDEN.into(),
            // Providers on the legacy SDK cannot tell an empty string from null.
            Some("") if attribute.optional => "null".into(),
            _ => literal(value),
        };
    };
    if attribute.sensitive || value.marks().is_secret() {
        return HIDDEN.into();
    }
    let object = |item: &Value| match item.is_null() {
        true => "null".into(),
        false => format!("{{\n{}}}", inner(&nested.block, item)),
    };
    match nested.nesting {
        Nesting::Single | Nesting::Group => object(value),
        Nesting::List | Nesting::Set => {
            format!("[\n{}]", value.children().map(|it| object(it) + ",\n").collect::<String>())
        }
        Nesting::Map => entries(value, &object),
    }
}

fn literal(value: &Value) -> String {
    match value.data() {
        Data::Null(_) | Data::Unknown(_) => "null".into(),
        Data::Bool(flag) => flag.to_string(),
        Data::Number(number) => number.to_string(),
        Data::String(text) => quoted(text),
        Data::List(_) | Data::Set(_) | Data::Tuple(_) => {
            format!("[{}]", value.children().map(literal).collect::<Vec<_>>().join(", "))
        }
        Data::Map(_) | Data::Object(_) => entries(value, &literal),
    }
}

fn entries(value: &Value, write: &dyn Fn(&Value) -> String) -> String {
    let lines = value.as_entries().into_iter().flatten().map(|(key, entry)| {
        let is_plain = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && &**key != "for";
        format!("\n{} = {}", if is_plain { key.to_string() } else { quoted(key) }, write(entry))
    });
    let lines: String = lines.collect();
    if lines.is_empty() { "{}".into() } else { format!("{{{lines}\n}}") }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use trueup_model::NestedBlock;
    use trueup_value::{Marks, Type};

    use super::*;

    fn optional(computed: bool) -> Attribute {
        Attribute {
            ty: Type::Dynamic,
            nested: None,
            required: false,
            optional: true,
            computed,
            sensitive: false,
            write_only: false,
            deprecated: false,
            description: String::new(),
            markdown: false,
        }
    }

    #[test]
    fn text_stays_text_and_secrets_stay_out() {
        let of = |names: &[&str]| names.iter().map(|it| ((*it).into(), optional(true))).collect();
        let block = Block::new(of(&["id"]), BTreeMap::new());
        let rule = NestedBlock { nesting: Nesting::List, block, min_items: 0, max_items: 0 };
        let block = Block::new(of(&["id", "key", "note", "tags"]), [("rule".into(), rule)].into());
        let text = Value::string;
        let value = Value::object([
            ("id", text("i-1")),
            ("key", Value::tuple([text("hunter2").with_marks(&Marks::sensitive())])),
            ("note", text("")),
            ("tags", Value::object([("for", text("${file(\"x\")}")), ("a", text("\n"))])),
            ("rule", Value::tuple([Value::object([("id", text("r"))])])),
        ]);
        let expected = "key = null # sensitive\nnote = null\n\
                        tags = {\na = \"\\n\"\n\"for\" = \"$${file(\\\"x\\\")}\"\n}\n\
                        rule {\nid = \"r\"\n}\n";
        assert_eq!(generated_body(&block, &value), expected);
    }
}
