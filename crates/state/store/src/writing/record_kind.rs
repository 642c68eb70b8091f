//! Tells what a record means for the journal on a backend, and for the next snapshot.

use std::collections::HashSet;

use trueup_model::state::{Edit, Record};
use trueup_model::{Action, ObjectAddress, ResourceMode};

/// A record counts as the last of these that one of its edits is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RecordKind {
    /// Outputs, checks and data sources, which every run computes again.
    Derived,
    /// An update or a delete is about to start.
    Intent,
    CreateIntent,
    /// A change to a managed object that a refresh or a plan would find again.
    Result,
    /// A new object that is still tainted, and so is not reported as created.
    TaintedCreate,
    Create,
    /// An empty record, which asks for a snapshot at once.
    SnapshotRequest,
}

/// The objects that this run has begun to create, and has not recorded as complete.
#[derive(Default)]
pub(super) struct Creating(HashSet<ObjectAddress>);

impl Creating {
    /// Must be given every record in order.
    pub(super) fn classify(&mut self, record: &Record) -> RecordKind {
        let kinds = record.iter().map(|edit| self.classify_edit(edit));
        kinds.max().unwrap_or(RecordKind::SnapshotRequest)
    }

    fn classify_edit(&mut self, edit: &Edit) -> RecordKind {
        match edit {
            Edit::Begin { address, action: Action::Create, .. } => {
                self.0.insert(address.clone());
                RecordKind::CreateIntent
            }
            Edit::Begin { .. } => RecordKind::Intent,
            Edit::Put { address, object, .. } if self.0.contains(address) => {
                if object.tainted {
                    return RecordKind::TaintedCreate;
                }
                self.0.remove(address);
                RecordKind::Create
            }
            Edit::Put { address, .. } | Edit::Remove { address } | Edit::End { address } => {
                let is_managed = address.instance.resource.mode == ResourceMode::Managed;
                if is_managed { RecordKind::Result } else { RecordKind::Derived }
            }
            Edit::Outputs(_) | Edit::Checks(_) => RecordKind::Derived,
        }
    }
}

pub(super) fn begins_a_call(edit: &Edit) -> bool {
    matches!(edit, Edit::Begin { .. })
}
