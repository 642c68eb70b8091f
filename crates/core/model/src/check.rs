use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// The result of the conditions on one block: its preconditions and postconditions, validations or
/// assertions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub kind: CheckKind,
    /// The block's address without instance keys, such as `module.a.output.id`.
    pub address: String,
    pub status: CheckStatus,
    /// `None` while the block's instances are not known.
    pub objects: Option<Vec<CheckObject>>,
}

impl CheckResult {
    /// Adds the objects that the plan listed and the apply did not check, with an unknown status.
    pub fn add_unchecked(&mut self, planned: &CheckResult) {
        let Some(listed) = &planned.objects else { return };
        let checked = self.objects.take().into_iter().flatten();
        let mut checked: HashMap<_, _> = checked.map(|it| (it.address.clone(), it)).collect();
        let objects = listed.iter().map(|CheckObject { address, .. }| {
            checked.remove(address).unwrap_or_else(|| CheckObject {
                address: address.clone(),
                status: CheckStatus::Unknown,
                failures: Vec::new(),
            })
        });
        let objects: Vec<_> = objects.collect();
        self.status = objects.iter().map(|it| it.status).max().unwrap_or(CheckStatus::Pass);
        self.objects = Some(objects);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckObject {
    pub address: String,
    pub status: CheckStatus,
    pub failures: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Resource,
    Output,
    Check,
    Variable,
}

/// The variants are ordered so that the status of a block is the greatest among its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Pass,
    Unknown,
    Fail,
    Error,
}
