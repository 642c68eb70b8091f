//! `check -fix` and `-diff`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{grant, orders, project, user};
use crate::sandbox::Runnable;

const LAYOUTS: &str = r#"resource "terraform_data" "plain" {
  # Why.
  triggers_replace = "k" # After.
}

resource "terraform_data" "one_line" { triggers_replace = "k" }

resource "terraform_data" "inline" {
  triggers_replace = "k"                    # One.
  depends_on       = [terraform_data.other] # Two.
}

resource "terraform_data" "lines" {
  depends_on = [
    terraform_data.other # No comma.
    # The end.
  ]
  triggers_replace = ["k", <<-EOT
    depends_on = [] }
  EOT
  ]
}

resource "terraform_data" "nested" {
  triggers_replace = ["k", "j"]
  input            = { depends_on = [] }
}
"#;
const FIXED: &str = r#"resource "terraform_data" "plain" {
  # Why.
  triggers_replace = "k" # After.

  depends_on = [terraform_data.grant]
}

resource "terraform_data" "one_line" {
  triggers_replace = "k"

  depends_on = [terraform_data.grant]
}

resource "terraform_data" "inline" {
  triggers_replace = "k"                                          # One.
  depends_on       = [terraform_data.other, terraform_data.grant] # Two.
}

resource "terraform_data" "lines" {
  depends_on = [
    terraform_data.other, # No comma.
    # The end.
    terraform_data.grant,
  ]
  triggers_replace = ["k", <<-EOT
    depends_on = [] }
  EOT
  ]
}

resource "terraform_data" "nested" {
  triggers_replace = ["k", "j"]
  input            = { depends_on = [] }

  depends_on = [
    terraform_data.grant,
    terraform_data.other,
  ]
}
"#;

fn grants() -> String {
    grant("grant", "\"k\"") + &grant("other", "\"j\"")
}

#[test]
fn every_layout_is_kept_and_opentofu_accepts_the_result() {
    let sandbox = project(&[("main.tf", LAYOUTS), ("grants.tf", &grants())]);
    sandbox.tofu("fmt -check").exits(0);
    for flags in ["-diff", "-diff -fix"] {
        sandbox
            .run(&format!("check {flags}"))
            .exits(2)
            .says(&["+++ new/main.tf", "+    terraform_data.grant,"]);
    }
    assert_eq!(sandbox.read("main.tf"), LAYOUTS);
    sandbox.ok("check -fix").says(&["Fixed main.tf", "5 blocks", "No findings."]);
    assert_eq!(sandbox.read("main.tf"), FIXED);
    sandbox.tofu("fmt -check").exits(0);
    sandbox.tofu("validate").exits(0);
    sandbox.ok("check -fix").omits("Fixed");
    assert_eq!(sandbox.read("main.tf"), FIXED);
}

