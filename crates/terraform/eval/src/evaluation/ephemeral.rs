//! Ephemeral resources, which are opened in each phase and closed at its end.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join_all;
use tokio::task::JoinHandle;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::provider::{Answer, Lease};
use trueup_model::{
    Activity, Event, Halted, InstanceAddress, InstanceKey, Observer, Provider, ProviderAddress,
    ResourceMode,
};
use trueup_provider_contract::{mark_sensitive, planned_data};
use trueup_value::{Marks, Path, Type, Value};

use super::place::Held;
use super::{Certainty, Evaluation, Spot, Subject};
use crate::registry::Once;

/// Keeps a provider that always asks for renewal at once from being called without pause.
const SHORTEST_LEASE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Ephemerals {
    values: Once<InstanceAddress, Result<Value, Halted>>,
    /// Those that were opened or put off, with their providers.
    seen: RefCell<Vec<(InstanceAddress, ProviderAddress)>>,
    /// In the order in which they were opened.
    open: RefCell<Vec<(Rc<Tenancy>, Option<Renewal>)>>,
}

/// The task that keeps a lease from running out.
type Renewal = JoinHandle<()>;

/// One instance from its opening to its closing.
struct Tenancy {
    address: InstanceAddress,
    provider: Rc<dyn Provider>,
    observer: Rc<dyn Observer>,
    /// The configuration and the result, which no message may quote.
    secrets: RefCell<Vec<Value>>,
    lease: RefCell<Lease>,
    problems: RefCell<Diagnostics>,
}

impl Evaluation {
    /// Holds the value of a block, all of whose needs are held. If `deferred`, it is unknown.
    pub(crate) async fn open_block(&self, spot: &Spot, deferred: bool) {
        spot.hold(self.opened_block(spot, deferred).await);
    }

    pub(crate) fn ephemerals(&self) -> Vec<(InstanceAddress, ProviderAddress)> {
        let mut seen = self.ephemerals.seen.borrow().clone();
        seen.sort_by(|a, b| a.0.cmp(&b.0));
        seen
    }

    async fn opened_block(&self, spot: &Spot, deferred: bool) -> Held<Value> {
        let certainty = self.subscribe(spot)?;
        if certainty == Certainty::Provisional {
            return Ok((Value::unknown(Type::Dynamic).with_marks(&Marks::ephemeral()), certainty));
        }
        let (subject, expansion) = (self.subject(spot)?, self.expansion(spot)?);
        let keys = expansion.keys();
        let values = keys.iter().map(async |key| {
            let open = self.open_instance(&subject, key, deferred);
            self.ephemerals.values.get_or_make(&subject.address(key), open).await
        });
        let mut values =
            join_all(values).await.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter();
        Ok((expansion.assemble(|_| values.next().unwrap_or_else(|| subject.unknown())), certainty))
    }

    async fn open_instance(
        &self,
        subject: &Subject<'_>,
        key: &InstanceKey,
        deferred: bool,
    ) -> Result<Value, Halted> {
        let (scope, schema) = (subject.scope(key), &subject.bound.schema.block);
        subject.check_before(key, &scope).map_err(|it| self.halt(it))?;
        let config = subject.valid_inputs(&scope).map_err(|it| self.halt(it))?.config;
        let provider = subject.provider(&scope).map_err(|it| self.halt(it))?;
        self.ephemerals.seen.borrow_mut().push((subject.address(key), provider.clone()));
        let value = if deferred || !config.is_wholly_known() {
            planned_data(schema, &config.unmarked_deep())
        } else {
            self.open(subject, key, self.provider(&provider).await?, &config).await?
        };
        let marks = Marks { ephemeral: true, ..Marks::from_origins(config.deep_marks().origins) };
        let value = mark_sensitive(schema, &value.with_sensitive_paths(&config.sensitive_paths()));
        let value = value.with_marks(&marks);
        subject.check_after(key, &value).map_err(|it| self.halt(it))?;
        Ok(value)
    }

