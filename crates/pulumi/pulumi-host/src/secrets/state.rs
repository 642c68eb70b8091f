//! Encrypts the secrets in the state, the journal and saved plans.
//!
//! A provider may copy a secret into ids and other attributes. So an object that holds a secret is
//! encrypted as a whole, together with the digests that trueup keeps of it. The stored format calls
//! such an object "sealed".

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

use super::SecretsManager;

const PREFIX: &str = "trueup-sealed-v1 ";

/// What the state holds in place of the attributes of an encrypted object.
#[derive(Serialize, Deserialize)]
struct SealedAttributes {
    /// The object's real attributes and its memo, encrypted.
    sealed: String,
    /// The object's [`DerivedData`], encrypted. It is a separate field so that an older release,
    /// which does not know it, can still read the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    derived: Option<String>,
}

/// Data that the state keeps outside an object's attributes, and from which a secret could be
/// guessed.
#[derive(Serialize, Deserialize)]
struct DerivedData {
    baseline: Option<Arc<Baseline>>,
    unmet: Unmet,
    /// These are included because a path into a secret map reveals one of its keys.
    sensitive: Vec<Path>,
}

impl SecretsManager {
    /// Encrypts text, or returns `None` if the stack has no passphrase. The result includes the
    /// salt, so the passphrase alone is enough to decrypt it.
    pub fn encrypt_text(&self, plaintext: &str) -> Result<Option<String>, Diagnostic> {
        let sealed = self
            .salt()
            .map(|salt| Ok(format!("{PREFIX}{salt} {}", self.encrypt(salt, plaintext)?)));
        sealed.transpose()
    }

    /// Decrypts text, or returns `None` if it is not encrypted.
    pub fn decrypt_text(&self, text: &str) -> Result<Option<String>, Diagnostic> {
        let parts = text.strip_prefix(PREFIX).and_then(|rest| rest.split_once(' '));
        parts.map(|(salt, data)| self.decrypt(salt, data.trim_end(), "a stored secret")).transpose()
    }

    /// Encrypts the secrets in an edit, so that it can be stored. Nothing in it may be encrypted
    /// already.
    pub fn encrypt_edit(&self, mut edit: Edit) -> Result<Edit, Diagnostic> {
        match &mut edit {
            Edit::Put { object, .. } if holds_secret(object) => self.encrypt_object(object)?,
            Edit::Outputs(outputs) => {
                for output in outputs.values_mut().filter(|output| output.sensitive) {
                    if let Some(sealed) = self.encrypt_text(&encode(&output.value)?)? {
                        output.value = Value::string(sealed);
                    }
                }
            }
            _ => {}
        }
        Ok(edit)
    }

    fn encrypt_object(&self, object: &mut Arc<Object>) -> Result<(), Diagnostic> {
        let Some(sealed) = self.encrypt_text(&encode(&(&object.stored, &object.memo))?)? else {
            return Ok(());
        };
        let object = Arc::make_mut(object);
        let mut wrapper = SealedAttributes { sealed, derived: None };
        if has_derived(object) {
            let outermost = outermost(&object.sensitive);
            let derived = DerivedData {
                baseline: object.baseline.take(),
                unmet: std::mem::take(&mut object.unmet),
                sensitive: std::mem::replace(&mut object.sensitive, outermost),
            };
            wrapper.derived = self.encrypt_text(&encode(&derived)?)?;
        }
        object.memo = None;
        object.stored = Stored {
            schema_version: Object::SEALED_SCHEMA,
            attributes: StoredAttributes::Json(Json::new(encode(&wrapper)?).map_err(corrupt)?),
            private: Default::default(),
            identity: None,
        };
        Ok(())
    }

    /// Returns edits that rewrite every secret which `stored` holds unencrypted. The caller must
    /// encrypt and store them. A state has such secrets if it is older than the stack's passphrase,
    /// or was written by a release that did not encrypt digests.
    pub fn unencrypted_secrets(&self, stored: &State) -> Result<Record, Diagnostic> {
        let mut edits = Record::new();
        if self.salt.is_none() {
            return Ok(edits);
        }
        for (address, provider, object) in stored.objects() {
            let is_exposed =
                if object.is_sealed() { has_derived(object) } else { holds_secret(object) };
            if is_exposed {
                let mut object = object.clone();
                self.decrypt_object(&mut object)?;
                edits.push(Edit::Put { address, provider: provider.clone(), object });
            }
        }
        let is_sealed = |it: &Output| it.value.as_str().is_some_and(|it| it.starts_with(PREFIX));
        if stored.outputs.values().any(|output| output.sensitive && !is_sealed(output)) {
            let mut outputs = stored.outputs.clone();
            outputs.values_mut().try_for_each(|output| self.decrypt_output(output))?;
            edits.push(Edit::Outputs(outputs));
        }
        Ok(edits)
    }

    /// Encrypts every secret that `stored` still holds unencrypted.
    pub fn encrypt_state(&self, stored: &mut State) -> Result<(), Diagnostic> {
        let edits =
            self.unencrypted_secrets(stored)?.into_iter().map(|edit| self.encrypt_edit(edit));
        stored.apply(edits.collect::<Result<Record, _>>()?);
        Ok(())
    }

