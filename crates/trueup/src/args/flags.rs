//! The flags that several commands share.

use super::{Flag, Takes};

pub(crate) const CHDIR: Flag =
    Flag::new("chdir", Takes::Path, "Change to this directory before running the command.");
pub(crate) const NO_COLOR: Flag = Flag::switch("no-color", "Print no terminal escape sequences.");
pub(crate) const JSON: Flag = Flag::switch("json", "Print JSON.");
pub(crate) const STREAM: Flag = Flag { help: "Report each step as a line of JSON.", ..JSON };
pub(crate) const INPUT: Flag =
    Flag::opt_out("input", "Never prompt for input, and give providers no terminal.");

pub(crate) const VARIABLES: &[Flag] = &[VAR, VAR_FILE, STACK];
pub(crate) const STACK: Flag =
    Flag::new("stack", Takes::Text("NAME"), "Use this stack of a Pulumi program.");
pub(crate) const NEW_STACK: Flag =
    Flag::switch("new-stack", "Confirm that a Pulumi stack with no state is really new.");
pub(crate) const VAR: Flag =
    Flag::new("var", Takes::Text("NAME=VALUE"), "Set a variable. May be repeated.");
pub(crate) const VAR_FILE: Flag =
    Flag::new("var-file", Takes::Path, "Set variables from a file. May be repeated.");

pub(crate) const TEST_DIRECTORY: Flag =
    Flag::new("test-directory", Takes::Path, "Look for test files here, and not in tests.");
pub(crate) const NO_TESTS: Flag = Flag::switch("no-tests", "Skip the test files.");

pub(crate) const WARNINGS: &[Flag] = &[COMPACT_WARNINGS, CONSOLIDATE_WARNINGS];
pub(crate) const COMPACT_WARNINGS: Flag =
    Flag::switch("compact-warnings", "Show only the summary of each warning.");
pub(crate) const CONSOLIDATE_WARNINGS: Flag =
    Flag::opt_out("consolidate-warnings", "Show each of many similar warnings.");

pub(crate) const STATE: Flag = Flag::new("state", Takes::Path, "Use this state file.");
pub(crate) const LOCKING: &[Flag] = &[LOCK, LOCK_TIMEOUT];
pub(crate) const LOCK: Flag = Flag::opt_out("lock", "Do not lock the state.");
pub(crate) const LOCK_TIMEOUT: Flag =
    Flag::new("lock-timeout", Takes::Text("DURATION"), "Wait this long for the lock, such as 5m.");

pub(crate) const WRITING: &[Flag] = &[STATE_OUT, BACKUP];
pub(crate) const STATE_OUT: Flag =
    Flag::new("state-out", Takes::Path, "Write the state here, and leave the old one as it is.");
pub(crate) const BACKUP: Flag =
    Flag::new("backup", Takes::Path, "Copy the old state here. With -, keep no copy.");

/// The flags of every command that calls providers.
pub(crate) const RUNNING: &[Flag] = &[
    INPUT,
    PARALLELISM,
    CONCISE,
    TIMEOUT,
    CALL_TIMEOUT,
    TIMINGS,
    LOCK,
    LOCK_TIMEOUT,
    STATE,
    NEW_STACK,
];
pub(crate) const TIMINGS: Flag = Flag::switch("timings", "Say where the time went, at the end.");
pub(crate) const TIMEOUT: Flag =
    Flag::new("timeout", Takes::Text("DURATION"), "Stop after this long, as if interrupted.");
pub(crate) const CALL_TIMEOUT: Flag = Flag::new(
    "call-timeout",
    Takes::Text("DURATION"),
    "Wait this long for a provider to configure, read or plan.",
);
pub(crate) const PARALLELISM: Flag = Flag::new(
    "parallelism",
    Takes::Text("N"),
    "Work on this many instances at once. Default 10, more to refresh.",
);
pub(crate) const CONCISE: Flag = Flag::switch("concise", "Show no progress.");

pub(crate) const TARGETING: &[Flag] = &[TARGET, TARGET_FILE, EXCLUDE, EXCLUDE_FILE];
const ADDRESS: Takes = Takes::Text("ADDRESS");
pub(crate) const TARGET: Flag =
    Flag::new("target", ADDRESS, "Touch only this and what it depends on. May be repeated.");
pub(crate) const TARGET_FILE: Flag =
    Flag::new("target-file", Takes::Path, "Read addresses for -target, one a line.");
pub(crate) const EXCLUDE: Flag =
    Flag::new("exclude", ADDRESS, "Leave out this and what depends on it. May be repeated.");
pub(crate) const EXCLUDE_FILE: Flag =
    Flag::new("exclude-file", Takes::Path, "Read addresses for -exclude, one a line.");

pub(crate) const MODES: &[Flag] = &[DESTROY, REFRESH_ONLY, REPLACE, INVOKE, REPAIR, DRIFT];
pub(crate) const DESTROY: Flag = Flag::switch("destroy", "Destroy every managed object.");
pub(crate) const REFRESH_ONLY: Flag =
    Flag::switch("refresh-only", "Change no object, and only bring the state up to date.");
pub(crate) const REPLACE: Flag =
    Flag::new("replace", ADDRESS, "Replace this instance even if it could stay. May be repeated.");
pub(crate) const INVOKE: Flag =
    Flag::new("invoke", ADDRESS, "Invoke this action, and change no object.");
pub(crate) const REPAIR: Flag =
    Flag::new("repair", ADDRESS, "Overwrite this instance's drifted content. May be repeated.");
pub(crate) const DRIFT: Flag = Flag::new(
    "drift",
    Takes::Text("[ADDRESS=]MODE"),
    "What to do about drifted content: auto, repair or warn. May be repeated.",
);

pub(crate) const PLANNING: &[Flag] = &[REFRESH, RULES];
pub(crate) const REFRESH: Flag =
    Flag::opt_out("refresh", "Trust the state, and do not read objects again.");
pub(crate) const RULES: Flag =
    Flag::new("rules", Takes::Choice(&["on", "off"]), "With off, plan exactly as OpenTofu does.");

pub(crate) const AUTO_APPROVE: Flag = Flag::switch("auto-approve", "Do not ask for approval.");

/// OpenTofu's flags on `apply`, `destroy` and `refresh` that trueup lacks.
pub(crate) const UNSUPPORTED_WHILE_APPLYING: &[&str] =
    &["show-sensitive", "deprecation", "consolidate-errors"];
/// As in OpenTofu, only the `remote` backend and the `cloud` block would use this.
pub(crate) const IGNORE_REMOTE_VERSION: Flag =
    Flag::switch("ignore-remote-version", "Has no effect on the backends that trueup supports.");
