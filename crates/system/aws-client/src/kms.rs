//! Data keys from KMS.

use aws_sdk_kms::primitives::Blob;

use crate::error::Call;
use crate::{Error, Session};

pub struct Kms {
    session: Session,
    client: aws_sdk_kms::Client,
}

pub struct DataKey {
    pub plain: Vec<u8>,
    /// The same key, as only KMS can open it.
    pub sealed: Vec<u8>,
}

impl Session {
    pub fn kms(&self) -> Kms {
        let mut config = aws_sdk_kms::config::Builder::from(self.config());
        if let Some(endpoint) = self.endpoint("kms") {
            config = config.endpoint_url(endpoint);
        }
        Kms { session: self.clone(), client: aws_sdk_kms::Client::from_conf(config.build()) }
    }
}

impl Kms {
    /// `key_spec` is `AES_256` or `AES_128`.
    pub fn generate_data_key(&self, key_id: &str, key_spec: &str) -> Result<DataKey, Error> {
        let call = Call { action: "kms:GenerateDataKey", resource: format!("the key {key_id}") };
        let request = self.client.generate_data_key().key_id(key_id).key_spec(key_spec.into());
        let answer =
            self.session.run(async { request.send().await.map_err(|it| call.error(it)) })?;
        let (plain, sealed) = (answer.plaintext, answer.ciphertext_blob);
        Ok(DataKey { plain: bytes(&call, plain)?, sealed: bytes(&call, sealed)? })
    }

    pub fn decrypt(&self, key_id: &str, sealed: &[u8]) -> Result<Vec<u8>, Error> {
        let call = Call { action: "kms:Decrypt", resource: format!("the key {key_id}") };
        let request = self.client.decrypt().key_id(key_id).ciphertext_blob(Blob::new(sealed));
        let answer =
            self.session.run(async { request.send().await.map_err(|it| call.error(it)) })?;
        bytes(&call, answer.plaintext)
    }
}

fn bytes(call: &Call, key: Option<Blob>) -> Result<Vec<u8>, Error> {
    key.map(Blob::into_inner).ok_or_else(|| call.failed("the answer holds no key"))
}
