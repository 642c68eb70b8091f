//! The lists in EKS's aws-auth map. The cluster only logs what it cannot read, and then ignores it.

use std::collections::HashMap;

use trueup_diagnostic::closest;
use trueup_value::{Encoding, Path, Step};

use super::case::{Case, Objection};
use super::tree::{Malformed, Node};
use super::{leaves, names};
use crate::pack::check::AuthAspect;
use crate::survey::text;

const LISTS: [&str; 3] = ["mapRoles", "mapUsers", "mapAccounts"];
const PLACEHOLDERS: [&str; 5] =
    ["AccountID", "SessionName", "SessionNameRaw", "AccessKeyID", "EC2PrivateDNSName"];
const NODE_USER: &str = "system:node:{{EC2PrivateDNSName}}";
const NODE_GROUPS: [&str; 2] = ["system:bootstrappers", "system:nodes"];

/// The case's value is one entry of the map's data.
pub(super) fn list(case: &mut Case<'_>, aspect: AuthAspect) {
    let Some(name) = case.leaf.path.0.last().and_then(Step::name).cloned() else { return };
    let arn_key = match &*name {
        "mapRoles" => "rolearn",
        "mapUsers" => "userarn",
        "mapAccounts" => "",
        _ if aspect == AuthAspect::Spelling => return misspelt_list(case, &name),
        _ => return,
    };
    let items = match Node::read(&case.leaf.value, Encoding::Yaml) {
        Ok(Node::List(items)) => items,
        other if aspect == AuthAspect::Shape => return not_a_list(case, other),
        _ => return,
    };
    let mut seen = HashMap::new();
    for (index, node) in items.iter().enumerate().filter(|_| !arn_key.is_empty()) {
        let entry = Entry { node, at: Path(vec![Step::Index(index)]), arn_key };
        match aspect {
            AuthAspect::Shape => entry.shape(case),
            AuthAspect::Spelling => entry.spelling(case),
            AuthAspect::Arns => entry.arn(case),
            AuthAspect::Duplicates => entry.repeats(case, index, &mut seen),
            AuthAspect::Nodes => entry.node_groups(case),
        }
    }
}

fn misspelt_list(case: &mut Case<'_>, name: &str) {
    if let Some(meant) = meant(name, &LISTS) {
        case.object(
            Objection::new("is not a key that the cluster reads").fix(format!("Write {meant}.")),
        );
    }
}

fn not_a_list(case: &mut Case<'_>, read: Result<Node, Malformed>) {
    match read {
        Ok(Node::Any | Node::Null) => {}
        // Nothing is mapped, and nothing was meant to be.
        Ok(other) if other.is_empty() => {}
        // The unknown part may be the list.
        Ok(Node::Text(it)) if !text::is_known(&it) => {}
        Ok(other) => case.object(
            Objection::new(format!("holds {}, not a list", other.sort()))
                .fix("Give it a list of entries, encoded once, as in yamlencode([{ ... }])."),
        ),
        Err(Malformed(line)) => case.object(
            Objection::new(format!("cannot be read as YAML at its line {line}"))
                .fix("Build it with yamlencode.")
                .doubtful(),
        ),
    }
}

/// The key that `given` is a misspelling of.
fn meant<'k>(given: &str, keys: &[&'k str]) -> Option<&'k str> {
    let given = given.to_lowercase().replace(['_', '-'], "");
    let nearest = closest(&given, keys.iter().map(|key| key.to_lowercase()))?;
    keys.iter().copied().find(|key| key.eq_ignore_ascii_case(&nearest))
}

struct Entry<'n> {
    node: &'n Node,
    at: Path,
    arn_key: &'static str,
}

impl<'n> Entry<'n> {
    /// The cluster ignores the case of keys.
    fn field(&self, name: &str) -> Option<(&'n Node, Path)> {
        let Node::Map(entries) = self.node else { return None };
        let (key, node) = entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        (*node != Node::Null).then(|| (node, self.at.join(Step::Attribute(key.as_str().into()))))
    }

