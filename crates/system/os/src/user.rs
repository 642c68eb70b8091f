//! Who runs trueup, and on which machine.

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
