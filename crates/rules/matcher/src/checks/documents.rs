//! Policy documents, also those that an `aws_iam_policy_document` has yet to render.

use std::collections::BTreeMap;

use trueup_value::{Encoding, Path, Value};

use super::case::Case;
use super::leaves::Leaf;
use super::scene::Scene;
use super::tree::{Malformed, Node};
use crate::survey::documents::{COPIED, MERGED};

/// The document of the case, whose secrecy the case takes on.
pub(super) fn of_case(case: &mut Case<'_>) -> Result<Node, Malformed> {
    if is_never_sent(case) {
        return Ok(Node::Any);
    }
    let source = renderer(case.scene(), &case.leaf);
    case.is_secret |= source.is_some_and(|config| config.deep_marks().is_secret());
    read(case.scene(), &case.leaf)
}

/// The provider skips an `inline_policy` block that has no name.
fn is_never_sent(case: &Case<'_>) -> bool {
    if !case.leaf.path.starts_with(&Path::attribute("inline_policy")) {
        return false;
    }
    let blocks = case.subject().config.get("inline_policy").map(|it| Node::of(&it));
    let is_nameless = |it: &Node| it.get("name").is_none_or(Node::is_empty);
    let own = Node::of(&case.leaf.value);
    let mut holders =
        blocks.iter().flat_map(Node::each).filter(|it| it.get("policy") == Some(&own));
    holders.next().is_some_and(is_nameless) && holders.all(is_nameless)
}

pub(super) fn read(scene: &Scene<'_>, leaf: &Leaf) -> Result<Node, Malformed> {
    match renderer(scene, leaf) {
        Some(config) => Ok(rendered(&Node::of(config))),
        None => Node::read(&leaf.value, Encoding::Json),
    }
}

/// The statements of a document. One that cannot be read has a single `Any`.
pub(super) fn statements(document: &Node) -> &[Node] {
    document.get("Statement").map_or(&[Node::Any], Node::each)
}

pub(super) fn may_allow(statement: &Node) -> bool {
    statement.get("Effect").and_then(Node::text) != Some("Deny")
}

/// Whether `test` passes for a string in `node`, or for one that is not known yet.
pub(super) fn may_hold(node: Option<&Node>, test: impl Fn(&str) -> bool) -> bool {
    node.is_some_and(|node| node.each().iter().any(|it| it.known_text().is_none_or(&test)))
}

fn renderer<'a>(scene: &Scene<'a>, leaf: &Leaf) -> Option<&'a Value> {
    let text = leaf.text().filter(|_| !leaf.value.is_known())?;
    let (at, attribute) = scene.source_of(&text)?;
    let source = scene.subject(at);
    let is_document = *source.address.resource.type_name == *"aws_iam_policy_document";
    (is_document && attribute.ends_with("json")).then_some(source.config)
}

fn given<'n>(block: &'n Node, name: &str) -> Option<&'n Node> {
    block.get(name).filter(|it| !it.each().is_empty() && it.text() != Some(""))
}

fn rendered(config: &Node) -> Node {
    if MERGED.iter().any(|name| given(config, name).is_some()) {
        return Node::Any;
    }
    let statements = given(config, "statement").map(|all| match all {
        Node::Any => Node::Any,
        _ => Node::List(all.each().iter().map(statement).collect()),
    });
    Node::Map(BTreeMap::from_iter(statements.map(|it| ("Statement".into(), it))))
}

fn statement(block: &Node) -> Node {
    if *block == Node::Any {
        return Node::Any;
    }
    let mut entries = BTreeMap::from([("Effect".to_owned(), Node::Text("Allow".into()))]);
    for (name, key) in COPIED {
        entries.extend(given(block, name).map(|it| match it.each() {
            [only] => (key.into(), only.clone()),
            _ => (key.into(), it.clone()),
        }));
    }
    for (name, key) in [("principals", "Principal"), ("not_principals", "NotPrincipal")] {
        entries.extend(given(block, name).map(|it| (key.into(), principals(it.each()))));
    }
    entries.extend(given(block, "condition").map(|_| ("Condition".into(), Node::Any)));
    Node::Map(entries)
}

fn principals(blocks: &[Node]) -> Node {
    let mut by_type = BTreeMap::<String, Vec<Node>>::new();
    for block in blocks {
        let sort = block.get("type").and_then(Node::known_text).filter(|it| *it != "*");
        let Some((sort, identifiers)) = sort.zip(block.get("identifiers")) else {
            return Node::Any;
        };
        by_type.entry(sort.into()).or_default().extend_from_slice(identifiers.each());
    }
    let collapsed =
        |mut all: Vec<Node>| if all.len() == 1 { all.remove(0) } else { Node::List(all) };
    Node::Map(by_type.into_iter().map(|(sort, all)| (sort, collapsed(all))).collect())
}
