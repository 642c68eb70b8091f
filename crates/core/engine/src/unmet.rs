//! Records the attributes that an apply left with other values than it planned.
//!
//! The next plan will try to change them again. The state holds no configuration, so without this
//! record that plan could not tell such a change from an edit to the configuration.

use trueup_model::Block;
use trueup_model::state::Unmet;
use trueup_provider_contract::{fulfils, is_blank, without_write_only};
use trueup_value::{Value, json};

/// The attributes in which `result` differs from `planned`, each with a digest of what was asked
/// for.
pub(crate) fn attributes(block: &Block, config: &Value, planned: &Value, result: &Value) -> Unmet {
    let missed =
        planned.as_entries().into_iter().flatten().filter(|(name, asked)| {
            result.get(name).is_some_and(|actual| !fulfils(&actual, asked))
        });
    let mut missed = missed.peekable();
    let Some(config) = missed.peek().map(|_| without_write_only(block, config)) else {
        return Unmet::new();
    };
    missed.filter_map(|(name, _)| Some((name.clone(), digest(name, &config, planned)?))).collect()
}

/// The FNV-1a hash of the value that an attribute was asked to have: the configured one, or else
/// the one that the provider planned. It is stored in the state, so the algorithm cannot change. A
/// secret gets no digest, because it could be guessed from one.
pub(crate) fn digest(name: &str, config: &Value, planned: &Value) -> Option<String> {
    let (configured, planned) = (config.get(name)?, planned.get(name)?);
    let is_secret = configured.deep_marks().is_secret() || planned.deep_marks().is_secret();
    let value = if configured.is_null() && !is_blank(&planned) { planned } else { configured };
    if is_secret || !value.is_wholly_known() {
        return None;
    }
    let text = json::encode_plain(&value.unmarked_deep()).ok()?;
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    Some(format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, mix)))
}
