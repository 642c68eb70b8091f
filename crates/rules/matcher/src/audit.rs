//! What the rules can say about resources that no provider has planned or read.

use trueup_model::Ignored;
use trueup_model::rules::{Order, Purpose, RuleSubject};

use crate::index::ResourceIndex;
use crate::{DriftRisk, Rulebook, drift, order};

impl Rulebook {
    /// The order in which the subjects must be created, given that all of them are new.
    pub fn prerequisites(&self, subjects: &[RuleSubject<'_>]) -> Vec<Order> {
        let mut index = ResourceIndex::new(&self.rules.definitions, subjects);
        index.is_audit = true;
        let orders = order::advise(&self.rules, &index).orders.into_iter();
        orders.filter(|it| it.purpose == Purpose::Prerequisite).collect()
    }

    /// `ignored` holds the `ignore_changes` of each subject, at the subject's position.
    pub fn drift_risks(
        &self,
        subjects: &[RuleSubject<'_>],
        ignored: &[&Ignored],
    ) -> Vec<DriftRisk> {
        drift::risks(&self.rules, &ResourceIndex::new(&self.rules.definitions, subjects), ignored)
    }
}
