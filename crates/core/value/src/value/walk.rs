//! Reading and rewriting the values nested in a value.

use crate::{Data, Marks, Origins, Path, Shape, Step, Type, Value};

impl Value {
    /// The strings and keys inside the sensitive and ephemeral parts. The attribute names that
    /// `schema` declares are not secret.
    pub fn secret_texts(&self, schema: &Type) -> Vec<&str> {
        // No provider may declare another kind of name, so such a name comes from a dynamic value.
        let is_schema_name =
            |name: &str| name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        let (mut found, mut pending) = (Vec::new(), vec![(self, schema, false)]);
        while let Some((value, ty, is_inside_secret)) = pending.pop() {
            let is_secret = is_inside_secret || value.marks().is_secret();
            if is_secret {
                let keys = value.as_entries().into_iter().flatten().map(|(key, _)| &**key);
                found.extend(keys.filter(|it| ty.attribute(it).is_none() || !is_schema_name(it)));
                found.extend(value.as_str());
            }
            let inner = |step: Step| ty.step(&step).unwrap_or(&Type::Dynamic);
            pending.extend(value.steps().map(|(step, child)| (child, inner(step), is_secret)));
        }
        found
    }

    /// Removes the sensitive and ephemeral marks at every depth, and keeps the origins.
    pub fn without_secret_marks(&self) -> Value {
        if !self.deep_marks().is_secret() {
            return self.clone();
        }
        let origins = Marks::from_origins(self.marks().origins.clone());
        self.unmarked().map_children(|_, child| child.without_secret_marks()).with_marks(&origins)
    }

    /// The element or attribute that `step` selects, with the container's marks.
    pub fn step(&self, step: &Step) -> Option<Value> {
        match step {
            Step::Attribute(name) | Step::Key(name) => self.get(name),
            Step::Index(_) if matches!(self.data(), Data::Set(_)) => None,
            Step::Index(position) => self.index(*position),
        }
    }

    /// The value at `path`, with the marks of all its containers.
    pub fn at(&self, path: &Path) -> Option<Value> {
        path.0.iter().try_fold(self.clone(), |value, step| value.step(step))
    }

    /// Rebuilds a collection with each child replaced, keeping its kind and its marks. The new
    /// children of a list, set or map must share one type. For a set, the step that `replace`
    /// receives is the element's position.
    pub fn map_children(&self, mut replace: impl FnMut(Step, &Value) -> Value) -> Value {
        let new: Vec<Value> = self.steps().map(|(step, child)| replace(step, child)).collect();
        let rebuilt = match self.data() {
            Data::List(_) => Value::list(self.element_type(&new), new),
            Data::Set(_) => Value::set(self.element_type(&new), new),
            Data::Tuple(_) => Value::tuple(new),
            Data::Map(old) => Value::map(self.element_type(&new), old.keys().cloned().zip(new)),
            Data::Object(old) => Value::object(old.keys().cloned().zip(new)),
            _ => return self.clone(),
        };
        rebuilt.with_marks(self.marks())
    }

    fn element_type(&self, elements: &[Value]) -> Type {
        let typed = elements.iter().map(Value::ty).find(|ty| *ty != Type::Dynamic);
        typed.or_else(|| self.ty().element().cloned()).unwrap_or(Type::Dynamic)
    }

    /// Replaces the value at `path` with the result of `update`. If the path leads into a set,
    /// `update` receives the whole set. If the path does not exist, nothing changes.
    pub fn update_at(&self, path: &[Step], update: &impl Fn(&Value) -> Value) -> Value {
        match path.split_first() {
            Some((first, rest)) if !matches!(self.data(), Data::Set(_)) => {
                if self.step(first).is_none() {
                    return self.clone();
                }
                self.map_children(|step, child| {
                    if step.matches(first) { child.update_at(rest, update) } else { child.clone() }
                })
            }
            _ => update(self),
        }
    }

    /// The paths that are marked sensitive, in traversal order.
    pub fn sensitive_paths(&self) -> Vec<Path> {
        self.marked_paths(&|marks| marks.sensitive)
    }

    /// The paths of the values whose own marks pass `test`, in traversal order.
    pub fn marked_paths(&self, test: &impl Fn(&Marks) -> bool) -> Vec<Path> {
        let mut found = Vec::new();
        self.collect_marked(test, &mut Vec::new(), &mut found);
        found
    }

    fn collect_marked(
        &self,
        test: &impl Fn(&Marks) -> bool,
        at: &mut Vec<Step>,
        found: &mut Vec<Path>,
    ) {
        if !self.has_marks() {
            return;
        }
        if test(self.marks()) {
            found.push(Path(at.clone()));
        }
        for (step, child) in self.steps() {
            at.push(step);
            child.collect_marked(test, at, found);
            at.pop();
        }
    }

