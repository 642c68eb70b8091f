//! The attributes of `backend "azurerm"`.

use trueup_value::Type;

use crate::Setting;

pub(crate) fn schema() -> Vec<Setting> {
    let plain = |name| Setting::new(name, Type::String);
    let text = |name, variable| plain(name).or_variable(variable);
    let flag = |name, variable| Setting::new(name, Type::Bool).or_variable(variable);
    vec![
        plain("storage_account_name").required(),
        plain("container_name").required(),
        plain("key").required(),
        plain("resource_group_name"),
        // OpenTofu and Terraform accept this setting, and do not use it.
        plain("endpoint"),
        text("environment", "ARM_ENVIRONMENT"),
        text("metadata_host", "ARM_METADATA_HOST"),
        flag("snapshot", "ARM_SNAPSHOT"),
        Setting::new("timeout_seconds", Type::Number).or_variable("ARM_TIMEOUT_SECONDS"),
        text("access_key", "ARM_ACCESS_KEY").secret(),
        text("sas_token", "ARM_SAS_TOKEN").secret(),
        flag("use_azuread_auth", "ARM_USE_AZUREAD"),
        text("subscription_id", "ARM_SUBSCRIPTION_ID"),
        text("tenant_id", "ARM_TENANT_ID"),
        text("client_id", "ARM_CLIENT_ID"),
        text("client_id_file_path", "ARM_CLIENT_ID_FILE_PATH"),
        text("client_certificate", "ARM_CLIENT_CERTIFICATE").secret(),
        text("client_certificate_path", "ARM_CLIENT_CERTIFICATE_PATH"),
        text("client_certificate_password", "ARM_CLIENT_CERTIFICATE_PASSWORD").secret(),
        text("client_secret", "ARM_CLIENT_SECRET").secret(),
        text("client_secret_file_path", "ARM_CLIENT_SECRET_FILE_PATH"),
        flag("use_oidc", "ARM_USE_OIDC"),
        text("oidc_token", "ARM_OIDC_TOKEN").secret(),
        text("oidc_token_file_path", "ARM_OIDC_TOKEN_FILE_PATH"),
        text("oidc_request_url", "ARM_OIDC_REQUEST_URL").secret(),
        text("oidc_request_token", "ARM_OIDC_REQUEST_TOKEN").secret(),
        flag("use_msi", "ARM_USE_MSI"),
        text("msi_endpoint", "ARM_MSI_ENDPOINT"),
        flag("use_aks_workload_identity", "ARM_USE_AKS_WORKLOAD_IDENTITY"),
        flag("use_cli", "ARM_USE_CLI"),
        // These are Terraform's.
        flag("lookup_blob_endpoint", "ARM_USE_DNS_ZONE_ENDPOINT").extension(),
        text("ado_pipeline_service_connection_id", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID")
            .extension(),
        // These came with OpenTofu 1.12.
        plain("ado_service_connection_id").extension(),
        text("customer_provided_key", "ARM_CUSTOMER_PROVIDED_KEY").secret().extension(),
        text("encryption_scope", "ARM_ENCRYPTION_SCOPE").extension(),
    ]
}