#[test]
fn line_ends_marks_odd_bytes_modes_and_untidy_layout_stay() {
    let file = |rest: &str| {
        let block = format!(
            "\r\nresource \"terraform_data\" \"user\" {{\r\n\ttriggers_replace=\"k\"\r\n{rest}}}"
        );
        [b"\xef\xbb\xbf# caf\xe9", block.as_bytes()].concat()
    };
    let sandbox = project(&[("grants.tf", &grants())]);
    sandbox.write("main.tf", file(""));
    sandbox.write("z_override.tf", "resource \"terraform_data\" \"user\" { input = 1 }\n");
    fs::set_permissions(sandbox.path("main.tf"), Permissions::from_mode(0o750)).unwrap();
    sandbox.ok("check -fix").omits("z_override");
    let expected = file("\r\n\tdepends_on = [terraform_data.grant]\r\n");
    assert_eq!(fs::read(sandbox.path("main.tf")).unwrap(), expected);
    assert_eq!(fs::metadata(sandbox.path("main.tf")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn nothing_changes_if_any_file_does_not_parse() {
    let files = [("main.tf", LAYOUTS), ("grants.tf", &grants()), ("m/main.tf", "")];
    let sandbox = project(&files);
    sandbox.write("call.tf", "module \"m\" { source = \"./m\" }");
    sandbox.write("m/main.tf", "resource {{");
    sandbox.fails("check -fix", &["m/main.tf line 1"]);
    assert_eq!(sandbox.read("main.tf"), LAYOUTS);
}

#[test]
fn fixes_that_would_make_a_cycle_or_reverse_another_order_are_left_out() {
    let main = r#"
        resource "terraform_data" "user" { triggers_replace = "k" }
        resource "terraform_data" "log" { input = terraform_data.user.id }
        resource "terraform_data" "grant" { input = ["k", terraform_data.log.id] }
        resource "terraform_data" "hen" {
          input            = "egg"
          triggers_replace = "hen"
        }
        resource "terraform_data" "egg" {
          input            = "hen"
          triggers_replace = "egg"
        }
    "#;
    let sandbox = project(&[("main.tf", main)]);
    sandbox
        .run("check")
        .says(&["terraform_data.hen would then always come after terraform_data.egg"]);
    sandbox.run("check -fix").exits(2).says(&[
        "depends_on cannot help: it would make a cycle, as terraform_data.grant depends on terraform_data.user through terraform_data.log.",
    ]);
    assert_eq!(sandbox.read("main.tf"), main);
}

#[test]
fn a_module_is_not_made_to_wait_for_one_that_needs_a_part_of_it() {
    let main = "module \"a\" { source = \"./a\" }\nmodule \"b\" { source = \"./b\" }\n";
    let module = |gives, needs| grant("grant", gives) + &user("user", needs);
    let (a, b) = (module("\"for b\"", "\"for a\""), module("\"for a\"", "\"for b\""));
    let sandbox = project(&[("main.tf", main), ("a/main.tf", &a), ("b/main.tf", &b)]);
    sandbox.run("check -fix").exits(2).says(&["module.a.terraform_data.grant would then always"]);
    assert_eq!(sandbox.read("main.tf"), main);

    // Once one of the two conflicting orders is dropped, the fix for the other is written.
    sandbox.write("b/main.tf", b.replace("\"user\" {", "\"user\" {\n# trueup:ignore team.first"));
    sandbox.ok("check -fix");
    assert!(sandbox.read("main.tf").contains("depends_on = [module.b]"));
}

#[test]
fn no_read_that_was_made_at_plan_is_put_off() {
    let reader = |more: &str| {
        format!("data \"terraform_remote_state\" \"read\" {{\nbackend = \"local\"\n{more}\n}}\n")
    };
    let app = user("user", "\"k\"") + "output \"id\" { value = terraform_data.user.id }\n";
    let is_fixed = |rest: &str| {
        let main = grants() + "module \"app\" { source = \"./app\" }\n" + rest;
        let files = [("main.tf", &*main), ("app/main.tf", &app), ("later/main.tf", &reader(""))];
        let sandbox = project(&files);
        let ran = sandbox.run("check -fix");
        let is_fixed = sandbox.read("main.tf") != main;
        match is_fixed {
            true => ran.exits(0),
            false => ran.exits(2).says(&["terraform_remote_state.read would be put off"]),
        };
        is_fixed
    };
    let local = "locals { id = module.app.id }\n";
    let condition =
        "lifecycle {\nprecondition {\ncondition = local.id != \"\"\nerror_message = \"No.\"\n}\n}";
    assert!(!is_fixed(&reader("depends_on = [module.app]")));
    assert!(!is_fixed(&(reader("depends_on = [local.id]") + local)));
    assert!(!is_fixed(&(reader(condition) + local)));
    assert!(!is_fixed("module \"later\" {\nsource = \"./later\"\ndepends_on = [module.app]\n}\n"));
    // The first is not put off by what its input waits for, and the second waits for the grant already.
    assert!(is_fixed(&(reader("workspace = local.id") + local)));
    assert!(is_fixed(&reader("depends_on = [module.app, terraform_data.grant]")));
}

#[test]
fn a_shared_module_is_fixed_only_if_that_suits_every_caller() {
    let module = r#"
        variable "after" { default = "" }
        resource "terraform_data" "grant" { input = [var.key, var.after] }
        resource "terraform_data" "user" { triggers_replace = var.key }
        variable "key" {}
        output "user" { value = terraform_data.user.id }
    "#;
    let call = |name: &str, more: &str| {
        format!("module \"{name}\" {{\nsource = \"./m\"\nkey = \"{name}\"\n{more}\n}}\n")
    };
    let main = call("a", "") + &call("b", "after = module.b.user");
    let sandbox = project(&[("main.tf", &main), ("m/main.tf", module)]);
    sandbox.run("check -fix").exits(2).says(&["module.b.output.user"]).omits("Fixed");
    sandbox.write("main.tf", call("a", "") + &call("b", ""));
    sandbox.ok("check -fix");
    assert_eq!(sandbox.read("m/main.tf").matches("terraform_data.grant").count(), 1);
}

#[test]
fn across_modules_the_call_is_named_unless_that_has_side_effects() {
    let reader = "data \"terraform_remote_state\" \"a\" { backend = \"local\" }\n";
    let main = [
        "module \"grants\" { source = \"./grants\" }\nmodule \"users\" { source = \"./users\" }\n",
        "module \"reads\" { source = \"./reads\" }\n",
        "resource \"terraform_data\" \"eager\" {\n triggers_replace = \"k\"\n lifecycle { create_before_destroy = true }\n}\n",
    ];
    let sandbox = project(&[
        ("main.tf", &main.concat()),
        ("grants/main.tf", &grants()),
        ("users/main.tf", &user("user", "\"k\"")),
        ("reads/main.tf", &(user("user", "\"k\"") + reader)),
    ]);
    sandbox
        .run("check -fix")
        .says(&["create_before_destroy would spread", "data sources would be put off"]);
    assert!(sandbox.read("main.tf").contains("\"./users\"\n\n  depends_on = [module.grants]\n"));
    let left = [
        "warning eager < module.grants.grant manual",
        "warning module.reads.user < module.grants.grant manual",
    ];
    assert_eq!(orders(&sandbox, ""), left);
    sandbox.tofu("init").exits(0);
    sandbox.tofu("validate").exits(0);
}

#[test]
fn downloaded_modules_links_into_them_and_json_are_never_edited() {
    let racy = |key: &str| grant("grant", key) + &user("user", key);
    let module = racy("path.module");
    let sandbox = project(&[("upstream/main.tf", &module), ("upstream/inner/main.tf", &module)]);
    for line in
        ["init -q", "add upstream", "-c user.name=t -c user.email=t@example.com commit -qm one"]
    {
        sandbox.command("git", line).ran().exits(0);
    }
    let repository = sandbox.dir.display().to_string().replace(' ', "%20");
    sandbox.write(
        "main.tf",
        format!("module \"far\" {{ source = \"git::file://{repository}//upstream\" }}\n"),
    );
    sandbox.ok("init");
    let copy = ".terraform/modules/far/upstream";
    symlink(format!("{copy}/inner"), sandbox.path("linked")).unwrap();
    symlink(format!("{copy}/inner/main.tf"), sandbox.path("linked.tf")).unwrap();
    sandbox.write("more.tf", "module \"linked\" { source = \"./linked\" }\n");
    let json = r#"{"resource": {"terraform_data": {"json": {"triggers_replace": "."}}}}"#;
    sandbox.write("more.tf.json", json);
    sandbox
        .run("check -fix")
        .exits(2)
        .omits("Fixed")
        .says(&["belongs to a downloaded module", "is JSON"]);
    assert_eq!(orders(&sandbox, "").iter().filter(|it| it.ends_with(" manual")).count(), 4);
    for file in ["main.tf", "inner/main.tf"] {
        assert_eq!(sandbox.read(&format!("{copy}/{file}")), module);
    }
    sandbox.write("main.tf", format!("# trueup:ignore team.first\n{}", sandbox.read("main.tf")));
    assert_eq!(orders(&sandbox, "").len(), 3);
}

#[test]
fn a_file_with_a_hard_link_is_left() {
    let sandbox = project(&[("main.tf", LAYOUTS), ("grants.tf", &grants())]);
    fs::hard_link(sandbox.path("main.tf"), sandbox.path("twin")).unwrap();
    sandbox.run("check -fix").exits(2).says(&["main.tf has a hard link"]);
    assert_eq!(sandbox.read("main.tf"), LAYOUTS);
}

#[test]
fn git_applies_the_diff_and_gets_what_fix_writes() {
    let names = ["root/two words é.tf", "root/a\"b\\c\t.tf", "shared/main.tf"];
    let content = |at: usize| {
        let key = format!("\"{at}\"");
        let blocks = grant(&format!("g{at}"), &key) + &user(&format!("u{at}"), &key);
        [blocks.as_bytes(), b"# caf\xe9\r\n# a\rb"].concat()
    };
    let sandbox = project(&[
        ("root/main.tf", "module \"shared\" { source = \"../shared\" }\n"),
        ("root/trueup.toml", "packs = ['../team.toml']"),
    ]);
    let restore = || names.iter().zip(0..).for_each(|(name, at)| sandbox.write(name, content(at)));
    let files = || names.map(|name| fs::read(sandbox.path(name)).unwrap());
    restore();
    sandbox.ok("-chdir=root init");
    sandbox.write("fix.diff", sandbox.trueup("-chdir=root check -diff").output().unwrap().stdout);
    sandbox.ok("-chdir=root check -fix");
    let fixed = files();
    assert!(fixed.iter().zip(0..).all(|(file, at)| *file != content(at)));
    restore();
    sandbox.command("git", "init -q").ran().exits(0);
    sandbox.command("git", "apply fix.diff").ran().exits(0);
    assert_eq!(files(), fixed);
}
