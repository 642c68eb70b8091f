//! Functions that search text with a regular expression.

mod syntax;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};
use trueup_value::{Type, Value};

use crate::Function;
use crate::call::{Call, CallResult, check_text_size, check_value_count, failed, invalid};
use crate::signature::string;

const MAX_CACHED: usize = 256;
const MAX_COMPILED_BYTES: usize = 128 << 20;

pub(crate) fn functions() -> Vec<Function> {
    let search = || [string("pattern"), string("string")];
    let list_of_matches = |call: &Call| match_type(call).map(Type::list);
    vec![
        Function::generic("regex", search(), match_type, first_match),
        Function::generic("regexall", search(), list_of_matches, all_matches),
        Function::fallible_text("replace", ["str", "substr", "replace"], replace),
    ]
}

struct Pattern {
    regex: Regex,
    /// The name of each group, if it has one. Names may repeat.
    groups: Vec<Option<String>>,
}

/// Compiles a pattern, with a cache, because a loop or a `count` uses the same one many times.
fn compiled(call: &Call, position: usize, source: &str) -> CallResult<Rc<Pattern>> {
    thread_local!(static CACHE: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default());
    if let Some(pattern) = CACHE.with_borrow(|cache| cache.get(source).cloned()) {
        return Ok(pattern);
    }
    let built = syntax::translate(source).and_then(|(translated, groups)| {
        let regex = RegexBuilder::new(&translated).size_limit(MAX_COMPILED_BYTES).build();
        Ok(Pattern { regex: regex.or(Err("it is malformed or too large"))?, groups })
    });
    let pattern = Rc::new(built.or_else(|reason| {
        invalid(
            position,
            format_args!("{} is not a regular expression: {reason}", call.quote(source)),
        )
    })?);
    CACHE.with_borrow_mut(|cache| {
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        cache.insert(source.into(), pattern.clone());
    });
    Ok(pattern)
}

impl Pattern {
    /// Compiles the pattern of `regex` or `regexall`. Its groups determine the type of the result,
    /// so they must be all named or all unnamed.
    fn for_search(call: &Call) -> CallResult<Rc<Pattern>> {
        let pattern = compiled(call, 0, call.text(0))?;
        if pattern.groups.contains(&None) && pattern.groups.iter().any(Option::is_some) {
            return invalid(0, "either all groups have names, or none has");
        }
        Ok(pattern)
    }

    /// The result for one match: the whole match, or a tuple or object of its groups. Without
    /// `captures` every part is null, which gives the type of the result.
    fn value(&self, captures: Option<&Captures>) -> Value {
        let group = |at| match captures.and_then(|captures| captures.get(at)) {
            Some(found) => found.as_str().into(),
            None => Value::null(Type::String),
        };
        let groups = (1..=self.groups.len()).map(group);
        match self.groups.first() {
            None => group(0),
            Some(None) => Value::tuple(groups),
            Some(Some(_)) => Value::object(self.groups.iter().flatten().cloned().zip(groups)),
        }
    }

    /// Appends `template` to `out`, replacing `$1`, `$name` and `${name}` with groups, and `$$`
    /// with a dollar sign. `Captures::expand` cannot do this, because Go allows two groups to share
    /// a name.
    fn expand(&self, mut template: &str, captures: &Captures, out: &mut String) -> CallResult<()> {
        while let Some((literal, rest)) = template.split_once('$') {
            out.push_str(literal);
            let (inserted, after) = match group_reference(rest) {
                Some((name, after)) => (self.group(name, captures).unwrap_or_default(), after),
                None => ("$", rest.strip_prefix('$').unwrap_or(rest)),
            };
            out.push_str(inserted);
            check_text_size(out.len())?;
            template = after;
        }
        out.push_str(template);
        check_text_size(out.len())
    }

    fn group<'a>(&self, name: &str, captures: &Captures<'a>) -> Option<&'a str> {
        let named = (1..).zip(&self.groups).filter(|(_, own)| own.as_deref() == Some(name));
        let found = match name.parse::<usize>() {
            Ok(number) if name == "0" || !name.starts_with('0') => captures.get(number),
            _ => named.filter_map(|(at, _)| captures.get(at)).next(),
        };
        Some(found?.as_str())
    }
}

/// Parses the group name that follows a `$`. Returns it with the remaining text.
fn group_reference(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{');
    let start = inner.unwrap_or(text);
    let end = start.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(start.len());
    let (name, after) = start.split_at(end);
    let after = if inner.is_some() { after.strip_prefix('}')? } else { after };
    (!name.is_empty()).then_some((name, after))
}

fn match_type(call: &Call) -> CallResult<Type> {
    Ok(if call[0].is_known() { Pattern::for_search(call)?.value(None).ty() } else { Type::Dynamic })
}

fn first_match(call: &Call) -> CallResult {
    let pattern = Pattern::for_search(call)?;
    match pattern.regex.captures(call.text(1)) {
        Some(captures) => Ok(pattern.value(Some(&captures))),
        None => failed("the pattern does not match any part of the string"),
    }
}

fn all_matches(call: &Call) -> CallResult {
    let pattern = Pattern::for_search(call)?;
    let mut matches = Vec::new();
    for found in pattern.regex.captures_iter(call.text(1)) {
        matches.push(pattern.value(Some(&found)));
        check_value_count(matches.len() * found.len())?;
    }
    Ok(Value::list(pattern.value(None).ty(), matches))
}

fn replace(call: &Call) -> CallResult {
    let (text, old, new) = (call.text(0), call.text(1), call.text(2));
    let Some(source) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        check_text_size(text.matches(old).count().saturating_mul(new.len()))?;
        return Ok(Value::string(text.replace(old, new)));
    };
    let pattern = compiled(call, 1, source)?;
    let (mut replaced, mut copied) = (String::new(), 0);
    for captures in pattern.regex.captures_iter(text) {
        let found = captures.get_match();
        replaced.push_str(&text[copied..found.start()]);
        pattern.expand(new, &captures, &mut replaced)?;
        copied = found.end();
    }
    Ok(Value::string(replaced + &text[copied..]))
}
