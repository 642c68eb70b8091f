//! Who may use a cluster. Upstream writes this into the aws-auth ConfigMap once the cluster exists;
//! here it is checked before anything is created, and becomes access entries.

use std::collections::HashMap;
use std::rc::Rc;

use futures_util::future::{join_all, try_join_all};
use trueup_diagnostic::Diagnostic;
use trueup_model::Halted;
use trueup_pulumi_mapping::Property;

use super::{Component, Input, ROLE};
use crate::monitor::Resource;

const ADMINISTRATORS: &str = "system:masters";
const NODE_GROUPS: [&str; 2] = ["system:nodes", "system:bootstrappers"];

pub(super) struct Entry {
    /// Tells it from the cluster's other entries.
    label: String,
    principal: Input,
    kind: Input,
    username: Input,
    groups: Input,
    tags: Input,
    /// Each with its label, ARN and scope.
    policies: Vec<(String, Input, Input)>,
}

type Checked<T> = Result<T, Diagnostic>;

impl Component<'_> {
    /// The ARN of a role that is given as a resource, or as an object with an `arn`.
    pub(super) fn role_arn(&self, role: &Input, at: &str) -> Checked<Input> {
        let hint = "Pass the role resource itself, or get it with `aws.iam.Role.get`.";
        match (self.referenced(&role.value), role.value.plain()) {
            (Some(it), _) if it.urn.token == ROLE => Ok(Input::of(&it, "arn")),
            (Some(it), _) => {
                Err(self.invalid(at, format!("must be an IAM role, but is a {}", it.urn.token)))
            }
            (None, Property::Unknown) => Ok(role.clone()),
            (None, Property::Object(_)) => self.arn(role.get("arn"), "role", &format!("{at}.arn")),
            (None, other) => {
                Err(self.invalid(at, format!("must be an IAM role, but is {}", other.kind())))
            }
        }
        .map_err(|problem| problem.hint(hint))
    }

    fn arn(&self, given: Input, kind: &str, at: &str) -> Checked<Input> {
        let is_valid = |text: &str| match text.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, "iam", "", account, name] => {
                let is_account =
                    account.len() == 12 && account.bytes().all(|it| it.is_ascii_digit());
                is_account
                    && name.split_once('/').is_some_and(|(it, name)| it == kind && !name.is_empty())
            }
            _ => false,
        };
        match given.value.plain() {
            Property::Unknown => Ok(given),
            Property::String(text) if is_valid(text) => Ok(given),
            _ => Err(self
                .invalid(at, format!("must be the ARN of an IAM {kind}"))
                .hint(format!("Write it as arn:aws:iam::ACCOUNT:{kind}/NAME."))),
        }
    }

    /// The elements of an input, with their paths. An array that is unknown has none yet.
    fn elements(&self, key: &str, problems: &mut Vec<Diagnostic>) -> Vec<(Input, String)> {
        let input = self.input(key);
        if !matches!(input.value.plain(), Property::Null | Property::Unknown | Property::Array(_)) {
            problems.push(
                self.invalid(key, format!("must be an array, but is {}", input.value.kind())),
            );
        }
        let items = input.value.as_array().unwrap_or_default().iter().enumerate();
        items.map(|(index, item)| (input.with(item.clone()), format!("{key}[{index}]"))).collect()
    }

    /// Checks every role and mapping, and returns the entries to create.
    pub(super) fn access(&self) -> Result<Vec<Entry>, Halted> {
        let mut problems = Vec::new();
        let mut roles = self.elements("instanceRoles", &mut problems);
        roles.extend(
            Some((self.input("instanceRole"), "instanceRole".into()))
                .filter(|(it, _)| !it.is_null()),
        );
        let mut principals = Vec::new();
        for (role, at) in roles {
            match self.role_arn(&role, &at) {
                Ok(arn) => principals.push((arn, at)),
                Err(problem) => problems.push(problem),
            }
        }
        let mut entries = self.declared_entries(&mut problems);
        for (key, kind) in [("roleMappings", "role"), ("userMappings", "user")] {
            let elements = self.elements(key, &mut problems).into_iter();
            entries.extend(elements.map(|(mapping, at)| (self.mapped(&mapping, kind, &at), at)));
        }
        let mut seen = HashMap::<String, usize>::new();
        let mut valid = Vec::new();
        for (entry, at) in entries {
            let Some(mut entry) = entry.map_err(|problem| problems.push(problem)).ok() else {
                continue;
            };
            let earlier =
                *seen.entry(entry.label.clone()).and_modify(|count| *count += 1).or_insert(1);
            entry.label += &if earlier > 1 { format!("-{earlier}") } else { String::new() };
            let arn = entry.principal.value.as_str();
            if let Some((_, other)) =
                principals.iter().find(|(it, _)| arn.is_some() && it.value.as_str() == arn)
            {
                problems.push(
                    self.invalid(&at, format!("maps the same ARN as {other}"))
                        .hint("Keep one of them."),
                );
            }
            principals.push((entry.principal.clone(), at));
            valid.push(entry);
        }
        self.check(problems).map(|()| valid)
    }

    fn mapped(&self, mapping: &Input, kind: &str, at: &str) -> Checked<Entry> {
        let key = format!("{kind}Arn");
        let principal = self.arn(mapping.get(&key), kind, &format!("{at}.{key}"))?;
        let (username, groups) = (mapping.get("username"), mapping.get("groups"));
        let names =
            groups.value.as_array().and_then(|it| it.iter().map(Property::as_str).collect());
        let names: Vec<&str> = names.ok_or_else(|| {
            self.invalid(
                &format!("{at}.groups"),
                "must be an array of strings that are known in the preview",
            )
        })?;
        if !matches!(username.value.plain(), Property::String(_) | Property::Unknown) {
            return Err(self.invalid(
                &format!("{at}.username"),
                format!("must be a string, but is {}", username.value.kind()),
            ));
        }
        let is_node = names.contains(&NODE_GROUPS[0]);
        let own = names
            .iter()
            .filter(|it| **it != ADMINISTRATORS && !(is_node && NODE_GROUPS.contains(it)));
        if let Some(reserved) = own.clone().find(|it| is_node || it.starts_with("system:")) {
            let reason =
                format!("has the group {reserved:?}, which an access entry cannot give it");
            return Err(self
                .invalid(at, reason)
                .hint("Remove the group, or bind its role to a group of your own."));
        }
        let own: Vec<Property> = own.map(|it| (*it).into()).collect();
        let administers = names.contains(&ADMINISTRATORS).then(|| {
            let partition = principal.value.as_str().and_then(|arn| arn.split(':').nth(1));
            let arn = partition.map(|it| {
                format!("arn:{it}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy")
            });
            let scope = Property::object([("type", "cluster".into())]);
            (
                "admin".into(),
                principal.with(arn.map_or(Property::Unknown, Property::String)),
                scope.into(),
            )
        });
        let label = username.value.as_str().filter(|_| !is_node && !username.value.has_secret());
        Ok(Entry {
            label: format!("{kind}-{}", label.unwrap_or("mapping")),
            kind: if is_node { "EC2_LINUX" } else { "STANDARD" }.into(),
            groups: if own.is_empty() { Input::default() } else { Property::Array(own).into() },
            username: if is_node { Input::default() } else { username.clone() },
            tags: Input::default(),
            policies: administers.into_iter().collect(),
            principal,
        })
    }

    fn declared_entries(&self, problems: &mut Vec<Diagnostic>) -> Vec<(Checked<Entry>, String)> {
        let input = self.input("accessEntries");
        if !matches!(input.value.plain(), Property::Null | Property::Unknown | Property::Object(_))
        {
            problems.push(self.invalid(
                "accessEntries",
                format!("must be an object, but is {}", input.value.kind()),
            ));
        }
        let labels = |input: &Input| {
            input
                .value
                .as_object()
                .into_iter()
                .flatten()
                .map(|(it, _)| it.clone())
                .collect::<Vec<_>>()
        };
        let entries = labels(&input).into_iter().map(|label| {
            let (given, at) = (input.get(&label), format!("accessEntries[{label:?}]"));
            let (principal, policies) = (given.get("principalArn"), given.get("accessPolicies"));
            let policies = labels(&policies).into_iter().map(|label| {
                let policy = policies.get(&label);
                (label, policy.get("policyArn"), policy.get("accessScope"))
            });
            let at_arn = format!("{at}.principalArn");
            let principal = self
                .arn(principal.clone(), "user", &at_arn)
                .or_else(|_| self.arn(principal, "role", &at_arn));
            let entry = principal.map(|principal| Entry {
                label,
                principal,
                kind: given.get("type"),
                username: given.get("username"),
                groups: given.get("kubernetesGroups"),
                tags: given.get("tags"),
                policies: policies.collect(),
            });
            (entry, at)
        });
        entries.collect()
    }

    pub(super) async fn grant(
        &self,
        cluster: &Rc<Resource>,
        entries: Vec<Entry>,
    ) -> Result<(), Halted> {
        let granted = join_all(entries.into_iter().map(|entry| self.grant_one(cluster, entry)));
        granted.await.into_iter().collect()
    }

    async fn grant_one(&self, cluster: &Rc<Resource>, entry: Entry) -> Result<(), Halted> {
        let inputs = [
            ("clusterName", Input::of(cluster, "name")),
            ("principalArn", entry.principal),
            ("type", entry.kind),
            ("userName", entry.username),
            ("kubernetesGroups", entry.groups),
            ("tags", self.input("tags").and(&entry.tags)),
        ];
        let mut child =
            self.child("aws:eks/accessEntry:AccessEntry", &format!("-{}", entry.label), inputs);
        // A principal can have only one entry.
        child.options.delete_before_replace = true;
        let created = self.register(child).await?;
        let associations = entry.policies.into_iter().map(|(label, arn, scope)| {
            let inputs = [
                ("clusterName", Input::of(cluster, "name")),
                ("principalArn", Input::of(&created, "principalArn")),
                ("policyArn", arn),
                ("accessScope", scope),
            ];
            let suffix = format!("-{}-{label}", entry.label);
            let mut child = self.child(
                "aws:eks/accessPolicyAssociation:AccessPolicyAssociation",
                &suffix,
                inputs,
            );
            child.options.delete_before_replace = true;
            self.register(child)
        });
        try_join_all(associations).await.map(drop)
    }
}
