//! Reading and rewriting the inside of a value.

use crate::{Data, Marks, Origins, Path, Shape, Step, Type, Value};

impl Value {
    /// The value one step inside, with the container's marks.
    pub fn step(&self, step: &Step) -> Option<Value> {
        match step {
            Step::Attribute(name) | Step::Key(name) => self.get(name),
            Step::Index(_) if matches!(self.data(), Data::Set(_)) => None,
            Step::Index(position) => self.index(*position),
        }
    }

    /// The value at `path`, with the marks of all that contains it.
    pub fn at(&self, path: &Path) -> Option<Value> {
        path.0.iter().try_fold(self.clone(), |value, step| value.step(step))
    }

    /// The same kind of collection with the same marks, and each child replaced. Children of a
    /// list, set or map must keep a common type. Those of a set are given their position.
    pub fn map_children(&self, mut replace: impl FnMut(Step, &Value) -> Value) -> Value {
        let items = |items: &[Value], replace: &mut dyn FnMut(Step, &Value) -> Value| {
            items.iter().enumerate().map(|(at, item)| replace(Step::Index(at), item)).collect()
        };
        let rebuilt = match self.data() {
            Data::List(old) => {
                let new: Vec<Value> = items(old, &mut replace);
                Value::list(self.element_type(new.iter()), new)
            }
            Data::Set(old) => {
                let new: Vec<Value> = items(old, &mut replace);
                Value::set(self.element_type(new.iter()), new)
            }
            Data::Tuple(old) => Value::tuple(items(old, &mut replace)),
            Data::Map(old) => {
                let new: Vec<_> = old
                    .iter()
                    .map(|(k, v)| (k.clone(), replace(Step::Key(k.clone()), v)))
                    .collect();
                Value::map(self.element_type(new.iter().map(|(_, value)| value)), new)
            }
            Data::Object(old) => Value::object(
                old.iter().map(|(k, v)| (k.clone(), replace(Step::Attribute(k.clone()), v))),
            ),
            _ => return self.clone(),
        };
        rebuilt.with_marks(self.marks())
    }

    fn element_type<'a>(&self, elements: impl Iterator<Item = &'a Value>) -> Type {
        let typed = elements.map(Value::ty).find(|ty| *ty != Type::Dynamic);
        typed.or_else(|| self.ty().element().cloned()).unwrap_or(Type::Dynamic)
    }

    /// Rewrites the value at `path`. A path into a set rewrites the set, and one that leads
    /// nowhere changes nothing.
    pub fn update_at(&self, path: &[Step], update: &impl Fn(&Value) -> Value) -> Value {
        match path.split_first() {
            Some((first, rest)) if !matches!(self.data(), Data::Set(_)) => {
                if self.step(first).is_none() {
                    return self.clone();
                }
                self.map_children(|step, child| {
                    let matches =
                        step == *first || step.name().is_some_and(|n| first.name() == Some(n));
                    if matches { child.update_at(rest, update) } else { child.clone() }
                })
            }
            _ => update(self),
        }
    }

    /// Where this value is marked sensitive, in order.
    pub fn sensitive_paths(&self) -> Vec<Path> {
        self.marked_paths(&|marks| marks.sensitive)
    }

    /// The places whose own marks pass `test`, in order.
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

    /// Each child with the step that leads to it, without the container's marks. The children of
    /// a set are given their position.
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

    /// Marks many places in one pass, so that a wide map with every key marked stays linear.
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

    /// The origins that this value must wait for: those of its unknown parts. What an origin
    /// contributed to a template or an encoded structure does not count if that part is known.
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
        // Origins that no part accounts for came later, through an instance or a condition.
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
