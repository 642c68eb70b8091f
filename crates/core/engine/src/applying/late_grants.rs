//! Order that the plan could not hold, because a grant or its consumer was announced during apply.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use trueup_model::rules::{Purpose, SubjectStep};
use trueup_model::{
    Action, Event, Halted, InstanceAddress, InstanceStatus, ProviderAddress, Rules,
};
use trueup_value::{Str, Type, Value};

use super::Applying;
use super::operations::Performed;
use crate::subjects;

#[derive(Default)]
pub(super) struct Grants {
    in_flight: watch::Sender<usize>,
    any_announced: Cell<bool>,
    /// Those that changed the cloud, in the order in which they ended.
    landed: RefCell<Vec<Landed>>,
}

struct Landed {
    address: InstanceAddress,
    provider: ProviderAddress,
    at: Instant,
    is_announced: bool,
}

/// A create or update that is about to start.
pub(super) struct Write<'a> {
    pub(super) address: &'a InstanceAddress,
    pub(super) provider: &'a ProviderAddress,
    /// The inputs, if the instance was announced during apply.
    pub(super) announced: Option<&'a Value>,
}

/// An older grant counts as in force, so that a long apply does not ask the rules for every write.
const LONGEST_SETTLING: Duration = Duration::from_secs(120);

impl Applying<'_> {
    /// How long a write lingers, in case the program is about to announce what should precede it.
    pub(super) fn grace(&self, address: &InstanceAddress) -> Duration {
        let pace = self.run.imperative().filter(|_| self.phase.session.rules.is_some());
        pace.map_or(Duration::ZERO, |pace| pace.grace_period(address))
    }

    /// Runs `work` once the grants that only the apply knows of are in force.
    pub(super) async fn after_late_grants(
        &self,
        write: Write<'_>,
        work: impl Future<Output = Result<Performed, Halted>>,
    ) -> Result<Performed, Halted> {
        let grace = self.grace(write.address);
        let Some(rules) = self.phase.session.rules.filter(|_| !grace.is_zero()) else {
            return work.await;
        };
        if !rules.is_grant(&write.address.resource) {
            let grants = Box::pin(self.await_grants(&write, grace, rules));
            self.unless_stopped(self.has_destroyed(write.address), grants).await??;
            return work.await;
        }
        let (grants, is_announced) = (&self.grants, write.announced.is_some());
        grants.any_announced.set(grants.any_announced.get() || is_announced);
        grants.in_flight.send_modify(|count| *count += 1);
        let result = work.await;
        if matches!(result, Ok(Performed::Changed)) {
            let (address, provider) = (write.address.clone(), write.provider.clone());
            let landed = Landed { address, provider, at: Instant::now(), is_announced };
            grants.landed.borrow_mut().push(landed);
        }
        grants.in_flight.send_modify(|count| *count -= 1);
        result
    }

    async fn await_grants(
        &self,
        write: &Write<'_>,
        grace: Duration,
        rules: &dyn Rules,
    ) -> Result<(), Halted> {
        let mut in_flight = self.grants.in_flight.subscribe();
        sleep(grace).await;
        if write.announced.is_none() && !self.grants.any_announced.get() {
            return Ok(());
        }
        // A policy that has landed may yet be followed by its attachment.
        while in_flight.has_changed().unwrap_or(false) || *in_flight.borrow() > 0 {
            let _ = in_flight.wait_for(|count| *count == 0).await;
            sleep(grace).await;
        }
        if self.grants.landed.borrow().last().is_none_or(|it| it.at.elapsed() > LONGEST_SETTLING) {
            return Ok(());
        }
        let config = match write.announced {
            Some(config) => config.clone(),
            None => self.run.inputs(write.address).await.map_err(|it| self.phase.halt(it))?.config,
        };
        if let Some((until, reason)) = self.settled_at(write, &config, rules) {
            let (object, reason) = (write.address.current(), reason.to_string());
            let event = Event::Settling { object, remaining: until - Instant::now(), reason };
            self.phase.session.observer.notify(event);
            sleep_until(until).await;
        }
        Ok(())
    }

    /// Asks the rules again, with the values that are known by now.
    fn settled_at(
        &self,
        write: &Write<'_>,
        config: &Value,
        rules: &dyn Rules,
    ) -> Option<(Instant, Str)> {
        let (landed, absent) = (self.grants.landed.borrow(), Value::null(Type::Dynamic));
        let planned = self.plan.changes.iter().filter(|it| it.address.deposed.is_none());
        let planned = planned.map(|it| (&it.address.instance, &it.provider));
        let announced = landed.iter().filter(|it| it.is_announced);
        let others = planned.chain(announced.map(|it| (&it.address, &it.provider)));
        let others = others.filter(|(address, _)| *address != write.address);
        let known = others.filter_map(|(address, provider)| match self.board.get(address)? {
            InstanceStatus::Done(value) | InstanceStatus::Pending(value) => {
                Some((address, provider, value))
            }
            InstanceStatus::Failed => None,
        });
        let own = (write.address, write.provider, config.clone());
        let all: Vec<_> = std::iter::once(own).chain(known).collect();
        let subjects = all.iter().map(|(address, provider, value)| {
            subjects::of_value(address, provider, Action::Create, &absent, value)
        });
        let orders = rules.advise(&subjects.collect::<Vec<_>>()).orders.into_iter();
        let orders = orders.filter(|it| it.purpose == Purpose::Prerequisite);
        let waits =
            orders.filter(|it| it.then.contains(&SubjectStep::Write(0))).filter_map(|order| {
                let precedes = |grant: &&Landed| {
                    order.first.iter().any(
                        |act| matches!(act, SubjectStep::Write(at) if *all[*at].0 == grant.address),
                    )
                };
                Some((landed.iter().rfind(precedes)?.at + order.settle, order.reason))
            });
        waits.max_by_key(|(until, _)| *until).filter(|(until, _)| *until > Instant::now())
    }
}
