/// Returns a "Did you mean" hint if one of the candidates is spelled almost like `given`.
pub fn did_you_mean<S: AsRef<str>>(
    given: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    closest(given, candidates).map(|name| format!("Did you mean {:?}?", name.as_ref()))
}

pub fn closest<S: AsRef<str>>(given: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let tolerance = if given.len() <= 3 { 1 } else { 2 };
    candidates
        .into_iter()
        .filter(|name| name.as_ref().len().abs_diff(given.len()) <= tolerance)
        .map(|name| (strsim::osa_distance(given, name.as_ref()), name))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(closest("nmae", ["name", "names", "id"]), Some("name"));
        assert_eq!(closest("arn", ["id", "name"]), None);
    }
}