    /// Decrypts every object and output of a stored state.
    pub fn decrypt_state(&self, mut state: State) -> Result<State, Diagnostic> {
        for instance in state.instances.values_mut() {
            let mut objects = instance.current.iter_mut().chain(instance.deposed.values_mut());
            objects.try_for_each(|object| self.decrypt_object(object))?;
        }
        state.outputs.values_mut().try_for_each(|output| self.decrypt_output(output))?;
        Ok(state)
    }

    fn decrypt_object(&self, object: &mut Arc<Object>) -> Result<(), Diagnostic> {
        let wrapper: SealedAttributes = match &object.stored.attributes {
            StoredAttributes::Json(json) if object.is_sealed() => decode(json.text())?,
            _ => return Ok(()),
        };
        let plaintext = |text: &str| self.decrypt_text(text).map(Option::unwrap_or_default);
        let object = Arc::make_mut(object);
        (object.stored, object.memo) = decode(&plaintext(&wrapper.sealed)?)?;
        if let Some(text) = wrapper.derived {
            let DerivedData { baseline, unmet, sensitive } = decode(&plaintext(&text)?)?;
            (object.baseline, object.unmet, object.sensitive) = (baseline, unmet, sensitive);
        }
        Ok(())
    }

    fn decrypt_output(&self, output: &mut Output) -> Result<(), Diagnostic> {
        let text = output.value.as_str().filter(|_| output.sensitive).unwrap_or_default();
        if let Some(plaintext) = self.decrypt_text(text)? {
            output.value = decode(&plaintext)?;
        }
        Ok(())
    }
}

fn holds_secret(object: &Object) -> bool {
    let memo = object.memo.as_ref().and_then(|memo| trueup_value::json::parse(memo.text()).ok());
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
    serde_json::to_string(value).map_err(corrupt)
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Diagnostic> {
    serde_json::from_str(text).map_err(corrupt)
}

/// The parser's error is left out, because it could quote a secret.
fn corrupt(_: serde_json::Error) -> Diagnostic {
    Diagnostic::error("Corrupt state file", "An encrypted part of the state is malformed.")
        .hint("Restore the state from its backup.")
}

#[cfg(test)]
mod tests {
    use trueup_model::{InstanceAddress, ProviderAddress, ProviderSource};
    use trueup_value::Step;

    use super::*;

    /// Made by Python's `cryptography`, for the passphrase "correct horse".
    const SALT: &str = "v1:3vlGRF/me2w=:v1:M6OVyUhA1WmmVbQP:ou1SlQnDLlgFvmBCeB/VDQlNjPlOAA==";

    fn secrets(passphrase: &str) -> SecretsManager {
        SecretsManager {
            passphrase: Some(passphrase.into()),
            ..SecretsManager::new(Some(SALT.into()))
        }
    }

    /// A state in which every secret, and everything derived from one, contains the word "hunter".
    fn secret_state() -> State {
        let attributes = StoredAttributes::Json(Json::new(r#"{"id":"hunter2"}"#.into()).unwrap());
        let stored =
            Stored { schema_version: 3, attributes, private: Default::default(), identity: None };
        let tags = Path::attribute("tags");
        let object = Arc::new(Object {
            sensitive: vec![tags.clone(), tags.join(Step::Key("hunter3".into()))],
            baseline: Some(Baseline { witness: "hunter4".into(), ..Baseline::default() }.into()),
            unmet: [("id".into(), "hunter5".into())].into(),
            ..crate::migration::object(stored)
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
        let (right, mut state) = (secrets("correct horse"), secret_state());
        right.encrypt_state(&mut state).unwrap();

        assert!(!reveals(&state));
        assert_eq!(right.unencrypted_secrets(&state).unwrap(), []);
        assert_eq!(right.decrypt_state(state.clone()).unwrap(), secret_state());
        assert_eq!(secrets("wrong").decrypt_state(state).unwrap_err().summary, "Wrong passphrase");
    }

    #[test]
    fn digests_that_an_earlier_release_left_in_clear_are_sealed_and_kept() {
        let (secrets, mut state) = (secrets("correct horse"), secret_state());
        let object = state.instances.values_mut().next().unwrap().current.as_mut().unwrap();
        let sealed =
            secrets.encrypt_text(&encode(&(&object.stored, &object.memo)).unwrap()).unwrap();
        let attributes = Json::new(serde_json::json!({ "sealed": sealed }).to_string()).unwrap();
        let stored = &mut Arc::make_mut(object).stored;
        stored.schema_version = Object::SEALED_SCHEMA;
        stored.attributes = StoredAttributes::Json(attributes);
        assert_eq!(secrets.decrypt_state(state.clone()).unwrap(), secret_state());

        secrets.encrypt_state(&mut state).unwrap();
        assert!(!reveals(&state));
        assert_eq!(secrets.decrypt_state(state).unwrap(), secret_state());
    }
}
