//! The words of the command line, and those that `TF_CLI_ARGS` adds.

use std::env;

use trueup_diagnostic::Diagnostic;

pub(super) fn of_process() -> Result<Vec<String>, Diagnostic> {
    let words = env::args_os().enumerate().skip(1);
    let text = |(position, word): (usize, std::ffi::OsString)| {
        word.into_string().map_err(|_| {
            Diagnostic::error("Invalid argument", format!("Argument {position} is not UTF-8."))
        })
    };
    words.map(text).collect()
}

/// An environment variable that holds more arguments.
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) words: Vec<String>,
}

pub(super) fn of_environment(command: &str) -> Result<Vec<Variable>, Diagnostic> {
    let mut variables = Vec::new();
    for name in [format!("TF_CLI_ARGS_{}", command.replace([' ', '-'], "_")), "TF_CLI_ARGS".into()]
    {
        let Some(value) = env::var_os(&name) else { continue };
        let words = value.to_str().ok_or("is not UTF-8").and_then(split).map_err(|reason| {
            Diagnostic::error("Invalid extra arguments", format!("{name} {reason}."))
                .hint("Quote its words as a shell would.")
        })?;
        variables.push(Variable { name, words });
    }
    Ok(variables)
}

/// Splits text into words as OpenTofu does. The POSIX splitters in Rust libraries give other words:
/// they treat `#` as the start of a comment, and keep most backslashes inside double quotes.
fn split(text: &str) -> Result<Vec<String>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => {
                word.get_or_insert_default().push(characters.next().ok_or("ends in a backslash")?);
            }
            ('"' | '\'', None) => {
                word.get_or_insert_default();
                quote = Some(character);
            }
            (_, Some(open)) if character == open => quote = None,
            (_, None) if character.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    if quote.is_some() { Err("has a quote that is not closed") } else { Ok(words) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_in_a_shell() {
        let words = split(r#" -var 'a=["x y"]'  -var=b="c \"d\"" '' e\ f $HOME "#).unwrap();
        assert_eq!(words, ["-var", r#"a=["x y"]"#, r#"-var=b=c "d""#, "", "e f", "$HOME"]);
        assert!(split("-var 'a").is_err() && split("a\\").is_err());
    }
}
