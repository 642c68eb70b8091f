//! The text of one change in a plan: what will happen to the object, why, and its diff.

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::{Change, Drift};
use trueup_model::{Action, Import, InstanceAddress, InstanceKey, Reason};
use trueup_value::{Value, json};

use crate::diff::{Diff, Edit, Layout, Pair, PathTree, Shape, Writer};
use crate::escape::{one_line, quoted};
use crate::events::action_phrase;
use crate::schemas::{Schemas, schema_of};
use crate::style::{Color, Style};

pub(crate) fn change_text(
    change: &Change,
    causes: Vec<String>,
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    let address = &change.address.instance;
    let schema = schema_of(schemas, &change.provider, address)?;
    let before = &change.before.value;
    let after = if change.action == Action::Forget { before } else { &change.after.value };
    let replace_paths = PathTree::from_iter(&change.replace_paths);
    let diff =
        Pair::new(before, after).replaced_by(&replace_paths).diff(Shape::Block(&schema.block));

    let mut out = headline(change, color);
    for note in notes(change).chain(causes) {
        out += &format!("\n  # ({})", one_line(note));
    }
    if change.imported.is_some() && change.action.deletes() {
        let warning = "Warning: this will destroy the imported resource";
        out += &format!("\n  # {}", color.paint(Style::Yellow, warning));
    }
    let in_full = change.imported.is_some() || change.action == Action::Forget;
    Ok(out
        + &body(address, change.action, &diff, Layout::default().showing_unchanged(in_full), color))
}

/// The text of one object's drift. If `relevant` is given, only those attributes are compared, and
/// the result is `None` if none of them changed.
pub(crate) fn drift_text(
    drift: &Drift,
    relevant: Option<&PathTree>,
    schemas: &Schemas,
    color: Color,
) -> Result<Option<String>, Diagnostic> {
    let address = &drift.address.instance;
    let schema = schema_of(schemas, &drift.provider, address)?;
    let diff =
        Pair::new(&drift.before, &drift.after).only(relevant).diff(Shape::Block(&schema.block));
    if relevant.is_some() && diff.edit == Edit::Same {
        return Ok(None);
    }
    let name = &drift.address;
    let happened = if drift.action == Action::Delete { "has been deleted" } else { "has changed" };
    let comment = match &drift.moved_from {
        Some(old) if drift.action == Action::NoOp => moved(old, address, color),
        Some(old) => {
            format!("{} {happened}\n  # (moved from {})", subject(name, color), one_line(old))
        }
        None => format!("{} {happened}", subject(name, color)),
    };
    Ok(Some(comment + &body(address, drift.action, &diff, Layout::default(), color)))
}

fn subject(address: impl std::fmt::Display, color: Color) -> String {
    color.bold(format_args!("  # {}", one_line(address)))
}

fn moved(from: &InstanceAddress, to: &InstanceAddress, color: Color) -> String {
    format!("{} has moved to {}", subject(from, color), color.bold(one_line(to)))
}

fn headline(change: &Change, color: Color) -> String {
    let phrase = match (change.action, change.reason, &change.moved_from) {
        (Action::NoOp, _, Some(old)) => return moved(old, &change.address.instance, color),
        (Action::NoOp, ..) => "will be imported",
        (_, Some(Reason::ReplaceBecauseTainted), _) => "is tainted, so it must be replaced",
        (_, Some(Reason::ReplaceByRequest), _) => "will be replaced, as requested",
        (action, Some(Reason::ReplaceByTriggers), _) if action.is_replace() => {
            "will be replaced due to changes in replace_triggered_by"
        }
        (action, ..) => action_phrase(action),
    };
    let alarming = if change.action.is_replace() { "replaced" } else { "destroyed" };
    let phrase = phrase.replace(alarming, &color.headline(Style::Red, alarming));
    format!("{} {phrase}", subject(&change.address, color))
}

