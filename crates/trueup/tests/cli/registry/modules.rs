use std::fs;

use serde_json::{Value, json};

use super::site::answer;
use super::{Internet, TOKEN, User, zipped};
use crate::sandbox::{APPLY, LOCK_FILE, Runnable, Sandbox};

const MANIFEST: &str = ".terraform/modules/modules.json";

fn saying(word: &str) -> String {
    format!("output \"word\" {{ value = {word:?} }}\n")
}

/// A module block for each source. A source may be followed by a space and a version.
fn calls<S: AsRef<str>>(sources: &[S]) -> String {
    let call = |(index, source): (usize, &S)| {
        let source = source.as_ref().replacen(' ', "\"\nversion = \"", 1);
        format!(
            "module \"m{index}\" {{\nsource = \"{source}\"\n}}\n\
             output \"m{index}\" {{ value = module.m{index} }}\n"
        )
    };
    sources.iter().enumerate().map(call).collect()
}

/// A repository at `net.git`, with the tag `v1`, the branch `next` and a later commit.
fn repository() -> (Sandbox, String) {
    let sandbox = Sandbox::empty();
    let git = |line: &str| {
        let line = format!("-C ../net.git -c user.name=n -c user.email=e {line}");
        sandbox.command("git", &line).ran().exits(0);
    };
    for (word, lines) in
        [("one", ["init", "tag v1"]), ("two", ["status", "branch next"]), ("three", ["status"; 2])]
    {
        sandbox.write("../net.git/main.tf", saying(word));
        sandbox.write("../net.git/sub/main.tf", calls(&["../"]));
        [lines[0], "add .", "commit -m m", lines[1]].into_iter().for_each(git);
    }
    let url = format!("file://{}", sandbox.dir.parent().unwrap().display());
    (sandbox, url)
}

impl Internet {
    fn publish_module(&self, versions: &[&str]) {
        let listed: Vec<_> = versions.iter().map(|it| json!({ "version": it })).collect();
        self.registry.serve(
            "/modules/acme/net/aws/versions",
            json!({ "modules": [{ "versions": listed }] }).to_string(),
        );
        for version in versions.iter().map(|it| it.trim_start_matches('v')) {
            let zip =
                zipped(&[("top/main.tf", &saying(version)), ("top/sub/main.tf", &calls(&["../"]))]);
            self.registry.serve(&format!("/{version}.zip"), zip);
            let location = json!({ "location": format!("/{version}.zip//top") }).to_string();
            self.registry.serve(&format!("/modules/acme/net/aws/{version}/download"), location);
        }
    }
}

fn records(user: &User) -> Vec<Value> {
    let manifest: Value = serde_json::from_str(&user.sandbox.read(MANIFEST)).unwrap();
    let mut records = manifest["Modules"].as_array().unwrap().clone();
    records.sort_by_key(|it| it["Key"].to_string());
    records
}

