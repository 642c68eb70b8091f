//! Audits the values of blocks for failed checks, phantom changes and drift that no plan shows.

use std::collections::{HashMap, HashSet};

use trueup_config::Config;
use trueup_diagnostic::Sources;
use trueup_eval::{StaticEvaluation, StaticInstance, Terraform};
use trueup_matcher::{DriftRisk, DriftRiskKind, Rulebook};
use trueup_model::rules::RuleSubject;
use trueup_model::{
    BlockAddress, CheckStage, Ignored, InstanceAddress, Rules, SourceLookup, Violation,
};
use trueup_value::{Origin, Path, Shape, Value};

use crate::finding::locate;
use crate::{Finding, FindingKind, Severity};

pub(crate) struct ValueAudit<'a> {
    pub program: &'a Terraform,
    pub config: &'a Config,
    pub sources: &'a Sources,
    pub evaluation: &'a StaticEvaluation,
}

/// A finding with the blocks that it names. The block at risk comes first.
type BlockFinding = (Vec<BlockAddress>, Finding);

impl ValueAudit<'_> {
    /// Gives one finding for each block, however many of its instances have the same problem.
    pub(crate) fn findings(
        &self,
        rules: &Rulebook,
        subjects: &[RuleSubject<'_>],
    ) -> Vec<BlockFinding> {
        let instances = &self.evaluation.instances;
        let blocks = || instances.iter().map(|it| self.config.resource(&it.address.block()));
        let runs_commands =
            blocks().flatten().any(|it| it.provisioners.iter().any(|it| !it.on_destroy));
        let ignored = blocks().map(|it| it.map_or(&Ignored::Nothing, |it| &it.ignore_changes));
        let risks = rules.drift_risks(subjects, &Vec::from_iter(ignored));

        let by_address: HashMap<_, _> = instances.iter().map(|it| (&it.address, it)).collect();
        let origins: HashSet<Origin> = instances.iter().map(|it| it.origin).collect();
        let violations = rules.inspect(subjects, CheckStage::Plan { runs_commands }).violations;
        let mut found: Vec<BlockFinding> = (violations.iter())
            .filter_map(|it| Some(self.of_violation(it, severity(it, &by_address, &origins)?)))
            .chain(risks.into_iter().map(|it| self.of_risk(it)))
            .collect();
        found.sort_by_key(|(_, it)| std::cmp::Reverse(it.severity));
        let mut seen = HashSet::new();
        found.retain(|(blocks, it)| {
            let place = it.location.as_ref().map(|at| (at.file.clone(), at.line, at.column));
            seen.insert((it.rule.clone(), blocks.clone(), place, it.fix.clone()))
        });
        found
    }

    fn of_violation(&self, violation: &Violation, severity: Severity) -> BlockFinding {
        let Violation { rule, address, message, .. } = violation;
        let mut blocks = vec![address.block()];
        for block in violation.related.iter().map(InstanceAddress::block) {
            blocks.extend((!blocks.contains(&block)).then_some(block));
        }
        let finding = Finding {
            severity,
            related: blocks[1..].iter().map(ToString::to_string).collect(),
            location: self.program.trace(address, &violation.path).1,
            fix: violation.fix.clone(),
            ..Finding::new(rule, FindingKind::Check, &blocks[0], message)
        };
        (blocks, finding)
    }

    fn of_risk(&self, risk: DriftRisk) -> BlockFinding {
        let address = &self.evaluation.instances[risk.subject].address;
        let (kind, severity) = match risk.kind {
            DriftRiskKind::Phantom => (FindingKind::Phantom, Severity::Warning),
            DriftRiskKind::PossiblePhantom => (FindingKind::Phantom, Severity::Note),
            DriftRiskKind::UnseenDrift => (FindingKind::Drift, Severity::Note),
        };
        let span = self.program.locate(address, &risk.path);
        let finding = Finding {
            severity,
            location: span.and_then(|span| locate(self.sources, span)),
            fix: risk.fix,
            ..Finding::new(&risk.rule, kind, address.block(), &risk.reason)
        };
        (vec![address.block()], finding)
    }
}

/// Returns `None` if the violation may be caused only by what static evaluation had to assume.
fn severity(
    violation: &Violation,
    instances: &HashMap<&InstanceAddress, &StaticInstance>,
    origins: &HashSet<Origin>,
) -> Option<Severity> {
    let Violation { address, related, path, .. } = violation;
    let may_not_exist =
        |it: &&InstanceAddress| instances.get(it).is_none_or(|it| !it.surely_exists);
    let same_type =
        || related.iter().filter(|it| it.resource.type_name == address.resource.type_name);
    // Two blocks of one type whose counts are unknown are usually alternatives to each other.
    if may_not_exist(&address) && same_type().any(|it| may_not_exist(&it)) {
        return None;
    }
    let may_be_unset = may_be_unset(&instances.get(address)?.config, path, origins);
    if may_be_unset && same_type().next().is_none() {
        return None;
    }
    let is_certain = !may_be_unset && !related.iter().chain([address]).any(|it| may_not_exist(&it));
    Some(if violation.is_error && is_certain { Severity::Error } else { Severity::Warning })
}

/// Whether the value at `path` depends on a variable that was not given, and so may well be null.
fn may_be_unset(config: &Value, path: &Path, instances: &HashSet<Origin>) -> bool {
    let mut value = config.clone();
    for step in &path.0 {
        let Some(inner) = value.step(step) else { break };
        value = inner;
    }
    value.as_unknown().is_some_and(|unknown| match &unknown.shape {
        Shape::Attribute(origin, _) => !instances.contains(origin) && !unknown.refinements.not_null,
        Shape::Encoded(..) => false,
        Shape::Template(_) | Shape::Opaque => !unknown.refinements.not_null,
    })
}
