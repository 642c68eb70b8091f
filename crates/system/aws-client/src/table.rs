//! A DynamoDB table as OpenTofu uses it: items keyed by `LockID`, each with one more string.

use aws_sdk_dynamodb::types::AttributeValue::S;

use crate::error::Operation;
use crate::{Result, Session};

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

    /// Reads one attribute with a consistent read. If the item lacks that attribute, the result is
    /// an empty string.
    pub fn get(&self, id: &str, attribute: &str) -> Result<Option<String>> {
        let operation = self.operation("dynamodb:GetItem");
        let request = self.client.get_item().table_name(&self.name).key(KEY, S(id.into()));
        // An IAM policy may allow only these attributes, which are the ones that OpenTofu asks for.
        let request = request.projection_expression(format!("{KEY}, {attribute}"));
        let request = request.consistent_read(true);
        let response = self.session.send(&operation, request.send())?;
        Ok(response.item.filter(|item| !item.is_empty()).map(|mut item| {
            match item.remove(attribute) {
                Some(S(text)) => text,
                _ => String::new(),
            }
        }))
    }

    pub fn put(&self, id: &str, attribute: &str, value: &str) -> Result<()> {
        self.write(id, attribute, value, None)
    }

    /// Fails with [`ConditionFailed`](crate::ErrorKind::ConditionFailed) if the item exists.
    pub fn create(&self, id: &str, attribute: &str, value: &str) -> Result<()> {
        self.write(id, attribute, value, Some(format!("attribute_not_exists({KEY})")))
    }

    fn write(&self, id: &str, name: &str, value: &str, when: Option<String>) -> Result<()> {
        let operation = self.operation("dynamodb:PutItem");
        let request = self.client.put_item().table_name(&self.name).item(KEY, S(id.into()));
        let request = request.item(name, S(value.into())).set_condition_expression(when);
        self.session.send(&operation, request.send()).map(drop)
    }

    /// Given an attribute and a value in `only_if`, this fails with
    /// [`ConditionFailed`](crate::ErrorKind::ConditionFailed) unless the item has that value.
    pub fn delete(&self, id: &str, only_if: Option<(&str, &str)>) -> Result<()> {
        let operation = self.operation("dynamodb:DeleteItem");
        let mut request = self.client.delete_item().table_name(&self.name).key(KEY, S(id.into()));
        if let Some((attribute, value)) = only_if {
            request = request.condition_expression(format!("{attribute} = :value"));
            request = request.expression_attribute_values(":value", S(value.into()));
        }
        self.session.send(&operation, request.send()).map(drop)
    }

    fn operation(&self, action: &'static str) -> Operation {
        Operation { action, resource: format!("the table {}", self.name) }
    }
}
