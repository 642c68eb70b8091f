//! Tests against real provider binaries. Each is started through a script that records its process
//! id.

mod cache;
mod calls;
mod processes;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tempfile::TempDir;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Answer, ApplyReply, ApplyRequest, PlanReply, PlanRequest, ProviderObject,
};
use trueup_model::{Block, Provider, ProviderAddress, ProviderSource, Providers, ResourceMode};
use trueup_value::{Value, json};

use crate::{Binary, Options, Plugins};

/// One installed provider, with a cache of its own.
struct Installed {
    folder: TempDir,
    source: ProviderSource,
}

impl Installed {
    fn real(name: &str) -> Self {
        Self::script(name, &format!("exec '{}'", real_binary(name).display()))
    }

    fn script(name: &str, body: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("é plugin").tempdir().unwrap();
        let installed = Self { folder, source: ProviderSource::implied(name) };
        let script = format!("#!/bin/sh\necho $$ >> \"$0.launches\"\n{body}\n");
        fs::write(installed.path("binary"), script).unwrap();
        fs::set_permissions(installed.path("binary"), fs::Permissions::from_mode(0o755)).unwrap();
        installed
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn plugins(&self) -> Plugins {
        self.plugins_with(|_, _| {})
    }

    fn plugins_with(&self, adjust: impl FnOnce(&mut Binary, &mut Options)) -> Plugins {
        let mut binary = Binary { path: self.path("binary"), hash: Some("h1:a/b+c=".into()) };
        let mut options = Options::new(self.path("cache"));
        adjust(&mut binary, &mut options);
        Plugins::new([(self.source.clone(), binary)], options)
    }

    fn address(&self) -> ProviderAddress {
        ProviderAddress::default_for(self.source.clone())
    }

    async fn configured(&self, plugins: &Plugins, settings: &str) -> Rc<dyn Provider> {
        let provider = plugins.open(&self.address()).await.unwrap();
        let settings = filled(&provider.catalog().provider(), settings);
        reply(provider.validate_settings(&settings).await);
        reply(provider.configure(&settings).await);
        provider
    }

    fn launches(&self) -> Vec<i32> {
        let text = fs::read_to_string(self.path("binary.launches")).unwrap_or_default();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }
}

fn real_binary(name: &str) -> PathBuf {
    let tools = std::env::var_os("TRUEUP_TOOLS").expect("TRUEUP_TOOLS is unset: run scripts/test");
    let mut path = Path::new(&tools).join("env/plugins/registry.opentofu.org/hashicorp").join(name);
    while path.is_dir() {
        path = only_entry(&path);
    }
    path
}

fn only_entry(folder: &Path) -> PathBuf {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(entries.len(), 1, "{entries:?}");
    entries.remove(0)
}

/// Returns a value for `block` in which only the attributes in the JSON `text` are set.
fn filled(block: &Block, text: &str) -> Value {
    let given = json::decode(text, block.ty()).unwrap();
    block.empty_value().map_children(|step, empty| {
        given.step(&step).filter(|it| !it.is_null()).unwrap_or_else(|| empty.clone())
    })
}

fn config(provider: &dyn Provider, mode: ResourceMode, type_name: &str, text: &str) -> Value {
    filled(&provider.catalog().resource(mode, type_name).unwrap().unwrap().block, text)
}

fn text(object: &Value, name: &str) -> String {
    object.get(name).unwrap().as_str().unwrap().into()
}

#[track_caller]
fn reply<T>(answer: Answer<T>) -> T {
    assert!(
        !answer.diagnostics.iter().any(|it| it.diagnostic.is_error()),
        "{:?}",
        answer.diagnostics
    );
    answer.reply.unwrap()
}

#[track_caller]
fn first_error<T>(mut answer: Answer<T>) -> Diagnostic {
    assert!(answer.reply.is_none());
    answer.diagnostics.remove(0).diagnostic
}

async fn plan(
    provider: &dyn Provider,
    type_name: &str,
    prior: &ProviderObject,
    to: &Value,
) -> PlanReply {
    let request = PlanRequest { type_name, prior, proposed: to, config: to, meta: None };
    reply(provider.plan(request).await)
}

async fn create(provider: &dyn Provider, type_name: &str, text: &str) -> Answer<ApplyReply> {
    let config = &config(provider, ResourceMode::Managed, type_name, text);
    let nothing = ProviderObject::from(Value::null(config.ty()));
    let planned = &plan(provider, type_name, &nothing, config).await.planned;
    let prior = &nothing.value;
    provider.apply(ApplyRequest { type_name, prior, planned, config, meta: None }).await
}

async fn eventually(condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the condition never came true");
}
