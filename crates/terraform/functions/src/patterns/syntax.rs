//! Translates a regular expression from Go's dialect into that of the `regex` crate, which does the
//! matching.
//!
//! The dialects differ in ways that change results. In Go, `\w`, `\d`, `\s` and `\b` are ASCII
//! only, `\Q..\E` quotes text, a stray `{` is a literal, group names may repeat, and character
//! classes cannot be nested or subtracted.

type Translated<T> = Result<T, &'static str>;

const MAX_REPEAT: u32 = 1000;

/// Returns the translated pattern, in which all groups are unnamed, and the name of each group.
pub(super) fn translate(source: &str) -> Translated<(String, Vec<Option<String>>)> {
    let mut reader = Reader { rest: source, groups: Vec::new() };
    let (mut out, mut after_repeat) = (String::new(), false);
    while !reader.rest.is_empty() {
        let repeat = reader.repeat()?;
        if after_repeat && repeat.is_some() {
            return Err("a repetition is itself repeated");
        }
        after_repeat = repeat.is_some();
        out += &repeat.map_or_else(|| reader.atom(), Ok)?;
    }
    Ok((out, reader.groups))
}

struct Reader<'a> {
    rest: &'a str,
    groups: Vec<Option<String>>,
}

enum Item {
    Character(char),
    /// A character class, in a form that is valid both alone and inside another class.
    Class(String),
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", character as u32)
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Translated<char> {
        let character = self.rest.chars().next().ok_or("it ends too early")?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Translated<&'a str> {
        let (inside, rest) = self.rest.split_once(end).ok_or("a bracket is never closed")?;
        self.rest = rest;
        Ok(inside)
    }

    fn repeat(&mut self) -> Translated<Option<String>> {
        let start = self.rest;
        if !["*", "+", "?"].iter().any(|operator| self.take(operator)) {
            let Some((counts, _)) = start.strip_prefix('{').and_then(|rest| rest.split_once('}'))
            else {
                return Ok(None);
            };
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let is_count = |text: &str| {
                text == "0"
                    || text.starts_with(|c| c != '0') && text.bytes().all(|b| b.is_ascii_digit())
            };
            if !is_count(least) || !most.is_empty() && !is_count(most) {
                return Ok(None);
            }
            if [least, most]
                .iter()
                .any(|n| !n.is_empty() && n.parse().unwrap_or(u32::MAX) > MAX_REPEAT)
            {
                return Err("a repetition count is above 1000");
            }
            self.until("}")?;
        }
        self.take("?");
        Ok(Some(start[..start.len() - self.rest.len()].into()))
    }

    fn atom(&mut self) -> Translated<String> {
        let anchors = [(r"\A", r"\A"), (r"\z", r"\z"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)")];
        if let Some((_, anchor)) = anchors.iter().find(|(written, _)| self.take(written)) {
            return Ok((*anchor).into());
        }
        if self.take(r"\Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|_| std::mem::take(&mut self.rest));
            return Ok(quoted.chars().map(literal).collect());
        }
        Ok(match self.next()? {
            '(' => self.group()?,
            '[' => self.class()?,
            special @ (')' | '|' | '.' | '^' | '$') => special.into(),
            '\\' => match self.escape()? {
                Item::Character(character) => literal(character),
                Item::Class(class) => class,
            },
            character => literal(character),
        })
    }

    fn group(&mut self) -> Translated<String> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.rest.starts_with(opening)) {
            return Err("lookahead and lookbehind are not supported");
        }
        if self.take("?P<") || self.take("?<") {
            let name = self.until(">")?;
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err("a group has an invalid name");
            }
            self.groups.push(Some(name.into()));
        } else if self.take("?") {
            let end = self.rest.find(|c| !"imsU-".contains(c)).unwrap_or(self.rest.len());
            let flags;
            (flags, self.rest) = self.rest.split_at(end);
            return match self.next()? {
                ')' if flags.is_empty() => Ok(String::new()),
                end @ (':' | ')') => Ok(format!("(?{flags}{end}")),
                _ => Err("a group has an unknown flag"),
            };
        } else {
            self.groups.push(None);
        }
        Ok("(".into())
    }

    fn class(&mut self) -> Translated<String> {
        let mut out = String::from(if self.take("^") { "[^" } else { "[" });
        loop {
            match self.class_item()? {
                Item::Class(class) => out += &class,
                Item::Character(low) if !self.rest.starts_with("-]") && self.take("-") => {
                    match self.class_item()? {
                        Item::Character(high) if high >= low => {
                            out += &[literal(low), literal(high)].join("-")
                        }
                        _ => return Err("a class has an invalid range"),
                    }
                }
                Item::Character(character) => out += &literal(character),
            }
            if self.take("]") {
                return Ok(out + "]");
            }
        }
    }

    fn class_item(&mut self) -> Translated<Item> {
        const NAMES: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
            self.take("[:");
            let name = self.until(":]")?;
            let known =
                NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name));
            return known
                .then(|| Item::Class(format!("[:{name}:]")))
                .ok_or("a class has an unknown name");
        }
        match self.next().or(Err("a bracket is never closed"))? {
            '\\' => self.escape(),
            character => Ok(Item::Character(character)),
        }
    }

    fn escape(&mut self) -> Translated<Item> {
        const INVALID: &str = "it has an invalid escape sequence";
        let letter = self.next()?;
        let class = |members: &str| {
            let negation = if letter.is_uppercase() { "^" } else { "" };
            Ok(Item::Class(format!("[{negation}{members}]")))
        };
        let code = match letter {
            'd' | 'D' => return class("0-9"),
            's' | 'S' => return class(r"\t\n\f\r "),
            'w' | 'W' => return class("0-9A-Za-z_"),
            'p' | 'P' => {
                let name =
                    if self.take("{") { self.until("}")?.into() } else { self.next()?.to_string() };
                return match name.strip_prefix('^') {
                    Some(name) => class(&format!("\\P{{{name}}}")),
                    None => class(&format!("\\p{{{name}}}")),
                };
            }
            'x' => {
                let digits = if self.take("{") {
                    self.until("}")?.into()
                } else {
                    String::from_iter([self.next()?, self.next()?])
                };
                u32::from_str_radix(&digits, 16).or(Err(INVALID))?
            }
            '0'..='7' => {
                let more =
                    self.rest.bytes().take(2).take_while(|b| matches!(b, b'0'..=b'7')).count();
                if letter != '0' && more == 0 {
                    return Err("backreferences are not supported");
                }
                let digits;
                (digits, self.rest) = self.rest.split_at(more);
                u32::from_str_radix(&format!("{letter}{digits}"), 8).or(Err(INVALID))?
            }
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => letter as u32,
            _ => b"\x07\x0c\n\r\t\x0b"["afnrtv".find(letter).ok_or(INVALID)?].into(),
        };
        char::from_u32(code).map(Item::Character).ok_or(INVALID)
    }
}
