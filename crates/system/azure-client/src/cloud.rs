//! The addresses of Azure's services in the public cloud, a sovereign one, or a custom one.

use trueup_http::Url;

use crate::settings::invalid;
use crate::transport::{Call, Transport, parse_url};
use crate::{Result, Settings};

pub(crate) struct Cloud {
    /// Microsoft Entra ID, which issues tokens.
    pub(crate) authority: Url,
    pub(crate) resource_manager: Url,
    /// The resource that a token for the Resource Manager is issued for.
    pub(crate) management_audience: String,
    /// The end of a storage account's host name.
    pub(crate) storage_suffix: String,
}

impl Cloud {
    pub(crate) fn find(settings: &Settings, transport: &Transport) -> Result<Self> {
        match settings.text_or("metadata_host", &["ARM_METADATA_HOSTNAME"]) {
            Some(host) => Self::described_by(&host, transport),
            None => Self::named(&settings.text("environment").unwrap_or_default()),
        }
    }

    fn named(name: &str) -> Result<Self> {
        let (authority, manager, audience, suffix) = match &*name.to_lowercase() {
            "" | "public" | "global" | "canary" => (
                "https://login.microsoftonline.com",
                "https://management.azure.com",
                "https://management.core.windows.net/",
                "core.windows.net",
            ),
            "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => (
                "https://login.microsoftonline.us",
                "https://management.usgovcloudapi.net",
                "https://management.core.usgovcloudapi.net",
                "core.usgovcloudapi.net",
            ),
            "china" => (
                "https://login.chinacloudapi.cn",
                "https://management.chinacloudapi.cn",
                "https://management.core.chinacloudapi.cn",
                "core.chinacloudapi.cn",
            ),
            _ => {
                return Err(invalid("environment", format!("names no known cloud: {name:?}"))
                    .hint(
                        "Use \"public\", \"usgovernment\" or \"china\", or set \"metadata_host\".",
                    ));
            }
        };
        Self::new(authority, manager, audience.into(), suffix.into())
    }

    fn described_by(host: &str, transport: &Transport) -> Result<Self> {
        let address = format!("https://{host}/metadata/endpoints?api-version=2023-11-01");
        let url = Url::parse(&address).ok().filter(|_| !host.contains("://"));
        let url = url.ok_or_else(|| invalid("metadata_host", "must be a host name, and no URL"))?;
        let call = Call::new("The metadata host", "GET", &url);
        let answer = transport.json(&call).map_err(|it| it.hint("Check \"metadata_host\"."))?;
        let text = |pointer| call.text_at(&answer, pointer);
        Self::new(
            &text("/authentication/loginEndpoint")?,
            &text("/resourceManager")?,
            text("/authentication/audiences/0")?,
            text("/suffixes/storage")?,
        )
    }

    fn new(authority: &str, manager: &str, audience: String, suffix: String) -> Result<Self> {
        let url = |text| secure_url(text, "the cloud's description");
        Ok(Self {
            authority: url(authority)?,
            resource_manager: url(manager)?,
            management_audience: audience,
            storage_suffix: suffix,
        })
    }
}

/// Parses an address that credentials will be sent to.
pub(crate) fn secure_url(text: &str, source: &str) -> Result<Url> {
    let url = parse_url(text, source)?;
    let plain = || crate::Error::login(format!("The address {url} in {source} is not https."));
    if url.is_https() { Ok(url) } else { Err(plain()) }
}
