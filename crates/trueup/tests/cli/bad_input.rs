use crate::sandbox::{APPLY, SIMPLE, STATE, Sandbox};

/// Both commands name the file, the line and its text, and give a hint.
#[track_caller]
fn assert_placed(main: &str, line: usize, words: &[&str]) {
    let sandbox = Sandbox::new(main);
    let place = format!("on main.tf line {line}");
    let text = format!("{line}: {}", main.lines().nth(line - 1).unwrap());
    for command in ["validate", APPLY] {
        sandbox.fails(command, words).complains(&[&place, &text, "Hint:"]).omits("Creating");
    }
}

#[test]
fn a_syntax_error_is_placed() {
    assert_placed("locals {\n  a = 1 +\n}\n", 2, &["Invalid expression"]);
}

#[test]
fn a_wrong_type_is_placed() {
    assert_placed("resource \"terraform_data\" \"a\" {\n  count = \"many\"\n}\n", 2, &["number"]);
    let sandbox = Sandbox::initialized("resource \"null_resource\" \"a\" {\n  triggers = [1]\n}\n");
    sandbox.fails("plan", &["on main.tf line 2", "triggers = [1]", "map of string", "Hint:"]);
}

#[test]
fn a_misspelt_name_is_placed_and_gets_a_suggestion() {
    for (main, meant) in [
        ("resource \"terraform_data\" \"a\" {\n  inptu = 1\n}", "input"),
        ("\nresource \"terraform_dta\" \"a\" {}", "terraform_data"),
        ("\nresuorce \"terraform_data\" \"a\" {}", "resource"),
        ("variable \"size\" { default = 1 }\noutput \"o\" { value = var.szie }", "size"),
        ("locals { name = 1 }\noutput \"o\" { value = local.nmae }", "name"),
        ("\noutput \"o\" { value = lenght([]) }", "length"),
        (
            "resource \"terraform_data\" \"a\" {}\noutput \"o\" { value = terraform_data.a.outptu }",
            "output",
        ),
    ] {
        assert_placed(main, 2, &[&format!("Did you mean \"{meant}\"?")]);
    }
}

#[test]
fn a_missing_provider_is_placed() {
    assert_placed("\nresource \"null_resource\" \"a\" {}", 2, &["hashicorp/null", "trueup init"]);
    let sandbox = Sandbox::new("\nresource \"nosuch_thing\" \"a\" {}");
    sandbox.fails("init", &["hashicorp/nosuch", "on main.tf line 2", "Hint:"]);
}

#[test]
fn a_cycle_is_placed() {
    let main = "resource \"terraform_data\" \"a\" { input = terraform_data.b.id }\n\
                resource \"terraform_data\" \"b\" { input = terraform_data.a.id }";
    assert_placed(main, 1, &["Cycle", "terraform_data.a", "terraform_data.b"]);
}

#[test]
fn independent_errors_are_reported_together() {
    let sandbox = Sandbox::new("locals {\n  a = 1 +\n  b = )\n}\n");
    sandbox.write("other.tf", "output {}");
    sandbox.fails("plan", &["main.tf line 2", "main.tf line 3", "other.tf line 1"]);
    let sandbox = Sandbox::new(
        "resource \"terraform_data\" \"a\" { bad = 1 }\n\
         resource \"terraform_data\" \"b\" { input = 1 + \"x\" }\n\
         output \"c\" { value = [][0] }",
    );
    for command in ["validate", "plan"] {
        sandbox.fails(command, &["line 1", "line 2", "line 3"]);
    }
}

#[test]
fn a_corrupt_or_newer_state_is_refused_and_left_untouched() {
    let sandbox = Sandbox::applied(SIMPLE);
    let good = sandbox.read(STATE);
    let newer = good.replacen("\"version\":4", "\"version\":5", 1).replacen(
        "\"version\": 4",
        "\"version\": 5",
        1,
    );
    for (state, words) in [(&good[..good.len() / 2], STATE), ("[]", STATE), (&newer, "5")] {
        sandbox.write(STATE, state);
        for line in
            ["plan", APPLY, "destroy -auto-approve", "refresh", "show", "output", "state list"]
        {
            sandbox.fails(line, &[words, "Hint:"]);
            assert_eq!(sandbox.read(STATE), state, "{line}");
        }
    }
}

#[test]
fn files_as_people_save_them_give_the_same_plan() {
    let main =
        "variable \"größe\" {}\nresource \"terraform_data\" \"é\" {\n  input = var.größe\n}\n";
    let plan = |name: &str, save: fn(&str) -> String| {
        let sandbox = Sandbox::empty();
        sandbox.write(name, save(main));
        sandbox.write("terraform.tfvars", save("größe = \"groß\"\n"));
        sandbox.ok("plan").says(&["terraform_data.é will be created", "\"groß\""]).out
    };
    let clean = plan("main.tf", str::to_owned);
    assert_eq!(plan("main.tf", |text| format!("\u{feff}{text}")), clean);
    assert_eq!(plan("main.tf", |text| text.replace('\n', "\r\n")), clean);
    assert_eq!(plan("main.tf", |text| text.trim_end().into()), clean);
    assert_eq!(plan("mein 設定.tf", str::to_owned), clean);
}

