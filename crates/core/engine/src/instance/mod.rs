//! The provider calls for a single object, from upgrading its state to applying its change, and the
//! checks on what the provider answers. Both planning and applying use them.

mod adjust;
mod apply;
mod data;
mod decide;
mod invoke;
mod load;
mod propose;

use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::drift::RepairRequest;
use trueup_model::provider::{Answer, ProviderObject};
use trueup_model::{
    Activity, Event, Halted, InstanceAddress, ObjectAddress, Provider, ProviderAddress,
    ResourceSchema,
};
use trueup_provider_contract::Breach;
use trueup_value::{Path, Value};

pub(crate) use adjust::{with_real_trigger, with_stale_trigger};
pub(crate) use apply::CallResult;
pub(crate) use decide::{Decision, RecordedObject};
pub(crate) use propose::Proposal;
pub(crate) use trueup_provider_contract::as_seen_by_readers;

use crate::phase::Phase;

/// One object, with its provider and schema. Diagnostics that are reported through it get the
/// object's address and source location.
#[derive(Clone)]
pub(crate) struct ObjectHandle<'a> {
    pub(crate) phase: &'a Phase<'a>,
    pub(crate) address: ObjectAddress,
    pub(crate) provider_address: ProviderAddress,
    provider: Rc<dyn Provider>,
    pub(crate) schema: Arc<ResourceSchema>,
    /// If set, errors still stop the object's own work, but are reported as warnings.
    pub(crate) advisory: bool,
    /// Whether the user has asked for this object's drift to be repaired.
    pub(crate) repair: RepairRequest,
    /// If set, calls are only trials, and their diagnostics are not reported at all.
    is_silent: bool,
}

impl<'a> ObjectHandle<'a> {
    pub(crate) fn new(
        phase: &'a Phase<'a>,
        address: ObjectAddress,
        provider_address: &ProviderAddress,
        provider: Rc<dyn Provider>,
    ) -> Result<Self, Halted> {
        let provider = provider.serving(&address.instance).unwrap_or(provider);
        let resource = &address.instance.resource;
        let schema = provider.catalog().resource(resource.mode, &resource.type_name);
        let schema = schema.map_err(|problem| phase.halt(problem))?.ok_or_else(|| {
            let (source, type_name) = (provider_address.source.short(), &resource.type_name);
            let detail = format!("The provider {source} has no type {type_name:?}.");
            let problem = Diagnostic::error("Invalid resource type", detail)
                .hint("Use a version of the provider that has this type.")
                .at(phase.session.program.locate(&address.instance, &Path::root()));
            phase.halt(problem.about(&address))
        })?;
        let provider_address = phase.as_spelt_in_state(provider_address);
        Ok(Self {
            phase,
            address,
            provider_address,
            provider,
            schema,
            advisory: false,
            repair: RepairRequest::None,
            is_silent: false,
        })
    }

    /// A copy of this handle that reports no diagnostics.
    pub(crate) fn silenced(&self) -> Self {
        Self { is_silent: true, ..self.clone() }
    }

    fn type_name(&self) -> &str {
        &self.address.instance.resource.type_name
    }

    /// The null value that stands for an object which does not exist.
    pub(crate) fn absent(&self) -> ProviderObject {
        Value::null(self.schema.block.ty().clone()).into()
    }

    /// Returns `value` with sensitive marks where the schema has them and at `paths`, and with no
    /// other marks.
    fn marked(&self, value: &Value, paths: &[Path]) -> Value {
        let value = value.unmarked_deep().with_sensitive_paths(paths);
        trueup_provider_contract::mark_sensitive(&self.schema.block, &value)
    }

    /// Reports the provider's diagnostics, and returns its reply unless one of them was an error.
    /// `given` holds the values that were sent, so that their secrets can be hidden.
    fn accept<T>(&self, answer: Answer<T>, given: &[&Value]) -> Result<T, Halted> {
        let (reply, reported) = self.report_answer(answer, given);
        reported.and(reply.ok_or(Halted))
    }

