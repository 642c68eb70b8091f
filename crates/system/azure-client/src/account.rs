//! Finds a storage account's address and the credentials for its blobs. Where the settings do not
//! give them, the Resource Manager is asked.

use std::sync::Arc;

use trueup_http::Url;

use crate::authorization::Authorization;
use crate::cloud::{Cloud, secure_url};
use crate::login::{Login, Tokens};
use crate::settings::invalid;
use crate::transport::{Call, Transport, escaped};
use crate::{Result, Settings};

/// This is the same in every cloud.
const STORAGE_AUDIENCE: &str = "https://storage.azure.com";
const MANAGEMENT_API_VERSION: &str = "2023-01-01";

pub(crate) struct Account {
    pub(crate) blob_endpoint: Url,
    pub(crate) authorization: Authorization,
}

impl Account {
    pub(crate) fn find(settings: &Settings, transport: &Arc<Transport>) -> Result<Self> {
        let name = settings.text("storage_account_name").filter(|it| is_account_name(it));
        let name = name.ok_or_else(|| {
            invalid("storage_account_name", "must be 3 to 24 lower-case letters and digits")
        })?;
        let cloud = Cloud::find(settings, transport)?;
        let manager = || ResourceManager::new(settings, transport, &cloud, &name);
        let authorization = if let Some(key) = settings.text("access_key") {
            Authorization::shared_key(&name, &key)?
        } else if let Some(token) = settings.text("sas_token") {
            Authorization::signature(&token)
        } else if settings.flag("use_azuread_auth") {
            let login = Login::choose(settings, transport, &cloud)?;
            Authorization::Bearer(Box::new(Tokens::new(login, STORAGE_AUDIENCE)?))
        } else {
            Authorization::shared_key(&name, &manager()?.access_key()?)?
        };
        let address = match settings.flag("lookup_blob_endpoint") {
            true => manager()?.blob_endpoint()?,
            false => format!("https://{name}.blob.{}", cloud.storage_suffix),
        };
        Ok(Self {
            blob_endpoint: secure_url(&address, "the account's description")?,
            authorization,
        })
    }
}

fn is_account_name(name: &str) -> bool {
    (3..=24).contains(&name.len()) && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'))
}

/// The Resource Manager's calls about one storage account.
struct ResourceManager<'a> {
    transport: &'a Transport,
    account: Url,
    token: String,
}

impl<'a> ResourceManager<'a> {
    fn new(
        settings: &Settings,
        transport: &'a Arc<Transport>,
        cloud: &Cloud,
        account: &str,
    ) -> Result<Self> {
        let missing = |name| {
            let error = invalid(name, "is required to look up the storage account");
            error.hint(match settings.flag("lookup_blob_endpoint") {
                true => "Set it, or leave out \"lookup_blob_endpoint\".",
                false => "Set it, or else \"use_azuread_auth\", \"access_key\" or \"sas_token\".",
            })
        };
        let group = settings.text("resource_group_name");
        let group = group.ok_or_else(|| missing("resource_group_name"))?;
        let login = Login::choose(settings, transport, cloud)?;
        let token = login.token(&cloud.management_audience)?.secret;
        let subscription = match settings.text("subscription_id") {
            Some(id) => id,
            None => login.default_subscription()?.ok_or_else(|| missing("subscription_id"))?,
        };
        let account = cloud.resource_manager.below(&format!(
            "subscriptions/{}/resourceGroups/{}/providers/Microsoft.Storage/storageAccounts/{account}",
            escaped(&subscription),
            escaped(&group)
        ));
        Ok(Self { transport, account, token })
    }

    fn access_key(&self) -> Result<String> {
        self.ask("POST", &self.account.below("listKeys"), "/keys/0/value").map_err(|error| {
            error.hint(
                "Check \"subscription_id\" and \"resource_group_name\", and that the login may list \
                 the account's keys. With use_azuread_auth = true, no key is needed.",
            )
        })
    }

    fn blob_endpoint(&self) -> Result<String> {
        self.ask("GET", &self.account, "/properties/primaryEndpoints/blob").map_err(|error| {
            error.hint(
                "Check \"subscription_id\" and \"resource_group_name\", and that the login has the \
                 role Reader on the account.",
            )
        })
    }

    fn ask(&self, method: &str, url: &Url, pointer: &str) -> Result<String> {
        let url = url.with_parameter("api-version", MANAGEMENT_API_VERSION);
        let bearer = format!("Bearer {}", self.token);
        let call = Call {
            headers: &[("authorization", &bearer)],
            secrets: &[&self.token],
            ..Call::new("Azure's Resource Manager", method, &url)
        };
        call.text_at(&self.transport.json(&call)?, pointer)
    }
}
