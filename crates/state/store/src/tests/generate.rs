//! Generates seeded random records, over so few addresses that they often touch the same object.

use fastrand::Rng;
use trueup_model::provider::{Private, StoredIdentity};
use trueup_model::{CheckKind, CheckObject, CheckResult, CheckStatus, InstanceKey, Output};
use trueup_value::{Step, Type, Value, json};

use super::*;

const TEXTS: [&str; 8] = ["", "a", "10", "é \u{2028}", "<a&b>", "\"\\", "${x}%{y}", "\n\t\u{1}😀"];

pub(super) struct Generator(Rng);

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub(super) fn state(&mut self) -> State {
        let mut state = State::default();
        (0..self.0.usize(..20)).for_each(|_| state.apply(self.record()));
        state
    }

    pub(super) fn record(&mut self) -> Record {
        self.several(Self::edit)
    }

    fn several<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(..4)).map(|_| make(self)).collect()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    fn edit(&mut self) -> Edit {
        let address = self.address();
        match self.0.u8(..10) {
            0 => Edit::Begin {
                address,
                action: self.pick(&[Action::Create, Action::Delete]),
                recovery_hint: None,
            },
            1 => Edit::End { address },
            2 | 3 => Edit::Remove { address },
            4 => Edit::Outputs(self.several(Self::output).into_iter().collect()),
            5 => Edit::Checks(vec![self.check()]),
            _ => {
                // The instances of one resource share a provider block, if not its key.
                let suffix = match &*address.instance.resource.name {
                    "a" => "",
                    _ => self.pick(&[r#".each["x"]"#, r#".each["y.z"]"#]),
                };
                let provider = format!(r#"provider["terraform.io/builtin/terraform"]{suffix}"#);
                Edit::Put { address, provider: provider.parse().unwrap(), object: self.object() }
            }
        }
    }

    fn address(&mut self) -> ObjectAddress {
        let module = self.pick(&["", "", "module.m[2].", r#"module.m[10].module.é["a.b"]."#]);
        let resource = self.pick(&["terraform_data.a", "terraform_data.b-1", "data.other.a"]);
        let mut instance: InstanceAddress = format!("{module}{resource}").parse().unwrap();
        // OpenTofu has no fixed order for a resource that mixes numbers and names.
        instance.key = match self.0.u8(..3) {
            0 => InstanceKey::None,
            _ if resource.starts_with("data.") => InstanceKey::Index(self.pick(&[0, 2, 10])),
            _ => InstanceKey::Name(self.pick(&TEXTS).into()),
        };
        ObjectAddress { instance, deposed: (self.0.u8(..4) == 0).then(|| "00c0ffee".into()) }
    }

    fn object(&mut self) -> Arc<Object> {
        let input = json::encode_plain(&self.value(3)).unwrap();
        let mut object = object(&format!(r#"{{"input":{input}}}"#));
        let stored = &mut object.stored;
        if self.0.u8(..8) == 0 {
            stored.attributes =
                StoredAttributes::Flat([("id".into(), self.pick(&TEXTS).into())].into());
        }
        stored.schema_version = self.0.u64(..3);
        stored.private = Private(self.several(|it| it.0.u8(..)));
        let attributes = Json::new(r#"{"name":"a"}"#.into()).unwrap();
        stored.identity = self.0.bool().then_some(StoredIdentity { schema_version: 1, attributes });
        object.sensitive = self.several(|it| {
            let steps = [Step::Index(1), Step::Key(it.pick(&TEXTS).into())];
            trueup_value::Path::attribute("input").join(it.pick(&steps))
        });
        let blocks = ["data.other.a", "module.m.terraform_data.a"];
        object.dependencies =
            blocks[self.0.usize(..3)..].iter().map(|it| it.parse().unwrap()).collect();
        (object.tainted, object.create_before_destroy) = (self.0.bool(), self.0.bool());
        Arc::new(object)
    }

    fn output(&mut self) -> (trueup_value::Str, Output) {
        let output = Output { value: self.value(3), sensitive: self.0.bool() };
        (self.pick(&["a", "b", "é"]).into(), output)
    }

    fn value(&mut self, depth: u8) -> Value {
        let numbers = ["0", "-1", "0.1", "123456789012345678901234567890.5", "1e30"];
        let inner = |it: &mut Self| it.value(depth - 1);
        match self.0.u8(..if depth == 0 { 4 } else { 9 }) {
            0 => Value::null(self.pick(&[Type::Dynamic, Type::list(Type::String)])),
            1 => self.0.bool().into(),
            2 => json::implied(self.pick(&numbers)).unwrap(),
            3 => self.pick(&TEXTS).into(),
            4 => Value::tuple(self.several(inner)),
            5 => Value::object(self.several(|it| (it.pick(&TEXTS), inner(it)))),
            6 => Value::set(Type::String, self.several(|it| it.pick(&TEXTS).into())),
            7 => Value::map(Type::Bool, self.several(|it| (it.pick(&TEXTS), it.0.bool().into()))),
            _ => {
                let element = Value::tuple([inner(self)]);
                Value::list(element.ty(), self.several(|_| element.clone()))
            }
        }
    }

    fn check(&mut self) -> CheckResult {
        let (kind, address) = self.pick(&[
            (CheckKind::Resource, "terraform_data.a"),
            (CheckKind::Output, "output.a"),
            (CheckKind::Check, "check.a"),
            (CheckKind::Variable, "var.a"),
        ]);
        let status = self.pick(&[CheckStatus::Pass, CheckStatus::Unknown, CheckStatus::Fail]);
        let failures = self.several(|it| it.pick(&TEXTS).into());
        let object = CheckObject { address: address.into(), status, failures };
        let objects = (status != CheckStatus::Unknown).then(|| vec![object]);
        CheckResult { kind, address: address.into(), status, objects }
    }
}
