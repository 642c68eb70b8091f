use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::sandbox::{Runnable, Sandbox};

const UNTIDY: &str = "a=1\nbb = 2";
const TIDY: &str = "a  = 1\nbb = 2";

fn untidy() -> Sandbox {
    let sandbox = Sandbox::empty();
    for name in
        ["a.tf", "b.tfvars", "c.tofu", "d.tftest.hcl", "e.hcl", ".f.tf", "sub/a.tf", ".git/a.tf"]
    {
        sandbox.write(name, UNTIDY);
    }
    sandbox.write("tidy.tf", TIDY);
    sandbox
}

#[test]
fn output_and_exit_codes_are_those_of_opentofu() {
    let sandbox = untidy();
    for flags in [
        "-check",
        "-check -recursive",
        "-check -list=false",
        "-check -diff a.tf",
        "-check tidy.tf",
        "-check ./sub ./a.tf",
        "-write=false",
        "-write=false -list=false a.tf",
        "e.hcl",
        "absent",
    ] {
        let line = format!("fmt {flags}");
        let (ours, theirs) = (sandbox.run(&line), sandbox.tofu(&line));
        assert_eq!((ours.code, ours.out), (theirs.code, theirs.out), "{line}");
    }
    assert_eq!(sandbox.read("a.tf"), UNTIDY);
}

#[test]
fn files_are_rewritten_with_their_mode_and_links_though_another_is_broken() {
    let sandbox = untidy();
    sandbox.write("0.tf", "a =");
    fs::set_permissions(sandbox.path("a.tf"), Permissions::from_mode(0o640)).unwrap();
    symlink("e.hcl", sandbox.path("link.tf")).unwrap();
    symlink("..", sandbox.path("sub/loop")).unwrap();
    fs::hard_link(sandbox.path("c.tofu"), sandbox.path("twin")).unwrap();
    sandbox.run("fmt -recursive").exits(2).complains(&["on 0.tf line 1"]);
    for name in ["a.tf", "b.tfvars", "e.hcl", "sub/a.tf", "twin"] {
        assert_eq!(sandbox.read(name), TIDY, "{name}");
    }
    assert_eq!((sandbox.read("0.tf"), sandbox.read(".git/a.tf")), ("a =".into(), UNTIDY.into()));
    assert_eq!(fs::metadata(sandbox.path("a.tf")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(sandbox.path("link.tf").is_symlink());
}

#[test]
fn the_standard_input_is_formatted_to_the_output() {
    let sandbox = Sandbox::empty();
    assert_eq!(sandbox.trueup("fmt -").fed(UNTIDY).exits(0).out, format!("{TIDY}\n"));
    assert_eq!(sandbox.trueup("fmt -check -").fed(UNTIDY).exits(3).out, "");
    sandbox.trueup("fmt -diff -").fed(UNTIDY).exits(0).says(&["-a=1 +a = 1"]);
    assert_eq!(sandbox.trueup("fmt -").fed("a =").exits(2).out, "");
}
