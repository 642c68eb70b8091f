use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::signing::Key;
use super::site::{Site, answer};
use super::{DISCOVERY, Internet, TOKEN, User, zipped};
use crate::sandbox::{APPLY, LOCK_FILE, Runnable, TRUEUP, tofu, tools};

const PLATFORMS: [&str; 3] = ["darwin_arm64", "linux_amd64", "linux_arm64"];
const NULL: &str = "resource \"null_resource\" \"a\" {}\n";
const VERSIONS: &str = "/providers/hashicorp/null/versions";
const TWO_PLATFORMS: &str = "-platform=darwin_arm64 -platform=linux_amd64";

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|it| if it.is_dir() { files_in(&it) } else { vec![it] }).collect();
    files.sort();
    files
}

fn zip_name(version: &str, platform: &str) -> String {
    format!("terraform-provider-null_{version}_{platform}.zip")
}

/// A small package that runs the real provider.
fn package(note: &str) -> Vec<u8> {
    let files = files_in(&tools().join("env/plugins/registry.opentofu.org/hashicorp/null"));
    let real = files.iter().find(|it| it.to_str().unwrap().contains("/terraform-provider-null"));
    let script = format!("#!/bin/sh\nexec '{}'\n", real.unwrap().display());
    zipped(&[("terraform-provider-null", &script), ("docs/note", note)])
}

impl Internet {
    fn with_provider() -> Self {
        let internet = Self::start();
        let versions = ["1.0.0", "1.1.0", "2.0.0-beta"];
        let listed = versions.map(|it| json!({ "version": it, "protocols": ["5.0"] }));
        internet
            .registry
            .serve(VERSIONS, json!({ "versions": listed, "warnings": null }).to_string());
        versions.iter().for_each(|version| internet.publish(version, |_| {}));
        internet
    }

    /// `alter` may change the registry's description of each package.
    fn publish(&self, version: &str, alter: impl Fn(&mut Value)) {
        let (key, mut list) = (Key::new(1), String::new());
        for platform in PLATFORMS {
            let name = zip_name(version, platform);
            let (zip, (os, arch)) = (package(&name), platform.split_once('_').unwrap());
            let checksum = hex::encode(Sha256::digest(&zip));
            list += &format!("{checksum}  {name}\n");
            self.files.serve(&format!("/{name}"), zip);
            let mut release = json!({
                "protocols": ["5.0"], "os": os, "arch": arch, "filename": name, "shasum": checksum,
                "download_url": self.files.url(&format!("/{name}?signed={TOKEN}")),
                "shasums_url": self.files.url(&format!("/{version}.sums")),
                "shasums_signature_url": format!("../../../../../../../{version}.sig"),
                "signing_keys": { "gpg_public_keys": [{ "ascii_armor": key.armored() }] },
            });
            alter(&mut release);
            let path = format!("/providers/hashicorp/null/{version}/download/{os}/{arch}");
            self.registry.serve(&path, release.to_string());
        }
        list += &format!("{}  manifest.json\n", hex::encode(Sha256::digest(version)));
        self.registry.serve(&format!("/{version}.sig"), key.sign(&list));
        self.files.serve(&format!("/{version}.sums"), list);
    }

    fn requiring(&self, version: &str) -> String {
        let entry =
            format!("source = \"{}/hashicorp/null\", version = \"{version}\"", self.registry.host);
        format!("{NULL}terraform {{\nrequired_providers {{\nnull = {{ {entry} }}\n}}\n}}\n")
    }

    fn each_zip(&self, act: impl Fn(&str)) {
        PLATFORMS.iter().for_each(|platform| act(&format!("/{}", zip_name("1.1.0", platform))));
    }
}

/// Returns the lock file, which must be the same for trueup and OpenTofu.
#[track_caller]
fn agree(ours: &User, theirs: &User, line: &str) -> String {
    theirs.tofu(line).exits(0);
    ours.trueup(line).exits(0);
    assert_eq!(ours.sandbox.read(LOCK_FILE), theirs.sandbox.read(LOCK_FILE), "{line}");
    ours.sandbox.read(LOCK_FILE)
}

