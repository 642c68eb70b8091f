//! The results of pure functions are reused, so wrongly declaring one pure gives stale results.

use trueup_functions::{is_pure, names};

#[test]
fn only_functions_of_files_templates_time_and_chance_are_not_pure() {
    let looks_outside = |name: &str| {
        name.starts_with("file")
            || name.starts_with("template")
            || ["bcrypt", "timestamp", "uuid"].contains(&name)
    };
    for name in names() {
        assert_eq!(is_pure(name), !looks_outside(name), "{name}");
    }
    assert!(!is_pure("provider::aws::arn_parse"));
}
