//! Builds the diff tree of two values, following their schema.

use std::mem::discriminant;

use trueup_model::{Attribute, Block, NestedBlock, Nesting};
use trueup_value::{Data, Str, Type, Value};

use super::{Collection, Container, Diff, DiffEntry, Edit, Kind, Pair, Secret};

/// The schema of the value that is being compared.
#[derive(Clone, Copy)]
pub(crate) enum Shape<'a> {
    Block(&'a Block),
    /// An attribute with a nested schema.
    Nested(Nesting, &'a Block),
    Typed(&'a Type),
    /// A value without a schema. It has only tuples, objects and primitives, and its type may
    /// differ between the two sides.
    Json,
}

impl Pair<'_> {
    pub(crate) fn diff(self, shape: Shape<'_>) -> Diff {
        if self.has_secret() {
            self.secret(self.without_hiding(shape).edit, matches!(shape, Shape::Block(_)))
        } else {
            self.without_hiding(shape)
        }
    }

    fn secret(self, inner: Edit, is_block: bool) -> Diff {
        let [was, is] =
            [self.before, self.after].map(|it| it.is_some_and(|it| it.marks().is_secret()));
        let same_value = inner == Edit::Same;
        Diff {
            edit: if same_value && was != is { Edit::Change } else { inner },
            // The path inside the secret that forces replacement cannot be shown, so mark the whole
            // value.
            forces_replacement: self.replace.is_some(),
            kind: Kind::Secret(Secret { was, is, same_value, is_block }),
        }
    }

    fn without_hiding(self, shape: Shape<'_>) -> Diff {
        if self.after.is_some_and(|after| !after.is_known()) {
            return self.unknown(shape);
        }
        match shape {
            Shape::Block(block) => self.block(block),
            Shape::Nested(nesting, block) => self.nested(nesting, block),
            Shape::Typed(ty) => self.typed(ty),
            Shape::Json => self.json(),
        }
    }

    fn node(self, edit: Edit, kind: Kind) -> Diff {
        Diff { edit, forces_replacement: self.forces_replacement(), kind }
    }

    fn leaf(self) -> Diff {
        self.node(self.edit(), Kind::Leaf(self.before.cloned(), self.after.cloned()))
    }

    fn unknown(self, shape: Shape<'_>) -> Diff {
        let Some(before) = self.before.filter(|it| !it.is_null()) else {
            return self.node(Edit::Add, Kind::Unknown(None));
        };
        // The attributes of an object with a schema are shown as becoming unknown, and not as being
        // removed.
        let after = match shape {
            Shape::Block(block) | Shape::Nested(Nesting::Single | Nesting::Group, block) => {
                let unknown = |name: &Str| (name.clone(), Value::unknown(Type::Dynamic));
                Some(Value::object(block.attributes.keys().map(unknown)))
            }
            _ => None,
        };
        let old = Pair::of(Some(before), after.as_ref()).without_hiding(shape);
        self.node(Edit::Change, Kind::Unknown(Some(Box::new(old))))
    }

    fn typed(self, ty: &Type) -> Diff {
        match ty {
            Type::Bool | Type::Number | Type::String => self.leaf(),
            Type::Dynamic => {
                let [before, after] = [self.before, self.after].map(|it| it.map(as_json));
                Pair { before: before.as_ref(), after: after.as_ref(), ..self }.json()
            }
            Type::List(element) => {
                let items = self.aligned(|old, new| {
                    matches!(**element, Type::Object(_)) || comparable(old, new)
                });
                self.sequence(Container::List, items, Shape::Typed(element))
            }
            Type::Set(element) => {
                self.sequence(Container::Set, self.matched(), Shape::Typed(element))
            }
            Type::Map(element) => {
                self.collection(Container::Map, false, self.keyed(Shape::Typed(element)))
            }
            Type::Tuple(types) => {
                let items = self.by_position().into_iter().zip(types.iter());
                let entries = items.map(|(item, ty)| (None, item.diff(Shape::Typed(ty))));
                self.collection(Container::List, false, entries.collect())
            }
            Type::Object(object) => {
                let attributes = object.attributes.iter();
                let entries = attributes.filter_map(|(name, ty)| {
                    self.attribute(name, Shape::Typed(ty), Value::is_null)
                });
                self.collection(Container::Object, false, entries.collect())
            }
        }
    }

    fn json(self) -> Diff {
        if let (Some(before), Some(after)) = (self.before, self.after)
            && discriminant(before.data()) != discriminant(after.data())
        {
            let sides = [Pair::of(self.before, None).json(), Pair::of(None, self.after).json()];
            return self.node(Edit::Change, Kind::Retyped(Box::new(sides)));
        }
        match self.before.or(self.after).map(Value::data) {
            Some(Data::Object(_)) => {
                self.collection(Container::Object, false, self.keyed(Shape::Json))
            }
            Some(Data::Tuple(_)) => {
                self.sequence(Container::List, self.aligned(comparable), Shape::Json)
            }
            _ => self.leaf(),
        }
    }

    fn sequence(self, container: Container, items: Vec<Pair<'_>>, shape: Shape<'_>) -> Diff {
        self.collection(container, false, unkeyed(items, shape))
    }

    fn nested(self, nesting: Nesting, block: &Block) -> Diff {
        let container = match nesting {
            Nesting::List => Container::List,
            Nesting::Set => Container::Set,
            Nesting::Map => Container::Map,
            Nesting::Single | Nesting::Group => Container::Object,
        };
        let entries = match container {
            Container::Object => self.attributes(block, Value::is_null),
            _ => self.objects(nesting, Shape::Nested(Nesting::Single, block)),
        };
        self.collection(container, true, entries)
    }

    fn block(self, block: &Block) -> Diff {
        // Providers on the legacy SDK cannot tell an empty string from null, so both count as
        // unset.
        let attributes = self.attributes(block, |it| it.is_null() || it.as_str() == Some(""));
        let blocks =
            block.blocks.iter().map(|(name, it)| (name.clone(), self.key(name).blocks(it)));
        let blocks: Vec<_> = blocks.filter(|(_, entries)| !entries.is_empty()).collect();
        let edit = self.overall(attributes.iter().chain(blocks.iter().flat_map(|(_, all)| all)));
        self.node(edit, Kind::Block { attributes, blocks })
    }

    /// Compares the nested blocks of one type. Sensitivity or a forced replacement of the whole
    /// collection is shown on each block.
    fn blocks(self, nested: &NestedBlock) -> Vec<DiffEntry> {
        let (all, shape) = (self.without(Value::is_null), Shape::Block(&nested.block));
        if matches!(nested.nesting, Nesting::Single | Nesting::Group) {
            return all.before.or(all.after).map(|_| (None, all.diff(shape))).into_iter().collect();
        }
        let mut entries = all.objects(nested.nesting, shape);
        for (key, diff) in &mut entries {
            if all.has_secret() {
                (*key, *diff) = (None, all.secret(diff.edit, true));
            }
            diff.forces_replacement |= all.forces_replacement();
        }
        if all.after.is_some_and(|after| !after.is_known()) {
            let edit = if all.before.is_some() { Edit::Change } else { Edit::Add };
            entries.insert(0, (None, all.node(edit, Kind::Unknown(None))));
        }
        entries
    }

    fn objects(self, nesting: Nesting, shape: Shape<'_>) -> Vec<DiffEntry> {
        match nesting {
            Nesting::Map => self.keyed(shape),
            Nesting::Set => unkeyed(self.matched(), shape),
            _ => unkeyed(self.by_position(), shape),
        }
    }

    fn attributes(self, block: &Block, is_unset: fn(&Value) -> bool) -> Vec<DiffEntry> {
        let entries = block.attributes.iter().filter_map(|(name, attribute)| {
            if attribute.write_only {
                return Some((Some(name.clone()), self.write_only(name)));
            }
            self.attribute(name, shape_of(attribute), is_unset)
        });
        entries.collect()
    }

    /// A write-only value is never stored, so it is shown as changing whenever its object does.
    fn write_only(self, name: &Str) -> Diff {
        let attribute = self.key(name);
        let edit = match self.edit() {
            Edit::Same if attribute.forces_replacement() => Edit::Change,
            edit => edit,
        };
        attribute.node(edit, Kind::WriteOnly)
    }

    fn attribute(
        self,
        name: &Str,
        shape: Shape<'_>,
        is_unset: fn(&Value) -> bool,
    ) -> Option<DiffEntry> {
        let (marked, set) = (self.key(name), self.key(name).without(is_unset));
        set.before.or(set.after)?;
        let diff = set.without_hiding(shape);
        let diff = if marked.has_secret() { marked.secret(diff.edit, false) } else { diff };
        Some((Some(name.clone()), diff))
    }

    fn keyed(self, shape: Shape<'_>) -> Vec<DiffEntry> {
        self.keys().into_iter().map(|key| (Some(key.clone()), self.key(key).diff(shape))).collect()
    }

    fn collection(self, container: Container, nested: bool, entries: Vec<DiffEntry>) -> Diff {
        if self.before.into_iter().chain(self.after).all(Value::is_null) {
            return self.leaf();
        }
        let edit = self.overall(&entries);
        self.node(edit, Kind::Collection(Collection { container, nested, entries }))
    }

    fn overall<'e>(self, entries: impl IntoIterator<Item = &'e DiffEntry>) -> Edit {
        let present = self.without(Value::is_null);
        let own = match (present.before, present.after) {
            (None, Some(_)) => Edit::Add,
            (Some(_), None) => Edit::Remove,
            _ => Edit::Same,
        };
        let agrees = |(_, diff): &DiffEntry| diff.edit == Edit::Same || diff.edit == own;
        if entries.into_iter().all(agrees) { own } else { Edit::Change }
    }
}

