use std::io::{self, IsTerminal};

use trueup_diagnostic::Diagnostics;
use trueup_eval::Console;
use trueup_report::{printable, value_text};
use trueup_value::{Type, Value};
use trueup_workflow::{NeededValues, Project, cannot};

use crate::args::flags::{LOCKING, STATE, VARIABLES, WARNINGS};
use crate::commands::{Command, CommandContext, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "console",
    summary: "Evaluate expressions against the configuration and the state.",
    details: HELP,
    operands: &[],
    // The console takes no lock, so whatever these flags ask for holds already.
    flags: &[&[STATE], LOCKING, VARIABLES, WARNINGS],
    unsupported: &["consolidate-errors"],
    run: |context| Box::pin(run(context)),
};

const HELP: &str = "Type an expression. It continues on the next line while a bracket or heredoc is open.\n\
                    Leave with \"exit\" or Ctrl-D. Piped input stops at its first error.";

async fn run(context: &CommandContext) -> Outcome {
    let project = Project::load(context, NeededValues::Optional).await?;
    let state = project.read_state(context)?;
    let program = project.evaluator(context, &state)?;
    let console = program.console(&state).await?;
    let is_interactive = io::stdin().is_terminal();
    context.ui.show_errors(context.take_warnings());
    while let Some(text) =
        read_expression(context, is_interactive).map_err(cannot("read", "the input"))?
    {
        match text.trim() {
            "" => {}
            "exit" => break,
            "help" => context.ui.line(HELP),
            _ => match evaluate(context, &console, &text) {
                Ok(result) => context.ui.line(&result),
                Err(problems) if is_interactive => context.ui.show_errors(problems),
                Err(problems) => return Err(problems),
            },
        }
    }
    Ok(Exit::Success)
}

fn evaluate(
    context: &CommandContext,
    console: &Console,
    text: &str,
) -> Result<String, Diagnostics> {
    let expression =
        trueup_hcl::parse_expression(&context.ui.sources.add("<console-input>", text))?;
    // The `type` function exists only in the console, and only as the outermost call.
    let call = expression.as_call().filter(|it| it.name.as_str() == "type" && !it.expands_last);
    Ok(match call.as_ref().map(|call| &call.arguments[..]) {
        Some([argument]) => type_of(&console.evaluate(argument)?),
        _ => value_text(&console.evaluate(&expression)?),
    })
}

/// The type of a secret collection or object is hidden, since it would reveal attribute names.
fn type_of(value: &Value) -> String {
    match value.marks().is_secret() && !value.ty().is_primitive() {
        true => value_text(value),
        false => printable(&type_text(&value.ty())),
    }
}

fn type_text(ty: &Type) -> String {
    let nested = |open: &str, items: Vec<String>, close: &str| {
        let lines = items.iter().map(|item| format!("\n    {},", item.replace('\n', "\n    ")));
        let end = if items.is_empty() { "" } else { "\n" };
        format!("{open}{}{end}{close}", lines.collect::<String>())
    };
    let collection = |name: &str, element: &Type| match type_text(element) {
        text if matches!(element, Type::Tuple(_) | Type::Object(_)) => {
            nested(&format!("{name}("), vec![text], ")")
        }
        text => format!("{name}({text})"),
    };
    match ty {
        Type::Dynamic => "dynamic".into(),
        Type::Bool | Type::Number | Type::String => ty.to_string(),
        Type::List(element) => collection("list", element),
        Type::Set(element) => collection("set", element),
        Type::Map(element) => collection("map", element),
        Type::Tuple(elements) => nested("tuple([", elements.iter().map(type_text).collect(), "])"),
        Type::Object(object) => {
            let attributes =
                object.attributes.iter().map(|(name, ty)| format!("{name}: {}", type_text(ty)));
            nested("object({", attributes.collect(), "})")
        }
    }
}

fn read_expression(context: &CommandContext, is_interactive: bool) -> io::Result<Option<String>> {
    let (mut text, mut open) = (String::new(), OpenDelimiters::default());
    loop {
        if is_interactive {
            context.ui.write(if text.is_empty() { "> " } else { ". " });
        }
        let Some(line) = io::stdin().lines().next().transpose()? else {
            return Ok(Some(text).filter(|text| !text.is_empty()));
        };
        let in_heredoc = open.heredoc.is_some();
        open.scan(&line);
        text.extend([&line, "\n"]);
        if open.closers.is_empty() && open.heredoc.is_none() {
            // Keep the final line break only after a heredoc, which needs it. Otherwise an error at
            // the end of the input would point at an empty line.
            text.truncate(text.len() - usize::from(!in_heredoc));
            return Ok(Some(text));
        }
    }
}

/// The brackets, quotes and heredoc that are still open, which tell whether the expression
/// continues on the next line. Mismatched ones are left for the parser to report.
#[derive(Default)]
struct OpenDelimiters {
    closers: Vec<char>,
    heredoc: Option<String>,
}

impl OpenDelimiters {
    fn scan(&mut self, line: &str) {
        if self.heredoc.is_some() {
            self.heredoc.take_if(|marker| marker == line.trim());
            return;
        }
        let mut characters = line.char_indices();
        while let Some((at, character)) = characters.next() {
            let (rest, in_string) = (&line[at..], self.closers.last() == Some(&'"'));
            match character {
                _ if self.closers.last() == Some(&character) => _ = self.closers.pop(),
                '\\' if in_string => _ = characters.next(),
                '$' | '%' if rest.starts_with("$${") || rest.starts_with("%%{") => {
                    _ = characters.nth(1)
                }
                '{' if !in_string || line[..at].ends_with(['$', '%']) => self.closers.push('}'),
                _ if in_string => {}
                '"' => self.closers.push('"'),
                '(' => self.closers.push(')'),
                '[' => self.closers.push(']'),
                '#' | '/' if character == '#' || rest.starts_with("//") => return,
                '<' if rest.starts_with("<<") => {
                    let marker = rest[2..].trim_start_matches('-').trim_end();
                    self.heredoc = trueup_hcl::is_identifier(marker).then(|| marker.into());
                    return;
                }
                _ => {}
            }
        }
        // A quoted string cannot span lines, so end the expression here and let the parser
        // complain.
        if self.closers.last() == Some(&'"') {
            self.closers.clear();
        }
    }
}
