//! Reads policy documents for checks, including those that a data source has yet to render.

use trueup_matcher::check_operator::{CheckContext, Document, Leaf, Malformed, TestedValue};
use trueup_value::{Encoding, Path, Value};

use crate::iam::data_source::{is_policy_document, predict_document};

/// Reads the tested value as a policy. If the policy comes from a data source with a sensitive
/// argument, the value is marked as secret.
pub(super) fn read_tested(value: &mut TestedValue<'_>) -> Result<Document, Malformed> {
    if is_never_sent(value) {
        return Ok(Document::Unknown);
    }
    let source = data_source_config(value.context, &value.leaf);
    value.is_secret |= source.is_some_and(|config| config.deep_marks().is_secret());
    read(value.context, &value.leaf)
}

/// The provider skips an `inline_policy` block that has no name.
fn is_never_sent(value: &TestedValue<'_>) -> bool {
    if !value.leaf.path.starts_with(&Path::attribute("inline_policy")) {
        return false;
    }
    let blocks = value.subject().config.get("inline_policy").map(|it| Document::of(&it));
    let is_nameless = |block: &Document| block.get("name").is_none_or(Document::is_empty);
    let policy = Document::of(&value.leaf.value);
    let blocks = blocks.iter().flat_map(Document::elements);
    let mut with_policy = blocks.filter(|block| block.get("policy") == Some(&policy));
    with_policy.next().is_some_and(is_nameless) && with_policy.all(is_nameless)
}

pub(super) fn read(context: &CheckContext<'_>, leaf: &Leaf) -> Result<Document, Malformed> {
    match data_source_config(context, leaf) {
        Some(config) => Ok(predict_document(config)),
        None => Document::parse(context, &leaf.value, Encoding::Json),
    }
}

/// The configuration of the unread `aws_iam_policy_document` whose JSON the value is.
fn data_source_config<'a>(context: &CheckContext<'a>, leaf: &Leaf) -> Option<&'a Value> {
    let text = leaf.text().filter(|_| !leaf.value.is_known())?;
    let (at, attribute) = context.source_of(&text)?;
    let source = context.subject(at);
    (is_policy_document(source) && attribute.ends_with("json")).then_some(source.config)
}

/// A document that cannot be read counts as having a single unknown statement.
pub(super) fn statements(document: &Document) -> &[Document] {
    document.get("Statement").map_or(&[Document::Unknown], Document::elements)
}

pub(super) fn may_allow(statement: &Document) -> bool {
    statement.get("Effect").and_then(Document::text) != Some("Deny")
}

/// Whether `list` has a string that passes `test`, or one that is not known yet.
pub(super) fn may_contain(list: &Document, test: impl Fn(&str) -> bool) -> bool {
    list.elements().iter().any(|it| it.known_text().is_none_or(&test))
}

/// Whether the statement may allow `action`. One without `Action` may have a `NotAction` that does.
pub(super) fn may_allow_action(statement: &Document, action: &str) -> bool {
    let action = action.to_lowercase();
    let matches =
        |pattern: &str| trueup_matcher::wildcard_matches(&pattern.to_lowercase(), &action);
    may_allow(statement) && statement.get("Action").is_none_or(|it| may_contain(it, matches))
}