#[test]
fn init_locks_as_opentofu_does_and_each_accepts_the_others_folder() {
    let internet = Internet::with_provider();
    let [ours, theirs] = [(); 2].map(|()| internet.user(&internet.requiring("~> 1.0.0")));
    assert_eq!(agree(&ours, &theirs, "init").matches("zh:").count(), 4);
    for user in [&ours, &theirs] {
        user.sandbox.write("main.tf", internet.requiring(">= 1.0"));
    }
    assert!(agree(&ours, &theirs, "init").contains("\"1.0.0\""));
    assert!(agree(&ours, &theirs, "init -upgrade").contains("\"1.1.0\""));
    ours.tofu(APPLY).exits(0);
    theirs.trueup(APPLY).exits(0);

    internet.registry.requests();
    theirs.trueup("init").exits(0).says(&["previously-installed"]);
    assert_eq!(internet.registry.requests(), []);
    theirs.remove(".terraform");
    theirs.trueup("init -lockfile=readonly").exits(0).says(&["v1.1.0 (signed, key ID"]);
}

#[test]
fn the_terms_of_terraforms_registry_are_named_once_with_a_way_out_that_works() {
    const TERMS: &str = "Terraform's registry is meant for Terraform";
    let internet = Internet::with_provider();
    let user = internet.user(NULL);
    user.terraform("init").exits(0);
    user.terraform(APPLY).exits(0);
    user.remove(".terraform");
    let first = user.trueup("init").exits(0).says(&["hashicorp/null", "registry.opentofu.org"]);
    assert_eq!(format!("{}{}", first.out, first.err).matches(TERMS).count(), 1);
    user.trueup("init").exits(0).omits(TERMS);
    user.terraform("plan -detailed-exitcode").exits(0);

    let moved = user.sandbox.read(LOCK_FILE).replace("terraform.io", "opentofu.org");
    user.sandbox.write(LOCK_FILE, format!("{}}}\n", moved.split_once("  hashes").unwrap().0));
    user.trueup("init").exits(0).says(&["Installed hashicorp/null v1.1.0"]).omits(TERMS);
    assert!(!user.sandbox.read(LOCK_FILE).contains("terraform"));
    user.trueup("plan -detailed-exitcode").exits(0);
    user.tofu("plan -detailed-exitcode").exits(0);
}

#[test]
fn only_the_default_registry_may_lack_a_key() {
    let internet = Internet::with_provider();
    internet.publish("1.1.0", |it| it["signing_keys"]["gpg_public_keys"] = json!([]));
    let [ours, theirs] = [NULL; 2].map(|main| internet.user(main));
    let mut strict = ours.command(TRUEUP, "init");
    strict.env("OPENTOFU_ENFORCE_GPG_VALIDATION", "true").ran().fails(&["no signature or key"]);
    agree(&ours, &theirs, "init");
    internet.user(&internet.requiring("1.1.0")).trueup("init").fails(&["no signature or key"]);
}

#[test]
fn a_download_that_is_not_authentic_leaves_nothing() {
    let internet = Internet::with_provider();
    let user = internet.user(NULL);
    let refused = |words| {
        user.command(TRUEUP, "init")
            .env("TF_PLUGIN_CACHE_DIR", "../cache")
            .ran()
            .fails(&[words])
            .omits(TOKEN);
        assert!(
            ["../cache", ".terraform/providers"].iter().all(|it| !user.sandbox.path(it).exists())
        );
    };
    let forged = package("forged");
    for (field, value, words) in [
        (
            "signing_keys",
            json!({ "gpg_public_keys": [{ "ascii_armor": Key::new(2).armored() }] }),
            "not signed by",
        ),
        ("shasum", json!(hex::encode(Sha256::digest(&forged))), "signed list lacks"),
        ("filename", json!("manifest.json"), "signed list lacks"),
        ("download_url", json!(internet.files.url(&format!("/gone?{TOKEN}"))), "404"),
        ("download_url", json!("file:///etc/passwd"), "not a valid http"),
        ("protocols", json!(["4.0"]), "protocol 4.0"),
        ("os", json!("plan9"), "plan9"),
        ("os", json!(null), "not the JSON"),
    ] {
        internet.publish("1.1.0", |it| it[field] = value.clone());
        refused(words);
    }
    internet.publish("1.1.0", |_| {});
    internet.each_zip(|path| internet.files.serve(path, &forged));
    refused("incorrect checksum");
    internet.files.serve("/1.1.0.sums", "altered");
    refused("not signed by");
    assert!(!user.sandbox.path(LOCK_FILE).exists());

    internet.publish("1.1.0", |_| {});
    let entry = "version = \"1.1.0\"\nhashes = [\"h1:other\"]";
    user.sandbox.write(
        LOCK_FILE,
        format!("provider \"registry.opentofu.org/hashicorp/null\" {{\n{entry}\n}}"),
    );
    refused("checksums in the lock file");
}