    /// Like `accept`, but returns the reply even if it came with errors.
    fn report_answer<T>(
        &self,
        answer: Answer<T>,
        given: &[&Value],
    ) -> (Option<T>, Result<(), Halted>) {
        let locate = |path: &Path| self.phase.session.program.locate(&self.address.instance, path);
        let (reply, problems) = answer.split(given, locate);
        (reply, self.report(problems))
    }

    fn report(&self, problems: Diagnostics) -> Result<(), Halted> {
        let failed = problems.has_errors();
        let placed = problems.into_iter().filter(|_| !self.is_silent).map(|mut problem| {
            if self.advisory {
                problem.severity = Severity::Warning;
            }
            problem.about(&self.address)
        });
        self.phase.report(placed.collect::<Diagnostics>())?;
        if failed { Err(Halted) } else { Ok(()) }
    }

    pub(crate) fn fail(&self, problem: Diagnostic) -> Halted {
        let span = self.phase.session.program.locate(&self.address.instance, &Path::root());
        self.report(problem.at(span).into()).err().unwrap_or(Halted)
    }

    /// Reports an error that is the provider's fault, and says so.
    pub(crate) fn provider_error(&self, summary: &str, what_it_did: impl Display) -> Halted {
        let source = self.provider_address.source.short();
        let hint = format!(
            "This is a bug in the provider, not in your configuration. Report it to the maintainers of {source}."
        );
        self.fail(
            Diagnostic::error(summary, format!("The provider {source} {what_it_did}")).hint(hint),
        )
    }

    pub(crate) fn refuse_breaches(
        &self,
        summary: &str,
        what_it_did: &str,
        breaches: &[Breach],
    ) -> Result<(), Halted> {
        if breaches.is_empty() {
            return Ok(());
        }
        let list: String = breaches.iter().map(|breach| format!("\n  - {breach}")).collect();
        Err(self.provider_error(summary, format!("{what_it_did}:{list}")))
    }

    /// Tells the observer that an activity has begun. The guard tells it how the activity ended.
    pub(crate) fn start_activity(&self, activity: Activity, value: &Value) -> ActivityGuard<'_> {
        let (object, id) = (self.address.clone(), shown_id(value));
        self.phase.notify(Event::Started { object, activity, id });
        ActivityGuard { handle: self, activity, started: Instant::now(), finished: false }
    }
}

/// An activity in progress. If it is dropped without being finished, it is reported as failed.
pub(crate) struct ActivityGuard<'a> {
    handle: &'a ObjectHandle<'a>,
    activity: Activity,
    started: Instant,
    finished: bool,
}

impl ActivityGuard<'_> {
    pub(crate) fn finish(mut self, value: &Value) {
        self.finished = true;
        self.handle.phase.notify(Event::Finished {
            object: self.handle.address.clone(),
            activity: self.activity,
            id: shown_id(value),
            elapsed: self.started.elapsed(),
        });
    }
}

impl Drop for ActivityGuard<'_> {
    fn drop(&mut self) {
        if !self.finished {
            let event =
                Event::Failed { object: self.handle.address.clone(), activity: self.activity };
            self.handle.phase.notify(event);
        }
    }
}

/// The id to show in progress messages. Providers often build the id from an input, so an id that
/// contains a sensitive input is not shown.
pub(crate) fn shown_id(value: &Value) -> Option<String> {
    let id = value.get("id").filter(|id| !id.marks().is_secret())?;
    let id = id.as_str().filter(|text| !text.is_empty())?;
    let mut secrets =
        value.children().filter(|it| it.marks().is_secret()).filter_map(Value::as_str);
    (!secrets.any(|secret| !secret.is_empty() && id.contains(secret))).then(|| id.to_owned())
}

pub(crate) fn declared_twice(address: &InstanceAddress) -> Diagnostic {
    let detail = format!("The program declares {address} more than once.");
    Diagnostic::error("Duplicate resource instance", detail)
        .hint("Give each resource a name of its own.")
}
