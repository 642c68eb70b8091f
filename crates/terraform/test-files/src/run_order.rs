//! Decides when each run of a test file may start, and evaluates the file's variables in between.

use std::collections::{HashMap, VecDeque};

use trueup_config::{TestDialect, TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_graph::{Graph, Schedule, Turn, Wait};
use trueup_hcl::Expr;
use trueup_value::Str;

use crate::provider_blocks::expressions_in_use;
use crate::{FileValues, SuiteContext};

/// A graph whose first nodes are the runs, in the order of the file, and whose other nodes are the
/// file's variables. A run that is never handed out has been skipped.
pub struct RunOrder<'a> {
    file: &'a TestFile,
    variables: Vec<&'a Str>,
    schedule: Schedule,
    ready: VecDeque<usize>,
}

impl<'a> RunOrder<'a> {
    /// If the references form a cycle, this reports it, and hands out no run.
    pub fn new(
        file: &'a TestFile,
        dialect: TestDialect,
        suite: &SuiteContext,
        problems: &mut Diagnostics,
    ) -> Self {
        let is_terraform = dialect == TestDialect::Terraform;
        let variables = file.declared.keys().chain(file.variables.keys()).filter(|_| is_terraform);
        let (variables, schedule, ready) =
            (variables.collect(), Schedule::default(), VecDeque::new());
        let mut order = Self { file, variables, schedule, ready };
        let mut graph = Graph::new(file.runs.len() + order.variables.len());
        connect_in_file_order(&file.runs, &mut graph);
        if is_terraform {
            order.connect_references(suite, &mut graph);
        }
        let cycles = graph.cycles();
        problems.extend(cycles.iter().map(|cycle| order.cycle_error(cycle)));
        if cycles.is_empty() {
            order.schedule = Schedule::new(Vec::from_iter(graph.into_edges()).into_iter());
        }
        order
    }

    /// Evaluates each variable whose turn has come. Call this at the start, and after each
    /// [`Self::end`].
    pub fn advance(&mut self, values: &mut FileValues, problems: &mut Diagnostics) {
        while let Some(turn) = self.schedule.next_turn() {
            let Turn::Run(node) = turn else { continue };
            match self.variable(node) {
                None => self.ready.push_back(node),
                Some(name) => {
                    let has_value = problems.keep(values.evaluate(self.file, name)).is_some();
                    self.schedule.end(node, has_value);
                }
            }
        }
    }

    /// The position of a run that may start.
    pub fn peek(&self) -> Option<usize> {
        self.ready.front().copied()
    }

    /// Takes the run that [`Self::peek`] gives.
    pub fn start(&mut self) -> Option<usize> {
        self.ready.pop_front()
    }

    /// Unless the run `has_outputs`, everything that waits for it is skipped.
    pub fn end(&mut self, run: usize, has_outputs: bool) {
        self.schedule.end(run, has_outputs);
    }

    fn variable(&self, node: usize) -> Option<&'a Str> {
        Some(self.variables[node.checked_sub(self.file.runs.len())?])
    }

    fn connect_references(&self, suite: &SuiteContext, graph: &mut Graph<Wait>) {
        let file = self.file;
        let runs = file.runs.iter().map(|it| ("run", &*it.name));
        let names = runs.chain(self.variables.iter().map(|name| ("var", &***name)));
        let nodes: HashMap<_, _> = names.zip(0..).collect();
        let read_by = |expr: &Expr| -> Vec<usize> {
            let references = expr.variables().into_iter();
            let names = references.filter_map(|it| Some((it.root.as_str(), it.attribute(0)?)));
            names.filter_map(|name| nodes.get(&name).copied()).collect()
        };
        for (name, expr) in &file.variables {
            let node = nodes[&("var", &**name)];
            read_by(expr).into_iter().for_each(|it| graph.connect(it, node, Wait::Required));
        }
        for (node, run) in file.runs.iter().enumerate() {
            let tree = suite.tree(run);
            let asserted = run.assertions.iter().flat_map(|it| [&it.condition, &it.error_message]);
            let exprs = run.variables.values().chain(asserted);
            let written = exprs.chain(expressions_in_use(file, run, tree)).flat_map(read_by);
            // The module gets each of the file's variables that it declares and the run leaves unset.
            let declared = tree.root().module.variables.keys();
            let inherited = declared.filter(|name| !run.variables.contains_key(*name));
            let inherited = inherited.filter_map(|name| nodes.get(&("var", &**name)).copied());
            written.chain(inherited).for_each(|it| graph.connect(it, node, Wait::Required));
        }
    }

    fn cycle_error(&self, cycle: &[usize]) -> Diagnostic {
        let describe = |node: usize| match self.variable(node) {
            Some(name) => (format!("var.{name}"), self.file.variables.get(name).map(Expr::span)),
            None => (format!("run.{}", self.file.runs[node].name), Some(self.file.runs[node].span)),
        };
        let names: Vec<_> = cycle.iter().map(|node| describe(*node).0).collect();
        let detail = format!("These wait for themselves: {}.", names.join(", "));
        Diagnostic::error("Cycle in test file", detail).at(describe(cycle[0]).1).hint(
            "A run waits for what it refers to, for the runs above it, and for each variable of the file that its module declares. Remove one of the references.",
        )
    }
}

/// A run waits for the runs above it, except that parallel runs with different states do not wait
/// for each other.
fn connect_in_file_order(runs: &[TestRun], graph: &mut Graph<Wait>) {
    let (mut last_sequential, mut last_by_state) = (None, HashMap::new());
    for (node, run) in runs.iter().enumerate() {
        let mut awaited = Vec::from_iter(last_sequential);
        if run.is_parallel {
            awaited.extend(last_by_state.insert(run.state(), node));
        } else {
            awaited.extend(last_by_state.drain().map(|(_, it)| it));
            last_sequential = Some(node);
        }
        awaited.into_iter().for_each(|it| graph.connect(it, node, Wait::Required));
    }
}
