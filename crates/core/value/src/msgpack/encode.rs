use rmp::encode::{self as put, ByteBuf};

use super::{REFINED_UNKNOWN, key};
use crate::{Data, Number, Type, Unknown, Value, ValueError};

/// The longest string prefix that is sent. Providers reject refinements of more than a kilobyte.
const MAX_PREFIX: usize = 255;

/// Encodes `value` as the type `ty`. Where `ty` is dynamic, the value is wrapped in an array
/// together with its actual type.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, ValueError> {
    let mut out = ByteBuf::new();
    write(&value.conformed(ty)?, ty, &mut out);
    Ok(out.into_vec())
}

// Writing to a `ByteBuf` cannot fail, so results are dropped throughout.
fn write(value: &Value, ty: &Type, out: &mut ByteBuf) {
    if *ty == Type::Dynamic && value.ty() != Type::Dynamic {
        let own = value.ty();
        let _ = put::write_array_len(out, 2);
        let _ = put::write_bin(out, own.to_json().as_bytes());
        return write(value, &own, out);
    }
    match value.data() {
        Data::Null(_) => _ = put::write_nil(out),
        Data::Unknown(unknown) => write_unknown(unknown, out),
        Data::Bool(flag) => _ = put::write_bool(out, *flag),
        Data::Number(number) => write_number(number, out),
        Data::String(text) => _ = put::write_str(out, text),
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            let _ = put::write_array_len(out, items.len() as u32);
        }
        Data::Map(entries) | Data::Object(entries) => {
            let _ = put::write_map_len(out, entries.len() as u32);
        }
    }
    for (step, child) in value.steps() {
        if let Some(name) = step.name() {
            let _ = put::write_str(out, name);
        }
        write(child, ty.step(&step).unwrap_or(&Type::Dynamic), out);
    }
}

fn write_number(number: &Number, out: &mut ByteBuf) {
    if let Some(integer) = number.to_i64() {
        let _ = put::write_sint(out, integer);
    } else if let Some(float) = number.to_exact_f64().filter(|_| !number.is_integer()) {
        let _ = put::write_f64(out, float);
    } else {
        let _ = put::write_str(out, &number.to_string());
    }
}

fn write_unknown(unknown: &Unknown, out: &mut ByteBuf) {
    let refinements = &unknown.refinements;
    let (mut entries, mut count) = (ByteBuf::new(), 0);
    let mut entry = |key: u8, write_value: &dyn Fn(&mut ByteBuf)| {
        count += 1;
        let _ = put::write_uint(&mut entries, key.into());
        write_value(&mut entries);
    };
    if refinements.not_null {
        entry(key::IS_NULL, &|out| _ = put::write_bool(out, false));
    }
    if let Some(prefix) = refinements.prefix.as_ref().filter(|prefix| !prefix.is_empty()) {
        let prefix = &prefix[..prefix.floor_char_boundary(MAX_PREFIX)];
        entry(key::PREFIX, &|out| _ = put::write_str(out, prefix));
    }
    for (key, bound) in [(key::MIN, &refinements.min), (key::MAX, &refinements.max)] {
        let Some(bound) = bound.as_ref().filter(|bound| !bound.limit.is_infinite()) else {
            continue;
        };
        entry(key, &|out| {
            let _ = put::write_array_len(out, 2);
            write_number(&bound.limit, out);
            let _ = put::write_bool(out, bound.inclusive);
        });
    }
    if refinements.min_length > 0 {
        entry(key::MIN_LENGTH, &|out| _ = put::write_uint(out, refinements.min_length as u64));
    }
    if let Some(max) = refinements.max_length {
        entry(key::MAX_LENGTH, &|out| _ = put::write_uint(out, max as u64));
    }
    if count == 0 || unknown.ty == Type::Dynamic {
        return out.as_mut_vec().extend([0xd4, 0, 0]);
    }
    let _ = put::write_ext_meta(out, entries.as_slice().len() as u32 + 1, REFINED_UNKNOWN);
    let _ = put::write_map_len(out, count);
    out.as_mut_vec().extend(entries.as_slice());
}
