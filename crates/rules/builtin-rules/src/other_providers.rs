//! What trueup knows about common providers that belong to no cloud.

use trueup_matcher::check_operator::leaves;
use trueup_matcher::values::non_null;
use trueup_matcher::{Cloud, Conventions, LeastLength, packs};
use trueup_model::rules::RuleSubject;

const UUID_LENGTH: usize = 36;

pub(crate) static OTHER_PROVIDERS: Cloud = Cloud {
    packs: packs!["helm.toml", "recovery.toml"],
    conventions: Conventions {
        least_generated_length: least_random_length,
        // `time_sleep` is left out, because it may be waiting for a build.
        types_writing_no_files: &[
            "kubernetes_",
            "helm_",
            "random_",
            "tls_",
            "time_offset",
            "time_rotating",
            "time_static",
            "null_",
            "terraform_",
        ],
        ..Conventions::NONE
    },
    ..Cloud::EMPTY
};

fn least_random_length(
    subject: &RuleSubject<'_>,
    attribute: &str,
    length: LeastLength<'_>,
) -> usize {
    let number = |name| leaves::single(subject, name).and_then(|it| it.number());
    // The cast to `u16` saturates, so that an absurd length cannot overflow a sum.
    let count = |name| number(name).map_or(0, |it| it as u16 as usize);
    let prefix = || non_null(subject.config, "prefix").map_or(0, |it| length(&it));
    match (&*subject.address.resource.type_name, attribute) {
        ("random_id", "hex") => prefix() + 2 * count("byte_length"),
        ("random_id", "id" | "b64_url" | "b64_std") => (4 * count("byte_length")).div_ceil(3),
        ("random_string", "id" | "result") | ("random_password", "result") => count("length"),
        ("random_uuid", "id" | "result") => UUID_LENGTH,
        _ => 0,
    }
}
