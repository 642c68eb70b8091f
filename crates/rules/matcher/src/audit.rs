//! What the rules can say of objects that no provider has planned or read.

use trueup_model::Ignored;
use trueup_model::rules::{Order, Purpose, RuleSubject};

use crate::survey::Survey;
use crate::{Hazard, Rulebook, drift, order};

impl Rulebook {
    /// The orders in which subjects that are all new must be created.
    pub fn prerequisites(&self, subjects: &[RuleSubject<'_>]) -> Vec<Order> {
        let mut survey = Survey::new(&self.library, subjects);
        survey.is_audit = true;
        let mut orders = order::advise(&survey).orders;
        orders.retain(|it| it.purpose == Purpose::Prerequisite);
        orders
    }

    /// Each subject has what its block ignores, at the same position.
    pub fn hazards(&self, subjects: &[RuleSubject<'_>], ignored: &[&Ignored]) -> Vec<Hazard> {
        drift::hazards(&Survey::new(&self.library, subjects), ignored)
    }
}
