//! Runs the real OpenTofu in a project.

use std::process::{Command, Stdio};

use super::*;

impl Project {
    pub(super) fn tofu_command(&self, arguments: &str) -> Command {
        let tools = std::env::var_os("TRUEUP_TOOLS");
        let tools = PathBuf::from(tools.expect("TRUEUP_TOOLS is unset: run scripts/test"));
        let mut command = Command::new(tools.join("env/bin/tofu"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.env("TF_CLI_CONFIG_FILE", tools.join("mirror.tfrc"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Returns OpenTofu's standard output, or its error output if it fails.
    pub(super) fn tofu(&self, arguments: &str) -> Result<String, String> {
        let output = self.tofu_command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}
