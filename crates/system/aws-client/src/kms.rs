//! Generates and decrypts data keys with KMS.

use aws_sdk_kms::primitives::Blob;

use crate::error::Operation;
use crate::{Result, Session};

pub struct Kms {
    session: Session,
    client: aws_sdk_kms::Client,
}

pub struct DataKey {
    pub plain: Vec<u8>,
    /// The same key, encrypted so that only KMS can decrypt it.
    pub encrypted: Vec<u8>,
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
    pub fn generate_data_key(&self, key_id: &str, key_spec: &str) -> Result<DataKey> {
        let operation =
            Operation { action: "kms:GenerateDataKey", resource: format!("the key {key_id}") };
        let request = self.client.generate_data_key().key_id(key_id).key_spec(key_spec.into());
        let response = self.session.send(&operation, request.send())?;
        let (plain, encrypted) = (response.plaintext, response.ciphertext_blob);
        Ok(DataKey { plain: bytes(&operation, plain)?, encrypted: bytes(&operation, encrypted)? })
    }

    pub fn decrypt(&self, key_id: &str, encrypted: &[u8]) -> Result<Vec<u8>> {
        let operation = Operation { action: "kms:Decrypt", resource: format!("the key {key_id}") };
        let request = self.client.decrypt().key_id(key_id).ciphertext_blob(Blob::new(encrypted));
        let response = self.session.send(&operation, request.send())?;
        bytes(&operation, response.plaintext)
    }
}

fn bytes(operation: &Operation, key: Option<Blob>) -> Result<Vec<u8>> {
    key.map(Blob::into_inner).ok_or_else(|| operation.failed("the answer holds no key"))
}
