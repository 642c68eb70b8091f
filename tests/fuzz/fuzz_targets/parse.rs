//! Reads any bytes as native syntax, JSON, a template and an expression, and formats them.

#![no_main]

use libfuzzer_sys::fuzz_target;
use trueup_diagnostic::{Diagnostics, SourceFile, Sources};
use trueup_hcl::{
    Expr, decode_source, format, parse_expression, parse_file, parse_json_file, parse_template,
};

fuzz_target!(|bytes: &[u8]| {
    let sources = Sources::default();
    let Ok(file) = decode_source(&sources, "input", bytes) else { return };
    let mut problems = Diagnostics::new();
    for body in [parse_file(&file, &mut problems), parse_json_file(&file, &mut problems)] {
        body.expressions().into_iter().for_each(|expr| inspect(expr, &file, &mut problems));
    }
    for parsed in [parse_template(&file), parse_expression(&file)] {
        if let Some(expr) = problems.keep(parsed) {
            inspect(&expr, &file, &mut problems);
        }
    }
    for problem in problems.iter() {
        let span = problem.span.expect("an error has no place");
        assert!(file.text.get(span.start as usize..span.end as usize).is_some(), "{problem:?}");
    }
    if let Ok(formatted) = format(&sources, "input", bytes) {
        let formatted = decode_source(&sources, "formatted", &formatted).unwrap();
        let count = |file| parse_file(file, &mut Diagnostics::new()).expressions().len();
        assert_eq!(count(&formatted), count(&file), "formatting lost an argument");
    }
});

fn inspect(expr: &Expr, file: &SourceFile, problems: &mut Diagnostics) {
    for reference in expr.variables() {
        assert!(!file.slice(reference.span()).is_empty());
    }
    problems.keep(expr.constant());
    problems.keep(expr.type_constraint());
}
