//! Keeping secrets out of what is stored.
//!
//! A provider copies a secret into ids and other attributes, so an object that holds one is
//! encrypted whole, together with the digests that trueup keeps of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::Output;
use trueup_model::drift::Baseline;
use trueup_model::provider::{Json, Stored, StoredAttributes};
use trueup_model::state::{Edit, Object, Record, State, Unmet};
use trueup_pulumi_mapping::Property;
use trueup_value::{Path, Value};

use super::Vault;

const PREFIX: &str = "trueup-sealed-v1 ";

/// The attributes of a sealed object.
#[derive(Serialize, Deserialize)]
struct Wrapper {
    /// Its real attributes and its memo.
    sealed: String,
    /// Its [`Derived`]. This is apart, so that a release which does not know it can pass it over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    derived: Option<String>,
}

/// What the state keeps outside an object's attributes, and from which a secret could be guessed.
#[derive(Serialize, Deserialize)]
struct Derived {
    baseline: Option<Arc<Baseline>>,
    unmet: Unmet,
    /// A path inside a secret map names one of its keys.
    sensitive: Vec<Path>,
}

impl Vault {
    /// `None` if the stack has no passphrase. The result names its salt, so the passphrase alone
    /// opens it.
    pub fn seal_text(&self, clear: &str) -> Result<Option<String>, Diagnostic> {
        let sealed =
            self.salt().map(|salt| Ok(format!("{PREFIX}{salt} {}", self.encrypt(salt, clear)?)));
        sealed.transpose()
    }

    /// `None` if the text is not sealed.
    pub fn open_text(&self, text: &str) -> Result<Option<String>, Diagnostic> {
        let parts = text.strip_prefix(PREFIX).and_then(|rest| rest.split_once(' '));
        parts.map(|(salt, data)| self.decrypt(salt, data.trim_end(), "a stored secret")).transpose()
    }

    /// The edit as it may be stored. It must hold nothing that is sealed already.
    pub fn seal(&self, mut edit: Edit) -> Result<Edit, Diagnostic> {
        match &mut edit {
            Edit::Put { object, .. } if holds_secret(object) => self.seal_object(object)?,
            Edit::Outputs(outputs) => {
                for output in outputs.values_mut().filter(|output| output.sensitive) {
                    if let Some(sealed) = self.seal_text(&encode(&output.value)?)? {
                        output.value = Value::string(sealed);
                    }
                }
            }
            _ => {}
        }
        Ok(edit)
    }

    fn seal_object(&self, object: &mut Arc<Object>) -> Result<(), Diagnostic> {
        let Some(sealed) = self.seal_text(&encode(&(&object.stored, &object.memo))?)? else {
            return Ok(());
        };
        let object = Arc::make_mut(object);
        let mut wrapper = Wrapper { sealed, derived: None };
        if has_derived(object) {
            let outermost = outermost(&object.sensitive);
            let derived = Derived {
                baseline: object.baseline.take(),
                unmet: std::mem::take(&mut object.unmet),
                sensitive: std::mem::replace(&mut object.sensitive, outermost),
            };
            wrapper.derived = self.seal_text(&encode(&derived)?)?;
        }
        object.memo = None;
        object.stored = Stored {
            schema_version: Object::SEALED_SCHEMA,
            attributes: StoredAttributes::Json(Json::new(encode(&wrapper)?).map_err(damaged)?),
            private: Default::default(),
            identity: None,
        };
        Ok(())
    }

    /// Edits that, once they are sealed, hide all that `stored` shows of its secrets. It shows them
    /// if it is older than the stack's passphrase, and an earlier release left digests in clear.
    pub fn left_in_clear(&self, stored: &State) -> Result<Record, Diagnostic> {
        let mut edits = Record::new();
        if self.salt.is_none() {
            return Ok(edits);
        }
        for (address, provider, object) in stored.objects() {
            let is_exposed =
                if object.is_sealed() { has_derived(object) } else { holds_secret(object) };
            if is_exposed {
                let mut object = object.clone();
                self.open_object(&mut object)?;
                edits.push(Edit::Put { address, provider: provider.clone(), object });
            }
        }
        let is_sealed = |it: &Output| it.value.as_str().is_some_and(|it| it.starts_with(PREFIX));
        if stored.outputs.values().any(|output| output.sensitive && !is_sealed(output)) {
            let mut outputs = stored.outputs.clone();
            outputs.values_mut().try_for_each(|output| self.open_output(output))?;
            edits.push(Edit::Outputs(outputs));
        }
        Ok(edits)
    }

    /// Seals all that is [left in clear](Self::left_in_clear).
    pub fn seal_state(&self, stored: &mut State) -> Result<(), Diagnostic> {
        let edits = self.left_in_clear(stored)?.into_iter().map(|edit| self.seal(edit));
        stored.apply(edits.collect::<Result<Record, _>>()?);
        Ok(())
    }

    /// The state as it was before it was stored.
    pub fn open(&self, mut state: State) -> Result<State, Diagnostic> {
        for instance in state.instances.values_mut() {
            let mut objects = instance.current.iter_mut().chain(instance.deposed.values_mut());
            objects.try_for_each(|object| self.open_object(object))?;
        }
        state.outputs.values_mut().try_for_each(|output| self.open_output(output))?;
        Ok(state)
    }

