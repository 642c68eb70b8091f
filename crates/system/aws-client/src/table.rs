//! A DynamoDB table as OpenTofu uses it: items keyed by `LockID`, each with one more string.

use aws_sdk_dynamodb::types::AttributeValue::S;

use crate::error::Call;
use crate::{Error, Session};

const KEY: &str = "LockID";

pub struct Table {
    session: Session,
    client: aws_sdk_dynamodb::Client,
    name: String,
}

impl Session {
    pub fn table(&self, name: &str) -> Table {
        let mut config = aws_sdk_dynamodb::config::Builder::from(self.config());
        if let Some(endpoint) = self.endpoint("dynamodb") {
            config = config.endpoint_url(endpoint);
        }
        let client = aws_sdk_dynamodb::Client::from_conf(config.build());
        Table { session: self.clone(), client, name: name.into() }
    }
}

impl Table {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sees every finished write. An item without that attribute gives the empty string.
    pub fn get(&self, id: &str, attribute: &str) -> Result<Option<String>, Error> {
        let call = self.call("dynamodb:GetItem");
        let request = self.client.get_item().table_name(&self.name).key(KEY, S(id.into()));
        // A policy may allow only these attributes, which are the ones that OpenTofu asks for.
        let request = request.projection_expression(format!("{KEY}, {attribute}"));
        let request = request.consistent_read(true);
        let answer =
            self.session.run(async { request.send().await.map_err(|it| call.error(it)) })?;
        Ok(answer.item.filter(|item| !item.is_empty()).map(|mut item| {
            match item.remove(attribute) {
                Some(S(text)) => text,
                _ => String::new(),
            }
        }))
    }

    pub fn put(&self, id: &str, attribute: &str, value: &str) -> Result<(), Error> {
        self.write(id, attribute, value, None)
    }

    /// Fails as [`Unmet`](crate::Kind::Unmet) if the item exists.
    pub fn create(&self, id: &str, attribute: &str, value: &str) -> Result<(), Error> {
        self.write(id, attribute, value, Some(format!("attribute_not_exists({KEY})")))
    }

    fn write(&self, id: &str, name: &str, value: &str, when: Option<String>) -> Result<(), Error> {
        let call = self.call("dynamodb:PutItem");
        let request = self.client.put_item().table_name(&self.name).item(KEY, S(id.into()));
        let request = request.item(name, S(value.into())).set_condition_expression(when);
        self.session.run(async { request.send().await.map(drop).map_err(|it| call.error(it)) })
    }

    /// With `holding`, fails as [`Unmet`](crate::Kind::Unmet) unless that attribute has that value.
    pub fn delete(&self, id: &str, holding: Option<(&str, &str)>) -> Result<(), Error> {
        let call = self.call("dynamodb:DeleteItem");
        let mut request = self.client.delete_item().table_name(&self.name).key(KEY, S(id.into()));
        if let Some((attribute, value)) = holding {
            request = request.condition_expression(format!("{attribute} = :value"));
            request = request.expression_attribute_values(":value", S(value.into()));
        }
        self.session.run(async { request.send().await.map(drop).map_err(|it| call.error(it)) })
    }

    fn call(&self, action: &'static str) -> Call {
        Call { action, resource: format!("the table {}", self.name) }
    }
}
