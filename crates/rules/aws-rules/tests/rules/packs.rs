//! Tests a project's own settings and packs.

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_matcher::{RuleFiles, Rulebook};
use trueup_testkit::World;

const PACK: &str = r#"
[[order]]
id = "acme.member-first"
reason = "A job needs its team's members."
first = ["acme_member.team"]
then = ["acme_job.owner.team if kind ~ ^\\w+ly$"]
settle = 3
"#;
const STACK: &str = "acme_member.m team=a\nacme_job.j owner.team=a kind=daily
    aws_iam_role_policy.p role=r policy=text\naws_lambda_function.f role=r";

fn load(settings: &str, pack: &str, sources: &Sources) -> Result<Rulebook, Diagnostics> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("trueup.toml"), settings).unwrap();
    std::fs::write(dir.path().join("my pack.toml"), pack).unwrap();
    trueup_builtin_rules::load(&RuleFiles::read(dir.path())?, sources)
}

/// The simulated times at which the job and the function start.
fn starts(settings: &str, pack: &str) -> [u64; 2] {
    let rules = load(settings, pack, &Sources::default()).unwrap_or_else(|it| panic!("{it:?}"));
    let calls = World::new(Some(&rules)).apply(STACK).calls;
    ["acme_job.j", "aws_lambda_function.f"]
        .map(|name| calls.iter().find(|it| it.address == name).unwrap().start)
}

const USE_PACK: &str = "packs = ['my pack.toml']\n";

#[test]
fn settings_add_packs_switch_rules_off_and_set_waits() {
    assert_eq!(starts("", PACK), [0, 11]);
    assert_eq!(starts(USE_PACK, PACK), [4, 11]);
    assert_eq!(starts("off = ['aws.function-grants']", PACK), [0, 0]);
    assert_eq!(starts(&format!("{USE_PACK}[waits]\ndefault = 2"), PACK), [4, 3]);
    assert_eq!(starts(&format!("{USE_PACK}waits.'acme.member-first' = 0"), PACK), [1, 11]);
}

#[test]
fn a_pack_can_add_to_a_built_in_group() {
    assert_eq!(
        starts(
            USE_PACK,
            "groups.identity-grants = ['acme_member.team']\ngroups.role-users = ['acme_job.owner.team']"
        ),
        [11, 11]
    );
}

#[test]
fn files_saved_on_windows_work() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(starts(&windows(USE_PACK), &windows(PACK)), [4, 11]);
}

#[test]
fn a_mistake_is_reported_with_its_file_and_line() {
    let pack = |old: &str, new: &str| (USE_PACK.to_owned(), PACK.replace(old, new));
    let settings = |text: &str| (text.to_owned(), String::new());
    let mistakes = [
        (settings("\npacks = ["), "trueup.toml:2", "Unclosed array"),
        (settings("pack = []"), "trueup.toml:1", "Unknown field `pack`"),
        (settings("format = 2"), "trueup.toml:1", "has format 2"),
        (settings("packs = ['gone.toml']"), "trueup.toml:1", "There is no file gone.toml"),
        (
            settings("off = ['aws.function-grant']"),
            "trueup.toml:1",
            "Did you mean \"aws.function-grants\"",
        ),
        (settings("[waits]\ndefault = -1"), "trueup.toml:2", "between 0 and 3600"),
        (settings("[waits]\n'aws.same-object' = 1"), "trueup.toml:2", "orders nothing"),
        (pack("acme.member-first", "aws.routes"), "my pack.toml:3", "Another rule has the id"),
        (pack("reason", "#"), "my pack.toml:2", "Missing field `reason`"),
        (pack("\"acme_member.team\"", ""), "my pack.toml:5", "This list is empty"),
        (
            pack("member.team", "member.team > role-of-polcy"),
            "my pack.toml:5",
            "Did you mean \"role-of-policy\"",
        ),
        (
            pack("member.team", "member.team > role-of-policy"),
            "my pack.toml:5",
            "leads to a role, not a text",
        ),
        (pack("member.team", "member..team"), "my pack.toml:5", "is not an attribute path"),
        (pack("member.team", "member = {team"), "my pack.toml:5", "lacks a `}`"),
        (pack("acme_member.team", "@nothing"), "my pack.toml:5", "No group is named"),
        (pack("+ly", "+(ly"), "my pack.toml:6", "is not a valid regular expression"),
        (
            pack("settle = 3", "settle = 'long'"),
            "my pack.toml:7",
            "must be true, false or a number",
        ),
    ];
    for ((settings, pack), place, words) in mistakes {
        let sources = Sources::default();
        let problems = load(&settings, &pack, &sources).err().unwrap_or_else(|| panic!("{words}"));
        let told = format!(
            "{} {} {:?}",
            sources.describe(problems[0].span.unwrap()),
            problems[0],
            problems[0].hint
        );
        assert!(told.starts_with(place) && told.replace("\\\"", "\"").contains(words), "{told}");
    }
}

#[test]
fn a_group_that_holds_itself_is_refused() {
    let pack = format!("groups.a = ['@a', '@a']\n{}", PACK.replace("acme_member.team", "@a"));
    let problems = load(USE_PACK, &pack, &Sources::default()).err().unwrap();
    assert!(problems[0].detail.contains("holds itself"));
}
