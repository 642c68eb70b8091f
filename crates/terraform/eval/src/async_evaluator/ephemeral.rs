//! Opens, renews and closes ephemeral resources. Each phase opens and closes its own.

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
use trueup_value::{Marks, Path, Type, Value};

use crate::evaluation::{Certainty, Evaluated, Evaluation, ModuleResource, NodeInstance};
use crate::once_map::OnceMap;
use crate::provider_pool::split_answer;

/// Prevents a busy loop when a provider keeps asking for immediate renewal.
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct EphemeralResources {
    values: OnceMap<InstanceAddress, Result<Value, Halted>>,
    /// The instances that were opened or deferred, each with its provider.
    visited: RefCell<Vec<(InstanceAddress, ProviderAddress)>>,
    /// The open instances, in the order of their opening.
    open: RefCell<Vec<(Rc<OpenInstance>, Option<RenewalTask>)>>,
}

type RenewalTask = JoinHandle<()>;

impl EphemeralResources {
    /// The instances that this phase opened or deferred, with their providers, sorted by address.
    pub(crate) fn visited(&self) -> Vec<(InstanceAddress, ProviderAddress)> {
        let mut visited = self.visited.borrow().clone();
        visited.sort_by(|a, b| a.0.cmp(&b.0));
        visited
    }

    /// Opens each instance of a block, unless `deferred`, and returns the value of the block.
    /// `configured` supplies a configured provider, and is called only if one is needed.
    pub(super) async fn open_block(
        &self,
        evaluation: &Evaluation,
        node: &NodeInstance,
        deferred: bool,
        configured: &impl AsyncFn(&ProviderAddress) -> Result<Rc<dyn Provider>, Halted>,
    ) -> Evaluated<Value> {
        let certainty = evaluation.track_dependencies(node)?;
        // An instance is opened only once, so it must wait for its final configuration.
        if certainty == Certainty::Provisional {
            return Ok((Value::unknown(Type::Dynamic).with_marks(&Marks::ephemeral()), certainty));
        }
        let (resource, expansion) = (evaluation.resource(node)?, evaluation.expansion(node)?);
        let halt = |problems: Diagnostics| evaluation.halt(problems);
        let open_instance = async |key: &InstanceKey| {
            let scope = resource.scope(key);
            resource.check_preconditions(key, &scope).map_err(halt)?;
            let config = resource.valid_inputs(&scope).map_err(halt)?.config;
            let provider = resource.provider(&scope).map_err(halt)?;
            self.visited.borrow_mut().push((resource.address(key), provider.clone()));
            let value = if deferred || !config.is_wholly_known() {
                resource.value_from_config(&config)
            } else {
                let provider = configured(&provider).await?;
                let value = self.open(evaluation, &resource, key, provider, &config).await?;
                resource.with_sensitive_marks(&value, &config)
            };
            let origins = Marks::from_origins(config.deep_marks().origins);
            let value = value.with_marks(&Marks { ephemeral: true, ..origins });
            resource.check_postconditions(key, &value).map_err(halt)?;
            Ok(value)
        };
        let keys = expansion.keys();
        let once =
            async |key| self.values.get_or_init(&resource.address(key), open_instance(key)).await;
        let values = join_all(keys.iter().map(|key| once(key))).await;
        let mut values = values.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter();
        Ok((expansion.assemble(|_| values.next().unwrap_or_else(|| resource.unknown())), certainty))
    }

    /// Has the provider validate and open one instance, and starts renewing it if necessary.
    async fn open(
        &self,
        evaluation: &Evaluation,
        resource: &ModuleResource<'_>,
        key: &InstanceKey,
        provider: Rc<dyn Provider>,
        config: &Value,
    ) -> Result<Value, Halted> {
        if *evaluation.context.interrupted.borrow() {
            return Err(Halted);
        }
        let (address, name) = (resource.address(key), &resource.block.address.type_name);
        let locate = |path: &Path| Some(resource.bound.body.locate(path));
        let validity = provider.validate(ResourceMode::Ephemeral, name, config).await;
        evaluation.report(split_answer(validity, &address, &[config], locate).1)?;
        let instance = Rc::new(OpenInstance {
            address: address.clone(),
            provider,
            observer: evaluation.context.observer.clone(),
            secrets: RefCell::new(vec![config.clone()]),
            lease: RefCell::default(),
            problems: RefCell::default(),
        });
        let opening = instance.provider.open_ephemeral(name, config);
        let answer = instance.with_events(Activity::Open, opening).await;
        let (reply, problems) = split_answer(answer, &address, &[config], locate);
        // An instance that was opened must be closed, even if the provider also gave an error.
        let reported = evaluation.report(problems);
        let (value, lease) = reply.ok_or(Halted)?;
        instance.secrets.borrow_mut().push(value.clone().with_marks(&Marks::ephemeral()));
        let renewal =
            lease.renew_at.map(|_| tokio::task::spawn_local(instance.clone().keep_renewed()));
        instance.lease.replace(lease);
        self.open.borrow_mut().push((instance, renewal));
        reported?;
        if value.is_null() || !value.is_wholly_known() {
            let source = resource.info.provider.address.source.short();
            let detail = format!("The provider {source} opened a null or unknown value.");
            let problem = Diagnostic::error("Provider produced invalid object", detail);
            let problem = problem.at(resource.block.span).about(&address);
            return Err(evaluation.halt(problem.hint("Report this to its maintainers.")));
        }
        Ok(value)
    }

    /// Closes the instances in reverse order, and returns the problems of renewing and closing.
    pub(super) async fn close_all(&self) -> Diagnostics {
        let mut problems = Diagnostics::new();
        for (instance, renewal) in self.open.take().into_iter().rev() {
            renewal.iter().for_each(JoinHandle::abort);
            let (name, lease) = (&instance.address.resource.type_name, instance.lease.take());
            instance.call(Activity::Close, instance.provider.close_ephemeral(name, &lease)).await;
            problems.extend(instance.problems.take());
        }
        problems
    }
}

/// One instance between its opening and its closing. It is shared with its renewal task.
struct OpenInstance {
    address: InstanceAddress,
    provider: Rc<dyn Provider>,
    observer: Rc<dyn Observer>,
    /// The configuration and the result, whose secrets are redacted from the provider's messages.
    secrets: RefCell<Vec<Value>>,
    lease: RefCell<Lease>,
    problems: RefCell<Diagnostics>,
}

impl OpenInstance {
    async fn keep_renewed(self: Rc<Self>) {
        loop {
            let lease = self.lease.borrow().clone();
            let Some(due) = lease.renew_at else { return };
            let wait = due.duration_since(SystemTime::now()).unwrap_or_default();
            tokio::time::sleep(wait.max(MIN_RENEWAL_INTERVAL)).await;
            let renew = self.provider.renew_ephemeral(&self.address.resource.type_name, &lease);
            let Some(renewed) = self.call(Activity::Renew, renew).await else { return };
            self.lease.replace(renewed);
        }
    }

    /// Makes a call to renew or close the instance, and keeps its problems until the phase ends.
    async fn call<T>(
        &self,
        activity: Activity,
        call: impl Future<Output = Answer<T>>,
    ) -> Option<T> {
        let answer = self.with_events(activity, call).await;
        let secrets = self.secrets.borrow();
        let (reply, problems) =
            split_answer(answer, &self.address, &Vec::from_iter(&*secrets), |_| None);
        self.problems.borrow_mut().extend(problems);
        reply
    }

    /// Tells the observer when a call starts and ends.
    async fn with_events<T>(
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
}