    async fn open(
        &self,
        subject: &Subject<'_>,
        key: &InstanceKey,
        provider: Rc<dyn Provider>,
        config: &Value,
    ) -> Result<Value, Halted> {
        if *self.shared.interrupted.borrow() {
            return Err(Halted);
        }
        let (address, name) = (subject.address(key), &subject.block.address.type_name);
        let locate = |path: &Path| Some(subject.bound.form.locate(path));
        let about = |problems: Diagnostics| {
            problems.into_iter().map(|it| it.about(&address)).collect::<Diagnostics>()
        };
        let validity = provider.validate(ResourceMode::Ephemeral, name, config).await;
        self.report(about(validity.split(&[config], locate).1))?;
        let tenancy = Rc::new(Tenancy {
            address: address.clone(),
            provider,
            observer: self.shared.observer.clone(),
            secrets: RefCell::new(vec![config.clone()]),
            lease: RefCell::default(),
            problems: RefCell::default(),
        });
        let answer =
            tenancy.observed(Activity::Open, tenancy.provider.open_ephemeral(name, config)).await;
        let (reply, problems) = answer.split(&[config], locate);
        let heard = self.report(about(problems));
        let (value, lease) = reply.ok_or(Halted)?;
        tenancy.secrets.borrow_mut().push(value.clone().with_marks(&Marks::ephemeral()));
        let renewal =
            lease.renew_at.map(|_| tokio::task::spawn_local(tenancy.clone().keep_renewed()));
        tenancy.lease.replace(lease);
        self.ephemerals.open.borrow_mut().push((tenancy, renewal));
        heard?;
        if value.is_null() || !value.is_wholly_known() {
            let source = subject.node.provider.address.source.short();
            let detail = format!("The provider {source} opened a null or unknown value.");
            let problem = Diagnostic::error("Provider produced invalid object", detail);
            return Err(self.halt(
                problem
                    .at(subject.block.span)
                    .about(&address)
                    .hint("Report this to its maintainers."),
            ));
        }
        Ok(value)
    }

    pub(super) async fn close_ephemerals(&self) {
        for (tenancy, renewal) in self.ephemerals.open.take().into_iter().rev() {
            renewal.iter().for_each(JoinHandle::abort);
            let (name, lease) = (&tenancy.address.resource.type_name, tenancy.lease.take());
            let close = tenancy.provider.close_ephemeral(name, &lease);
            tenancy.hear(tenancy.observed(Activity::Close, close).await);
            _ = self.report(tenancy.problems.take());
        }
    }
}

impl Tenancy {
    async fn keep_renewed(self: Rc<Self>) {
        loop {
            let lease = self.lease.borrow().clone();
            let Some(due) = lease.renew_at else { return };
            let wait = due.duration_since(SystemTime::now()).unwrap_or_default();
            tokio::time::sleep(wait.max(SHORTEST_LEASE)).await;
            let renew = self.provider.renew_ephemeral(&self.address.resource.type_name, &lease);
            let Some(renewed) = self.hear(self.observed(Activity::Renew, renew).await) else {
                return;
            };
            self.lease.replace(renewed);
        }
    }

    async fn observed<T>(
        &self,
        activity: Activity,
        call: impl Future<Output = Answer<T>>,
    ) -> Answer<T> {
        let (object, started) = (self.address.current(), Instant::now());
        self.observer.notify(Event::Started { object: object.clone(), activity, id: None });
        let answer = call.await;
        self.observer.notify(match answer.reply {
            Some(_) => Event::Finished { object, activity, id: None, elapsed: started.elapsed() },
            None => Event::Failed { object, activity },
        });
        answer
    }

    fn hear<T>(&self, answer: Answer<T>) -> Option<T> {
        let secrets = self.secrets.borrow();
        let (reply, problems) = answer.split(&secrets.iter().collect::<Vec<_>>(), |_| None);
        self.problems.borrow_mut().extend(problems.into_iter().map(|it| it.about(&self.address)));
        reply
    }
}
