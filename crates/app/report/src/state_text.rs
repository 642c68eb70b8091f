//! The text of a state, for `show` and `state show`.

use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Object, State};
use trueup_model::{InstanceAddress, ObjectAddress, ProviderAddress};
use trueup_value::Marks;

use crate::change_text::block_header;
use crate::diff::{Layout, Pair, Shape, Writer};
use crate::escape::one_line;
use crate::schemas::{Schemas, schema_of, stored_value};
use crate::state_json::is_empty;
use crate::style::Color;

/// The text ends with a newline.
pub fn state_text(state: &State, schemas: &Schemas, color: Color) -> Result<String, Diagnostic> {
    if is_empty(state) {
        return Ok("The state file is empty. No resources are represented.\n".into());
    }
    let mut writer = Writer::for_state(color);
    let mut last_module = None;
    for (address, provider, object) in state.objects() {
        if let Some(last) = last_module.replace(address.instance.module.clone()) {
            writer.out += if last == address.instance.module { "\n" } else { "\n\n" };
        }
        writer.out += &object_text(&address, provider, object, schemas, color)?;
    }
    if !state.outputs.is_empty() {
        writer.out += "\n\nOutputs:\n\n";
    }
    for (name, output) in &state.outputs {
        let marks = Marks { sensitive: output.sensitive, ..Marks::default() };
        let value = output.value.clone().with_marks(&marks);
        writer.out += &format!("{} = ", one_line(name));
        writer.value(&Pair::new(&value, &value).diff(Shape::Typed(&value.ty())), in_full());
        writer.out.push('\n');
    }
    Ok(writer.out)
}

/// The text of one instance's current object. It ends with a newline.
pub fn instance_text(
    state: &State,
    address: &InstanceAddress,
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    let found =
        state.instances.get(address).and_then(|it| Some((&it.provider, it.current.as_ref()?)));
    let (provider, object) = found.ok_or_else(|| {
        let detail = format!("The state does not hold {address}.");
        Diagnostic::error("No instance found for the given address", detail)
            .hint("Run \"trueup state list\" to see the addresses that it holds.")
    })?;
    object_text(&address.current(), provider, object, schemas, color)
}

fn object_text(
    address: &ObjectAddress,
    provider: &ProviderAddress,
    object: &Object,
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    let instance = &address.instance;
    let schema = schema_of(schemas, provider, instance)?;
    let value = stored_value(object, &schema, instance)?;
    let status = match &address.deposed {
        Some(key) => format!(" (deposed object {key})"),
        None if object.tainted => " (tainted)".into(),
        None => String::new(),
    };
    let mut writer = Writer::for_state(color);
    writer.out =
        format!("# {}\n{} ", one_line(format_args!("{instance}:{status}")), block_header(instance));
    writer.value(&Pair::new(&value, &value).diff(Shape::Block(&schema.block)), in_full());
    Ok(writer.out + "\n")
}

fn in_full() -> Layout {
    Layout::default().showing_unchanged(true)
}
