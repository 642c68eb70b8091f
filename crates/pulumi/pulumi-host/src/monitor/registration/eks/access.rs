//! Who may use a cluster.
//!
//! Pulumi's plugin writes role and user mappings to the aws-auth ConfigMap once the cluster exists.
//! trueup checks them before anything is created, and turns them into EKS access entries.

use std::collections::HashMap;
use std::rc::Rc;

use futures_util::future::{join_all, try_join_all};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::Halted;
use trueup_pulumi_mapping::Property;

use super::{BuiltInComponent, Input, ROLE};
use crate::monitor::Resource;

const ADMINISTRATORS: &str = "system:masters";
const NODE_GROUPS: [&str; 2] = ["system:nodes", "system:bootstrappers"];

pub(super) struct AccessEntry {
    /// Distinguishes the entry from the cluster's other entries, and is part of its resource name.
    label: String,
    principal: Input,
    kind: Input,
    username: Input,
    groups: Input,
    tags: Input,
    /// The label, ARN and scope of each access policy.
    policies: Vec<(String, Input, Input)>,
}

type Checked<T> = Result<T, Diagnostic>;

impl BuiltInComponent<'_> {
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
            (None, _) => Err(self.wrong_kind(at, "an IAM role", role)),
        }
        .map_err(|problem| problem.hint(hint))
    }

    fn wrong_kind(&self, at: &str, expected: &str, given: &Input) -> Diagnostic {
        self.invalid(at, format!("must be {expected}, but is {}", given.value.kind()))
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

    /// The elements of an array input, each with its path. An array that is not known yet has none.
    fn elements(&self, key: &str, problems: &mut Diagnostics) -> Vec<(Input, String)> {
        let input = self.input(key);
        if !matches!(input.value.plain(), Property::Null | Property::Unknown | Property::Array(_)) {
            problems.push(self.wrong_kind(key, "an array", &input));
        }
        let items = input.value.as_array().unwrap_or_default().iter().enumerate();
        items.map(|(index, item)| (input.with(item.clone()), format!("{key}[{index}]"))).collect()
    }

    /// Checks every role and mapping, and returns the entries to create.
    pub(super) fn access_entries(&self) -> Result<Vec<AccessEntry>, Halted> {
        let mut problems = Diagnostics::new();
        let mut roles = self.elements("instanceRoles", &mut problems);
        roles.extend(
            Some((self.input("instanceRole"), "instanceRole".into()))
                .filter(|(it, _)| !it.is_null()),
        );
        let mut principals = Vec::new();
        for (role, at) in roles {
            principals.extend(problems.keep(self.role_arn(&role, &at)).map(|arn| (arn, at)));
        }
        let mut entries = self.declared_entries(&mut problems);
        for (key, kind) in [("roleMappings", "role"), ("userMappings", "user")] {
            let elements = self.elements(key, &mut problems).into_iter();
            entries.extend(
                elements.map(|(mapping, at)| (self.entry_from_mapping(&mapping, kind, &at), at)),
            );
        }
        let mut seen = HashMap::<String, usize>::new();
        let mut valid = Vec::new();
        for (entry, at) in entries {
            let Some(mut entry) = problems.keep(entry) else { continue };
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

    fn entry_from_mapping(&self, mapping: &Input, kind: &str, at: &str) -> Checked<AccessEntry> {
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
            return Err(self.wrong_kind(&format!("{at}.username"), "a string", &username));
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
        Ok(AccessEntry {
            label: format!("{kind}-{}", label.unwrap_or("mapping")),
            kind: if is_node { "EC2_LINUX" } else { "STANDARD" }.into(),
            groups: if own.is_empty() { Input::default() } else { Property::Array(own).into() },
            username: if is_node { Input::default() } else { username.clone() },
            tags: Input::default(),
            policies: administers.into_iter().collect(),
            principal,
        })
    }

    fn declared_entries(&self, problems: &mut Diagnostics) -> Vec<(Checked<AccessEntry>, String)> {
        let input = self.input("accessEntries");
        if !matches!(input.value.plain(), Property::Null | Property::Unknown | Property::Object(_))
        {
            problems.push(self.wrong_kind("accessEntries", "an object", &input));
        }
        let labels = |input: &Input| {
            Vec::from_iter(input.value.as_object().into_iter().flat_map(|it| it.keys().cloned()))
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
            let entry = principal.map(|principal| AccessEntry {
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

    pub(super) async fn create_access_entries(
        &self,
        cluster: &Rc<Resource>,
        entries: Vec<AccessEntry>,
    ) -> Result<(), Halted> {
        let granted =
            join_all(entries.into_iter().map(|entry| self.create_access_entry(cluster, entry)));
        granted.await.into_iter().collect()
    }

    async fn create_access_entry(
        &self,
        cluster: &Rc<Resource>,
        entry: AccessEntry,
    ) -> Result<(), Halted> {
        let inputs = [
            ("clusterName", Input::of(cluster, "name")),
            ("principalArn", entry.principal),
            ("type", entry.kind),
            ("userName", entry.username),
            ("kubernetesGroups", entry.groups),
            ("tags", self.input("tags").merge(&entry.tags)),
        ];
        let mut child =
            self.child("aws:eks/accessEntry:AccessEntry", &format!("-{}", entry.label), inputs);
        // A principal can have only one entry, so the old one must be deleted first.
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
