use trueup_model::InstanceAddress;

/// Reorders items that are sorted by address into OpenTofu's listing order, in which less deeply
/// nested modules come first.
pub fn outermost_first<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    address: impl Fn(&T) -> &InstanceAddress,
) -> Vec<&'a T> {
    let mut items = Vec::from_iter(items);
    items.sort_by_key(|it| address(it).module.0.len());
    items
}
