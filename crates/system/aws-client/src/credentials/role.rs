//! The settings of a role, and the calls to STS that assume it.
//!
//! The role providers in `aws-config` cannot send all of these settings, such as a web identity's
//! duration or a token that is not in a file.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sdk_sts::types::{PolicyDescriptorType, Tag};

use crate::error::Operation;
use crate::settings::Settings;
use crate::{Error, Result};

/// Each member of `assume_role`, and the deprecated top-level setting that it replaced.
const DEPRECATED_NAMES: [(&str, &str); 8] = [
    ("role_arn", "role_arn"),
    ("session_name", "session_name"),
    ("external_id", "external_id"),
    ("duration", "assume_role_duration_seconds"),
    ("policy", "assume_role_policy"),
    ("policy_arns", "assume_role_policy_arns"),
    ("tags", "assume_role_tags"),
    ("transitive_tag_keys", "assume_role_transitive_tag_keys"),
];

#[derive(Default)]
pub(crate) struct Role {
    pub(crate) arn: String,
    pub(crate) session_name: Option<String>,
    pub(crate) external_id: Option<String>,
    pub(crate) source_identity: Option<String>,
    pub(crate) seconds: Option<i32>,
    pub(crate) policy: Option<String>,
    pub(crate) policy_arns: Vec<String>,
    pub(crate) tags: BTreeMap<String, String>,
    pub(crate) transitive_tag_keys: Vec<String>,
}

/// The OpenID Connect token that proves a web identity.
pub(crate) enum WebIdentityToken {
    Text(String),
    /// The file is read at each renewal, since the token's issuer replaces it.
    File(String),
}

impl Role {
    /// Reads `assume_role`, or the deprecated top-level settings.
    pub(crate) fn from_settings(settings: &Settings) -> Result<Option<Self>> {
        for (_, flat) in DEPRECATED_NAMES {
            settings.at_most_one(flat, "assume_role")?;
        }
        if let Some(nested) = settings.nested("assume_role")? {
            return Self::read(&nested, |name| name, seconds(&nested)?, &[]).map(Some);
        }
        if !settings.has("role_arn") {
            return Ok(None);
        }
        let flat = |name| DEPRECATED_NAMES.iter().find(|it| it.0 == name).map_or(name, |it| it.1);
        let seconds = settings.count(flat("duration"))?.filter(|it| *it > 0);
        let seconds = seconds.map(|it| it.try_into().unwrap_or(i32::MAX));
        Self::read(settings, flat, seconds, &[]).map(Some)
    }

