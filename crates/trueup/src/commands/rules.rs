use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_matcher::{ListedRule, ProviderSupport, Rulebook};
use trueup_report::{Schemas, printable};
use trueup_workflow::analysis::load_rulebook;
use trueup_workflow::{NeededValues, Project, load_schemas};

use crate::args::flags::{JSON, VARIABLES};
use crate::commands::{Command, CommandContext, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "rules",
    summary: "List the rules, or explain one.",
    details: "After `init`, it also shows which rules are skipped because a provider lacks a type or attribute.",
    operands: &["[ID]"],
    flags: &[&[JSON], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const FORMAT_VERSION: &str = "1.0";

async fn run(context: &CommandContext) -> Outcome {
    let book = load_rulebook(context)?;
    // Ignore errors, so that rules can also be listed outside a project or before `init`.
    let schemas = installed_schemas(context).await.unwrap_or_default();
    context.take_warnings();
    let mut rules = book.list(&schemas);
    rules.sort_by(|a, b| a.id.cmp(&b.id));
    let id = context.args.operands.first();
    if let Some(id) = id {
        let at =
            rules.iter().position(|rule| *rule.id == **id).ok_or_else(|| unknown(id, &rules))?;
        rules = vec![rules.swap_remove(at)];
    }
    let text = match id {
        _ if context.args.is_on(&JSON) => json(&rules, &book, &schemas),
        Some(_) => explanation(&rules[0]),
        None => table(&rules, &schemas),
    };
    context.ui.line(printable(&text).trim_end());
    Ok(Exit::Success)
}

async fn installed_schemas(context: &CommandContext) -> Result<Schemas, Diagnostics> {
    let project = Project::load(context, NeededValues::Static).await?;
    load_schemas(context, project.requirements(), &Default::default()).await
}

fn unknown(id: &str, rules: &[ListedRule]) -> Diagnostic {
    Diagnostic::error("Unknown rule", format!("No rule has the id {id:?}."))
        .hint("`trueup rules` lists them.")
        .maybe_hint(did_you_mean(id, rules.iter().map(|rule| &*rule.id)))
}

fn status(rule: &ListedRule) -> Option<String> {
    match &rule.support {
        _ if rule.is_off => Some("off in trueup.toml".into()),
        ProviderSupport::Full => None,
        ProviderSupport::Partial(lacks) => {
            Some(format!("skipped in part: the provider lacks {}", lacks.join(", ")))
        }
        ProviderSupport::Skipped(lacks) => {
            Some(format!("skipped: the provider lacks {}", lacks.join(", ")))
        }
    }
}

fn table(rules: &[ListedRule], schemas: &Schemas) -> String {
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or_default();
    let mut out = String::new();
    for rule in rules {
        out += &format!("{:width$}  {}\n", rule.id, rule.reason);
        out.extend(status(rule).map(|status| format!("{:width$}  ({status})\n", "")));
    }
    if schemas.is_empty() {
        out += "\nNo installed provider was found here, so none was checked for the types and attributes that the rules use.";
    }
    out
}

fn explanation(rule: &ListedRule) -> String {
    let mut out = format!("{}\n\n{}\n\n", rule.id, rule.reason);
    let origin =
        [("pack", vec![rule.pack.clone()]), ("status", vec![status(rule).unwrap_or("on".into())])];
    for (heading, lines) in origin.iter().chain(&rule.parts) {
        for (position, line) in lines.iter().enumerate() {
            out += &format!("{:11} {line}\n", if position == 0 { heading } else { "" });
        }
    }
    out
}

fn json(rules: &[ListedRule], book: &Rulebook, schemas: &Schemas) -> String {
    let rules = rules.iter().map(|rule| {
        let (status, lacks) = match &rule.support {
            _ if rule.is_off => ("off", &[][..]),
            ProviderSupport::Full => ("on", &[][..]),
            ProviderSupport::Partial(lacks) => ("partial", &lacks[..]),
            ProviderSupport::Skipped(lacks) => ("skipped", &lacks[..]),
        };
        serde_json::json!({
            "id": rule.id, "reason": rule.reason, "pack": rule.pack, "status": status, "lacks": lacks,
        })
    });
    let listing = serde_json::json!({
        "format_version": FORMAT_VERSION,
        "rules": Vec::from_iter(rules),
        "checked_providers": Vec::from_iter(schemas.keys().map(|source| source.short())),
        "definitions_lack": book.missing_definitions(schemas),
    });
    listing.to_string()
}
