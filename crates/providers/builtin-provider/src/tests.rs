//! The expected texts are OpenTofu 1.11.5's.

use std::collections::BTreeMap;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, Sources};
use trueup_model::provider::{Json, MoveSource, PlanReply, Private, Stored, StoredAttributes};
use trueup_model::{Output, ProviderSource};
use trueup_value::{Marks, Path, Str, Type, Value};

use crate::{StateLocation, StateReader, field, functions, remote_state, terraform_data};

fn value(text: &str) -> Value {
    let file = Sources::default().add("test", text);
    trueup_hcl::parse_expression(&file).unwrap().constant().unwrap()
}

fn call(name: &str, argument: Value) -> Result<Value, String> {
    functions::call(name, &[argument]).map_err(|error| error.message)
}

#[test]
fn values_are_encoded_as_opentofu_writes_them() {
    for (function, given, expected) in [
        ("encode_expr", r#"{"for"=1,g=2}"#, "{\n  for = 1\n  g   = 2\n}"),
        ("encode_expr", r#""$${x}\n\u0001é\u00a0\u200b""#, r#""$${x}\n\u0001é\u00a0\u200b""#),
        ("encode_expr", "1.5e30", "1500000000000000000000000000000"),
        (
            "encode_expr",
            r#"{a=1,"b c"=[1,{x=null,yy={}},[]]}"#,
            "{\n  a = 1\n  \"b c\" = [1, {\n    x  = null\n    yy = {}\n  }, []]\n}",
        ),
        (
            "encode_expr",
            "[1,-1,[{a=-2}],{b=1},{c=[{d=1}]}]",
            "[1, -1, [{\n  a = -2\n  }], {\n  b = 1\n  }, {\n  c = [{\n    d = 1\n  }]\n}]",
        ),
        ("encode_tfvars", "{}", ""),
        (
            "encode_tfvars",
            r#"{a=1,bbb={c=1,dd=2},eeeee=null,f="x"}"#,
            "a = 1\nbbb = {\n  c  = 1\n  dd = 2\n}\neeeee = null\nf     = \"x\"\n",
        ),
    ] {
        assert_eq!(call(function, value(given)), Ok(expected.into()), "{given}");
    }
}

#[test]
fn tfvars_hold_only_named_constants() {
    assert_eq!(call("decode_tfvars", "a=1\nb=[{c=null}]".into()), Ok(value("{a=1,b=[{c=null}]}")));
    assert_eq!(call("decode_tfvars", "".into()), Ok(value("{}")));
    for text in ["\na=hunter2", "\na {}", "\na = ]"] {
        let message = call("decode_tfvars", text.into()).unwrap_err();
        assert!(message.starts_with("line 2") && !message.contains("hunter2"), "{message}");
    }
    for given in [value(r#"{"a b"=1}"#), value("[1]"), Value::map(Type::Bool, [("a", true.into())])]
    {
        assert!(call("encode_tfvars", given).is_err());
    }
    let partly_known = Value::tuple([Value::unknown(Type::Bool)]);
    assert!(!call("encode_expr", partly_known).unwrap().is_known());
}

fn plan(prior: &Value, proposed: &Value) -> PlanReply {
    terraform_data::plan(prior, proposed).unwrap()
}

fn apply(planned: &Value) -> Value {
    terraform_data::apply(planned, &Value::empty_object())
}

#[test]
fn data_is_created_updated_and_replaced() {
    let planned = plan(&value("null"), &value("{input=[1]}")).planned.value;
    assert_eq!(field(&planned, "output"), Value::unknown(Type::tuple([Type::Number])));
    let created = apply(&planned);
    assert_eq!(field(&created, "output"), value("[1]"));
    assert_eq!(field(&created, "id").as_str().unwrap().len(), 36);

    let secret = created.clone().with_marks(&Marks::sensitive());
    assert_eq!(plan(&created, &secret).planned.value, created);

    let with = |name| created.update_at(&Path::attribute(name).0, &|_| "new".into());
    let update = plan(&created, &with("input"));
    assert!(update.requires_replace.is_empty());
    let updated = apply(&update.planned.value);
    assert_eq!(field(&updated, "id"), field(&created, "id"));
    assert_eq!(field(&updated, "output"), "new".into());

    let replacement = plan(&created, &with("triggers_replace"));
    assert_eq!(replacement.requires_replace, [Path::attribute("triggers_replace")]);
    assert!(!field(&replacement.planned.value, "id").is_known());
    assert!(apply(&plan(&created, &value("null")).planned.value).is_null());
}

#[test]
fn data_without_input_has_a_known_output() {
    let planned = plan(&value("null"), &value("{input=null}")).planned.value;
    assert!(field(&planned, "output").is_null());
    assert!(terraform_data::validate(&value(r#"{id="x"}"#)).is_err());
}

fn stored(json: &str) -> Stored {
    let attributes = StoredAttributes::Json(Json::new(json.into()).unwrap());
    Stored { schema_version: 0, attributes, private: Private::default(), identity: None }
}

#[test]
fn data_comes_from_state_an_import_or_a_null_resource() {
    let expected = value(r#"{id="7",input=null,output=null,triggers_replace={a="b"}}"#);
    let own =
        r#"{"id":"7","triggers_replace":{"value":{"a":"b"},"type":["object",{"a":"string"}]}}"#;
    assert_eq!(terraform_data::upgrade(&stored(own)).unwrap().value, expected);
    assert!(terraform_data::upgrade(&stored(r#"{"id":[]}"#)).is_err());
    assert_eq!(field(&terraform_data::import("7".into()).value, "id"), "7".into());

    let (provider, stored) =
        (&ProviderSource::implied("null"), &stored(r#"{"id":"7","triggers":{"a":"b"}}"#));
    let moved = |type_name| terraform_data::move_from(&MoveSource { provider, type_name, stored });
    assert_eq!(moved("null_resource").unwrap().value, expected);
    assert_eq!(moved("random_id").unwrap_err().summary, "Unsupported move");
}

/// Has a state everywhere, whose one output says where that is.
struct Echo;

#[async_trait(?Send)]
impl StateReader for Echo {
    fn check(&self, _: &StateLocation) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn outputs(&self, at: &StateLocation) -> Result<BTreeMap<Str, Output>, Diagnostic> {
        let place = format!("{} {} {}", at.backend, at.workspace, at.config.len());
        Ok([("at".into(), Output { value: place.as_str().into(), sensitive: true })].into())
    }
}

#[tokio::test]
async fn remote_state_names_a_workspace_and_overrides_defaults() {
    for (arguments, at) in [
        (r#"backend="_local""#, "local default 0"),
        (r#"backend="local",config={path="a"},workspace="""#, "local default 1"),
        (r#"backend="s3",config={bucket="b",key="k"},workspace="w""#, "s3 w 2"),
    ] {
        let config = value(&format!("{{defaults={{at=1,b=2}},{arguments}}}"));
        let read = remote_state::read(&config, None, &Echo).await.unwrap();
        assert_eq!(field(&read, "outputs"), value(&format!("{{at={at:?},b=2}}")));
    }
}

#[tokio::test]
async fn remote_state_says_what_is_wrong() {
    for (config, expected) in [
        (r#"{backend="local",config="a"}"#, "must be an object"),
        (r#"{backend="local",defaults=[]}"#, "Invalid default values"),
    ] {
        let complaint = remote_state::read(&value(config), None, &Echo).await.unwrap_err();
        assert!(complaint.diagnostic.to_string().contains(expected), "{}", complaint.diagnostic);
    }
}
