//! Checks the lists in EKS's aws-auth ConfigMap.
//!
//! The Kubernetes API accepts any text there. The cluster only logs an entry that it cannot read,
//! and then ignores it, so a mistake shows much later as nodes or people that cannot sign in.

use std::collections::HashMap;

use trueup_diagnostic::closest;
use trueup_matcher::check_operator::{Document, Malformed, Problem, TestedValue, leaves};
use trueup_matcher::placeholder;
use trueup_value::{Encoding, Path, Step};

const LISTS: [&str; 3] = ["mapRoles", "mapUsers", "mapAccounts"];
/// The names that the cluster fills in where a username has them in double braces.
const USERNAME_VARIABLES: [&str; 5] =
    ["AccountID", "SessionName", "SessionNameRaw", "AccessKeyID", "EC2PrivateDNSName"];
const NODE_USER: &str = "system:node:{{EC2PrivateDNSName}}";
const NODE_GROUPS: [&str; 2] = ["system:bootstrappers", "system:nodes"];

/// Each aspect is a separate check, so that users can switch them off one at a time.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Aspect {
    Shape,
    Spelling,
    Arns,
    Duplicates,
    Nodes,
}

/// The tested value is one entry of the ConfigMap's `data`, such as `mapRoles`.
pub(super) fn check(value: &mut TestedValue<'_>, &aspect: &Aspect) {
    let Some(name) = value.leaf.path.0.last().and_then(Step::name) else { return };
    let arn_key = match &**name {
        "mapRoles" => "rolearn",
        "mapUsers" => "userarn",
        "mapAccounts" => "",
        _ if aspect == Aspect::Spelling => return check_list_name(value, name),
        _ => return,
    };
    let items = match Document::parse(value.context, &value.leaf.value, Encoding::Yaml) {
        Ok(Document::List(items)) => items,
        other if aspect == Aspect::Shape => return report_non_list(value, other),
        _ => return,
    };
    let mut seen = HashMap::new();
    for (index, item) in items.iter().enumerate().filter(|_| !arn_key.is_empty()) {
        let mapping = Mapping { value, item, at: Path(vec![Step::Index(index)]), arn_key };
        match aspect {
            Aspect::Shape => mapping.check_shape(),
            Aspect::Spelling => mapping.check_spelling(),
            Aspect::Arns => mapping.check_role_arn(),
            Aspect::Duplicates => mapping.check_repeat(index, &mut seen),
            Aspect::Nodes => mapping.check_node_groups(),
        }
    }
}

fn check_list_name(value: &TestedValue<'_>, name: &str) {
    if let Some(meant) = meant(name, &LISTS) {
        let problem = Problem::new("is not a key that the cluster reads");
        value.report(problem.fix(format!("Write {meant}.")));
    }
}

fn report_non_list(value: &TestedValue<'_>, parsed: Result<Document, Malformed>) {
    value.report(match parsed {
        Ok(Document::Unknown | Document::Null) => return,
        // An empty value maps nobody, and was meant to.
        Ok(other) if other.is_empty() => return,
        // The unknown part may turn out to be the list.
        Ok(Document::Text(it)) if !placeholder::is_known(&it) => return,
        Ok(other) => Problem::new(format!("holds {}, not a list", other.type_name()))
            .fix("Give it a list of entries, encoded once, as in yamlencode([{ ... }])."),
        Err(Malformed(line)) => Problem::new(format!("cannot be read as YAML at its line {line}"))
            .fix("Build it with yamlencode.")
            .uncertain(true),
    });
}

/// The key that `given` is a misspelling of, if there is one.
fn meant<'k>(given: &str, keys: &[&'k str]) -> Option<&'k str> {
    let given = given.to_lowercase().replace(['_', '-'], "");
    let nearest = closest(&given, keys.iter().map(|key| key.to_lowercase()))?;
    keys.iter().copied().find(|key| key.eq_ignore_ascii_case(&nearest))
}

/// One element of `mapRoles` or `mapUsers`.
struct Mapping<'m, 'a> {
    value: &'m TestedValue<'a>,
    item: &'m Document,
    at: Path,
    arn_key: &'static str,
}