    fn text(&self, name: &str) -> Option<(&'n str, Path)> {
        self.field(name).and_then(|(node, at)| Some((node.text()?, at)))
    }

    /// Each key that the cluster drops, with the one that was meant.
    fn misspelt(&self) -> Vec<(&'n str, &'static str)> {
        let Node::Map(entries) = self.node else { return Vec::new() };
        let keys = [self.arn_key, "username", "groups", "userid"];
        let dropped =
            entries.keys().filter(|key| !keys.iter().any(|it| it.eq_ignore_ascii_case(key)));
        let guessed = dropped.filter_map(|key| match key.as_str() {
            "arn" | "rolearn" | "userarn" => Some((key.as_str(), self.arn_key)),
            key => Some((key, meant(key, &keys)?)),
        });
        guessed.filter(|(_, meant)| self.field(meant).is_none()).collect()
    }

    fn shape(&self, case: &mut Case<'_>) {
        let arn_key = self.arn_key;
        match self.node {
            Node::Any | Node::Null => return,
            other if other.is_empty() => return,
            Node::Map(_) => self.identity(case),
            other => {
                let objection =
                    Objection::at(&self.at, format!("is {}, not an object", other.sort()));
                let fix = format!("Write {{ {arn_key} = ..., username = ..., groups = [...] }}.");
                return case.object(objection.fix(fix));
            }
        }
        let quoted = "Give it a string. In YAML, quote one that starts with {{ or is a number.";
        let arn = "Give it the ARN itself, such as the arn attribute of the resource.";
        for (name, fix) in [(arn_key, arn), ("username", quoted), ("userid", quoted)] {
            if let Some(objection) = self.field(name).and_then(|(node, at)| not_a_string(node, &at))
            {
                // An entry matches its ARN without a `userid` too.
                case.object(Objection { is_doubtful: name == "userid", ..objection.fix(fix) });
            }
        }
        match self.field("groups") {
            None | Some((Node::Any, _)) => {}
            Some((Node::List(groups), at)) => {
                for (index, group) in groups.iter().enumerate() {
                    if let Some(objection) = not_a_string(group, &at.join(Step::Index(index))) {
                        case.object(objection.fix("Write a flat list of group names."));
                    }
                }
            }
            Some((other, _)) if other.is_empty() => {}
            Some((other, at)) => {
                let objection = Objection::at(&at, format!("is {}, not a list", other.sort()));
                case.object(
                    objection.fix("Put it in brackets, as in groups = [\"system:masters\"]."),
                );
            }
        }
    }

    fn identity(&self, case: &mut Case<'_>) {
        let arn_key = self.arn_key;
        let arn = self.field(arn_key).filter(|(node, _)| node.text() != Some(""));
        let sso = self.field("sso").filter(|_| arn_key == "rolearn");
        let misspelt = self.misspelt().into_iter().find(|(_, meant)| *meant == arn_key);
        let at = self.at.join(Step::Attribute(arn_key.into()));
        case.object(match (arn, sso, misspelt) {
            (Some((Node::Text(_), _)), Some((Node::Map(_), _)), _) => {
                Objection::at(&self.at, "has both rolearn and sso").fix("Keep one of them.")
            }
            (None, None, Some((key, _))) => {
                Objection::at(&at, format!("is missing, and {} is ignored", case.quote(key)))
                    .fix(format!("Rename that key to {arn_key}."))
            }
            // An empty ARN is how templates leave out an optional entry, and the cluster skips it.
            (None, None, None) => Objection {
                is_doubtful: self.field(arn_key).is_some(),
                ..Objection::at(&at, "is missing or empty")
                    .fix("Give it the ARN, or remove the entry.")
            },
            _ => return,
        });
    }

