//! What a project wants done about drift, for all its resources or for some of them.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use trueup_model::drift::DriftMode;
use trueup_model::{InstanceAddress, InstanceKey, ResourceMode, Target};

use crate::Rulebook;

/// The value of `drift` in `trueup.toml`: one mode, or a table of modes by address.
#[derive(Clone, Default)]
pub(crate) struct Modes {
    default: DriftMode,
    /// Of two entries for the same address, the later one counts.
    by_address: Vec<(Target, DriftMode)>,
}

impl Modes {
    /// The mode of the narrowest address that covers the instance.
    pub(crate) fn of(&self, instance: &InstanceAddress) -> DriftMode {
        let covering = self.by_address.iter().filter(|(target, _)| target.contains(instance));
        covering.max_by_key(|(target, _)| narrowness(target)).map_or(self.default, |it| it.1)
    }

    pub(crate) fn addresses(&self) -> Vec<Target> {
        self.by_address.iter().map(|(target, _)| target.clone()).collect()
    }

    fn set(&mut self, Scope(target): Scope, mode: DriftMode) {
        match target {
            Some(target) => self.by_address.push((target, mode)),
            None => self.default = mode,
        }
    }
}

impl Rulebook {
    /// Takes `MODE` or `ADDRESS=MODE`, which overrides what the project says for the same address.
    /// The error is a sentence without its full stop.
    pub fn set_drift_mode(&mut self, setting: &str) -> Result<(), String> {
        let (scope, mode) = setting.rsplit_once('=').unwrap_or(("default", setting));
        let (scope, mode) = (Scope::parse(scope)?, parse_mode(mode)?);
        let modes = &mut self.library.drift_modes;
        // Whoever asks a run to restore nothing must be able to rely on it.
        if scope.0.is_none() && mode == DriftMode::Warn {
            modes.by_address.retain(|(_, mode)| *mode == DriftMode::Warn);
        }
        modes.set(scope, mode);
        Ok(())
    }
}

fn narrowness(target: &Target) -> (usize, bool, bool) {
    let module_key = target.module.0.last().map(|step| &step.key);
    let last_key = target.resource.as_ref().map(|(_, key)| key).or(module_key);
    let has_key = last_key.is_some_and(|key| *key != InstanceKey::None);
    (target.module.0.len(), target.resource.is_some(), has_key)
}

fn parse_mode(text: &str) -> Result<DriftMode, String> {
    match text {
        "auto" => Ok(DriftMode::Auto),
        "repair" => Ok(DriftMode::Repair),
        "warn" => Ok(DriftMode::Warn),
        _ => Err(format!("{text:?} is not a drift mode. The modes are auto, repair and warn")),
    }
}

/// What a mode is set for. `None` stands for everything that no address covers.
struct Scope(Option<Target>);

impl Scope {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "default" {
            return Ok(Self(None));
        }
        let target = text.parse::<Target>().map_err(|error| error.to_string())?;
        match &target.resource {
            Some((resource, _)) if resource.mode != ResourceMode::Managed => {
                Err(format!("{text:?} is not a managed resource, so it cannot drift"))
            }
            _ => Ok(Self(Some(target))),
        }
    }
}

impl<'de> Deserialize<'de> for Scope {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        // TOML splits a key at its dots unless it is quoted.
        let advice = if text.contains('.') { "" } else { ". Put the whole address in quotes" };
        Self::parse(&text).map_err(|problem| D::Error::custom(problem + advice))
    }
}

impl<'de> Deserialize<'de> for Modes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ModesVisitor)
    }
}

struct ModesVisitor;

impl<'de> Visitor<'de> for ModesVisitor {
    type Value = Modes;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"auto\", \"repair\", \"warn\", or a table of these by address")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Modes, E> {
        Ok(Modes { default: parse_mode(text).map_err(E::custom)?, by_address: Vec::new() })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Modes, A::Error> {
        let mut modes = Modes::default();
        while let Some((scope, mode)) = table.next_entry()? {
            modes.set(scope, mode);
        }
        Ok(modes)
    }
}
