//! Audits the output of `pulumi stack export`.

use std::collections::BTreeSet;
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_matcher::Rulebook;
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, Location};
use trueup_pulumi_host::{Checkpoint, ExportedContent, ExportedResource};
use trueup_value::{Origin, Type, Value};

use crate::graph::WaitGraph;
use crate::order::{self, OrderPair};
use crate::{Audit, Finding, FindingKind, FixKind};

/// Finds the required orders that Pulumi would not keep if it created the stack from nothing.
pub fn audit_export(path: &Path, rules: &Rulebook) -> Result<Audit, Diagnostic> {
    let resources = Checkpoint::read(path)?.exported();
    let (nothing, mut subjects, mut vertices) =
        (Value::null(Type::Dynamic), Vec::new(), Vec::new());
    let mut unmapped = BTreeSet::new();
    for (at, resource) in resources.iter().enumerate() {
        match &resource.content {
            ExportedContent::Nothing => {}
            ExportedContent::Unmapped(token) => _ = unmapped.insert(token.as_str()),
            ExportedContent::Object(it) => {
                vertices.push(at);
                subjects.push(RuleSubject {
                    address: &it.address,
                    provider: &it.provider,
                    settings: Some(&it.settings),
                    action: Action::Create,
                    origin: Some(Origin(at as u32)),
                    prior: &nothing,
                    planned: &it.outputs,
                    config: &it.inputs,
                });
            }
        }
    }
    let before = WaitGraph(resources.iter().map(|it| it.needs.clone()).collect());
    let (mut after, mut audit) = (before.clone(), Audit::default());
    for (pair, why) in order::missing(rules, &subjects, &vertices, &before) {
        let [then, first] = [pair.then, pair.first].map(|it| &resources[it]);
        let in_export =
            || Location { file: path.display().to_string(), line: then.line, column: 1 };
        let (fix_kind, fix) = plan_fix(pair, &resources, &before, &mut after);
        audit.findings.push(Finding {
            related: vec![first.urn.clone()],
            location: Some(then.location.clone().unwrap_or_else(in_export)),
            fix,
            fix_kind,
            ..Finding::new(&why.rule, FindingKind::Order, &then.urn, &why.reason)
        });
    }
    if !unmapped.is_empty() {
        let detail =
            format!("trueup does not know these types: {}.", Vec::from_iter(unmapped).join(", "));
        let warning = Diagnostic::warning("Some resources are not audited", detail);
        audit.warnings.push(warning.hint("Check their order by hand."));
    }
    audit.sort();
    Ok(audit)
}

/// `after` includes the dependencies that have been advised so far, so that all the advice can be
/// followed together without a cycle.
fn plan_fix(
    pair: OrderPair,
    resources: &[ExportedResource],
    before: &WaitGraph,
    after: &mut WaitGraph,
) -> (FixKind, String) {
    let name = |at: &usize| short_name(&resources[*at].urn);
    let (then, first) = (name(&pair.then), name(&pair.first));
    let library = resources[pair.then].library.map(|component| {
        format!(
            " The library behind {} declares {then}, so this may be a change for its authors.",
            name(&component)
        )
    });
    let library = library.unwrap_or_default();
    let written = before.chain(pair.first, pair.then).map(|it| (it, ""));
    let with_fixes = || Some((after.chain(pair.first, pair.then)?, ", with the other fixes"));
    let Some((chain, when)) = written.or_else(with_fixes) else {
        after.0[pair.then].push(pair.first);
        let advice = format!("Add {first} to the dependsOn option of {then}.{library}");
        return (FixKind::Manual, advice);
    };
    let chain = Vec::from_iter(chain.iter().map(name)).join(" on ");
    let why = format!(
        "dependsOn cannot help: it would make a cycle{when}, with the dependencies of {chain}. To break the chain, take what it passes on, such as a name, from a constant.{library}"
    );
    (FixKind::Cycle, why)
}

/// Gives a name such as `Role "app"`. The type is included because a component often gives the same
/// name to everything that it creates.
fn short_name(urn: &str) -> String {
    let mut parts = urn.splitn(4, "::").skip(2);
    let kind = parts.next().and_then(|it| it.rsplit(':').next()).unwrap_or_default();
    format!("{kind} {:?}", parts.next().unwrap_or(urn))
}
