//! Keeping secrets out of what is stored.
//!
//! A provider copies a secret into ids and other attributes, so an object that holds one is
//! encrypted whole.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trueup_bridge::Property;
use trueup_diagnostic::Diagnostic;
use trueup_model::Output;
use trueup_model::provider::{Json, Stored, StoredAttributes};
use trueup_state::{Edit, Object, State};
use trueup_value::Value;

use super::Vault;

/// No provider has such a schema, so OpenTofu refuses a sealed object rather than losing it.
const SEALED_SCHEMA: u64 = 1_000_000;
const PREFIX: &str = "trueup-sealed-v1 ";

#[derive(Serialize, Deserialize)]
struct Wrapper {
    sealed: String,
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

    /// The edit as it may be stored.
    pub fn seal(&self, mut edit: Edit) -> Result<Edit, Diagnostic> {
        match &mut edit {
            Edit::Put { object, .. } if holds_secret(object) => {
                if let Some(sealed) = self.seal_text(&encode(&(&object.stored, &object.memo))?)? {
                    let attributes = Json::new(encode(&Wrapper { sealed })?).map_err(damaged)?;
                    let object = Arc::make_mut(object);
                    object.memo = None;
                    object.stored = Stored {
                        schema_version: SEALED_SCHEMA,
                        attributes: StoredAttributes::Json(attributes),
                        private: Default::default(),
                        identity: None,
                    };
                }
            }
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

    /// Edits that seal what was stored before the stack had its passphrase.
    pub fn left_in_clear(&self, stored: &State) -> Vec<Edit> {
        let is_clear = |it: &Object| holds_secret(it) && it.stored.schema_version != SEALED_SCHEMA;
        let objects =
            stored.objects().filter(|(.., object)| self.salt.is_some() && is_clear(object));
        let put = |(address, provider, object): (_, &_, &_)| Edit::Put {
            address,
            provider: Clone::clone(provider),
            object: Arc::clone(object),
        };
        objects.map(put).collect()
    }

    /// The state as it was before it was stored.
    pub fn open(&self, mut state: State) -> Result<State, Diagnostic> {
        for instance in state.instances.values_mut() {
            for object in instance.current.iter_mut().chain(instance.deposed.values_mut()) {
                let Stored { schema_version, attributes, .. } = &object.stored;
                if let (SEALED_SCHEMA, StoredAttributes::Json(json)) = (*schema_version, attributes)
                {
                    let clear = self.open_text(&decode::<Wrapper>(json.text())?.sealed)?;
                    let object = Arc::make_mut(object);
                    (object.stored, object.memo) = decode(&clear.unwrap_or_default())?;
                }
            }
        }
        state.outputs.values_mut().try_for_each(|output| self.open_output(output))?;
        Ok(state)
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
    use trueup_value::Path;

    use super::*;

    /// Made by Python's `cryptography`, for the passphrase "correct horse".
    const SALT: &str = "v1:3vlGRF/me2w=:v1:M6OVyUhA1WmmVbQP:ou1SlQnDLlgFvmBCeB/VDQlNjPlOAA==";

    fn vault(passphrase: &str) -> Vault {
        Vault { passphrase: Some(passphrase.into()), ..Vault::new(Some(SALT.into())) }
    }

    #[test]
    fn a_state_is_stored_without_its_secrets_and_opens_only_with_the_passphrase() {
        let attributes = StoredAttributes::Json(Json::new(r#"{"id":"hunter2"}"#.into()).unwrap());
        let stored =
            Stored { schema_version: 3, attributes, private: Default::default(), identity: None };
        let object = Arc::new(Object {
            sensitive: vec![Path::attribute("key")],
            ..crate::checkpoint::object(stored)
        });
        let address = "a.b".parse::<InstanceAddress>().unwrap().current();
        let provider = ProviderAddress::default_for(ProviderSource::implied("a"));
        let output = Output { value: Value::tuple(["hunter3".into()]), sensitive: true };
        let edits =
            [Edit::Put { address, provider, object }, Edit::Outputs([("o".into(), output)].into())];
        let (right, mut clear, mut sealed) =
            (vault("correct horse"), State::default(), State::default());
        clear.apply(edits.clone());
        sealed.apply(edits.map(|edit| right.seal(edit).unwrap()));

        assert!(!serde_json::to_string(&sealed).unwrap().contains("hunter"));
        assert_eq!((right.left_in_clear(&clear).len(), right.left_in_clear(&sealed).len()), (1, 0));
        assert_eq!(right.open(sealed.clone()).unwrap(), clear);
        assert_eq!(vault("wrong").open(sealed).unwrap_err().summary, "Wrong passphrase");
    }
}
