//! A small model of an AWS account: what exists, what each call does, and who may do what.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use trueup_value::Value;

pub(super) const FULL_ACCESS: &str = "arn:aws:iam::aws:policy/FullAccess";
pub(super) const QUEUE: &str = "arn:aws:sqs:r:1:q";
const ACTIONS: [&str; 3] = ["s3:Get", "s3:Put", "sqs:Send"];
const RESOURCES: [&str; 3] = ["x", "y", QUEUE];
const MOST_ATTACHMENTS: usize = 10;
const FUNCTION_POLICY_SIZE: usize = 20480;

/// The content of each object, by a key made of its type and the names that identify it. If one key
/// starts with another, the first object belongs to the second.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Account {
    pub objects: BTreeMap<Key, String>,
}

pub(super) type Key = Vec<String>;

/// A principal, an action and a resource.
pub(super) type Permission = (String, &'static str, &'static str);

pub(super) fn key(parts: &[&str]) -> Key {
    parts.iter().map(|it| (*it).to_owned()).collect()
}

fn text(value: &Value, name: &str) -> String {
    value.get(name).and_then(|it| it.as_str().map(String::from)).unwrap_or_default()
}

/// The key of the object that a resource stands for, and the attributes that are its content.
fn locate(type_name: &str, value: &Value) -> Option<(Key, &'static [&'static str])> {
    let of = |name| text(value, name);
    let attached = |sort| key(&[sort, &of(sort), "attached", &of("policy_arn")]);
    Some(match type_name {
        "aws_iam_role" => (key(&["role", &of("name")]), &["permissions_boundary", "tags"]),
        "aws_iam_policy" => (key(&["policy", &of("arn")]), &["policy"]),
        "aws_iam_role_policy" => (key(&["role", &of("role"), "inline", &of("name")]), &["policy"]),
        "aws_iam_role_policy_attachment" => (attached("role"), &[]),
        "aws_iam_user_policy_attachment" => (attached("user"), &[]),
        "aws_iam_group_policy_attachment" => (attached("group"), &[]),
        "aws_iam_user_group_membership" => (key(&["user", &of("user"), "in", &of("groups")]), &[]),
        "aws_lambda_function" => {
            (key(&["function", &of("function_name")]), &["role", "environment", "tags", "queue"])
        }
        "aws_lambda_permission" => {
            let id = of("statement_id");
            (key(&["function", &of("function_name"), "allows", &id]), &["source_arn"])
        }
        "aws_sqs_queue" => (key(&["queue", "q"]), &["delay", "tags"]),
        "aws_sqs_queue_policy" => (key(&["queue", "q", "policy"]), &["policy"]),
        "aws_api_gateway_integration" => (key(&["integration", "get"]), &["type"]),
        "aws_api_gateway_deployment" => (key(&["deployment", &of("id")]), &[]),
        _ => return None,
    })
}

impl Account {
    pub(super) fn replaces(type_name: &str, input: &str) -> bool {
        type_name != "aws_lambda_function"
            && ["role", "user", "group", "groups", "queue_url", "source_arn", "type", "triggers"]
                .contains(&input)
    }

