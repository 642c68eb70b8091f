use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const LONG_SLEEP: &str = r#"{"create_duration":"10m"}"#;

fn signal(process: i32, signal: libc::c_int) {
    // SAFETY: this takes two integers, and the process is one that the test started.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

/// A zombie, which has exited but has not been reaped, counts as dead.
fn is_alive(process: i32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &process.to_string()]).output();
    state.unwrap().stdout.trim_ascii().first().is_some_and(|letter| *letter != b'Z')
}

/// Starts a create that takes minutes, and interferes once the provider's log shows it under way.
async fn interrupt_create(interfere: impl AsyncFnOnce(&dyn Provider, i32)) -> Answer<ApplyReply> {
    let (time, creating) = (Installed::real("time"), Arc::new(AtomicBool::new(false)));
    let seen = creating.clone();
    let log = move |_: &ProviderSource, line: &str| {
        seen.fetch_or(line.contains("Calling provider defined Resource Create"), Ordering::SeqCst);
    };
    let plugins = time.plugins_with(|_, options| options.log = Some(Arc::new(log)));
    let provider = &*time.configured(&plugins, "{}").await;
    let interference = async {
        eventually(|| creating.load(Ordering::SeqCst)).await;
        interfere(provider, time.launches()[0]).await;
    };
    tokio::join!(create(provider, "time_sleep", LONG_SLEEP), interference).0
}

#[tokio::test]
async fn one_process_serves_each_configuration_with_a_cold_or_warm_cache() {
    let null = Installed::real("null");
    let aliased = ProviderAddress { alias: Some("other".into()), ..null.address() };
    for (earlier, warms_up) in [(0, true), (2, true), (4, false)] {
        let plugins = null.plugins();
        if warms_up {
            plugins.warm_up(&null.source);
        }
        for _phase in ["plan", "apply"] {
            reply(create(&*null.configured(&plugins, "{}").await, "null_resource", "{}").await);
        }
        assert_eq!(null.launches().len(), earlier + 1);
        reply(plugins.open(&aliased).await.unwrap().configure(&Value::empty_object()).await);
        drop(plugins);
        assert_eq!(null.launches().len(), earlier + 2);
        assert!(!null.launches().into_iter().any(is_alive));
    }
}

#[tokio::test]
async fn other_settings_replace_the_process() {
    let tls = Installed::real("tls");
    let plugins = tls.plugins();
    tls.configured(&plugins, "{}").await;
    tls.configured(&plugins, r#"{"proxy":[{"from_env":false}]}"#).await;
    let [old, new] = tls.launches()[..] else { panic!("{:?}", tls.launches()) };
    eventually(|| !is_alive(old)).await;
    assert!(is_alive(new));
}

#[tokio::test]
async fn a_binary_that_is_no_plugin_is_named_and_ended() {
    for (script, expected) in [
        ("echo 'usage: tool FILE'; exec sleep 60", "printed \"usage: tool FILE\""),
        ("echo 'libfoo is missing' >&2; exit 3", "libfoo is missing"),
        ("exit 0", "ended as it started"),
        ("echo '1|4|unix|x|grpc|'; exec sleep 60", "speaks plugin protocol 4"),
        ("echo '1|5|unix|x|netrpc|'; exec sleep 60", "does not speak gRPC"),
        ("echo \"1|5|unix|$0.absent|grpc|\"; exec sleep 60", "accepted no connection"),
        ("exec yes", "printed \"y\""),
    ] {
        let odd = Installed::script("odd", script);
        let error = odd.plugins().catalog(&odd.source).await.err().unwrap();
        assert_eq!(error.summary, "Provider failed to start");
        assert!(
            error.detail.contains("hashicorp/odd") && error.detail.contains(expected),
            "{error}"
        );
        assert!(!is_alive(odd.launches()[0]));
    }
}

#[tokio::test]
async fn a_missing_file_or_provider_points_to_init() {
    let null = Installed::real("null");
    fs::remove_file(null.path("binary")).unwrap();
    for (name, expected) in [("null", "could not be run"), ("other", "is not installed")] {
        let error = null.plugins().catalog(&ProviderSource::implied(name)).await.err().unwrap();
        assert!(error.detail.contains(expected) && error.hint.as_ref().unwrap().contains("init"));
    }
}

#[tokio::test]
async fn a_hang_at_the_start_ends_at_the_deadline_or_at_shutdown() {
    let hanging = Installed::script("odd", "exec sleep 60");
    let plugins = hanging.plugins();
    plugins.warm_up(&hanging.source);
    eventually(|| hanging.launches().len() == 1).await;
    drop(plugins);
    let hasty = hanging.plugins_with(|_, it| it.start_timeout = Duration::from_millis(200));
    let error = hasty.catalog(&hanging.source).await.err().unwrap();
    assert!(error.detail.contains("did not start within 200ms"), "{error}");
    assert!(!hanging.launches().into_iter().any(is_alive));
}

#[tokio::test]
async fn a_crash_fails_the_call_in_flight_and_quotes_no_log() {
    for (cause, expected) in [(libc::SIGKILL, "SIGKILL"), (libc::SIGQUIT, "SIGQUIT: quit")] {
        let error = first_error(interrupt_create(async |_, process| signal(process, cause)).await);
        assert_eq!(error.summary, "Provider crashed");
        assert!(error.detail.contains("hashicorp/time") && error.detail.contains(expected));
        assert!(!error.detail.contains("@level"), "{error}");
    }
}

#[tokio::test]
async fn stop_ends_a_call_that_ctrl_c_leaves_alone() {
    let answer = interrupt_create(async |provider, process| {
        signal(process, libc::SIGINT);
        provider.stop().await;
    });
    let error = &answer.await.diagnostics[0].diagnostic;
    assert!(error.detail.contains("context canceled"), "{error}");
}

#[tokio::test]
async fn a_frozen_provider_holds_up_neither_stop_nor_shutdown() {
    let null = Installed::real("null");
    let plugins = null.plugins();
    let provider = null.configured(&plugins, "{}").await;
    signal(null.launches()[0], libc::SIGSTOP);
    provider.stop().await;
    plugins.shutdown();
    assert!(!is_alive(null.launches()[0]));
    let late = provider.validate_settings(&Value::empty_object()).await;
    assert_eq!(first_error(late).summary, "Provider stopped");
}

/// Runs itself in a second process, which starts a provider and is then killed.
#[tokio::test]
async fn a_provider_dies_with_a_killed_parent() {
    const FOLDER: &str = "TRUEUP_TEST_DOOMED_IN";
    if std::env::var_os(FOLDER).is_some() {
        let null = Installed::real("null");
        let plugins = null.plugins();
        null.configured(&plugins, "{}").await;
        eprintln!("{}", null.launches()[0]);
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["a_provider_dies_with_a_killed_parent", "--nocapture"])
        .envs([(FOLDER, folder.path()), ("TMPDIR", folder.path())])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(parent.stderr.take().unwrap()).lines().next();
    let provider = line.unwrap().unwrap().parse().unwrap();
    assert!(is_alive(provider));
    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually(|| !is_alive(provider)).await;
    // The test's own folder is all that is left: the socket's went when the connection was made.
    assert!(only_entry(folder.path()).join("binary").exists());
}