#[test]
fn a_certificate_must_be_trusted_and_name_its_host() {
    let internet = Internet::with_provider();
    let user = internet.user(&internet.requiring("1.1.0"));
    let by_name = internet.registry.url("/").replace("127.0.0.1", "localhost");
    user.trueup(&format!("providers lock -net-mirror={by_name}"))
        .fails(&["certificate not valid for name"]);
    let another = "req -x509 -newkey ed25519 -nodes -subj /CN=test -out ../trusted.pem -keyout key";
    user.command("openssl", another).ran().exits(0);
    user.trueup("init").fails(&["UnknownIssuer"]).omits("Retrying");
    assert_eq!(internet.registry.requests(), []);
}

#[test]
fn a_token_goes_only_to_its_own_host() {
    let internet = Internet::with_provider();
    let Internet { registry, files } = &internet;
    let move_away = |path: &str, body: &str| {
        registry.answer_with(path, answer(302, &format!("Location: {}", files.url(path)), b""));
        files.serve(path, body);
    };
    let kept_home = |token: &str| {
        let (own, other) = (registry.requests(), files.requests());
        assert!(!other.is_empty() && other.iter().all(|it| it.1.is_none()), "{other:?}");
        for (path, sent) in own {
            assert_eq!(
                sent,
                (!path.ends_with(".sig")).then(|| format!("Bearer {token}")),
                "{path}"
            );
        }
    };
    move_away(VERSIONS, r#"{"versions": [{"version": "1.1.0"}], "warnings": ["It is old."]}"#);
    let user = internet.user(&internet.requiring("1.1.0"));
    user.trueup("init").exits(0).says(&["It is old."]);
    kept_home(TOKEN);
    internet
        .user(NULL)
        .command(TRUEUP, "init")
        .env("TF_TOKEN_registry_opentofu_org", "other")
        .ran()
        .exits(0);
    kept_home("other");

    move_away(DISCOVERY, r#"{"providers.v1": "/providers/"}"#);
    user.trueup("init -upgrade").exits(0);
    kept_home(TOKEN);
    registry.answer_with(DISCOVERY, answer(401, "", b""));
    user.trueup("init -upgrade").fails(&["401", "TF_TOKEN_"]).omits(TOKEN);
}

#[test]
fn passing_faults_are_retried_and_lasting_ones_named() {
    let internet = Internet::with_provider();
    internet.registry.stumble(VERSIONS, |_| answer(429, "Retry-After: 0", b""));
    internet.each_zip(|path| internet.files.stumble(path, |whole| whole[..whole.len() - 9].into()));
    let user = internet.user(NULL);
    assert_eq!(user.trueup("init").exits(0).omits(TOKEN).out.matches("Retrying").count(), 2);
    user.trueup("providers lock -platform=plan9_386").fails(&["no package for plan9_386"]);
    user.trueup("providers lock -platform=../x").fails(&["Invalid target platform"]);
    user.trueup("providers lock acme/other").fails(&["requires no provider"]);
    internet.user(&internet.requiring("> 3")).trueup("init").fails(&["1.0.0, 1.1.0"]);
    for (reply, words) in [
        (answer(503, "Retry-After: 0", b""), "503"),
        (answer(202, "", b"{}"), "answered 202"),
        (answer(206, "", b"{}"), "answered 206"),
        (answer(404, "", b""), "No package of hashicorp/null"),
        (answer(307, "Location: versions", b""), "redirects too many times"),
    ] {
        internet.registry.answer_with(VERSIONS, reply);
        user.trueup("init -upgrade").fails(&[words]);
    }
}

#[test]
fn the_cli_configuration_sets_retries_as_for_opentofu() {
    let internet = Internet::with_provider();
    let busy = answer(503, "Retry-After: Wed, 21 Oct 2015 07:28:00 GMT", b"");
    internet.each_zip(|path| internet.files.answer_with(path, busy.clone()));
    let user = internet.user(NULL);
    user.configure(
        "registry_protocols {\nretry_count = 4\n}\n\
         provider_installation {\ndirect {\ndownload_retry_count = 3\n}\n}",
    );
    // The block overrides the environment for downloads, and the reverse holds for documents.
    let tries = |site: &Site, ending: &str, variable: &str, value: &str| {
        [tofu(), TRUEUP.into()].map(|engine| {
            site.requests();
            user.command(engine, "init").env(variable, value).ran().exits(1);
            site.requests().iter().filter(|it| it.0.contains(ending)).count()
        })
    };
    assert_eq!(tries(&internet.files, ".zip", "TF_PROVIDER_DOWNLOAD_RETRY", "1"), [4, 4]);
    internet.registry.answer_with(VERSIONS, busy);
    for (value, count) in [("", 5), ("3", 4)] {
        let made = tries(&internet.registry, VERSIONS, "TF_REGISTRY_DISCOVERY_RETRY", value);
        assert_eq!(made, [count; 2]);
    }
}

#[test]
fn a_document_may_come_packed_or_from_an_address_beyond_ascii() {
    let internet = Internet::with_provider();
    let user = internet.user(NULL);
    user.sandbox.write("list", r#"{"versions": [{"version": "1.0.0"}]}"#);
    user.command("gzip", "list").ran().exits(0);
    let packed = fs::read(user.sandbox.path("list.gz")).unwrap();
    internet.registry.answer_with(VERSIONS, answer(302, "Location: /é", b""));
    internet.registry.answer_with("/%C3%A9", answer(200, "Content-Encoding: gzip", &packed));
    assert!(agree(&user, &internet.user(NULL), "init").contains("\"1.0.0\""));
}

#[test]
fn runs_at_the_same_time_share_a_cache() {
    let internet = Internet::with_provider();
    let users = [NULL; 4].map(|main| internet.user(main));
    let cache = users[0].sandbox.path("../cache");
    let init =
        |user: &User| user.command(TRUEUP, "init").env("TF_PLUGIN_CACHE_DIR", &cache).started();
    users.each_ref().map(init).iter_mut().for_each(|it| _ = it.wait().exits(0));
    users.iter().for_each(|user| _ = user.trueup("validate").exits(0));
    users[1].remove(".terraform");
    init(&users[1]).wait().exits(0).says(&["from the shared cache"]);
}

#[test]
fn providers_lock_and_mirror_write_what_opentofu_writes() {
    let internet = Internet::with_provider();
    let [ours, theirs] = [NULL; 2].map(|main| internet.user(main));
    assert_eq!(
        agree(&ours, &theirs, &format!("providers lock {TWO_PLATFORMS}")).matches("h1:").count(),
        2
    );
    agree(&ours, &theirs, &format!("providers mirror {TWO_PLATFORMS} out"));
    agree(&ours, &theirs, "providers mirror -platform=linux_arm64 out");
    let mirrored = |user: &User| {
        let (root, files) =
            (user.sandbox.dir.to_str().unwrap(), files_in(&user.sandbox.path("out")));
        let read = |it: &PathBuf| (it.to_str().unwrap().replace(root, ""), fs::read(it).unwrap());
        files.iter().map(read).collect::<Vec<_>>()
    };
    let shown = |user| {
        mirrored(user)
            .iter()
            .map(|it| format!("{} {}", it.0, it.1.escape_ascii()))
            .collect::<Vec<_>>()
    };
    assert_eq!(shown(&ours), shown(&theirs));

    mirrored(&ours).iter().for_each(|(path, content)| internet.files.serve(path, content));
    let url = internet.files.url("/out/");
    let by_folder = format!("providers lock -fs-mirror=out {TWO_PLATFORMS} hashicorp/null");
    for line in [&by_folder, &format!("providers lock -net-mirror={url}"), "init"] {
        for user in [&ours, &theirs] {
            user.configure(&format!(
                "provider_installation {{\nnetwork_mirror {{\nurl = {url:?}\n}}\n}}"
            ));
            fs::remove_file(user.sandbox.path(LOCK_FILE)).unwrap();
        }
        agree(&ours, &theirs, line);
    }
    ours.remove(".terraform");
    fs::remove_file(ours.sandbox.path(LOCK_FILE)).unwrap();
    let folder = "/out/registry.opentofu.org/hashicorp/null";
    internet.each_zip(|path| internet.files.serve(&format!("{folder}{path}"), package("forged")));
    ours.trueup("init").fails(&["no checksum that the mirror lists"]);
    for version in ["1.0.0", "1.1.0"] {
        internet.files.serve(&format!("{folder}/{version}.json"), r#"{"archives": null}"#);
    }
    ours.trueup("init").fails(&["no package for"]);
}
