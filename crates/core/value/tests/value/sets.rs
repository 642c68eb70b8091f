use trueup_value::{Marks, Type, Value};

use crate::generate::Generator;

#[test]
fn a_set_is_the_same_whatever_order_its_elements_come_in() {
    for mut generator in (0..300).map(Generator::for_state) {
        let ty = generator.ty(2);
        let items: Vec<Value> = (0..6).map(|_| generator.value(&ty)).collect();
        let mut twice = [&items[..], &items[..]].concat();
        generator.rng.shuffle(&mut twice);
        let set = Value::set(ty.clone(), items.clone());
        assert_eq!(Value::set(ty, twice), set);
        assert!(items.iter().all(|item| set.children().filter(|own| *own == item).count() == 1));
    }
}

#[test]
fn numbers_that_agree_in_ten_digits_still_have_one_order() {
    let [a, b] = [100_000_000_001, 100_000_000_002].map(|n: i64| Value::tuple([n.into()]));
    assert_eq!(Value::set(a.ty(), [a.clone(), b.clone()]), Value::set(a.ty(), [b, a]));
}

#[test]
fn strings_sort_by_their_bytes_and_merge_once_composed() {
    let set = Value::set(Type::String, ["é", "b", "e\u{301}", "B", "10", "9"].map(Value::from));
    assert_eq!(set.as_items().unwrap(), ["10", "9", "B", "b", "é"].map(Value::from));
}

#[test]
fn a_repeated_secret_still_marks_the_set() {
    let secret = Value::from("a").with_marks(&Marks::sensitive());
    let set = Value::set(Type::String, ["a".into(), secret]);
    assert_eq!((set.known_length(), set.marks().sensitive), (Some(1), true));
}
