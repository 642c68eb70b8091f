//! The attributes of `backend "gcs"`. Terraform's are the same, without `universe_domain`.

use trueup_value::Type;

use crate::Setting;

pub(crate) fn schema() -> Vec<Setting> {
    let text = |name| Setting::new(name, Type::String);
    vec![
        text("bucket").required(),
        text("prefix"),
        text("credentials").secret(),
        text("access_token").secret().or_variable("GOOGLE_OAUTH_ACCESS_TOKEN"),
        text("impersonate_service_account")
            .or_variable("GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT"),
        Setting::new("impersonate_service_account_delegates", Type::list(Type::String)),
        text("encryption_key").secret().or_variable("GOOGLE_ENCRYPTION_KEY"),
        text("kms_encryption_key").or_variable("GOOGLE_KMS_ENCRYPTION_KEY"),
        text("storage_custom_endpoint").or_variable("GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT"),
        text("universe_domain").or_variable("GOOGLE_BACKEND_UNIVERSE_DOMAIN"),
    ]
}
