//! A stack as a `Program`.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::Notify;
use trueup_diagnostic::{Diagnostics, Span};
use trueup_model::*;
use trueup_value::{Path, Type, Value};

use crate::cloud::{Cloud, LABEL};
use crate::stack::{self, Declared, Lookup};

#[derive(Clone)]
pub(crate) struct Script {
    lines: Rc<[Declared]>,
    positions: Rc<HashMap<InstanceAddress, usize>>,
    cloud: Cloud,
    planned: Rc<RefCell<HashMap<InstanceAddress, Value>>>,
}

impl Script {
    pub(crate) fn new(text: &str, cloud: &Cloud) -> Self {
        let lines = stack::parse(text);
        for line in &lines {
            let mut types = cloud.0.types.borrow_mut();
            let attributes = types.entry(line.address.resource.type_name.clone()).or_default();
            for name in line.inputs.inner.keys().map(String::as_str).chain([LABEL]) {
                attributes.entry(name.into()).or_insert(false);
            }
            for name in line.computed.keys().map(String::as_str).chain(["id", "arn"]) {
                attributes.insert(name.into(), true);
            }
            cloud.0.computed.borrow_mut().insert(line.address.to_string(), line.computed.clone());
        }
        let positions = lines.iter().enumerate().map(|(at, line)| (line.address.clone(), at));
        let positions = Rc::new(positions.collect());
        Self { positions, lines: lines.into(), cloud: cloud.clone(), planned: Rc::default() }
    }

    fn line(&self, address: &InstanceAddress) -> &Declared {
        let line = self.positions.get(address).map(|&at| &self.lines[at]);
        line.unwrap_or_else(|| panic!("{address} is not declared"))
    }

    fn inputs(&self, line: &Declared, lookup: Lookup<'_>) -> Option<Inputs> {
        let given = line.inputs.evaluate(lookup)?;
        let types = self.cloud.0.types.borrow();
        let attributes = types[&line.address.resource.type_name].keys().map(|name| {
            let label = (**name == *LABEL).then(|| Value::string(line.address.to_string()));
            (name.clone(), given.get(name).or(label).unwrap_or(Value::null(Type::Dynamic)))
        });
        Some(Inputs { config: Value::object(attributes), meta: None })
    }

    fn desired(&self, line: &Declared, inputs: Inputs, after: Option<Junction>) -> Desired {
        let (mut blocks, mut open) = (BTreeSet::new(), vec![line]);
        while let Some(line) = open.pop() {
            let direct =
                [line.references(), line.settings.references(), line.after.clone()].concat();
            open.extend(
                direct.iter().filter(|it| blocks.insert(it.block())).map(|it| self.line(it)),
            );
        }
        Desired {
            address: line.address.clone(),
            provider: line.provider.clone(),
            inputs,
            after,
            dependencies: blocks.into_iter().collect(),
            lifecycle: Lifecycle {
                create_before_destroy: line.creates_first,
                ..Lifecycle::default()
            },
            replace: None,
            defer: line.is_deferred.then_some(trueup_model::Reason::ReadBecauseDependencyPending),
            import: None,
        }
    }

    fn planned(&self, address: &InstanceAddress) -> Option<Value> {
        self.planned.borrow().get(address).cloned()
    }
}

#[async_trait(?Send)]
impl Program for Script {
    async fn plan(&self, planner: &dyn Planner) -> Outcome {
        let announce = async |line: &Declared| {
            let Some(inputs) = self.inputs(line, &|it| self.planned(it)) else { return };
            let all_of =
                |instances| vec![planner.junction(Waits { instances, ..Waits::default() })];
            let referenced = all_of([line.references(), line.settings.references()].concat());
            let waits =
                Waits { referenced, written: all_of(line.after.clone()), ..Waits::default() };
            let desired = self.desired(line, inputs, Some(planner.junction(waits)));
            if let Ok(planned) = planner.announce(desired).await {
                self.planned.borrow_mut().insert(line.address.clone(), planned.value);
            }
        };
        let reads = |line: &Declared| {
            !(line.references().is_empty()
                && line.settings.references().is_empty()
                && line.after.is_empty())
        };
        // A line that reads nothing is planned beside the like of it that come just before.
        for together in self.lines.chunk_by(|a, b| !reads(a) && !reads(b)) {
            join_all(together.iter().filter(|line| !line.is_announced).map(&announce)).await;
        }
        Outcome::default()
    }

