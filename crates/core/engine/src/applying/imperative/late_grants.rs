//! Orders a consumer after its grants when the plan could not, because one of the two was announced
//! during the apply.
//!
//! Every write of a grant goes through [`LateGrants::track`]. Before any other write, the caller
//! awaits [`LateGrants::wait_until_quiet`], and then the time that [`LateGrants::settling`] gives.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use trueup_model::plan::Plan;
use trueup_model::rules::{Purpose, SubjectStep};
use trueup_model::{Action, ApplyResults, InstanceAddress, InstanceStatus, ProviderAddress, Rules};
use trueup_value::{Str, Type, Value};

use crate::subjects;

/// A grant that is older than this counts as propagated, so that a long apply does not have to ask
/// the rules before every write.
const LONGEST_SETTLING: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct LateGrants {
    /// How many grants are being written.
    in_flight: watch::Sender<usize>,
    any_announced: Cell<bool>,
    /// The grants that changed the cloud, in the order in which their calls ended.
    written: RefCell<Vec<WrittenGrant>>,
}

struct WrittenGrant {
    address: InstanceAddress,
    provider: ProviderAddress,
    at: Instant,
    is_announced: bool,
}

/// A create or update that is about to start.
pub(super) struct Write<'a> {
    pub(super) address: &'a InstanceAddress,
    pub(super) provider: &'a ProviderAddress,
    /// The instance's arguments, if it was announced during the apply.
    pub(super) announced: Option<&'a Value>,
}

impl LateGrants {
    /// Runs the `work` that writes a grant, and notes when it ends if it `has_changed` the cloud.
    pub(super) async fn track<T>(
        &self,
        grant: &Write<'_>,
        work: impl Future<Output = T>,
        has_changed: fn(&T) -> bool,
    ) -> T {
        let is_announced = grant.announced.is_some();
        self.any_announced.update(|any| any || is_announced);
        self.in_flight.send_modify(|count| *count += 1);
        let result = work.await;
        if has_changed(&result) {
            let (address, provider) = (grant.address.clone(), grant.provider.clone());
            let written = WrittenGrant { address, provider, at: Instant::now(), is_announced };
            self.written.borrow_mut().push(written);
        }
        self.in_flight.send_modify(|count| *count -= 1);
        result
    }

    /// Gives the program `grace` to announce a grant, and then waits until it has written none for
    /// that long. Returns whether the consumer may need a recent grant that the plan did not order.
    pub(super) async fn wait_until_quiet(&self, consumer: &Write<'_>, grace: Duration) -> bool {
        let mut in_flight = self.in_flight.subscribe();
        sleep(grace).await;
        if consumer.announced.is_none() && !self.any_announced.get() {
            return false;
        }
        // One grant may be followed by another, as a policy is by its attachment.
        while in_flight.has_changed().unwrap_or(false) || *in_flight.borrow() > 0 {
            _ = in_flight.wait_for(|count| *count == 0).await;
            sleep(grace).await;
        }
        self.written.borrow().last().is_some_and(|it| it.at.elapsed() <= LONGEST_SETTLING)
    }

    /// Asks the rules again, with the values that are known by now, which of the written grants the
    /// consumer needs. Returns when the last of them will have propagated, and the rule's reason.
    pub(super) fn settling(
        &self,
        consumer: &Write<'_>,
        config: Value,
        rules: &dyn Rules,
        plan: &Plan,
        results: &ApplyResults,
    ) -> Option<(Instant, Str)> {
        let (written, absent) = (self.written.borrow(), Value::null(Type::Dynamic));
        let planned = plan.changes.iter().filter(|it| it.address.deposed.is_none());
        let planned = planned.map(|it| (&it.address.instance, &it.provider));
        let announced = written.iter().filter(|it| it.is_announced);
        let others = planned.chain(announced.map(|it| (&it.address, &it.provider)));
        let others = others.filter(|(address, _)| *address != consumer.address);
        let others = others.filter_map(|(address, provider)| match results.get(address)? {
            InstanceStatus::Done(it) | InstanceStatus::Pending(it) => Some((address, provider, it)),
            InstanceStatus::Failed => None,
        });
        // The consumer is subject 0.
        let own = (consumer.address, consumer.provider, config);
        let all: Vec<_> = std::iter::once(own).chain(others).collect();
        let subjects = all.iter().map(|(address, provider, value)| {
            subjects::of_value(address, provider, Action::Create, &absent, value)
        });
        let mut orders = rules.advise(&subjects.collect::<Vec<_>>()).orders;
        orders.retain(|it| it.purpose == Purpose::Prerequisite);
        orders.retain(|it| it.then.contains(&SubjectStep::Write(0)));
        let waits = orders.into_iter().filter_map(|order| {
            let is_needed = |grant: &&WrittenGrant| {
                let mut first = order.first.iter();
                first.any(|it| matches!(it, SubjectStep::Write(at) if *all[*at].0 == grant.address))
            };
            Some((written.iter().rfind(is_needed)?.at + order.settle, order.reason))
        });
        waits.max_by_key(|(until, _)| *until).filter(|(until, _)| *until > Instant::now())
    }
}
