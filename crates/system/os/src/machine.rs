//! The machine that trueup runs on, its limits, and the user who runs it.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// This platform's name in provider registries, such as `linux_amd64` or `darwin_arm64`.
pub fn platform() -> String {
    let [os, arch] = [std::env::consts::OS, std::env::consts::ARCH].map(|name| match name {
        "macos" => "darwin",
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        same => same,
    });
    format!("{os}_{arch}")
}

/// Raises the limit on open files to Linux's default. macOS starts a program with 256, which a few
/// dozen provider processes would use up.
pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.map(|files| files.max(1024));
    _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

/// A container often has no `USER` and no name for its user, so the last resort is the numeric id.
pub fn user_name() -> String {
    let named = ["USER", "LOGNAME"].into_iter().flat_map(std::env::var).find(|it| !it.is_empty());
    named
        .or_else(|| whoami::username().ok())
        .unwrap_or_else(|| rustix::process::getuid().as_raw().to_string())
}

pub fn host_name() -> String {
    whoami::hostname().unwrap_or_default()
}