    fn under<'a>(&'a self, start: &'a [&str]) -> impl Iterator<Item = (&'a Key, &'a String)> {
        let is_under =
            move |it: &Key| it.len() > start.len() && it.iter().zip(start).all(|(a, b)| a == b);
        self.objects.iter().filter(move |(it, _)| is_under(it))
    }

    fn require(&self, wanted: &[&str]) -> Result<(), String> {
        self.objects.get(&key(wanted)).map(drop).ok_or(format!("NoSuchEntity: {wanted:?}"))
    }

    /// `prior` is null for a create, and `new` for a delete. A call that is refused changes
    /// nothing.
    pub(super) fn change(
        &mut self,
        type_name: &str,
        prior: &Value,
        new: &Value,
    ) -> Result<(), String> {
        let mut changed = self.clone();
        match locate(type_name, if new.is_null() { prior } else { new }) {
            None => {}
            Some((at, _)) if new.is_null() => changed.delete(&at)?,
            Some((at, content)) => changed.write(at, content, prior, new)?,
        }
        *self = changed;
        Ok(())
    }

    fn delete(&mut self, at: &Key) -> Result<(), String> {
        let is_user = |(other, content): (&Key, &String)| match &*at[0] {
            "role" => other.starts_with(at) && other != at,
            "policy" => {
                other[0] != "policy"
                    && (other.contains(&at[1]) || content.split('|').next() == Some(&at[1]))
            }
            _ => false,
        };
        if self.objects.iter().any(is_user) {
            return Err(format!("DeleteConflict: {at:?}"));
        }
        self.objects.retain(|other, _| !other.starts_with(at));
        Ok(())
    }

    fn write(&mut self, at: Key, names: &[&str], prior: &Value, new: &Value) -> Result<(), String> {
        let mut content = Vec::from_iter(names.iter().map(|it| text(new, it))).join("|");
        let parts: Vec<&str> = at.iter().map(String::as_str).collect();
        let is_taken = prior.is_null() && self.objects.contains_key(&at);
        match parts[..] {
            ["role" | "policy" | "function", _] | [_, _, "allows", _] if is_taken => {
                return Err(format!("AlreadyExists: {at:?}"));
            }
            ["role" | "function" | "queue", _, _, ..] => self.require(&parts[..2])?,
            ["function", _] => self.require(&["role", &text(new, "role")])?,
            // A deployment is a copy of the integration as it is at that moment.
            ["deployment", _] => {
                self.require(&["integration", "get"])?;
                content = self.objects[&key(&["integration", "get"])].clone();
            }
            ["queue", _]
                if ![text(prior, "policy"), String::new()].contains(&text(new, "policy")) =>
            {
                self.objects.insert(key(&["queue", "q", "policy"]), text(new, "policy"));
            }
            _ => {}
        }
        self.objects.insert(at.clone(), content);
        let siblings = || self.under(&parts[..3]);
        match parts[..] {
            [_, _, "attached", _] if siblings().count() > MOST_ATTACHMENTS => {
                Err("LimitExceeded".into())
            }
            [_, _, "attached", policy] if policy != FULL_ACCESS => {
                self.require(&["policy", policy])
            }
            [_, _, "allows", _]
                if siblings().map(|it| it.1.len() + 200).sum::<usize>() > FUNCTION_POLICY_SIZE =>
            {
                Err("PolicyLengthExceededException".into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn read(&self, type_name: &str, recorded: &Value) -> Option<Value> {
        let Some((at, _)) = locate(type_name, recorded) else { return Some(recorded.clone()) };
        let content = self.objects.get(&at)?;
        let start = [&*at[0], &at[1], "attached"];
        Some(recorded.map_children(|step, old| match (&*at[0], step.name().map(|it| &**it)) {
            ("role", Some("managed_policy_arns")) => {
                Value::tuple(self.under(&start).map(|it| Value::string(&*it.0[3])))
            }
            ("queue", Some("policy")) => {
                Value::string(self.objects.get(&key(&["queue", "q", "policy"])).map_or("", |it| it))
            }
            (_, Some("policy")) => Value::string(&**content),
            _ => old.clone(),
        }))
    }

    /// What every role and user may do. Any Deny beats any Allow, and a boundary must allow it too.
    pub(super) fn permissions(&self) -> BTreeSet<Permission> {
        let mut all = BTreeSet::new();
        let roles = self.objects.iter().filter(|(at, _)| at[0] == "role" && at.len() == 2);
        let roles =
            roles.map(|(at, content)| ("role", &*at[1], content.split('|').next().unwrap()));
        for (sort, name, boundary) in roles.chain([("user", "u", "")]) {
            let own = self.statements_of(sort, name);
            let limits = (!boundary.is_empty()).then(|| self.managed(boundary));
            let of_queue = self.objects.get(&key(&["queue", "q", "policy"]));
            let mut of_queue = of_queue.map_or(Vec::new(), |it| statements(it));
            of_queue.retain(|it| it["Principal"] == "*" || it["Principal"]["AWS"] == name);
            for (action, resource) in ACTIONS.iter().flat_map(|&a| RESOURCES.map(|r| (a, r))) {
                let says = |list: &[Json], effect| {
                    list.iter().any(|it| it["Effect"] == effect && is_about(it, action, resource))
                };
                let applying = [&own[..], &of_queue, limits.as_deref().unwrap_or_default()];
                let is_allowed = says(&own, "Allow")
                    && limits.as_ref().is_none_or(|it| says(it, "Allow"))
                    || says(&of_queue, "Allow");
                if is_allowed && !applying.iter().any(|it| says(it, "Deny")) {
                    all.insert((name.to_owned(), action, resource));
                }
            }
        }
        all
    }

    fn statements_of(&self, sort: &str, name: &str) -> Vec<Json> {
        let of_part = |(at, content): (&Key, &String)| match &*at[2] {
            "inline" => statements(content),
            "attached" => self.managed(&at[3]),
            _ => self.statements_of("group", &at[3]),
        };
        self.under(&[sort, name]).flat_map(of_part).collect()
    }

    fn managed(&self, arn: &str) -> Vec<Json> {
        match self.objects.get(&key(&["policy", arn])) {
            _ if arn == FULL_ACCESS => {
                statements(r#"{"Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#)
            }
            document => document.map_or(Vec::new(), |it| statements(it)),
        }
    }
}

/// An object's content, with the statements of a policy in one order and without repeats.
pub(super) fn normal(content: &str) -> String {
    if !content.starts_with('{') {
        return content.into();
    }
    let distinct: BTreeSet<String> = statements(content).iter().map(Json::to_string).collect();
    Vec::from_iter(distinct).concat()
}

fn statements(document: &str) -> Vec<Json> {
    let document: Json = serde_json::from_str(document).expect("a policy is JSON");
    document["Statement"].as_array().expect("it has a list of statements").clone()
}

fn is_about(statement: &Json, action: &str, resource: &str) -> bool {
    let fits = |key, text: &str| {
        let pattern = statement[key].as_str().expect("a statement has one action and one resource");
        pattern.strip_suffix('*').map_or(pattern == text, |start| text.starts_with(start))
    };
    fits("Action", action) && fits("Resource", resource)
}
