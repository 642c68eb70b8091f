use trueup_value::{IBig, Number};

use crate::generate::Generator;

#[test]
fn a_number_reads_back_from_its_text() {
    let mut generator = Generator::for_state(1);
    for number in (0..500).map(|_| generator.number()) {
        assert_eq!(Number::parse(&number.to_string()), Some(number));
    }
}

#[test]
fn a_float_prints_its_shortest_digits_and_comes_back_exactly() {
    let mut rng = fastrand::Rng::with_seed(2);
    for float in (0..300).map(|_| (rng.f64() - 0.5) * 10f64.powi(rng.i32(-20..3))) {
        let number = Number::from_f64(float).unwrap();
        assert_eq!((number.to_string(), number.to_exact_f64()), (float.to_string(), Some(float)));
    }
    assert_eq!(Number::from_f64(f64::NAN), None);
}

#[test]
fn integer_arithmetic_is_exact_past_64_bits() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut integer = || rng.i64(..) >> rng.choice([0, 0, 20, 62]).unwrap();
    let extremes = [(i64::MIN, -1), (i64::MAX, i64::MIN)];
    for (a, b) in (0..1000).map(|_| (integer(), integer())).chain(extremes) {
        let (x, y, a, b) = (Number::from(a), Number::from(b), i128::from(a), i128::from(b));
        let ours = [x.checked_add(&y), x.checked_sub(&y), x.checked_mul(&y), x.checked_rem(&y)];
        let exact = [a + b, a - b, a * b, a.checked_rem(b).unwrap_or(a)];
        assert_eq!(ours.map(|n| n.unwrap().to_big().unwrap()), exact.map(IBig::from), "{a}, {b}");
        assert_eq!(x.cmp(&y), a.cmp(&b));
    }
}

#[test]
fn repeated_squaring_ends_in_infinity_or_zero() {
    let squared = |text| {
        (0..40).fold(Number::parse(text).unwrap(), |n, _| n.checked_mul(&n).unwrap()).to_string()
    };
    assert_eq!([squared("10"), squared("0.1")], ["+Inf", "0"]);
}

fn number(text: &str) -> Number {
    Number::parse(text).unwrap()
}

#[test]
fn decimal_text_survives() {
    for text in ["0.1", "-12.5", "9007199254740993", "123456789012345678901234567890", "0.000001"] {
        assert_eq!(number(text).to_string(), text);
    }
    assert_eq!(number("1.e2").to_i64(), Some(100));
    assert_eq!(number("1e-400").to_string().len(), 402);
    for text in ["", ".", "1e", "0x10", "1_000", " 1", "1e999999999"] {
        assert!(Number::parse(text).is_none(), "{text}");
    }
}

#[test]
fn arithmetic_is_exact_where_floats_are_not() {
    assert_eq!(number("0.1").checked_add(&number("0.2")).unwrap().to_string(), "0.3");
    let past_i64 = Number::from(i64::MAX).checked_add(&1.into()).unwrap();
    assert_eq!(past_i64.to_string(), "9223372036854775808");
    assert_eq!(number("-7.5").checked_rem(&2.into()).unwrap().to_string(), "-1.5");
    assert!(number("1").checked_div(&0.into()).unwrap().is_infinite());
    assert!(number("0").checked_div(&0.into()).is_none());
}

#[test]
fn a_float_equals_the_decimal_that_it_prints_as() {
    let float = Number::from_f64(0.1).unwrap();
    assert_eq!(float, number("0.1"));
    assert_eq!((float.to_exact_f64(), number("0.1").to_exact_f64()), (Some(0.1), None));
    assert_eq!(number("0.1").to_f64(), 0.1);
}
