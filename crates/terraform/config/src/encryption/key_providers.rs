//! The settings of `pbkdf2` and `aws_kms`, with OpenTofu's defaults and limits.

use std::ops::RangeInclusive;

use serde_json::Map;
use trueup_diagnostic::Diagnostic;
use trueup_hcl::{Content, FixedSchema};
use trueup_value::{Type, Value, json};

use super::evaluate::{Evaluated, Evaluator, content, invalid, missing};
use super::{AwsKms, KeyProvider, KeySource, MAX_BYTES, MAX_ITERATIONS, Password, Pbkdf2};
use crate::encryption_block::Component;

const MIN_PASSWORD_BYTES: u32 = 16;
const PBKDF2: FixedSchema = FixedSchema {
    optional: &["passphrase", "chain", "key_length", "iterations", "hash_function", "salt_length"],
    ..FixedSchema::EMPTY
};
const ENDPOINTS: FixedSchema = FixedSchema { optional: &["iam", "sts"], ..FixedSchema::EMPTY };

impl Evaluator<'_> {
    pub(super) fn key_provider(
        &mut self,
        address: &str,
        component: &Component,
    ) -> Evaluated<KeyProvider> {
        let provider = KeyProvider {
            address: address.into(),
            metadata_key: component.alias.as_deref().unwrap_or(address).into(),
            span: component.block.header,
            source: match component.block.labels[0].as_str() {
                "pbkdf2" => KeySource::Pbkdf2(self.pbkdf2(component)?),
                _ => KeySource::AwsKms(self.aws_kms(component)?),
            },
        };
        let mut chain = std::iter::successors(provider.chained(), |it| it.chained());
        if let Some(other) = chain.find(|it| it.metadata_key == provider.metadata_key) {
            let detail = format!("{address} and {} share one metadata key.", other.address);
            let problem = Diagnostic::error("Duplicate metadata key", detail).at(provider.span);
            return Err(problem.hint("Give each its own encrypted_metadata_alias."));
        }
        Ok(provider)
    }

    fn pbkdf2(&mut self, component: &Component) -> Evaluated<Pbkdf2> {
        let content = content(component, &PBKDF2)?;
        let passphrase = self.text(&content, "passphrase")?;
        let too_short = |name| {
            invalid(&content, name, &format!("must have at least {MIN_PASSWORD_BYTES} bytes"))
        };
        let password = match (passphrase, self.key_provider_in(&content, "chain")?) {
            (Some(text), None) if text.len() < MIN_PASSWORD_BYTES as usize => {
                return Err(too_short("passphrase"));
            }
            (None, Some(chain)) if chain.key_length() < MIN_PASSWORD_BYTES => {
                return Err(too_short("chain"));
            }
            (Some(text), None) => {
                self.passphrases.push(text.clone());
                Password::Passphrase(text)
            }
            (None, Some(chain)) => Password::Chain(chain),
            (None, None) => return Err(missing(component, "a passphrase that is not empty")),
            _ => return Err(invalid(&content, "chain", "cannot be set beside passphrase")),
        };
        let hash_function = self.text(&content, "hash_function")?.unwrap_or("sha512".into());
        if !matches!(&*hash_function, "sha256" | "sha512") {
            return Err(invalid(&content, "hash_function", "must be \"sha256\" or \"sha512\""));
        }
        Ok(Pbkdf2 {
            password,
            key_length: self.count(&content, "key_length", 32, 1..=MAX_BYTES)?,
            salt_length: self.count(&content, "salt_length", 32, 1..=MAX_BYTES)?,
            iterations: self.count(&content, "iterations", 600_000, 200_000..=MAX_ITERATIONS)?,
            hash_function,
        })
    }

    fn aws_kms(&self, component: &Component) -> Evaluated<AwsKms> {
        let types = session_settings();
        let names: Vec<_> = types.iter().map(|it| it.0).chain(["kms_key_id", "key_spec"]).collect();
        let schema = FixedSchema { required: &[], optional: &names, blocks: &[("endpoints", &[])] };
        let content = content(component, &schema)?;
        let required = |name| self.text(&content, name)?.ok_or_else(|| missing(component, name));
        let (key_id, key_spec) = (required("kms_key_id")?, required("key_spec")?);
        if !matches!(&*key_spec, "AES_128" | "AES_256") {
            return Err(invalid(&content, "key_spec", "must be \"AES_128\" or \"AES_256\""));
        }
        let mut session = self.as_json(&content, &types)?;
        for block in &content.blocks {
            let nested = Component { block: block.clone(), alias: None };
            let endpoints = super::evaluate::content(&nested, &ENDPOINTS)?;
            let endpoints =
                self.as_json(&endpoints, &[("iam", Type::String), ("sts", Type::String)])?;
            if session.insert("endpoints".into(), endpoints.into()).is_some() {
                let problem = Diagnostic::error("Duplicate endpoints block", "One is allowed.");
                return Err(problem.at(block.header).hint("Keep only one."));
            }
        }
        Ok(AwsKms { key_id, key_spec, session })
    }

    /// Evaluates a string argument. Returns `None` if it is unset or empty.
    fn text(&self, content: &Content, name: &str) -> Evaluated<Option<String>> {
        let value = self.argument(content, name, &Type::String)?;
        Ok(value.as_ref().and_then(Value::as_str).filter(|it| !it.is_empty()).map(String::from))
    }

    fn count(
        &self,
        content: &Content,
        name: &str,
        default: u32,
        range: RangeInclusive<u32>,
    ) -> Evaluated<u32> {
        let Some(value) = self.argument(content, name, &Type::Number)? else { return Ok(default) };
        let whole = value.as_number().and_then(|it| u32::try_from(it.to_i64()?).ok());
        whole.filter(|it| range.contains(it)).ok_or_else(|| {
            let rule = format!("must be a whole number from {} to {}", range.start(), range.end());
            invalid(content, name, &rule)
        })
    }

    fn as_json(
        &self,
        content: &Content,
        types: &[(&str, Type)],
    ) -> Evaluated<Map<String, serde_json::Value>> {
        let mut settings = Map::new();
        for (name, ty) in types {
            let Some(value) = self.argument(content, name, ty)? else { continue };
            let encoded = json::encode_plain(&value).ok().and_then(|it| it.parse().ok());
            let encoded = encoded.ok_or_else(|| invalid(content, name, "must be finite"))?;
            settings.insert((*name).into(), encoded);
        }
        Ok(settings)
    }
}

fn session_settings() -> Vec<(&'static str, Type)> {
    const TEXTS: &str = "access_key secret_key token profile region sts_region retry_mode \
        http_proxy https_proxy no_proxy custom_ca_bundle ec2_metadata_service_endpoint \
        ec2_metadata_service_endpoint_mode";
    const FLAGS: &str = "skip_credentials_validation skip_requesting_account_id insecure \
        skip_metadata_api_check use_dualstack_endpoint use_fips_endpoint";
    const LISTS: &str =
        "shared_credentials_files shared_config_files allowed_account_ids forbidden_account_ids";
    let groups = [
        (TEXTS, Type::String),
        (FLAGS, Type::Bool),
        (LISTS, Type::list(Type::String)),
        ("max_retries", Type::Number),
        ("assume_role assume_role_with_web_identity", Type::Dynamic),
    ];
    let each = |(names, ty): (&'static str, Type)| names.split(' ').map(move |it| (it, ty.clone()));
    groups.into_iter().flat_map(each).collect()
}