fn notes(change: &Change) -> impl Iterator<Item = String> {
    let acts = change.action != Action::NoOp;
    let deposed = change.address.deposed.as_ref().filter(|_| acts);
    // The diff shows an object's id, but not its identity.
    let imported = (change.imported.as_ref())
        .filter(|it| acts || change.moved_from.is_some() || matches!(it, Import::Identity(_)));
    let keeps_old = change.action == Action::ForgetThenCreate;
    let recheck = change.adjustments.recheck.as_ref();
    let notes = [
        change.reason.and_then(|reason| reason_text(reason, change)),
        keeps_old.then(|| "the old object will not be destroyed, because destroy is false".into()),
        deposed.map(|_| "left over from a partially-failed replacement of this instance".into()),
        recheck.map(|rule| format!("skipped at apply if its inputs turn out unchanged: {rule}")),
        change.moved_from.as_ref().filter(|_| acts).map(|old| format!("moved from {old}")),
        imported.map(|import| match import {
            Import::Id(id) => format!("imported from {}", quoted(id)),
            Import::Identity(it) => format!("imported by the identity {}", identity_text(it)),
        }),
    ];
    notes.into_iter().flatten()
}

/// The attributes of an identity that are set, on one line.
fn identity_text(identity: &Value) -> String {
    let set = identity.as_entries().into_iter().flatten().filter(|(_, it)| !it.is_null());
    let set =
        set.map(|(name, it)| format!("{name} = {}", json::encode_plain(it).unwrap_or_default()));
    format!("{{ {} }}", set.collect::<Vec<_>>().join(", "))
}

fn reason_text(reason: Reason, change: &Change) -> Option<String> {
    let address = &change.address.instance;
    let InstanceAddress { module, resource, key } = address;
    Some(match reason {
        Reason::ReplaceBecauseTainted
        | Reason::ReplaceBecauseCannotUpdate
        | Reason::ReplaceByRequest
        | Reason::ReplaceByTriggers => return None,
        Reason::ReadBecauseConfigUnknown => "config refers to values not yet known".into(),
        Reason::ReadBecauseDependencyPending => {
            "depends on a resource or a module with changes pending".into()
        }
        Reason::ReadBecauseCheckNested => "config will be reloaded to verify a check block".into(),
        Reason::ForgotBecauseLifecycleDestroyInConfig => "because destroy is false".into(),
        Reason::ForgotBecauseLifecycleDestroyInState => {
            "because destroy was false when it was last applied".into()
        }
        _ if change.action == Action::Forget => return None,
        Reason::DeleteBecauseNoResourceConfig => {
            format!("because {resource} is not in configuration")
        }
        Reason::DeleteBecauseNoModule => format!("because {module} is not in configuration"),
        Reason::DeleteBecauseNoMoveTarget => {
            let old = change.moved_from.as_ref()?;
            format!("because {old} was moved to {address}, which is not in configuration")
        }
        Reason::DeleteBecauseWrongRepetition => match key {
            InstanceKey::None => "because resource uses count or for_each".into(),
            InstanceKey::Index(_) => "because resource does not use count".into(),
            InstanceKey::Name(_) => "because resource does not use for_each".into(),
        },
        Reason::DeleteBecauseCountIndex => format!("because index {key} is out of range for count"),
        Reason::DeleteBecauseEachKey => format!("because key {key} is not in for_each map"),
        Reason::DeleteBecauseEnabledFalse => "because enabled is false".into(),
    })
}

fn body(
    address: &InstanceAddress,
    action: Action,
    diff: &Diff,
    layout: Layout,
    color: Color,
) -> String {
    let new_writer = if action == Action::Forget { Writer::for_state } else { Writer::for_changes };
    let mut writer = new_writer(color);
    writer.out = format!("\n{} {} ", symbol(action, color), block_header(address));
    writer.value(diff, layout);
    writer.out + "\n"
}

pub(crate) fn block_header(address: &InstanceAddress) -> String {
    let keyword = if address.is_managed() { "resource" } else { "data" };
    format!("{keyword} {} {}", quoted(&address.resource.type_name), quoted(&address.resource.name))
}

/// The symbol for an action, padded to three columns.
pub(crate) fn symbol(action: Action, color: Color) -> String {
    let (plus, minus) = (color.paint(Style::Green, '+'), color.paint(Style::Red, '-'));
    match action {
        Action::NoOp => "   ".into(),
        Action::Create => format!("  {plus}"),
        Action::Read => format!(" {}", color.paint(Style::Cyan, "<=")),
        Action::Update => format!("  {}", color.paint(Style::Yellow, '~')),
        Action::DeleteThenCreate => format!("{minus}/{plus}"),
        Action::CreateThenDelete => format!("{plus}/{minus}"),
        Action::ForgetThenCreate => format!("{}/{plus}", color.paint(Style::Red, '.')),
        Action::Delete => format!("  {minus}"),
        Action::Forget => format!("  {}", color.paint(Style::Red, '.')),
    }
}