/// Installs with each engine in turn, and continues with the other. Returns the outputs.
#[track_caller]
fn agree(ours: &User, theirs: &User, line: &str) -> String {
    theirs.tofu(line).exits(0);
    ours.trueup(line).exits(0);
    assert_eq!(records(ours), records(theirs));
    theirs.trueup("get").exits(0).omits("Downloading");
    ours.tofu(APPLY).exits(0);
    theirs.trueup(APPLY).exits(0);
    let outputs = ours.trueup("output").out;
    assert_eq!(outputs, theirs.trueup("output").out);
    outputs
        .split('"')
        .filter(|it| !it.contains(['\n', ' ']) && !["word", "m0"].contains(it))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_relative_location_belongs_to_the_endpoint_and_not_to_its_redirect() {
    let internet = Internet::start();
    internet.publish_module(&["1.0.0"]);
    let moved = answer(302, &format!("Location: {}", internet.files.url("/moved")), b"");
    internet.registry.answer_with("/modules/acme/net/aws/1.0.0/download", moved);
    internet.files.serve("/moved", r#"{"location": "/1.0.0.zip//top"}"#);
    let [ours, theirs] = [(); 2].map(|()| internet.user(&calls(&["acme/net/aws"])));
    assert_eq!(agree(&ours, &theirs, "init"), "1.0.0");
}

#[test]
fn in_terraforms_folder_modules_are_recorded_as_terraform_records_them() {
    let internet = Internet::start();
    internet.publish_module(&["1.0.0"]);
    // Terraform takes the location only from a header.
    let header = answer(204, "X-Terraform-Get: /1.0.0.zip//top", b"");
    internet.registry.answer_with("/modules/acme/net/aws/1.0.0/download", header);
    let (_repository, git) = repository();
    let sources = [
        "acme/net/aws",
        "acme/net/aws//sub 1.0.0",
        "registry.opentofu.org/acme/net/aws",
        "registry.terraform.io/acme/net/aws",
        &format!("git::{git}/net.git//sub?ref=v1"),
        &internet.registry.url("/1.0.0.zip//top"),
    ];
    let [ours, theirs] = [&sources[..1], &sources].map(|it| internet.user(&calls(it)));
    ours.terraform("init").exits(0);
    theirs.terraform("init").exits(0);
    ours.sandbox.write("main.tf", calls(&sources));
    for line in ["init", "init -upgrade", "get -update"] {
        ours.trueup(line).exits(0);
        assert_eq!(records(&ours), records(&theirs), "{line}");
    }
    ours.terraform("plan").exits(0);

    // In a fresh checkout, only the lock file shows that the team uses Terraform.
    for (engine, plan) in [("terraform", User::terraform as fn(_, _) -> _), ("tofu", User::tofu)] {
        let header = format!("# This file is maintained automatically by \"{engine} init\".\n");
        ours.sandbox.write(LOCK_FILE, header);
        ours.remove(".terraform");
        ours.trueup("init").exits(0);
        plan(&ours, "plan").exits(0);
    }
}

#[test]
fn registry_modules_are_laid_out_as_by_opentofu() {
    let internet = Internet::start();
    internet.publish_module(&["1.0.0", "v1.1.0", "2.0.0", "3.0.0-rc1"]);
    let header = answer(204, "X-Terraform-Get: ../../../../../1.0.0.zip//top", b"");
    internet.registry.answer_with("/modules/acme/net/aws/1.0.0/download", header);
    let private = format!("{}/acme/net/aws", internet.registry.host);
    let main = calls(&[
        "acme/net/aws",
        "acme/net/aws//sub ~> 1.0",
        "acme/net/aws 3.0.0-rc1",
        &format!("{private} 1.0.0"),
        "./local",
    ]);
    let [ours, theirs] = [&main; 2].map(|main| internet.user(main));
    for user in [&ours, &theirs] {
        user.sandbox.write("local/main.tf", calls(&["acme/net/aws//sub"]));
    }
    ours.trueup("plan").fails(&["Module not installed", "trueup init"]);
    ours.trueup("init -get=false").fails(&["Module not installed"]);
    assert_eq!(agree(&ours, &theirs, "init"), "2.0.0 1.1.0 3.0.0-rc1 1.0.0 2.0.0");

    internet.publish_module(&["1.0.0", "1.2.0", "2.0.0", "3.0.0-rc1"]);
    ours.trueup("init").exits(0).omits("Downloading");
    assert_eq!(agree(&ours, &theirs, "get -update"), "2.0.0 1.2.0 3.0.0-rc1 1.0.0 2.0.0");
    ours.remove(".terraform/modules/m3");
    internet.registry.requests();
    ours.trueup("get").exits(0).says(&["1.0.0 for m3...", "- m3 in .terraform/modules/m3/top"]);
    for (path, sent) in internet.registry.requests() {
        assert_eq!(sent, (!path.ends_with(".zip")).then(|| format!("Bearer {TOKEN}")), "{path}");
    }
}

#[test]
fn git_and_archives_are_laid_out_as_by_opentofu() {
    let (internet, (repository, url)) = (Internet::start(), repository());
    let git = |line| repository.command("git", line).ran().exits(0).out;
    let commit = git("-C ../net.git rev-parse v1");
    git("-C ../net.git archive --prefix=p/ -o ../net.tar.gz next");
    let (files, tar) = (&internet.files, fs::read(repository.path("../net.tar.gz")).unwrap());
    files.serve("/net.tar.gz", tar);
    files.serve("/plain", zipped(&[("main.tf", &saying("plain"))]));
    files.serve(
        "/page",
        format!(
            "<html><head><meta name=\"terraform-get\" content=\"{}\">",
            files.url("/net.tar.gz//p")
        ),
    );
    let location = format!("X-Terraform-Get: {}", files.url("/plain?archive=zip"));
    files.answer_with("/header", answer(200, &location, b""));
    let main = calls(&[
        format!("git::{url}/net.git"),
        format!("git::{url}/net.git//sub?ref={}", commit.trim()),
        format!("git::{url}/net.git?depth=1&ref=next"),
        "github.com/acme/net//sub?ref=v1".into(),
        "git@github.com:acme/net.git?ref=next&depth=1".into(),
        "git@github.com:acme/net.git?ref=tags/v1".into(),
        files.url("/net.tar.gz//p/sub"),
        files.url("/plain?archive=zip&x=y"),
        files.url("/page"),
        files.url("/header"),
    ]);
    let [ours, theirs] = [&main; 2].map(|main| internet.user(main));
    for user in [&ours, &theirs] {
        let rewritten =
            "insteadOf = https://github.com/acme\ninsteadOf = ssh://git@github.com/acme";
        user.sandbox.write("../.gitconfig", format!("[url {url:?}]\n{rewritten}\n"));
        user.sandbox.write("../.netrc", format!("machine {} login a password b\n", files.host));
    }
    assert_eq!(agree(&ours, &theirs, "get"), "three one two one two one two plain two plain");
    let requests = files.requests();
    assert!(
        requests
            .iter()
            .all(|it| !it.0.contains("archive") && it.1.as_deref() == Some("Basic YTpi")),
        "{requests:?}"
    );
}

#[test]
fn a_login_in_an_address_follows_a_redirect_only_on_its_own_host() {
    let internet = Internet::start();
    let Internet { registry, files } = &internet;
    let to = |url: String| answer(302, &format!("Location: {url}"), b"");
    registry.answer_with("/a.zip", to(registry.url("/b.zip")));
    registry.answer_with("/b.zip", to(files.url("/c.zip")));
    files.serve("/c.zip", zipped(&[("main.tf", &saying("one"))]));
    let user = internet.user(&calls(&[format!("https://me:hush@{}/a.zip", registry.host)]));
    user.trueup("init").exits(0).omits("hush");
    let login = Some("Basic bWU6aHVzaA==".to_owned());
    assert_eq!(registry.requests(), [("/a.zip".into(), login.clone()), ("/b.zip".into(), login)]);
    assert_eq!(files.requests(), [("/c.zip".into(), None)]);
}

#[test]
fn a_bad_source_is_refused_and_keeps_what_was_installed() {
    let (internet, (_repository, url)) = (Internet::start(), repository());
    internet.publish_module(&["1.0.0"]);
    let files = &internet.files;
    files.serve("/slip.zip", zipped(&[("../../../../escaped", "")]));
    files.serve("/broken.tgz", "not an archive");
    files.serve("/local", "<meta name='terraform-get' content='file:///etc'>");
    files.serve("/circle", "<meta name='terraform-get' content='./circle'>");
    let user = internet.user(&calls(&["acme/net/aws"]));
    user.trueup("get").exits(0);
    let installed = records(&user);
    for (source, words) in [
        ("acme/net/aws > 1.0".into(), "The newest version is 1.0.0"),
        ("acme/other/aws".into(), "Module not found"),
        ("acme/net/aws//absent".into(), "is not in the package"),
        ("acme/net/aws//../..".into(), "leads out of the package"),
        (files.url("/slip.zip"), "outside the package"),
        (files.url("/broken.tgz"), "cannot be unpacked"),
        (files.url("/local"), "a path on this machine"),
        (files.url("/circle"), "without end"),
        (files.url("/slip.zip?checksum=md5:0"), "does not support checksum"),
        (format!("https://u:{TOKEN}@{}/gone.zip?key={TOKEN}", files.host), "404"),
        (format!("git::https://u:{TOKEN}@{}/net.git", files.host), "git clone failed"),
        (format!("hg::{}", files.url("/net")), "does not support \"hg\""),
        (format!("gcs::{}", files.url("/b/k.zip")), "is not of the form"),
        (format!("git::{url}/net.git?ref=absent"), "git checkout failed"),
        (format!("git::{url}/net.git?ref=--orphan=x"), "ref argument"),
        (format!("git::--upload-pack=x{url}"), "not the address of a git"),
        (format!("git::ssh://-oProxyCommand=x@{}/net.git", files.host), "not the address of a git"),
        (format!("git::ext::x{url}"), "not the address of a git"),
    ] {
        user.sandbox.write("main.tf", calls(&[source]));
        user.trueup("get").fails(&[words, "main.tf"]).omits(TOKEN);
        assert_eq!(records(&user), installed);
    }
    assert_eq!(fs::read_dir(user.sandbox.path(".terraform/modules")).unwrap().count(), 2);
    assert!(!user.sandbox.path("escaped").exists());
    assert_eq!(user.sandbox.read(".terraform/modules/m0/top/main.tf"), saying("1.0.0"));

    user.sandbox.write("main.tf", calls(&[internet.registry.url("/1.0.0.zip//*/s*b")]));
    user.trueup("get").exits(0).says(&["m0/top/sub"]);

    files.serve("/up.zip", zipped(&[("main.tf", &calls(&["../other"]))]));
    user.sandbox.write("main.tf", calls(&[files.url("/up.zip")]));
    user.trueup("get").fails(&["Local module path escapes module package"]);
    user.tofu("get -update").fails(&["Local module path escapes module package"]);
}
