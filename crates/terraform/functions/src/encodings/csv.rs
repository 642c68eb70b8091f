//! `csvdecode`.
//!
//! It is hand-written because it must accept and reject the same text as Go's `encoding/csv`. The
//! `csv` crate never fails on a misplaced or unclosed quote, and Go does.

use trueup_value::{Type, Value};

use crate::call::{Call, CallResult, invalid};

pub(super) fn decode(call: &Call) -> CallResult {
    let text = call.text(0).replace("\r\n", "\n");
    let text = text.strip_suffix('\r').unwrap_or(&text);
    let mut rest = text.trim_start_matches('\n');
    let mut records: Vec<Vec<String>> = Vec::new();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let record = record(&mut rest).and_then(|record| match records.first() {
            Some(header) if header.len() != record.len() => {
                Err("it has not as many fields as the header")
            }
            _ => Ok(record),
        });
        records.push(record.or_else(|reason| {
            invalid(0, format_args!("line {}: {reason}", text[..start].matches('\n').count() + 1))
        })?);
        rest = rest.trim_start_matches('\n');
    }
    let Some((header, rows)) = records.split_first() else {
        return invalid(0, "it has no header line");
    };
    let row = |fields: &Vec<String>| {
        Value::object(header.iter().cloned().zip(fields.iter().cloned().map(Value::string)))
    };
    let ty: Type = row(header).ty();
    if ty.parts().count() < header.len() {
        return invalid(0, "two columns have the same name");
    }
    Ok(Value::list(ty, rows.iter().map(row)))
}

fn record(rest: &mut &str) -> Result<Vec<String>, &'static str> {
    let mut fields = vec![field(rest)?];
    while let Some(after) = rest.strip_prefix(',') {
        *rest = after;
        fields.push(field(rest)?);
    }
    if rest.is_empty() || rest.starts_with('\n') {
        Ok(fields)
    } else {
        Err("a quote is out of place")
    }
}

fn field(rest: &mut &str) -> Result<String, &'static str> {
    if !rest.starts_with('"') {
        let plain;
        (plain, *rest) = rest.split_at(rest.find([',', '\n', '"']).unwrap_or(rest.len()));
        return Ok(plain.into());
    }
    let mut runs = Vec::new();
    while let Some(inside) = rest.strip_prefix('"') {
        let run;
        (run, *rest) = inside.split_once('"').ok_or("a quote is never closed")?;
        runs.push(run);
    }
    Ok(runs.join("\""))
}
