//! Times a plan with and without rules, at two sizes.
//!
//! Each function has a log group that is named after it, a policy that names the log group, and an
//! event source mapping. The rules must therefore cut one reference for every function. The
//! benchmark fails if the cost grows much faster than the size.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use trueup_diagnostic::Sources;
use trueup_matcher::RuleFiles;
use trueup_model::Rules;
use trueup_testkit::World;

const SIZES: [usize; 2] = [200, 2000];
const MOST_GROWTH: f64 = 20.0;
const RUNS: usize = 7;

fn stack(functions: usize, shares_role: bool) -> String {
    let lines = (0..functions).map(|n| {
        let role = format!("aws_iam_role.r{}", if shares_role { 0 } else { n });
        let own_role = if n == 0 || !shares_role { format!("{role} name=r{n}") } else { String::new() };
        let function = format!("aws_lambda_function.f{n}");
        format!(
            "{own_role}
            {function} function_name=f{n} role=${{{role}.arn}}
            aws_cloudwatch_log_group.g{n} name=/aws/lambda/${{{function}.function_name}}
            aws_iam_role_policy.p{n} role=${{{role}.id}} policy=${{aws_cloudwatch_log_group.g{n}.arn}}
            aws_lambda_event_source_mapping.m{n} function_name=${{{function}.arn}}\n"
        )
    });
    lines.collect()
}

fn fastest(stack: &str, rules: Option<&dyn Rules>) -> Duration {
    let runs = (0..RUNS).map(|_| {
        let started = Instant::now();
        let plan = World::new(rules).plan(stack);
        assert_eq!(plan.order.inferred.is_empty(), rules.is_none());
        assert!(!plan.errored && plan.order.dropped.is_empty());
        started.elapsed()
    });
    runs.min().unwrap_or_default()
}

fn main() -> ExitCode {
    let rules = trueup_builtin_rules::load(&RuleFiles::default(), &Sources::default())
        .expect("the packs load");
    let mut verdict = ExitCode::SUCCESS;
    for (roles, shares_role) in [("one shared role", true), ("a role each", false)] {
        let [small, large] = SIZES.map(|functions| {
            let stack = stack(functions, shares_role);
            // Growth is judged by the whole time, since the difference is too noisy at the small
            // size.
            let (with, without) = (fastest(&stack, Some(&rules)), fastest(&stack, None));
            println!(
                "{functions:>5} functions, {roles}: {with:.0?} with rules, {without:.0?} without"
            );
            with.as_secs_f64()
        });
        println!("      ten times the functions cost {:.1} times as much", large / small);
        if large / small > MOST_GROWTH {
            verdict = ExitCode::FAILURE;
        }
    }
    verdict
}