/// Whether a new list element is better shown as an edit of the old one than as a removal and an
/// addition.
fn comparable(old: &Value, new: &Value) -> bool {
    // Ignore secrets, because the layout of the diff must not reveal whether one has several lines.
    let has_lines =
        |it: &Value| !it.marks().is_secret() && it.as_str().is_some_and(|it| it.contains('\n'));
    match (old.data(), new.data()) {
        (Data::Object(_), Data::Object(_)) => true,
        (Data::String(_), Data::String(_)) => has_lines(old) || has_lines(new),
        _ => false,
    }
}

fn unkeyed(items: Vec<Pair<'_>>, shape: Shape<'_>) -> Vec<DiffEntry> {
    items.into_iter().map(|item| (None, item.diff(shape))).collect()
}

fn shape_of(attribute: &Attribute) -> Shape<'_> {
    match &attribute.nested {
        Some(nested) => Shape::Nested(nested.nesting, &nested.block),
        None => Shape::Typed(&attribute.ty),
    }
}

/// Converts every list and set in `value` to a tuple, and every map to an object.
fn as_json(value: &Value) -> Value {
    match (value.as_items(), value.as_entries()) {
        (Some(items), _) => Value::tuple(items.iter().map(as_json)),
        (_, Some(entries)) => Value::object(entries.iter().map(|(k, v)| (k.clone(), as_json(v)))),
        _ => return value.clone(),
    }
    .with_marks(value.marks())
}