    /// Reads the members of `assume_role_with_web_identity`. The environment fills in those that
    /// are left out.
    pub(crate) fn for_web_identity(members: &Settings) -> Result<(Self, WebIdentityToken)> {
        let (text, file) = ("web_identity_token", "web_identity_token_file");
        members.at_most_one(text, file)?;
        let mut role = Self::read(members, |name| name, seconds(members)?, &["AWS_ROLE_ARN"])?;
        role.session_name = members.text_or("session_name", &["AWS_ROLE_SESSION_NAME"])?;
        let in_file = |path: String| WebIdentityToken::File(members.expand_path(&path));
        let token = (members.text(text)?.map(WebIdentityToken::Text))
            .or(members.text(file)?.map(in_file))
            .or_else(|| members.variable(&["AWS_WEB_IDENTITY_TOKEN"]).map(WebIdentityToken::Text))
            .or_else(|| members.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]).map(in_file));
        Ok((role, token.ok_or_else(|| members.invalid(text, &format!("or `{file}` must be set")))?))
    }

    /// `spelling` maps the name of a member of `assume_role` to the name that it has in `settings`.
    fn read(
        settings: &Settings,
        spelling: impl Fn(&'static str) -> &'static str,
        seconds: Option<i32>,
        arn_variables: &[&str],
    ) -> Result<Self> {
        let arn = settings.text_or("role_arn", arn_variables)?;
        let policy_arns = settings.list(spelling("policy_arns"))?;
        if !policy_arns.iter().all(|it| it.starts_with("arn:") && it.contains(":policy/")) {
            return Err(
                settings.invalid(spelling("policy_arns"), "must hold the ARNs of IAM policies")
            );
        }
        Ok(Self {
            arn: arn.ok_or_else(|| settings.invalid("role_arn", "must be set"))?,
            session_name: settings.text("session_name")?,
            external_id: settings.text("external_id")?,
            source_identity: settings.text("source_identity")?,
            seconds,
            policy: settings.text(spelling("policy"))?.map(|it| it.trim().into()),
            policy_arns,
            tags: settings.map(spelling("tags"))?,
            transitive_tag_keys: settings.list(spelling("transitive_tag_keys"))?,
        })
    }

    /// Assumes the role, signing the request with the `caller`'s credentials.
    pub(crate) async fn assume(
        &self,
        caller: Credentials,
        sts: &aws_sdk_sts::Client,
    ) -> Result<Credentials> {
        let operation = Operation { action: "sts:AssumeRole", resource: self.arn.clone() };
        let tags = self.tags.iter().map(|(key, value)| Tag::builder().key(key).value(value));
        let request = (sts.assume_role().role_arn(&self.arn))
            .role_session_name(self.session_name())
            .set_external_id(self.external_id.clone())
            .set_source_identity(self.source_identity.clone())
            .set_duration_seconds(self.seconds)
            .set_policy(self.policy.clone())
            .set_policy_arns(self.policies())
            .set_tags(unless_empty(tags.filter_map(|it| it.build().ok()).collect()))
            .set_transitive_tag_keys(unless_empty(self.transitive_tag_keys.clone()));
        let as_caller = aws_sdk_sts::Config::builder().credentials_provider(caller);
        let request = request.customize().config_override(as_caller);
        issued(&operation, request.send().await.map_err(|it| operation.error(it))?.credentials)
    }

    pub(crate) async fn assume_with_web_identity(
        &self,
        token: &WebIdentityToken,
        sts: &aws_sdk_sts::Client,
    ) -> Result<Credentials> {
        let operation =
            Operation { action: "sts:AssumeRoleWithWebIdentity", resource: self.arn.clone() };
        let token = match token {
            WebIdentityToken::Text(text) => text.clone(),
            WebIdentityToken::File(path) => std::fs::read_to_string(path).map_err(|error| {
                Error::credentials(format!("Cannot read the web identity token {path}: {error}."))
            })?,
        };
        let request = (sts.assume_role_with_web_identity().role_arn(&self.arn))
            .web_identity_token(token.trim())
            .role_session_name(self.session_name())
            .set_duration_seconds(self.seconds)
            .set_policy(self.policy.clone())
            .set_policy_arns(self.policies());
        let response =
            request.send().await.map_err(|it| operation.error(it).redacting(token.trim()))?;
        issued(&operation, response.credentials)
    }

    fn session_name(&self) -> String {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.session_name.clone().unwrap_or_else(|| format!("trueup-{}", now.as_nanos()))
    }

    fn policies(&self) -> Option<Vec<PolicyDescriptorType>> {
        let described = |arn| PolicyDescriptorType::builder().arn(arn).build();
        unless_empty(self.policy_arns.iter().map(described).collect())
    }
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

fn issued(
    operation: &Operation,
    keys: Option<aws_sdk_sts::types::Credentials>,
) -> Result<Credentials> {
    let keys = keys.ok_or_else(|| operation.failed("the answer holds no credentials"))?;
    let (token, expiry) = (Some(keys.session_token), keys.expiration.try_into().ok());
    Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, token, expiry, "STS"))
}

fn seconds(members: &Settings) -> Result<Option<i32>> {
    let Some(text) = members.text("duration")? else { return Ok(None) };
    match trueup_model::parse_duration(&text).as_ref().map(Duration::as_secs) {
        Some(seconds @ 900..=43_200) => Ok(Some(seconds as i32)),
        _ => Err(members.invalid("duration", "must be between \"15m\" and \"12h\"")),
    }
}
