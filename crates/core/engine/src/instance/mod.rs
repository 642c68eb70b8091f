//! The life of one instance, as calls to its provider and checks on the answers.

mod commit;
mod data;
mod decide;
mod identity;
mod keep;
mod load;
mod propose;
mod steer;

use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::drift::RepairRequest;
use trueup_model::provider::{Answer, ProviderObject};
use trueup_model::{
    Activity, Event, Halted, ObjectAddress, Provider, ProviderAddress, ResourceSchema,
};
use trueup_provider_contract::Breach;
use trueup_value::{Path, Value};

pub(crate) use commit::Committed;
pub(crate) use decide::{Decision, Known};
pub(crate) use identity::is_same_object;
pub(crate) use propose::{Proposal, differs, reach, same};
pub(crate) use steer::{as_it_was, as_told, baseline_after};
pub(crate) use trueup_provider_contract::as_seen_by_readers;

use crate::session::Phase;

/// One object, with the provider and schema that serve it.
#[derive(Clone)]
pub(crate) struct Handle<'a> {
    phase: &'a Phase<'a>,
    pub(crate) address: ObjectAddress,
    pub(crate) provider_address: ProviderAddress,
    provider: Rc<dyn Provider>,
    pub(crate) schema: Arc<ResourceSchema>,
    /// Its errors stop only itself, and are reported as warnings.
    pub(crate) advisory: bool,
    pub(crate) demand: RepairRequest,
    /// It makes a trial, whose problems are not reported at all.
    pub(crate) is_silent: bool,
}

impl<'a> Handle<'a> {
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
        let provider_address = phase.spelt(provider_address);
        Ok(Self {
            phase,
            address,
            provider_address,
            provider,
            schema,
            advisory: false,
            demand: RepairRequest::None,
            is_silent: false,
        })
    }

    pub(crate) fn silenced(&self) -> Self {
        Self { is_silent: true, ..self.clone() }
    }

    fn type_name(&self) -> &str {
        &self.address.instance.resource.type_name
    }

    pub(crate) fn absent(&self) -> ProviderObject {
        Value::null(self.schema.block.ty().clone()).into()
    }

    /// `value` with the schema's sensitive marks and those at `paths`, and no others.
    fn marked(&self, value: &Value, paths: &[Path]) -> Value {
        let value = value.unmarked_deep().with_sensitive_paths(paths);
        trueup_provider_contract::mark_sensitive(&self.schema.block, &value)
    }

    /// The reply, if there is one and no error came with it.
    fn accept<T>(&self, answer: Answer<T>, given: &[&Value]) -> Result<T, Halted> {
        let (reply, heard) = self.hear(answer, given);
        heard.and(reply.ok_or(Halted))
    }

    /// Reports the complaints, and returns the reply even if some were errors.
    fn hear<T>(&self, answer: Answer<T>, given: &[&Value]) -> (Option<T>, Result<(), Halted>) {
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
        self.phase.report(placed.collect::<Diagnostics>()).and(if failed {
            Err(Halted)
        } else {
            Ok(())
        })
    }

    pub(crate) fn fail(&self, problem: Diagnostic) -> Halted {
        let span = self.phase.session.program.locate(&self.address.instance, &Path::root());
        self.report(problem.at(span).into()).err().unwrap_or(Halted)
    }

    /// An error that is the provider's fault, and says so.
    pub(crate) fn blame(&self, summary: &str, deed: impl Display) -> Halted {
        let source = self.provider_address.source.short();
        let hint = format!(
            "This is a bug in the provider, not in your configuration. Report it to the maintainers of {source}."
        );
        self.fail(Diagnostic::error(summary, format!("The provider {source} {deed}")).hint(hint))
    }

    pub(crate) fn blame_breaches(
        &self,
        summary: &str,
        deed: &str,
        breaches: &[Breach],
    ) -> Result<(), Halted> {
        let list: String = breaches.iter().map(|breach| format!("\n  - {breach}")).collect();
        if breaches.is_empty() {
            Ok(())
        } else {
            Err(self.blame(summary, format!("{deed}:{list}")))
        }
    }

    /// Tells the observer that an activity has begun. The result tells it how it ended.
    pub(crate) fn begin(&self, activity: Activity, value: &Value) -> Underway<'_> {
        let object = self.address.clone();
        self.phase.session.observer.notify(Event::Started {
            object,
            activity,
            id: shown_id(value),
        });
        Underway { handle: self, activity, started: Instant::now(), finished: false }
    }
}

/// An activity that counts as failed unless it is finished.
pub(crate) struct Underway<'a> {
    handle: &'a Handle<'a>,
    activity: Activity,
    started: Instant,
    finished: bool,
}

impl Underway<'_> {
    pub(crate) fn finish(mut self, value: &Value) {
        self.finished = true;
        self.handle.phase.session.observer.notify(Event::Finished {
            object: self.handle.address.clone(),
            activity: self.activity,
            id: shown_id(value),
            elapsed: self.started.elapsed(),
        });
    }
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        if !self.finished {
            let event =
                Event::Failed { object: self.handle.address.clone(), activity: self.activity };
            self.handle.phase.session.observer.notify(event);
        }
    }
}

/// Providers often make the id from an input, so an id that holds a sensitive input is not shown.
pub(crate) fn shown_id(value: &Value) -> Option<String> {
    let id = value.get("id").filter(|id| !id.marks().is_secret())?;
    let id = id.as_str().filter(|text| !text.is_empty())?;
    let mut secrets =
        value.children().filter(|it| it.marks().is_secret()).filter_map(Value::as_str);
    (!secrets.any(|secret| !secret.is_empty() && id.contains(secret))).then(|| id.to_owned())
}
