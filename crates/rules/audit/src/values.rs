//! Findings in the values of blocks: failed checks, phantom changes and drift that goes unseen.

use std::collections::{HashMap, HashSet};

use trueup_config::Config;
use trueup_diagnostic::Sources;
use trueup_eval::{StaticEvaluation, StaticInstance, Terraform};
use trueup_matcher::{Hazard, HazardKind, Rulebook};
use trueup_model::rules::RuleSubject;
use trueup_model::{
    BlockAddress, CheckStage, Ignored, InstanceAddress, Rules, SourceLookup, Violation,
};
use trueup_value::{Origin, Path, Shape, Value};

use crate::finding::locate;
use crate::{Finding, Kind, Severity};

pub(crate) struct Scene<'a> {
    pub program: &'a Terraform,
    pub config: &'a Config,
    pub sources: &'a Sources,
    pub sketch: &'a StaticEvaluation,
}

/// With the blocks that it names, the one at risk first.
type Found = (Vec<BlockAddress>, Finding);

impl Scene<'_> {
    /// One for each block, however many of its instances show the same.
    pub(crate) fn findings(&self, rules: &Rulebook, subjects: &[RuleSubject<'_>]) -> Vec<Found> {
        let instances = &self.sketch.instances;
        let blocks = || instances.iter().map(|it| self.config.resource(&it.address.block()));
        let runs_commands =
            blocks().flatten().any(|it| it.provisioners.iter().any(|it| !it.on_destroy));
        let ignored = blocks().map(|it| it.map_or(&Ignored::Nothing, |it| &it.ignore_changes));
        let hazards = rules.hazards(subjects, &Vec::from_iter(ignored));

        let by_address: HashMap<_, _> = instances.iter().map(|it| (&it.address, it)).collect();
        let origins: HashSet<Origin> = instances.iter().map(|it| it.origin).collect();
        let violations = rules.inspect(subjects, CheckStage::Plan { runs_commands }).violations;
        let mut found: Vec<Found> = (violations.iter())
            .filter_map(|it| Some(self.of_violation(it, severity(it, &by_address, &origins)?)))
            .chain(hazards.into_iter().map(|it| self.of_hazard(it)))
            .collect();
        found.sort_by_key(|(_, it)| std::cmp::Reverse(it.severity));
        let mut seen = HashSet::new();
        found.retain(|(blocks, it)| {
            let place = it.location.as_ref().map(|at| (at.file.clone(), at.line, at.column));
            seen.insert((it.rule.clone(), blocks.clone(), place, it.fix.clone()))
        });
        found
    }

    fn of_violation(&self, violation: &Violation, severity: Severity) -> Found {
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
            ..Finding::new(rule, Kind::Check, &blocks[0], message)
        };
        (blocks, finding)
    }

    fn of_hazard(&self, hazard: Hazard) -> Found {
        let address = &self.sketch.instances[hazard.subject].address;
        let (kind, severity) = match hazard.kind {
            HazardKind::Phantom => (Kind::Phantom, Severity::Warning),
            HazardKind::PossiblePhantom => (Kind::Phantom, Severity::Note),
            HazardKind::UnseenDrift => (Kind::Drift, Severity::Note),
        };
        let span = self.program.locate(address, &hazard.path);
        let finding = Finding {
            severity,
            location: span.and_then(|span| locate(self.sources, span)),
            fix: hazard.fix,
            ..Finding::new(&hazard.rule, kind, address.block(), &hazard.reason)
        };
        (vec![address.block()], finding)
    }
}

/// `None` if the violation comes only from what the sketch had to assume.
fn severity(
    violation: &Violation,
    instances: &HashMap<&InstanceAddress, &StaticInstance>,
    origins: &HashSet<Origin>,
) -> Option<Severity> {
    let Violation { address, related, path, .. } = violation;
    let is_unsure = |it: &&InstanceAddress| instances.get(it).is_none_or(|it| !it.surely_exists);
    let rivals = || related.iter().filter(|it| it.resource.type_name == address.resource.type_name);
    // Two blocks of one type with unknown counts are most often alternatives.
    if is_unsure(&address) && rivals().any(|it| is_unsure(&it)) {
        return None;
    }
    let may_be_unset = may_be_unset(&instances.get(address)?.config, path, origins);
    if may_be_unset && rivals().next().is_none() {
        return None;
    }
    let is_certain = !may_be_unset && !related.iter().chain([address]).any(|it| is_unsure(&it));
    Some(if violation.is_error && is_certain { Severity::Error } else { Severity::Warning })
}

/// Whether the value at `path` depends on a variable that was not given, and may well be null.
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