    fn open_object(&self, object: &mut Arc<Object>) -> Result<(), Diagnostic> {
        let wrapper: Wrapper = match &object.stored.attributes {
            StoredAttributes::Json(json) if object.is_sealed() => decode(json.text())?,
            _ => return Ok(()),
        };
        let clear = |text: &str| self.open_text(text).map(Option::unwrap_or_default);
        let object = Arc::make_mut(object);
        (object.stored, object.memo) = decode(&clear(&wrapper.sealed)?)?;
        if let Some(text) = wrapper.derived {
            let Derived { baseline, unmet, sensitive } = decode(&clear(&text)?)?;
            (object.baseline, object.unmet, object.sensitive) = (baseline, unmet, sensitive);
        }
        Ok(())
    }

    fn open_output(&self, output: &mut Output) -> Result<(), Diagnostic> {
        let text = output.value.as_str().filter(|_| output.sensitive).unwrap_or_default();
        if let Some(clear) = self.open_text(text)? {
            output.value = decode(&clear)?;
        }
        Ok(())
    }
}

fn holds_secret(object: &Object) -> bool {
    let memo = object.memo.as_ref().and_then(|memo| serde_json::from_str(memo.text()).ok());
    !object.sensitive.is_empty() || memo.is_some_and(|memo| Property::from_json(&memo).has_secret())
}

fn has_derived(object: &Object) -> bool {
    object.baseline.is_some()
        || !object.unmet.is_empty()
        || outermost(&object.sensitive).len() < object.sensitive.len()
}

/// The paths that do not lie inside another.
fn outermost(paths: &[Path]) -> Vec<Path> {
    let all: BTreeSet<_> = paths.iter().map(|path| &path.0[..]).collect();
    let is_inside = |path: &Path| (0..path.0.len()).any(|depth| all.contains(&path.0[..depth]));
    paths.iter().filter(|path| !is_inside(path)).cloned().collect()
}

fn encode(value: &impl Serialize) -> Result<String, Diagnostic> {
    serde_json::to_string(value).map_err(damaged)
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Diagnostic> {
    serde_json::from_str(text).map_err(damaged)
}

/// The parser's own message could quote a secret.
fn damaged(_: serde_json::Error) -> Diagnostic {
    Diagnostic::error(
        "Corrupt state file",
        "An encrypted part of the state is not in its proper form.",
    )
    .hint("Restore the state from its backup.")
}

#[cfg(test)]
mod tests {
    use trueup_model::{InstanceAddress, ProviderAddress, ProviderSource};
    use trueup_value::Step;

    use super::*;

    /// Made by Python's `cryptography`, for the passphrase "correct horse".
    const SALT: &str = "v1:3vlGRF/me2w=:v1:M6OVyUhA1WmmVbQP:ou1SlQnDLlgFvmBCeB/VDQlNjPlOAA==";

    fn vault(passphrase: &str) -> Vault {
        Vault { passphrase: Some(passphrase.into()), ..Vault::new(Some(SALT.into())) }
    }

    /// All that it says of a secret holds the word "hunter".
    fn secret_state() -> State {
        let attributes = StoredAttributes::Json(Json::new(r#"{"id":"hunter2"}"#.into()).unwrap());
        let stored =
            Stored { schema_version: 3, attributes, private: Default::default(), identity: None };
        let tags = Path::attribute("tags");
        let object = Arc::new(Object {
            sensitive: vec![tags.clone(), tags.join(Step::Key("hunter3".into()))],
            baseline: Some(Baseline { witness: "hunter4".into(), ..Baseline::default() }.into()),
            unmet: [("id".into(), "hunter5".into())].into(),
            ..crate::checkpoint::object(stored)
        });
        let address = "a.b".parse::<InstanceAddress>().unwrap().current();
        let provider = ProviderAddress::default_for(ProviderSource::implied("a"));
        let output = Output { value: Value::tuple(["hunter6".into()]), sensitive: true };
        let mut state = State::default();
        state.apply([
            Edit::Put { address, provider, object },
            Edit::Outputs([("o".into(), output)].into()),
        ]);
        state
    }

    fn reveals(state: &State) -> bool {
        serde_json::to_string(state).unwrap().contains("hunter")
    }

    #[test]
    fn a_state_is_stored_without_its_secrets_and_opens_only_with_the_passphrase() {
        let (right, mut state) = (vault("correct horse"), secret_state());
        right.seal_state(&mut state).unwrap();

        assert!(!reveals(&state));
        assert_eq!(right.left_in_clear(&state).unwrap(), []);
        assert_eq!(right.open(state.clone()).unwrap(), secret_state());
        assert_eq!(vault("wrong").open(state).unwrap_err().summary, "Wrong passphrase");
    }

    #[test]
    fn digests_that_an_earlier_release_left_in_clear_are_sealed_and_kept() {
        let (vault, mut state) = (vault("correct horse"), secret_state());
        let object = state.instances.values_mut().next().unwrap().current.as_mut().unwrap();
        let sealed = vault.seal_text(&encode(&(&object.stored, &object.memo)).unwrap()).unwrap();
        let attributes = Json::new(serde_json::json!({ "sealed": sealed }).to_string()).unwrap();
        let stored = &mut Arc::make_mut(object).stored;
        stored.schema_version = Object::SEALED_SCHEMA;
        stored.attributes = StoredAttributes::Json(attributes);
        assert_eq!(vault.open(state.clone()).unwrap(), secret_state());

        vault.seal_state(&mut state).unwrap();
        assert!(!reveals(&state));
        assert_eq!(vault.open(state).unwrap(), secret_state());
    }
}
