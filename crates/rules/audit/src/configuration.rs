//! Audits a Terraform configuration.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use trueup_config::Config;
use trueup_diagnostic::{Diagnostics, Sources};
use trueup_eval::{EmptyBlocks, StaticEvaluation, Terraform};
use trueup_matcher::Rulebook;
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, BlockAddress};
use trueup_value::{Type, Value};

use crate::alternatives::are_alternatives;
use crate::finding::locate;
use crate::fixes::FixPlanner;
use crate::graph::WaitGraph;
use crate::ignore_comments::IgnoreComments;
use crate::order::{self, OrderPair, OrderReason};
use crate::ownership::FileOwnership;
use crate::{Audit, Finding, FindingKind, Severity, values};

/// `program` must have been built from `config`, whose root module is the working directory.
/// `data_dir` is the folder that modules are downloaded into.
pub async fn audit(
    program: &Terraform,
    config: &Config,
    rules: &Rulebook,
    sources: &Sources,
    data_dir: &Path,
) -> Result<Audit, Diagnostics> {
    let evaluation = program.evaluate_statically(EmptyBlocks::Omit).await?;
    let (dependencies, nothing) = (&evaluation.dependencies, Value::null(Type::Dynamic));
    let graph = WaitGraph(dependencies.vertices.iter().map(|it| it.needs.clone()).collect());
    let blocks: HashMap<usize, &BlockAddress> =
        dependencies.blocks.iter().map(|(block, vertex)| (*vertex, block)).collect();
    let ownership = FileOwnership::new(config, sources, data_dir);
    let mut comments = IgnoreComments::read(config, sources);

    let mut audit = Audit { warnings: evaluation.warnings.clone(), ..Audit::default() };
    let value_audit = values::ValueAudit { program, config, sources, evaluation: &evaluation };
    for (blocks, mut finding) in value_audit.findings(rules, &subjects(&evaluation, &nothing)) {
        if blocks[1..].iter().any(|other| are_alternatives(config, sources, [&blocks[0], other])) {
            continue;
        }
        finding.is_suppressed = comments.suppresses(&finding.rule, &blocks);
        audit.findings.push(finding);
    }

    let live = missing_order(&evaluation, rules, &graph);
    // An order is dormant if it matters only once a block without instances gets one.
    let mut dormant = BTreeMap::new();
    if evaluation.has_empty_blocks {
        let filled = program.evaluate_statically(EmptyBlocks::AddPlaceholder).await?;
        dormant = missing_order(&filled, rules, &graph);
    }
    // What a downloaded module would do with other settings is for its authors to fix.
    let is_own =
        |vertex| config.node(&blocks[&vertex].module).is_some_and(|it| ownership.is_own(it.id));
    dormant.retain(|pair, _| !live.contains_key(pair) && is_own(pair.then) && is_own(pair.first));

    // Fixing the pairs in this order lets each `depends_on` cover as many later pairs as possible.
    let rank: HashMap<usize, usize> = dependencies.order.iter().copied().zip(0..).collect();
    let mut pairs = Vec::from_iter(live.into_iter().map(|it| (false, it)));
    pairs.extend(dormant.into_iter().map(|it| (true, it)));
    pairs.sort_by_key(|(is_dormant, (it, _))| {
        (*is_dormant, rank[&it.then], Reverse(rank[&it.first]))
    });
    let blocks_of = |pair: &OrderPair| [pair.then, pair.first].map(|it| blocks[&it]);
    pairs.retain(|(_, (pair, _))| !are_alternatives(config, sources, blocks_of(pair)));
    let mut is_suppressed = |pair, why: &OrderReason| {
        comments.suppresses(&why.rule, &blocks_of(pair).map(Clone::clone))
    };
    let suppressed: Vec<bool> =
        pairs.iter().map(|(_, (pair, why))| is_suppressed(pair, why)).collect();

    let mut fixes = FixPlanner::new(config, dependencies, &graph, &ownership);
    let unsuppressed = pairs.iter().zip(&suppressed).filter(|it| !*it.1);
    unsuppressed.for_each(|((_, (pair, _)), _)| fixes.protect(*pair));
    let mut races = Vec::new();
    for ((is_dormant, (pair, why)), is_suppressed) in pairs.into_iter().zip(suppressed) {
        let [then, first] = blocks_of(&pair);
        let (fix_kind, fix) = fixes.plan_fix(then, first, !is_suppressed);
        let finding = Finding {
            severity: if is_dormant { Severity::Note } else { Severity::Warning },
            related: vec![first.to_string()],
            location: config.resource(then).and_then(|it| locate(sources, it.span)),
            fix,
            fix_kind,
            is_dormant,
            is_suppressed,
            ..Finding::new(&why.rule, FindingKind::Order, then, &why.reason)
        };
        races.push((pair, finding));
    }
    audit.findings.extend(races.into_iter().map(|(pair, it)| fixes.reconsider(pair, it)));
    audit.edits = fixes.into_edits();
    audit.warnings.extend(comments.warnings(rules, &ownership));
    audit.sort();
    Ok(audit)
}

fn missing_order(
    evaluation: &StaticEvaluation,
    rules: &Rulebook,
    graph: &WaitGraph,
) -> BTreeMap<OrderPair, OrderReason> {
    let vertices =
        evaluation.instances.iter().map(|it| evaluation.dependencies.blocks[&it.address.block()]);
    let nothing = Value::null(Type::Dynamic);
    let mut subjects = subjects(evaluation, &nothing);
    for (subject, instance) in subjects.iter_mut().zip(&evaluation.instances) {
        if let Some((config, planned)) = &instance.with_placeholder_blocks {
            (subject.config, subject.planned) = (config, planned);
        }
    }
    order::missing(rules, &subjects, &Vec::from_iter(vertices), graph)
}

/// Presents the instances as a first plan would, with every data source deferred to the apply.
fn subjects<'a>(evaluation: &'a StaticEvaluation, nothing: &'a Value) -> Vec<RuleSubject<'a>> {
    let subjects = evaluation.instances.iter().map(|it| RuleSubject {
        address: &it.address,
        provider: &it.provider,
        settings: it.settings.as_ref(),
        action: if it.address.is_managed() { Action::Create } else { Action::Read },
        origin: Some(it.origin),
        prior: nothing,
        planned: &it.planned,
        config: &it.config,
    });
    subjects.collect()
}