    fn spelling(&self, case: &mut Case<'_>) {
        for (key, meant) in self.misspelt().into_iter().filter(|(_, meant)| *meant != self.arn_key)
        {
            let problem = if case.is_secret { "has a key that is ignored" } else { "is ignored" };
            let objection = Objection::at(&case.key_path(&self.at, key), problem);
            case.object(objection.fix(format!("Write {meant}.")));
        }
        let Some((username, at)) = self.text("username") else { return };
        let used = username.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
        for name in used.filter(|name| text::is_known(name) && !PLACEHOLDERS.contains(name)) {
            let names =
                meant(name.trim(), &PLACEHOLDERS).map_or(PLACEHOLDERS.to_vec(), |it| vec![it]);
            let problem =
                format!("has the placeholder {}, which is not filled in", case.quote(name));
            let fix = format!("Write {{{{{}}}}}.", names.join("}} or {{"));
            case.object(Objection::at(&at, problem).fix(fix));
        }
    }

    fn arn(&self, case: &mut Case<'_>) {
        let Some((arn, at)) = self.text("rolearn").filter(|(arn, _)| !arn.is_empty()) else {
            return;
        };
        let scene = case.scene();
        let role =
            scene.source_of(arn).filter(|it| scene.has_type(it.0, "aws_iam_role") && it.1 == "arn");
        let role_path = role.and_then(|(role, _)| leaves::known_text(scene.subject(role), "path"));
        let resource = arn.split_once(":role/").map(|(_, resource)| text::filled(resource, ""));
        let is = format!("is {}", case.quote(arn));
        let objection = if role_path.is_some_and(|path| path != "/") {
            let related = Vec::from_iter(role.map(|(role, _)| role));
            Objection { related, ..Objection::at(&at, "is the ARN of a role that has a path") }
        } else if resource.is_some_and(|it| it.contains('/')) {
            Objection::at(&at, is + ", which has a path")
        } else if arn.contains(":assumed-role/") {
            Objection::at(&at, is + ", which names a session")
        } else if arn.contains('*')
            || text::is_known(arn) && !arn.to_lowercase().starts_with("arn:")
        {
            Objection::at(&at, is + ", which is not the ARN of one role")
        } else {
            return;
        };
        case.object(objection);
    }

    fn repeats(&self, case: &mut Case<'_>, index: usize, seen: &mut HashMap<String, usize>) {
        let arn = self.text(self.arn_key).filter(|(arn, _)| names::is_exact(arn));
        let Some((arn, at)) = arn else { return };
        if let Some(earlier) = seen.insert(arn.to_lowercase(), index) {
            case.object(Objection::at(&at, format!("is the same as that of entry {earlier}")));
        }
    }

    fn node_groups(&self, case: &mut Case<'_>) {
        let Some((arn, _)) = self.text("rolearn") else { return };
        let scene = case.scene();
        let node_roles = scene.node_roles.get_or_init(|| {
            scene.naming("aws_eks_node_group", "node_role_arn", "role").keys().copied().collect()
        });
        let is_node = self.text("username").is_some_and(|(name, _)| name == NODE_USER)
            || names::is_exact(arn)
                && node_roles.contains(&scene.survey.resolve("role", arn, case.at));
        let (groups, at) = match self.field("groups") {
            Some((Node::List(groups), at)) => (groups.as_slice(), at),
            Some(_) => return,
            None => ([].as_slice(), self.at.clone()),
        };
        let has =
            |wanted: &str| groups.iter().any(|it| it.known_text().is_none_or(|it| it == wanted));
        let lacking: Vec<&str> = NODE_GROUPS.into_iter().filter(|group| !has(group)).collect();
        if is_node && !lacking.is_empty() {
            case.object(Objection::at(
                &at,
                format!("is for nodes, but lacks {}", lacking.join(" and ")),
            ));
        }
    }
}

fn not_a_string(node: &Node, at: &Path) -> Option<Objection> {
    let may_be_one = matches!(node, Node::Any | Node::Null | Node::Text(_));
    (!may_be_one).then(|| Objection::at(at, format!("is {}, not a string", node.sort())))
}
