//! The attributes of `backend "http"`.

use trueup_value::Type;

use crate::Setting;

pub(crate) fn schema() -> Vec<Setting> {
    let text = |name, variable| Setting::new(name, Type::String).or_variable(variable);
    let number = |name, variable| Setting::new(name, Type::Number).or_variable(variable);
    vec![
        // An address may hold a login, or a token in its query.
        text("address", "TF_HTTP_ADDRESS").secret().required(),
        text("lock_address", "TF_HTTP_LOCK_ADDRESS").secret(),
        text("unlock_address", "TF_HTTP_UNLOCK_ADDRESS").secret(),
        text("update_method", "TF_HTTP_UPDATE_METHOD"),
        text("lock_method", "TF_HTTP_LOCK_METHOD"),
        text("unlock_method", "TF_HTTP_UNLOCK_METHOD"),
        text("username", "TF_HTTP_USERNAME"),
        text("password", "TF_HTTP_PASSWORD").secret(),
        Setting::new("headers", Type::map(Type::String)).secret(),
        number("retry_max", "TF_HTTP_RETRY_MAX"),
        number("retry_wait_min", "TF_HTTP_RETRY_WAIT_MIN"),
        number("retry_wait_max", "TF_HTTP_RETRY_WAIT_MAX"),
        Setting::new("skip_cert_verification", Type::Bool),
        text("client_ca_certificate_pem", "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"),
        text("client_certificate_pem", "TF_HTTP_CLIENT_CERTIFICATE_PEM"),
        text("client_private_key_pem", "TF_HTTP_CLIENT_PRIVATE_KEY_PEM").secret(),
    ]
}
