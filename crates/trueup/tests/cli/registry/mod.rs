//! Installing from a registry on loopback, beside OpenTofu.

mod modules;
mod providers;
mod signing;
mod site;

use std::io::{Cursor, Write};
use std::path::Path;
use std::process::Command;

use zip::write::SimpleFileOptions;

use crate::sandbox::{Ran, Runnable, Sandbox, TRUEUP, tofu, tools};
use site::Site;

const TOKEN: &str = "hunter2";
const DISCOVERY: &str = "/.well-known/terraform.json";

/// A registry, and another host that holds its files.
struct Internet {
    registry: Site,
    files: Site,
}

/// A working directory that can reach nothing but an [`Internet`].
struct User<'a> {
    internet: &'a Internet,
    sandbox: Sandbox,
}

impl Internet {
    fn start() -> Self {
        let (registry, files) = (Site::start(), Site::start());
        let services =
            r#"{"providers.v1": "/providers/", "modules.v1": "../modules/", "login.v1": {}}"#;
        registry.serve(DISCOVERY, services);
        Self { registry, files }
    }

    fn user(&self, main: &str) -> User<'_> {
        let user = User { internet: self, sandbox: Sandbox::new(main) };
        user.sandbox.write("../trusted.pem", self.registry.certificate());
        user.configure("");
        user
    }
}

impl User<'_> {
    /// Both public registries are always redirected.
    fn configure(&self, more: &str) {
        let host = &self.internet.registry.host;
        let services = format!(
            r#""providers.v1" = "https://{host}/providers/", "modules.v1" = "https://{host}/modules/""#
        );
        let redirect = |host| format!("host \"{host}\" {{\nservices = {{ {services} }}\n}}");
        let redirected =
            ["registry.opentofu.org", "registry.terraform.io"].map(redirect).join("\n");
        let credentials = format!("credentials \"{host}\" {{\ntoken = \"{TOKEN}\"\n}}");
        self.sandbox.write("../cli.tfrc", format!("{redirected}\n{credentials}\n{more}\n"));
    }

    fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = self.sandbox.command(program, line);
        command.env("TF_CLI_CONFIG_FILE", self.sandbox.path("../cli.tfrc"));
        command.env("SSL_CERT_FILE", self.sandbox.path("../trusted.pem"));
        command.env("GIT_ALLOW_PROTOCOL", "file").env("TF_CLI_ARGS", "-no-color");
        command
    }

    fn trueup(&self, line: &str) -> Ran {
        self.command(TRUEUP, line).ran()
    }

    fn tofu(&self, line: &str) -> Ran {
        self.command(tofu(), line).ran()
    }

    fn terraform(&self, line: &str) -> Ran {
        self.command(tools().join("env/bin/terraform"), line).env("CHECKPOINT_DISABLE", "1").ran()
    }

    fn remove(&self, name: &str) {
        std::fs::remove_dir_all(self.sandbox.path(name)).unwrap();
    }
}

fn zipped(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
