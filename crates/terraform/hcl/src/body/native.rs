use trueup_diagnostic::{Diagnostic, Diagnostics};

use super::{Block, Content, Schema};

/// Splits `items` into those that the schema names and the rest.
pub(super) fn split(
    items: &Content,
    schema: &dyn Schema,
    problems: &mut Diagnostics,
) -> (Content, Content) {
    let (mut taken, mut rest) = (Content::default(), Content::default());
    (taken.attributes, rest.attributes) =
        items.attributes.iter().cloned().partition(|found| schema.has_attribute(&found.name));
    for block in &items.blocks {
        match schema.block_labels(&block.kind) {
            None => rest.blocks.push(block.clone()),
            Some(labels) if labels.len() == block.labels.len() => taken.blocks.push(block.clone()),
            Some(labels) => problems.push(wrong_labels(block, labels)),
        }
    }
    (taken, rest)
}

fn wrong_labels(block: &Block, expected: &[&str]) -> Diagnostic {
    let kind = &block.kind;
    let detail = match expected.len() {
        0 => format!("A {kind} block takes no labels."),
        1 => format!("A {kind} block takes one label: its {}.", expected[0]),
        count => format!("A {kind} block takes {count} labels: {}.", expected.join(", ")),
    };
    let (summary, span) = match block.labels.get(expected.len()) {
        Some(extra) => (format!("Extraneous label for {kind}"), extra.span),
        None => (format!("Missing {} for {kind}", expected[block.labels.len()]), block.header),
    };
    let example: String =
        expected.iter().map(|label| format!(" \"{}\"", label.to_uppercase())).collect();
    Diagnostic::error(summary, detail).at(span).hint(format!("Write {kind}{example} {{ ... }}."))
}
