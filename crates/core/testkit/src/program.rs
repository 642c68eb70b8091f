//! Implements `Program` for a stack.

mod run;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::join_all;
use trueup_diagnostic::{Diagnostics, Span};
use trueup_model::invocation::{Caller, DesiredInvocation, Invocation, OnFailure, Trigger};
use trueup_model::*;
use trueup_value::{Path, Type, Value};

use crate::cloud::{Cloud, LABEL};
use crate::stack::{self, Lookup, StackLine};
use run::StackRun;

#[derive(Clone)]
pub(crate) struct StackProgram {
    pub lines: Rc<[StackLine]>,
    positions: Rc<HashMap<InstanceAddress, usize>>,
    pub cloud: Cloud,
    pub is_paced: bool,
    /// The positions of the lines that the program has reached or announced during the apply.
    pub reached: Rc<RefCell<HashSet<usize>>>,
    /// The `in_callback` lines that the plan missed, because their inputs were unknown.
    missed: Rc<RefCell<HashSet<InstanceAddress>>>,
    /// The blocks whose replacements delete first.
    deleted_first: Rc<RefCell<HashSet<BlockAddress>>>,
    planned: Rc<RefCell<HashMap<InstanceAddress, Value>>>,
}

impl StackProgram {
    pub(crate) fn new(text: &str, cloud: &Cloud, is_paced: bool) -> Self {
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
        let positions = lines.iter().enumerate().rev().map(|(at, line)| (line.address.clone(), at));
        let positions = Rc::new(positions.collect());
        Self {
            positions,
            lines: lines.into(),
            cloud: cloud.clone(),
            is_paced,
            reached: Rc::default(),
            missed: Rc::default(),
            deleted_first: Rc::default(),
            planned: Rc::default(),
        }
    }

    pub(crate) fn unreached(&self) -> Vec<String> {
        let lines = self.lines.iter().enumerate().filter(|_| self.is_paced);
        let unreached = lines.filter(|(at, _)| !self.reached.borrow().contains(at));
        unreached.map(|(_, line)| line.address.to_string()).collect()
    }

    pub(crate) fn is_announced(&self, line: &StackLine) -> bool {
        line.is_announced || self.missed.borrow().contains(&line.address)
    }

    pub(crate) fn position(&self, address: &InstanceAddress) -> usize {
        *self.positions.get(address).unwrap_or_else(|| panic!("{address} is not declared"))
    }

    pub(crate) fn line(&self, address: &InstanceAddress) -> &StackLine {
        &self.lines[self.position(address)]
    }

    pub(crate) fn inputs(&self, line: &StackLine, lookup: Lookup<'_>) -> Option<Inputs> {
        let given = line.inputs.evaluate(lookup)?;
        let types = self.cloud.0.types.borrow();
        let attributes = types[&line.address.resource.type_name].keys().map(|name| {
            let label = (**name == *LABEL).then(|| Value::string(line.address.to_string()));
            (name.clone(), given.get(name).or(label).unwrap_or(Value::null(Type::Dynamic)))
        });
        Some(Inputs { config: Value::object(attributes), meta: None })
    }

    pub(crate) fn desired(
        &self,
        line: &StackLine,
        inputs: Inputs,
        after: Option<Barrier>,
    ) -> Desired {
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
                keeps_all_edges: self.is_paced,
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
impl Program for StackProgram {
    async fn plan(&self, planner: &dyn Planner) -> ProgramOutcome {
        let announce = async |line: &StackLine| {
            let Some(inputs) = self.inputs(line, &|it| self.planned(it)) else { return };
            if line.is_in_callback && !inputs.config.is_wholly_known() {
                self.missed.borrow_mut().insert(line.address.clone());
                return;
            }
            let all_of = |instances| {
                vec![planner.barrier(BarrierEdges { instances, ..BarrierEdges::default() })]
            };
            let referenced = all_of([line.references(), line.settings.references()].concat());
            let waits = BarrierEdges {
                referenced,
                written: all_of(line.after.clone()),
                ..BarrierEdges::default()
            };
            let desired = self.desired(line, inputs, Some(planner.barrier(waits)));
            if let Ok(planned) = planner.announce(desired, Readiness::Ready).await {
                if planned.action == Action::DeleteThenCreate {
                    self.deleted_first.borrow_mut().insert(line.address.block());
                }
                self.planned.borrow_mut().insert(line.address.clone(), planned.value);
            }
        };
        let reads = |line: &StackLine| {
            !(line.references().is_empty()
                && line.settings.references().is_empty()
                && line.after.is_empty())
        };
        // Consecutive lines that refer to nothing are planned concurrently.
        for together in self.lines.chunk_by(|a, b| !reads(a) && !reads(b)) {
            let planned = together.iter().filter(|it| !it.is_announced && !it.address.is_action());
            join_all(planned.map(&announce)).await;
        }
        ProgramOutcome::default()
    }

    async fn invocations(
        &self,
        callers: &[Caller],
        planner: &dyn Planner,
    ) -> Vec<DesiredInvocation> {
        let mut desired = Vec::new();
        for (block, line) in self.lines.iter().enumerate() {
            for (event, caller) in &line.triggers {
                let occurs =
                    callers.iter().any(|it| it.address == *caller && event.occurs_in(it.action));
                let inputs = self.inputs(line, &|it| self.planned(it));
                let Some(Inputs { config, .. }) = inputs.filter(|_| occurs) else { continue };
                let trigger =
                    Trigger { block, position: 0, event: *event, on_failure: OnFailure::Halt };
                let (instances, action) = (line.references(), line.address.clone());
                desired.push(DesiredInvocation {
                    invocation: Invocation {
                        caller: Some(caller.clone()),
                        trigger: Some(trigger),
                        action,
                    },
                    provider: line.provider.clone(),
                    config,
                    depends_on_caller: instances.contains(caller),
                    after: Some(planner.barrier(BarrierEdges { instances, ..Default::default() })),
                    provider_after: None,
                    is_conditional: false,
                });
            }
        }
        desired
    }

    async fn provider(
        &self,
        _: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Diagnostics> {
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

    fn removal(&self, _: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal {
        let is_in_the_way = dependencies.iter().any(|it| self.deleted_first.borrow().contains(it));
        Removal {
            action: RemovalAction::Delete(None),
            provider: None,
            create_before_destroy: self.is_paced.then_some(!is_in_the_way),
            skip_destroy: None,
            meta: None,
        }
    }

    fn is_imperative(&self) -> bool {
        self.is_paced
    }

    fn start(&self, mode: Mode, results: Rc<ApplyResults>) -> Rc<dyn ProgramRun> {
        Rc::new(StackRun::new(self.clone(), mode, results))
    }
}

impl SourceLookup for StackProgram {
    fn locate(&self, _: &InstanceAddress, _: &Path) -> Option<Span> {
        None
    }
}
