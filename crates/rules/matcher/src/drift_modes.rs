//! The drift modes that a project sets, for all its resources or for some addresses.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use trueup_model::drift::DriftMode;
use trueup_model::{InstanceAddress, InstanceKey, ResourceMode, Target};

/// The value of `drift` in `trueup.toml`, which is one mode or a table of modes by address.
#[derive(Clone, Default)]
pub(crate) struct DriftModes {
    default: DriftMode,
    /// If two entries have the same address, the later one counts.
    by_address: Vec<(Target, DriftMode)>,
}

impl DriftModes {
    /// The mode of the most specific address that covers the instance.
    pub(crate) fn of(&self, instance: &InstanceAddress) -> DriftMode {
        let covering = self.by_address.iter().filter(|(target, _)| target.contains(instance));
        covering.max_by_key(|(target, _)| specificity(target)).map_or(self.default, |it| it.1)
    }

    pub(crate) fn addresses(&self) -> Vec<Target> {
        self.by_address.iter().map(|(target, _)| target.clone()).collect()
    }

    /// Applies `MODE` or `ADDRESS=MODE` from the command line.
    pub(crate) fn override_with(&mut self, setting: &str) -> Result<(), String> {
        let (key, mode) = setting.rsplit_once('=').unwrap_or(("default", setting));
        let (key, mode) = (ModeKey::parse(key)?, parse_mode(mode)?);
        // `-drift=warn` promises that the run restores nothing, so it overrides every address too.
        if key.0.is_none() && mode == DriftMode::Warn {
            self.by_address.retain(|(_, mode)| *mode == DriftMode::Warn);
        }
        self.set(key, mode);
        Ok(())
    }

    fn set(&mut self, ModeKey(target): ModeKey, mode: DriftMode) {
        match target {
            Some(target) => self.by_address.push((target, mode)),
            None => self.default = mode,
        }
    }
}

fn specificity(target: &Target) -> (usize, bool, bool) {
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

/// The address that a mode is set for. `None` is the key `default`.
struct ModeKey(Option<Target>);

impl ModeKey {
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

impl<'de> Deserialize<'de> for ModeKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        // TOML splits a key at its dots unless it is quoted.
        let advice = if text.contains('.') { "" } else { ". Put the whole address in quotes" };
        Self::parse(&text).map_err(|problem| D::Error::custom(problem + advice))
    }
}

impl<'de> Deserialize<'de> for DriftModes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for DriftModes {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"auto\", \"repair\", \"warn\", or a table of these by address")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self { default: parse_mode(text).map_err(E::custom)?, ..self })
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some((key, mode)) = table.next_entry()? {
            self.set(key, mode);
        }
        Ok(self)
    }
}