    /// Yields each child, without the container's marks, and the step that selects it. For a set,
    /// the step is the element's position.
    pub fn steps(&self) -> impl Iterator<Item = (Step, &Value)> {
        let step = if matches!(self.data(), Data::Map(_)) { Step::Key } else { Step::Attribute };
        let entries =
            self.as_entries().into_iter().flatten().map(move |(k, v)| (step(k.clone()), v));
        let items = self.as_items().unwrap_or_default().iter().enumerate();
        items.map(|(at, item)| (Step::Index(at), item)).chain(entries)
    }

    pub fn with_sensitive_paths<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Value {
        let paths: Vec<&[Step]> = paths.into_iter().map(|path| &path.0[..]).collect();
        self.marked_at(paths, &Marks::sensitive())
    }

    /// Adds `marks` at all `paths` in one pass, so that marking every key of a large map takes
    /// linear time.
    fn marked_at(&self, paths: Vec<&[Step]>, marks: &Marks) -> Value {
        if paths.is_empty() {
            return self.clone();
        }
        if matches!(self.data(), Data::Set(_)) {
            return self.clone().with_marks(marks);
        }
        let by_name = |step: &Step| step.name().cloned().map_or_else(|| step.clone(), Step::Key);
        let mut below = std::collections::HashMap::<Step, Vec<&[Step]>>::new();
        for (first, rest) in paths.iter().filter_map(|path| path.split_first()) {
            below.entry(by_name(first)).or_default().push(rest);
        }
        let value = if below.is_empty() {
            self.clone()
        } else {
            self.map_children(|step, child| {
                child.marked_at(below.remove(&by_name(&step)).unwrap_or_default(), marks)
            })
        };
        if paths.iter().any(|path| path.is_empty()) { value.with_marks(marks) } else { value }
    }

    pub fn unknown_as_null(&self) -> Value {
        match self.data() {
            Data::Unknown(unknown) => Value::null(unknown.ty.clone()).with_marks(self.marks()),
            _ if self.is_wholly_known() => self.clone(),
            _ => self.map_children(|_, child| child.unknown_as_null()),
        }
    }

    /// The origins of the unknown parts of this value, which must be applied before the value is
    /// known. In an unknown template or encoded structure, the origins of the known parts do not
    /// count.
    pub fn awaited_origins(&self) -> Origins {
        if self.is_wholly_known() {
            return Origins::default();
        }
        let own = &self.marks().origins;
        let parts: Vec<&Value> = match self.as_unknown().map(|unknown| &unknown.shape) {
            None => {
                let inner = self.children().map(Value::awaited_origins);
                return inner.chain([own.clone()]).collect();
            }
            Some(Shape::Template(parts)) => parts.iter().collect(),
            Some(Shape::Encoded(_, structure)) => vec![structure],
            Some(Shape::Opaque | Shape::Attribute(..)) => return own.clone(),
        };
        // Origins that belong to none of the parts were added afterwards, for example by a
        // condition or by passing through another instance, so they are awaited too.
        let explained =
            parts.iter().map(|part| part.deep_marks()).collect::<Marks>().origins.to_set();
        let later = own.to_set().into_iter().filter(|origin| !explained.contains(origin));
        parts.into_iter().map(Value::awaited_origins).chain(later.map(Origins::one)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Origin, Unknown};

    fn from(origin: u32, value: Value) -> Value {
        value.with_marks(&Marks::from_origin(Origin(origin)))
    }

    #[test]
    fn an_element_has_its_own_origin_and_its_container_has_all() {
        let role = from(1, Value::object([("name", "worker".into())]));
        let bundle = Value::object([("role", role), ("function", from(2, "f".into()))]);
        let name = bundle.get("role").and_then(|role| role.get("name")).unwrap();
        assert_eq!(name.marks().origins.to_set(), [Origin(1)].into());
        assert_eq!(bundle.deep_marks().origins.to_set(), [Origin(1), Origin(2)].into());
    }

    #[test]
    fn only_the_unknown_parts_of_a_template_are_awaited() {
        let parts = vec![from(1, "name".into()), from(2, Value::unknown(Type::String))];
        let marks = parts.iter().map(Value::deep_marks).collect();
        let text =
            Value::from(Unknown { shape: Shape::Template(parts), ..Unknown::new(Type::String) });
        let text = from(3, text.with_marks(&marks));
        assert_eq!(text.awaited_origins().to_set(), [Origin(2), Origin(3)].into());
    }

    #[test]
    fn sensitive_paths_come_off_and_go_back() {
        let secret = Value::from("hunter2").with_marks(&Marks::sensitive());
        let value = Value::object([
            ("tags", Value::map(Type::String, [("a", secret.clone()), ("b", "plain".into())])),
            ("names", Value::set(Type::String, [secret])),
        ]);
        let paths = value.sensitive_paths();
        let shown: Vec<String> = paths.iter().map(Path::to_string).collect();
        assert_eq!(shown, ["names", "tags[\"a\"]"]);
        assert!(!value.unmarked_deep().has_marks());
        assert_eq!(value.unmarked_deep().with_sensitive_paths(&paths).sensitive_paths(), paths);
        assert!(!format!("{value:?}").contains("hunter2"));
    }
}
