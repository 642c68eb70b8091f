//! Seeded properties of the MessagePack, JSON and saved forms.

use trueup_value::{Marks, Number, Refinements, Type, Value, json, msgpack};

use crate::generate::Generator;

const SEEDS: u64 = 1000;

fn refinements(value: &Value) -> Vec<Refinements> {
    let own = value.as_unknown().map(|unknown| unknown.refinements.clone());
    own.into_iter().chain(value.children().flat_map(refinements)).collect()
}

/// Equality alone overlooks the types of nulls and what is known of unknowns.
fn assert_same(read: &Value, written: &Value) {
    let all = |value: &Value| (value.unmarked_deep(), value.ty(), refinements(value));
    assert_eq!(all(read), all(written));
}

#[test]
fn msgpack_keeps_values_types_and_refinements() {
    for value in (0..SEEDS).map(|seed| Generator::for_plan(seed).any_value()) {
        for ty in [value.ty(), Type::Dynamic] {
            let bytes = msgpack::encode(&value, &ty).unwrap();
            assert_same(&msgpack::decode(&bytes, &ty).unwrap(), &value);
        }
    }
}

#[test]
fn json_keeps_values_and_types_and_is_written_the_same_again() {
    for value in (0..SEEDS).map(|seed| Generator::for_state(seed).any_value()) {
        assert_eq!(Type::from_json(&value.ty().to_json()), Ok(value.ty()));
        for ty in [value.ty(), Type::Dynamic] {
            let text = json::encode(&value, &ty).unwrap();
            let read = json::decode(&text, &ty).unwrap();
            assert_same(&read, &value);
            assert_eq!(json::encode(&read, &ty).unwrap(), text);
        }
        let plain = json::implied(&json::encode_plain(&value).unwrap()).unwrap();
        assert_same(&plain.convert(&value.ty()).unwrap(), &value);
    }
}

#[test]
fn the_saved_form_also_keeps_sensitivity() {
    for value in (0..SEEDS).map(|seed| Generator::for_plan(seed).any_value()) {
        let read: Value = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
        assert_same(&read, &value);
        assert_eq!(read.sensitive_paths(), value.sensitive_paths());
    }
}

#[test]
fn damaged_bytes_are_refused_or_read_as_a_value_of_the_type() {
    let mut refused = 0;
    for mut generator in (0..SEEDS).map(Generator::for_state) {
        let value = generator.any_value();
        let ty = if generator.rng.bool() { value.ty() } else { Type::Dynamic };
        let mut packed = msgpack::encode(&value, &ty).unwrap();
        let mut text = json::encode(&value, &ty).unwrap().into_bytes();
        let mut saved = serde_json::to_vec(&value).unwrap();
        [&mut packed, &mut text, &mut saved].into_iter().for_each(|bytes| generator.damage(bytes));
        let text = String::from_utf8_lossy(&text);
        for read in [msgpack::decode(&packed, &ty), json::decode(&text, &ty)] {
            refused += u64::from(read.is_err());
            assert!(read.iter().all(|read| read.conforms(&ty)));
        }
        refused += u64::from(serde_json::from_slice::<Value>(&saved).is_err());
    }
    assert!(refused > SEEDS);
}

#[test]
fn msgpack_has_the_bytes_that_providers_expect() {
    let number = |text| Value::from(Number::parse(text).unwrap());
    let cases: [(Value, Type, &[u8]); 6] = [
        (number("-1"), Type::Number, b"\xff"),
        (number("0.5"), Type::Number, b"\xcb\x3f\xe0\0\0\0\0\0\0"),
        (number("0.1"), Type::Number, b"\xa30.1"),
        (Value::unknown(Type::String), Type::String, b"\xd4\0\0"),
        (Value::unknown_not_null(Type::String), Type::String, b"\xc7\x03\x0c\x81\x01\xc2"),
        (true.into(), Type::Dynamic, b"\x92\xc4\x06\"bool\"\xc3"),
    ];
    for (value, ty, bytes) in cases {
        assert_eq!(msgpack::encode(&value, &ty).unwrap(), bytes, "{value:?}");
    }
}

#[test]
fn a_claimed_length_or_endless_nesting_is_refused() {
    assert!(msgpack::decode(b"\xdd\xff\xff\xff\xff", &Type::list(Type::Bool)).is_err());
    let nested = b"\x92\xc4\x09\"dynamic\"".repeat(10_000);
    let decode = move || msgpack::decode(&nested, &Type::Dynamic).unwrap_err().message;
    let thread = std::thread::Builder::new().stack_size(64 << 20).spawn(decode).unwrap();
    assert!(thread.join().unwrap().contains("too deeply"));
}

#[test]
fn what_must_not_be_stored_is_refused() {
    let fleeting = Value::tuple([Value::from("token").with_marks(&Marks::ephemeral())]);
    assert!(serde_json::to_string(&fleeting).is_err());
    assert!(json::encode(&Value::unknown(Type::Bool), &Type::Bool).is_err());
}