    async fn provider(
        &self,
        _: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Junction>), Diagnostics> {
        Ok((Rc::new(self.cloud.clone()), None))
    }

    fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        let mut lines = self.lines.iter().filter(|line| line.provider == *address);
        lines
            .find(|line| !line.settings.inner.is_empty())?
            .settings
            .evaluate(&|it| self.planned(it))
    }

    fn written_before(&self, block: &BlockAddress) -> Option<Vec<BlockAddress>> {
        let lines = self.lines.iter().filter(|line| line.address.block() == *block);
        Some(lines.flat_map(|line| &line.after).map(InstanceAddress::block).collect())
    }

    fn removal(&self, _: &InstanceAddress, _: &[BlockAddress]) -> Removal {
        Removal {
            fate: Fate::Delete(None),
            provider: None,
            create_before_destroy: None,
            meta: None,
        }
    }

    fn locate(&self, _: &InstanceAddress, _: &Path) -> Option<Span> {
        None
    }

    fn start(&self, _: Mode, results: Rc<dyn Results>) -> Rc<dyn Run> {
        let hidden = self.lines.iter().filter(|line| line.is_announced);
        let hidden = RefCell::new(hidden.map(|line| line.address.clone()).collect());
        Rc::new(Running { script: self.clone(), results, hidden, progress: Notify::new() })
    }
}

struct Running {
    script: Script,
    results: Rc<dyn Results>,
    /// What is announced once all that it reads is done, as from a callback on those values.
    hidden: RefCell<Vec<InstanceAddress>>,
    progress: Notify,
}

impl Running {
    fn value(&self, address: &InstanceAddress) -> Option<Value> {
        match self.results.get(address)? {
            Progress::Pending(value) | Progress::Done(value) => Some(value),
            Progress::Failed => None,
        }
    }

    fn take_ready(&self) -> Option<&Declared> {
        let has_ended =
            |it: &_| matches!(self.results.get(it), Some(Progress::Done(_) | Progress::Failed));
        let mut hidden = self.hidden.borrow_mut();
        let ready =
            hidden.iter().position(|it| self.script.line(it).references().iter().all(has_ended));
        Some(self.script.line(&hidden.remove(ready?)))
    }
}

#[async_trait(?Send)]
impl Run for Running {
    async fn provider(&self, _: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics> {
        Ok(Rc::new(self.script.cloud.clone()))
    }

    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics> {
        self.script
            .inputs(self.script.line(address), &|it| self.value(it))
            .ok_or_else(Diagnostics::new)
    }

    async fn provision(&self, _: &InstanceAddress, _: &Value) -> Diagnostics {
        Diagnostics::new()
    }

    async fn before_delete(&self, _: &ObjectAddress, _: &Value) -> Diagnostics {
        Diagnostics::new()
    }

    async fn done(&self, _: &InstanceAddress, _: Action, _: &Value) -> Diagnostics {
        self.progress.notify_one();
        Diagnostics::new()
    }

    fn failed(&self, _: &InstanceAddress) {
        self.progress.notify_one();
    }

    async fn announcement(&self) -> Option<Announced> {
        while !self.hidden.borrow().is_empty() {
            let Some(line) = self.take_ready() else {
                self.progress.notified().await;
                continue;
            };
            if let Some(inputs) = self.script.inputs(line, &|it| self.value(it)) {
                let desired = self.script.desired(line, inputs, None);
                return Some(Announced { desired, after: line.after.clone() });
            }
        }
        None
    }

    async fn finish(&self) -> Outcome {
        Outcome::default()
    }
}
