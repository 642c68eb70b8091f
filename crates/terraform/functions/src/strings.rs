//! String functions. Lengths and offsets count grapheme clusters, and not bytes or code points.

use trueup_value::{Shape, Type, Unknown, Value};
use unicode_segmentation::UnicodeSegmentation;

use crate::Function;
use crate::call::{
    Call, CallResult, check_text_size, check_value_count, failed, invalid, string_list,
};
use crate::signature::{list, number, string};

pub(crate) fn functions() -> Vec<Function> {
    let test = |name, part, test: fn(&str, &str) -> bool| {
        Function::new(name, [string("str"), string(part)], Type::Bool, move |call| {
            Ok(test(call.text(0), call.text(1)).into())
        })
    };
    let prefixed = [string("str").or_unknown(), string("prefix")];
    let bounded = [string("str"), number("offset"), number("length")];
    vec![
        Function::text("chomp", ["str"], |[text]| text.trim_end_matches(['\r', '\n']).into()),
        Function::text("lower", ["str"], |[text]| text.chars().map(lower).collect()),
        Function::text("upper", ["str"], |[text]| text.chars().map(upper).collect()),
        Function::text("title", ["str"], |[text]| title(text)),
        Function::text("strrev", ["str"], |[text]| characters(text).rev().collect()),
        Function::text("trimspace", ["str"], |[text]| text.trim().into()),
        Function::text("trim", ["str", "cutset"], |[text, cutset]| {
            text.trim_matches(|character| cutset.contains(character)).into()
        }),
        Function::text("trimprefix", ["str", "prefix"], |[text, prefix]| {
            text.strip_prefix(prefix).unwrap_or(text).into()
        }),
        Function::text("trimsuffix", ["str", "suffix"], |[text, suffix]| {
            text.strip_suffix(suffix).unwrap_or(text).into()
        }),
        test("endswith", "suffix", |text, suffix| text.ends_with(suffix)),
        test("strcontains", "substr", |text, part| text.contains(part)).nullable(),
        Function::new("startswith", prefixed, Type::Bool, starts_with),
        Function::new("indent", [number("spaces"), string("str")], Type::String, indent),
        Function::fallible_text("join", ["separator"], join).variadic(list("lists", Type::String)),
        Function::new("split", ["separator", "str"].map(string), Type::list(Type::String), split),
        Function::new("substr", bounded, Type::String, substr),
    ]
}

/// Splits `text` into grapheme clusters as Unicode 15.0 defines them, which is OpenTofu's version.
/// The library follows a later version, which joins the consonants on both sides of an Indic
/// virama, so those clusters are split again.
pub(crate) fn characters(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_consonant = |c: char| {
        matches!(c, '\u{900}'..='\u{1bff}' | '\u{a980}'..='\u{abff}')
            && c.is_alphabetic()
            && !matches!(c, '\u{1100}'..='\u{11ff}')
            && String::from_iter(['a', c]).graphemes(true).count() == 2
    };
    text.graphemes(true).flat_map(move |cluster| {
        let starts = cluster.char_indices().filter(move |(at, c)| *at == 0 || is_consonant(*c));
        starts.map(move |(start, _)| {
            let rest = &cluster[start..];
            let next = rest.char_indices().skip(1).find(|(_, c)| is_consonant(*c));
            &rest[..next.map_or(rest.len(), |(end, _)| end)]
        })
    })
}

/// Converts to upper case as Go does, one character to one character. Unlike with `to_uppercase`,
/// `ß` stays as it is.
fn upper(character: char) -> char {
    let mut full = character.to_uppercase();
    let shifted = |by| char::from_u32(character as u32 + by).unwrap_or(character);
    match character {
        '\u{1f80}'..='\u{1f87}' | '\u{1f90}'..='\u{1f97}' | '\u{1fa0}'..='\u{1fa7}' => shifted(8),
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => shifted(9),
        _ if full.len() == 1 => full.next().unwrap_or(character),
        _ => character,
    }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn title(text: &str) -> String {
    let separates =
        |c: char| c.is_whitespace() || c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_';
    let initial = |character| match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but does not start words with them.
        '\u{10d0}'..='\u{10ff}' => character,
        _ => upper(character),
    };
    let previous = std::iter::once(' ').chain(text.chars());
    text.chars()
        .zip(previous)
        .map(|(c, previous)| if separates(previous) { initial(c) } else { c })
        .collect()
}

fn starts_with(call: &Call) -> CallResult {
    let wanted = call.text(1);
    let start = match call[0].as_unknown() {
        Some(unknown) => unknown.refinements.prefix.as_deref().unwrap_or_default(),
        None => call.text(0),
    };
    let decided = call[0].is_known() || start.len() >= wanted.len();
    Ok(if decided { start.starts_with(wanted).into() } else { call.unknown(Type::Bool) })
}

fn indent(call: &Call) -> CallResult {
    let (spaces, text) = (call.count(0)?, call.text(1));
    check_text_size(spaces.saturating_mul(text.matches('\n').count().max(1)))?;
    Ok(Value::string(text.replace('\n', &format!("\n{}", " ".repeat(spaces)))))
}

fn join(call: &Call) -> CallResult {
    if call.len() < 2 {
        return failed("at least one list is required");
    }
    let items = || call[1..].iter().flat_map(Value::children);
    if !call.is_wholly_known() {
        let parts = items().flat_map(|item| [&call[0], item]).skip(1);
        let shape = Shape::Template(parts.map(|part| call.for_shape(part)).collect());
        return Ok(call.refined_unknown(Unknown { shape, ..Unknown::new(Type::String) }));
    }
    if let Some(at) = call.iter().position(|list| list.children().any(Value::is_null)) {
        return invalid(at, "a null element cannot be joined; compact() drops them");
    }
    let texts: Vec<&str> = items().filter_map(Value::as_str).collect();
    check_text_size(texts.iter().map(|text| text.len() + call.text(0).len()).sum())?;
    Ok(Value::string(texts.join(call.text(0))))
}

fn split(call: &Call) -> CallResult {
    check_value_count(call.text(1).matches(call.text(0)).count())?;
    Ok(match (call.text(0), call.text(1)) {
        ("", text) => string_list(text.chars().map(String::from)),
        (separator, text) => string_list(text.split(separator)),
    })
}

fn substr(call: &Call) -> CallResult {
    let (offset, length) = (call.integer(1)?, call.integer(2)?);
    let characters = || characters(call.text(0));
    let start = if offset < 0 { (characters().count() as i64 + offset).max(0) } else { offset };
    // In OpenTofu, a length of zero with a negative offset takes the rest of the string.
    let takes_rest = length < 0 || length == 0 && offset < 0;
    let length = if takes_rest { usize::MAX } else { length as usize };
    Ok(Value::string(characters().skip(start as usize).take(length).collect::<String>()))
}
