use trueup_model::InstanceAddress;

/// Puts items that are sorted by address in the order in which OpenTofu lists them, where every
/// module comes before all that lie deeper.
pub fn outermost_first<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    address: impl Fn(&T) -> &InstanceAddress,
) -> Vec<&'a T> {
    let mut items = Vec::from_iter(items);
    items.sort_by_key(|it| address(it).module.0.len());
    items
}
