//! Getting an object's value by upgrading, refreshing or importing it, and converting that value
//! back to the form that the state holds.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Json, MoveSource, ProviderObject, Stored, StoredAttributes, StoredIdentity,
};
use trueup_model::state::{Edit, Object};
use trueup_model::{Activity, Event, Halted, Import, ResourceSchema};
use trueup_provider_contract::{normalize_legacy, without_write_only};
use trueup_value::{Str, Type, Value, json};

use super::{ObjectHandle, RecordedObject};

impl ObjectHandle<'_> {
    /// Has the provider decode an object from the state and bring it to the current schema, or to a
    /// new resource type after a move. The result has its sensitive marks.
    pub(super) async fn upgrade(
        &self,
        recorded: &RecordedObject,
    ) -> Result<ProviderObject, Halted> {
        let stored = &recorded.object.stored;
        let old_type = recorded.moved_from.as_ref().map(|from| &*from.resource.type_name);
        let answer = match old_type.filter(|old| *old != self.type_name()) {
            Some(type_name) => {
                let source = MoveSource { provider: &recorded.provider.source, type_name, stored };
                self.provider.move_from(self.type_name(), source).await
            }
            None => self.provider.upgrade(self.type_name(), stored).await,
        };
        let mut upgraded = self.accept(answer, &[])?;
        if upgraded.value.is_null() || !upgraded.value.is_wholly_known() {
            let what_it_did = "turned a recorded object into a null or unknown value.";
            return Err(self.provider_error("Provider produced invalid object", what_it_did));
        }
        let value = normalize_legacy(&self.schema.block, &upgraded.value);
        upgraded.value = self.marked(&value, &recorded.object.sensitive);
        Ok(upgraded)
    }

    /// Reads the object as it is now. The result is null if it no longer exists.
    pub(super) async fn refresh(
        &self,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Result<ProviderObject, Halted> {
        let activity = self.start_activity(Activity::Refresh, &prior.value);
        let type_name = &self.address.instance.resource.type_name;
        let read = async || self.provider.read(type_name, prior, meta).await;
        let answer = self.phase.refresh(type_name, read).await?;
        let mut current = self.accept(answer, &[&prior.value])?;
        let value = normalize_legacy(&self.schema.block, &current.value).unknown_as_null();
        current.value = match value.is_null() {
            true => value,
            false => self.marked(
                &without_write_only(&self.schema.block, &value),
                &prior.value.sensitive_paths(),
            ),
        };
        current.identity = current.identity.or_else(|| prior.identity.clone());
        activity.finish(&current.value);
        Ok(current)
    }

    /// Returns what an import would find, without reporting any errors.
    pub(crate) async fn look_for(&self, import: &Import, meta: Option<&Value>) -> Option<Value> {
        self.silenced().import_object(import, meta).await.ok().map(|found| found.value)
    }

    /// Finds and reads an object that exists outside the state.
    pub(super) async fn import_object(
        &self,
        import: &Import,
        meta: Option<&Value>,
    ) -> Result<ProviderObject, Halted> {
        let id = if let Import::Id(id) = import { Some(id.clone()) } else { None };
        self.phase.notify(Event::PreparingImport { instance: self.address.instance.clone(), id });
        let found = self.accept(self.provider.import(self.type_name(), import).await, &[])?;
        let mut found = found.into_iter().filter(|it| it.type_name == self.type_name());
        let (first, second) = (found.next(), found.next());
        if second.is_some() {
            let detail = "The provider found several objects where one was asked for.";
            let problem = Diagnostic::error("Multiple import states not supported", detail);
            return Err(self.fail(problem.hint("Import each of them by an id of its own.")));
        }
        if let Some(mut stub) = first.map(|it| it.object).filter(|it| !it.value.is_null()) {
            stub.value = self.marked(&stub.value.unknown_as_null(), &[]);
            let current = self.refresh(&stub, meta).await?;
            if !current.value.is_null() {
                return Ok(current);
            }
        }
        let detail = "The provider found no object to import.";
        let problem = Diagnostic::error("Cannot import non-existent remote object", detail);
        let what = if matches!(import, Import::Id(_)) { "id" } else { "identity" };
        let hint = format!("Check the {what}, and the region and account that the provider uses.");
        Err(self.fail(problem.hint(hint)))
    }

    /// Converts a wholly known object to the form that the state holds. Its dependencies, taint and
    /// other metadata are those of `old`, or empty.
    pub(crate) fn encode(
        &self,
        object: &ProviderObject,
        old: Option<&Object>,
    ) -> Result<Object, Halted> {
        let identity = object.identity.as_ref().filter(|identity| !identity.is_null());
        // If the identity cannot be encoded, the object is stored without it.
        let identity =
            identity.zip(self.schema.identity.as_ref()).and_then(|(identity, schema)| {
                let attributes = to_json(&identity.unknown_as_null(), schema.block.ty()).ok()?;
                Some(StoredIdentity { schema_version: schema.version, attributes })
            });
        let attributes = stored_json(&object.value, &self.schema).map_err(|why| {
            let what_it_did = format!("returned an object that cannot be stored: {why}.");
            self.provider_error("Provider produced invalid object", what_it_did)
        })?;
        let stored = Stored {
            schema_version: self.schema.version,
            attributes: StoredAttributes::Json(attributes),
            private: object.private.clone(),
            identity,
        };
        Ok(Object {
            stored,
            sensitive: object.value.sensitive_paths(),
            tainted: old.is_some_and(|it| it.tainted),
            dependencies: old.map(|it| it.dependencies.clone()).unwrap_or_default(),
            create_before_destroy: old.is_some_and(|it| it.create_before_destroy),
            skip_destroy: old.is_some_and(|it| it.skip_destroy),
            memo: old.and_then(|it| it.memo.clone()),
            baseline: old.and_then(|it| it.baseline.clone()),
            unmet: old.map(|it| it.unmet.clone()).unwrap_or_default(),
        })
    }

    /// The edit that stores `object` at this handle's address.
    pub(crate) fn put(&self, object: Object) -> Edit {
        let (address, provider) = (self.address.clone(), self.provider_address.clone());
        Edit::Put { address, provider, object: Arc::new(object) }
    }
}

fn stored_json(value: &Value, schema: &ResourceSchema) -> Result<Json, String> {
    let is_null = |name: &&Str| value.get(name).is_some_and(|it| it.is_null());
    let Some(omitted) = schema.omitted_if_null.as_ref().filter(is_null) else {
        return to_json(value, schema.block.ty());
    };
    let kept = || value.as_entries().into_iter().flatten().filter(|(name, _)| *name != omitted);
    let types = kept()
        .filter_map(|(name, _)| Some((name.clone(), schema.block.ty().attribute(name)?.clone())));
    to_json(
        &Value::object(kept().map(|(name, it)| (name.clone(), it.clone()))),
        &Type::object(types),
    )
}

fn to_json(value: &Value, ty: &Type) -> Result<Json, String> {
    let text = json::encode(value, ty).map_err(|error| error.to_string())?;
    json::ensure_storable(&text).map_err(|error| error.message)?;
    Json::new(text).map_err(|error| error.to_string())
}