#[test]
fn a_comment_cannot_swallow_a_file_whose_lines_end_in_cr() {
    let sandbox = Sandbox::new(&format!("# A stack{SIMPLE}").replace('\n', "\r"));
    sandbox.fails("plan", &["main.tf", "CR line ends"]);
}

#[test]
fn utf_16_is_named() {
    let wide = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    for (name, text) in [("more.tf", "locals {}"), ("terraform.tfvars", "word = 1"), (STATE, "{}")]
    {
        let sandbox = Sandbox::new(SIMPLE);
        sandbox.write(name, wide(text));
        sandbox.fails("plan", &[name, "UTF-16"]);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = format!("locals {{ a = {}1{} }}", "[".repeat(100_000), "]".repeat(100_000));
    let recursive = "module \"again\" { source = \"./\" }";
    let many = "resource \"terraform_data\" \"a\" { count = 1e12 }";
    for (main, words) in [(&*nested, "nest"), (recursive, "module"), (many, "count")] {
        assert!(Sandbox::new(main).fails("plan", &[words, "on main.tf line 1"]).err.len() < 5000);
    }
    let sandbox = Sandbox::empty();
    std::fs::File::create(sandbox.path("main.tf")).unwrap().set_len(1 << 36).unwrap();
    sandbox.fails("plan", &["main.tf", "large"]);
    sandbox.run("fmt").exits(2).complains(&["large"]);
}

/// `local.last` is `first` after `step` has been applied many times, to `IT`.
fn repeated(first: &str, step: &str, times: usize) -> String {
    let link =
        |at: usize| format!("l{} = {}\n", at + 1, step.replace("IT", &format!("local.l{at}")));
    let links: String = (0..times).map(link).collect();
    format!("locals {{\nl0 = {first}\n{links}last = local.l{times}\n}}\n")
}

#[test]
fn a_value_that_grows_without_bound_is_refused() {
    for (first, step, times, words) in [
        ("1", "[IT, IT]", 60, "more than 16777216 values"),
        ("1", "try({ a = IT, b = IT }, 0)", 60, "more than 16777216 values"),
        ("1", "[for n in range(1000) : IT]", 6, "more than 16777216 values"),
        ("format(\"%1000000s\", \"\")", "\"%{for n in range(1000)}${IT}%{endfor}\"", 3, "256 MiB"),
        ("1", "[IT]", 1100, "more than 1024 levels"),
    ] {
        let main = repeated(first, step, times) + "output \"o\" { value = jsonencode(local.last) }";
        Sandbox::new(&main).fails("plan", &["Value too large", "on main.tf line", words]);
    }
}

#[test]
fn an_output_that_no_state_can_hold_is_refused_before_any_change() {
    let rest = "resource \"terraform_data\" \"a\" {}\noutput \"o\" { value = [1 / 0] }";
    Sandbox::new(rest).fails(APPLY, &["JSON has no infinity"]).omits("Creating");
}

#[test]
fn a_plan_that_would_outgrow_the_state_is_refused() {
    let main = r#"locals { text = format("%1000000s", "") }
    resource "terraform_data" "a" {
      count = 12
      input = sensitive([for copy in range(100) : local.text])
    }"#;
    Sandbox::new(main)
        .fails("apply -auto-approve -rules=off", &["State too large", "1024 MiB"])
        .omits("Creating");
}

#[test]
fn an_endless_or_huge_state_is_refused() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.fails("show /dev/zero", &["/dev/zero"]);
    std::fs::File::create(sandbox.path(STATE)).unwrap().set_len(1 << 36).unwrap();
    sandbox.fails("plan", &["limit of 2 GiB"]);
}

#[test]
fn an_error_shows_the_values_of_its_names_but_no_secret() {
    let variables = "variable \"word\" { default = \"two\" }\n\
        variable \"secret\" {\n  default = [\"hunter2\"]\n  sensitive = true\n}\n";
    let check = "check \"c\" {\nassert {\ncondition = 1 / (var.word == \"two\" ? 0 : 1) < 0\n\
        error_message = \"No.\"\n}\n}";
    let ran = Sandbox::new(&format!("{variables}{check}")).ok("plan");
    ran.says(&["var.word is \"two\""]);
    for (expression, words) in [
        ("var.word + 1", "│ var.word is \"two\""),
        ("[for m in [{ a = 1 }] : m[var.word]]", "m is object with 1 attribute"),
        ("[for m in [{ a = [] }] : m.a[3]]", "m.a is empty tuple"),
        ("tonumber(var.secret[0])", "var.secret[0] has a sensitive value"),
        ("[for s in var.secret : s + 1]", "Invalid operand"),
        ("templatestring(\"$${s + 1}\", { s = var.secret[0] })", "Invalid operand"),
    ] {
        let sandbox = Sandbox::new(&format!("{variables}locals {{ a = {expression} }}"));
        assert!(!sandbox.fails("plan", &[words]).err.contains("hunter2"), "{expression}");
    }
    let json = Sandbox::new("locals {\n  a = true\n  b = local.a + 1\n}").run("validate -json");
    let values = &json.json()["diagnostics"][0]["snippet"]["values"];
    assert_eq!(*values, serde_json::json!([{ "traversal": "local.a", "statement": "is true" }]));
}
