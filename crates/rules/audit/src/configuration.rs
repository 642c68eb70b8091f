//! The audit of a Terraform configuration.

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
use crate::graph::Graph;
use crate::order::{self, Pair, Wish};
use crate::ownership::Ownership;
use crate::remedy::Mender;
use crate::silence::Silencers;
use crate::{Audit, Finding, Kind, Severity, values};

/// `program` is that of `config`, whose root is the working directory. Modules are downloaded into
/// `data_dir`.
pub async fn audit(
    program: &Terraform,
    config: &Config,
    rules: &Rulebook,
    sources: &Sources,
    data_dir: &Path,
) -> Result<Audit, Diagnostics> {
    let sketch = program.evaluate_statically(EmptyBlocks::Omit).await?;
    let (dependencies, nothing) = (&sketch.dependencies, Value::null(Type::Dynamic));
    let graph = Graph(dependencies.vertices.iter().map(|it| it.needs.clone()).collect());
    let blocks: HashMap<usize, &BlockAddress> =
        dependencies.blocks.iter().map(|(block, vertex)| (*vertex, block)).collect();
    let ownership = Ownership::new(config, sources, data_dir);
    let mut silencers = Silencers::read(config, sources);

    let mut audit = Audit { warnings: sketch.warnings.clone(), ..Audit::default() };
    let scene = values::Scene { program, config, sources, sketch: &sketch };
    for (blocks, mut finding) in scene.findings(rules, &subjects(&sketch, &nothing)) {
        if blocks[1..].iter().any(|other| are_alternatives(config, sources, [&blocks[0], other])) {
            continue;
        }
        finding.is_silenced = silencers.silences(&finding.rule, &blocks);
        audit.findings.push(finding);
    }

    let live = missing_order(&sketch, rules, &graph);
    let mut dormant = match sketch.has_empty_blocks {
        true => missing_order(
            &program.evaluate_statically(EmptyBlocks::AddPlaceholder).await?,
            rules,
            &graph,
        ),
        false => BTreeMap::new(),
    };
    // What a downloaded module would do with other settings is its authors' concern.
    let is_own =
        |vertex| config.node(&blocks[&vertex].module).is_some_and(|it| ownership.is_own(it.id));
    dormant.retain(|pair, _| !live.contains_key(pair) && is_own(pair.then) && is_own(pair.first));

    // In this order, one `depends_on` makes as many others needless as it can.
    let rank: HashMap<usize, usize> = dependencies.order.iter().copied().zip(0..).collect();
    let mut pairs: Vec<_> = live
        .into_iter()
        .map(|it| (false, it))
        .chain(dormant.into_iter().map(|it| (true, it)))
        .collect();
    pairs.sort_by_key(|(is_dormant, (it, _))| {
        (*is_dormant, rank[&it.then], Reverse(rank[&it.first]))
    });
    let blocks_of = |pair: &Pair| [pair.then, pair.first].map(|it| blocks[&it]);
    pairs.retain(|(_, (pair, _))| !are_alternatives(config, sources, blocks_of(pair)));
    let mut is_silenced =
        |pair, wish: &Wish| silencers.silences(&wish.rule, &blocks_of(pair).map(Clone::clone));
    let silenced: Vec<bool> =
        pairs.iter().map(|(_, (pair, wish))| is_silenced(pair, wish)).collect();

    let mut mender = Mender::new(config, dependencies, &graph, &ownership);
    for ((_, (pair, _)), _) in pairs.iter().zip(&silenced).filter(|(_, is_silenced)| !**is_silenced)
    {
        mender.protect(*pair);
    }
    let mut races = Vec::new();
    for ((is_dormant, (pair, wish)), is_silenced) in pairs.into_iter().zip(silenced) {
        let [then, first] = blocks_of(&pair);
        let (fix_kind, fix) = mender.mend(then, first, !is_silenced);
        let finding = Finding {
            severity: if is_dormant { Severity::Note } else { Severity::Warning },
            related: vec![first.to_string()],
            location: config.resource(then).and_then(|it| locate(sources, it.span)),
            fix,
            fix_kind,
            is_dormant,
            is_silenced,
            ..Finding::new(&wish.rule, Kind::Order, then, &wish.reason)
        };
        races.push((pair, finding));
    }
    audit
        .findings
        .extend(races.into_iter().map(|(pair, finding)| mender.reconsider(pair, finding)));
    audit.additions = mender.into_additions();
    audit.warnings.extend(silencers.complaints(rules, &ownership));
    audit.sort();
    Ok(audit)
}

fn missing_order(
    sketch: &StaticEvaluation,
    rules: &Rulebook,
    graph: &Graph,
) -> BTreeMap<Pair, Wish> {
    let vertices =
        sketch.instances.iter().map(|it| sketch.dependencies.blocks[&it.address.block()]);
    let nothing = Value::null(Type::Dynamic);
    let mut subjects = subjects(sketch, &nothing);
    for (subject, instance) in subjects.iter_mut().zip(&sketch.instances) {
        if let Some((config, planned)) = &instance.with_placeholder_blocks {
            (subject.config, subject.planned) = (config, planned);
        }
    }
    order::missing(rules, &subjects, &Vec::from_iter(vertices), graph)
}

/// As in a first plan, in which every data source waits for the apply.
fn subjects<'a>(sketch: &'a StaticEvaluation, nothing: &'a Value) -> Vec<RuleSubject<'a>> {
    let subjects = sketch.instances.iter().map(|it| RuleSubject {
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