impl<'m> Mapping<'m, '_> {
    /// The value and the path of a key. The cluster ignores the case of keys.
    fn field(&self, name: &str) -> Option<(&'m Document, Path)> {
        let Document::Map(entries) = self.item else { return None };
        let (key, field) = entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        (*field != Document::Null)
            .then(|| (field, self.at.join(Step::Attribute(key.as_str().into()))))
    }

    fn text(&self, name: &str) -> Option<(&'m str, Path)> {
        self.field(name).and_then(|(field, at)| Some((field.text()?, at)))
    }

    fn report(&self, at: &Path, problem: impl Into<String>, fix: impl Into<String>) {
        self.value.report(Problem::at(at, problem).fix(fix));
    }

    /// Each key that the cluster ignores, with the missing key that was probably meant.
    fn misspelt_keys(&self) -> Vec<(&'m str, &'static str)> {
        let Document::Map(entries) = self.item else { return Vec::new() };
        let keys = [self.arn_key, "username", "groups", "userid"];
        let ignored =
            entries.keys().filter(|key| !keys.iter().any(|it| it.eq_ignore_ascii_case(key)));
        let guessed = ignored.filter_map(|key| match key.as_str() {
            "arn" | "rolearn" | "userarn" => Some((key.as_str(), self.arn_key)),
            key => Some((key, meant(key, &keys)?)),
        });
        guessed.filter(|(_, meant)| self.field(meant).is_none()).collect()
    }

    fn check_shape(&self) {
        let arn_key = self.arn_key;
        match self.item {
            Document::Unknown | Document::Null => return,
            other if other.is_empty() => return,
            Document::Map(_) => self.check_has_one_identity(),
            other => {
                let fix = format!("Write {{ {arn_key} = ..., username = ..., groups = [...] }}.");
                return self.report(
                    &self.at,
                    format!("is {}, not an object", other.type_name()),
                    fix,
                );
            }
        }
        let quoted = "Give it a string. In YAML, quote one that starts with {{ or is a number.";
        let arn = "Give it the ARN itself, such as the arn attribute of the resource.";
        for (name, fix) in [(arn_key, arn), ("username", quoted), ("userid", quoted)] {
            if let Some(problem) = self.field(name).and_then(|(it, at)| not_a_string(it, &at)) {
                // A mapping still matches its ARN if the cluster cannot read its `userid`.
                self.value.report(problem.fix(fix).uncertain(name == "userid"));
            }
        }
        match self.field("groups").filter(|(it, _)| !it.is_empty()) {
            None | Some((Document::Unknown, _)) => {}
            Some((Document::List(groups), at)) => {
                for (index, group) in groups.iter().enumerate() {
                    if let Some(problem) = not_a_string(group, &at.join(Step::Index(index))) {
                        self.value.report(problem.fix("Write a flat list of group names."));
                    }
                }
            }
            Some((other, at)) => {
                let fix = "Put it in brackets, as in groups = [\"system:masters\"].";
                self.report(&at, format!("is {}, not a list", other.type_name()), fix);
            }
        }
    }

    /// A mapping must say whom it maps, with either an ARN or an `sso` block.
    fn check_has_one_identity(&self) {
        let arn_key = self.arn_key;
        let arn = self.field(arn_key).filter(|(field, _)| field.text() != Some(""));
        let sso = self.field("sso").filter(|_| arn_key == "rolearn");
        let misspelt = self.misspelt_keys().into_iter().find(|(_, meant)| *meant == arn_key);
        let at = self.at.join(Step::Attribute(arn_key.into()));
        self.value.report(match (arn, sso, misspelt) {
            (Some((Document::Text(_), _)), Some((Document::Map(_), _)), _) => {
                Problem::at(&self.at, "has both rolearn and sso").fix("Keep one of them.")
            }
            (None, None, Some((key, _))) => {
                Problem::at(&at, format!("is missing, and {} is ignored", self.value.quote(key)))
                    .fix(format!("Rename that key to {arn_key}."))
            }
            // Templates leave out an optional mapping with an empty ARN, and the cluster skips it.
            (None, None, None) => Problem::at(&at, "is missing or empty")
                .fix("Give it the ARN, or remove the entry.")
                .uncertain(self.field(arn_key).is_some()),
            _ => return,
        });
    }

    fn check_spelling(&self) {
        let problem = if self.value.is_secret { "has a key that is ignored" } else { "is ignored" };
        for (key, meant) in self.misspelt_keys().into_iter().filter(|it| it.1 != self.arn_key) {
            self.report(&self.value.key_path(&self.at, key), problem, format!("Write {meant}."));
        }
        let Some((username, at)) = self.text("username") else { return };
        let used = username.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
        for name in used.filter(|it| placeholder::is_known(it) && !USERNAME_VARIABLES.contains(it))
        {
            let meant = meant(name.trim(), &USERNAME_VARIABLES);
            let names = meant.map_or(USERNAME_VARIABLES.to_vec(), |it| vec![it]).join("}} or {{");
            let problem =
                format!("has the placeholder {}, which is not filled in", self.value.quote(name));
            self.report(&at, problem, format!("Write {{{{{names}}}}}."));
        }
    }

    /// The cluster compares a caller with `rolearn` as text, and a caller's role ARN has no path.
    fn check_role_arn(&self) {
        let Some((arn, at)) = self.text("rolearn").filter(|it| !it.0.is_empty()) else { return };
        let context = self.value.context;
        let source = context.source_of(arn).filter(|it| it.1 == "arn").map(|it| it.0);
        let role = source.filter(|&at| context.has_type(at, "aws_iam_role"));
        let has_path = |role: &usize| {
            leaves::known_text(context.subject(*role), "path").is_some_and(|it| it != "/")
        };
        if let Some(role) = role.filter(has_path) {
            let problem = Problem::at(&at, "is the ARN of a role that has a path");
            return self.value.report(problem.related(role));
        }
        let name = arn.split_once(":role/").map(|(_, name)| placeholder::fill(name, ""));
        let is_no_arn = placeholder::is_known(arn) && !arn.to_lowercase().starts_with("arn:");
        let fault = if name.is_some_and(|it| it.contains('/')) {
            "has a path"
        } else if arn.contains(":assumed-role/") {
            "names a session"
        } else if arn.contains('*') || is_no_arn {
            "is not the ARN of one role"
        } else {
            return;
        };
        self.value.report(Problem::at(&at, format!("is {}, which {fault}", self.value.quote(arn))));
    }

    /// `seen` holds the position of the latest mapping for each ARN so far.
    fn check_repeat(&self, index: usize, seen: &mut HashMap<String, usize>) {
        let Some((arn, at)) = self.text(self.arn_key).filter(|it| placeholder::is_exact(it.0))
        else {
            return;
        };
        if let Some(earlier) = seen.insert(arn.to_lowercase(), index) {
            self.value.report(Problem::at(&at, format!("is the same as that of entry {earlier}")));
        }
    }

    fn check_node_groups(&self) {
        let (context, Some((arn, _))) = (self.value.context, self.text("rolearn")) else { return };
        let node_roles = context.referring("aws_eks_node_group.node_role_arn", "role");
        let is_node_role =
            || node_roles.contains_key(&context.index.resolve("role", arn, self.value.at));
        let is_node = self.text("username").is_some_and(|(name, _)| name == NODE_USER)
            || placeholder::is_exact(arn) && is_node_role();
        let (groups, at) = match self.field("groups") {
            Some((Document::List(groups), at)) => (groups.as_slice(), at),
            Some(_) => return,
            None => ([].as_slice(), self.at.clone()),
        };
        let may_have =
            |wanted: &str| groups.iter().any(|it| it.known_text().is_none_or(|it| it == wanted));
        let missing: Vec<&str> = NODE_GROUPS.into_iter().filter(|group| !may_have(group)).collect();
        if is_node && !missing.is_empty() {
            let problem = format!("is for nodes, but lacks {}", missing.join(" and "));
            self.value.report(Problem::at(&at, problem));
        }
    }
}

fn not_a_string(field: &Document, at: &Path) -> Option<Problem> {
    let may_be_string = matches!(field, Document::Unknown | Document::Null | Document::Text(_));
    (!may_be_string).then(|| Problem::at(at, format!("is {}, not a string", field.type_name())))
}
