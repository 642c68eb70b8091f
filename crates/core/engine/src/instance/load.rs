//! Between stored objects and values: upgrading, refreshing, importing and storing.

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Json, MoveSource, ProviderObject, Stored, StoredAttributes, StoredIdentity,
};
use trueup_model::state::Object;
use trueup_model::{Activity, BlockAddress, Event, Halted, Import};
use trueup_provider_contract::{normalize_legacy, without_write_only};
use trueup_value::{Type, Value, json};

use super::{Handle, Known};

impl Handle<'_> {
    /// A recorded object at the current schema, with its sensitive marks.
    pub(super) async fn restore(&self, known: &Known) -> Result<ProviderObject, Halted> {
        let stored = &known.object.stored;
        let old_type = known.moved_from.as_ref().map(|from| &*from.resource.type_name);
        let answer = match old_type.filter(|old| *old != self.type_name()) {
            Some(type_name) => {
                let source = MoveSource { provider: &known.provider.source, type_name, stored };
                self.provider.move_from(self.type_name(), source).await
            }
            None => self.provider.upgrade(self.type_name(), stored).await,
        };
        let mut restored = self.accept(answer, &[])?;
        if restored.value.is_null() || !restored.value.is_wholly_known() {
            let deed = "turned a recorded object into a null or unknown value.";
            return Err(self.blame("Provider produced invalid object", deed));
        }
        let value = normalize_legacy(&self.schema.block, &restored.value);
        restored.value = self.marked(&value, &known.object.sensitive);
        Ok(restored)
    }

    /// The object as it is now, which is null if it is gone.
    pub(super) async fn refresh(
        &self,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Result<ProviderObject, Halted> {
        let underway = self.begin(Activity::Refresh, &prior.value);
        let type_name = &self.address.instance.resource.type_name;
        let read = async || self.provider.read(type_name, prior, meta).await;
        let answer = self.phase.paced(type_name, read).await?;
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
        underway.finish(&current.value);
        Ok(current)
    }

    /// What an import would find. Whatever goes wrong is not reported.
    pub(crate) async fn look_for(&self, import: &Import, meta: Option<&Value>) -> Option<Value> {
        self.silenced().adopt(import, meta).await.ok().map(|found| found.value)
    }

    /// Finds and reads an object that exists outside the state.
    pub(super) async fn adopt(
        &self,
        import: &Import,
        meta: Option<&Value>,
    ) -> Result<ProviderObject, Halted> {
        let id = if let Import::Id(id) = import { Some(id.clone()) } else { None };
        let observer = self.phase.session.observer;
        observer.notify(Event::PreparingImport { instance: self.address.instance.clone(), id });
        let found = self.accept(self.provider.import(self.type_name(), import).await, &[])?;
        let mut found = found.into_iter().filter(|it| it.type_name == self.type_name());
        let (first, second) = (found.next(), found.next());
        if second.is_some() {
            let problem = Diagnostic::error(
                "Multiple import states not supported",
                "The provider found several objects where one was asked for.",
            );
            return Err(self.fail(problem.hint("Import each of them by an id of its own.")));
        }
        if let Some(mut stub) = first.map(|it| it.object).filter(|it| !it.value.is_null()) {
            stub.value = self.marked(&stub.value.unknown_as_null(), &[]);
            let current = self.refresh(&stub, meta).await?;
            if !current.value.is_null() {
                return Ok(current);
            }
        }
        let problem = Diagnostic::error(
            "Cannot import non-existent remote object",
            "The provider found no object to import.",
        );
        Err(self
            .fail(problem.hint("Check the id, and the region and account that the provider uses.")))
    }

    /// What the state keeps of a wholly known object.
    pub(crate) fn store(
        &self,
        remote: &ProviderObject,
        dependencies: Arc<[BlockAddress]>,
        create_before_destroy: bool,
    ) -> Result<Object, Halted> {
        let identity = remote.identity.as_ref().filter(|identity| !identity.is_null());
        // An identity that cannot be stored is no reason to forget the object.
        let identity =
            identity.zip(self.schema.identity.as_ref()).and_then(|(identity, schema)| {
                let attributes = encode(&identity.unknown_as_null(), schema.block.ty()).ok()?;
                Some(StoredIdentity { schema_version: schema.version, attributes })
            });
        let attributes = encode(&remote.value, self.schema.block.ty()).map_err(|why| {
            self.blame(
                "Provider produced invalid object",
                format!("returned an object that cannot be stored: {why}."),
            )
        })?;
        let stored = Stored {
            schema_version: self.schema.version,
            attributes: StoredAttributes::Json(attributes),
            private: remote.private.clone(),
            identity,
        };
        let sensitive = remote.value.sensitive_paths();
        Ok(Object {
            stored,
            sensitive,
            tainted: false,
            dependencies,
            create_before_destroy,
            memo: None,
            baseline: None,
            unmet: Default::default(),
        })
    }
}

fn encode(value: &Value, ty: &Type) -> Result<Json, String> {
    let text = json::encode(value, ty).map_err(|error| error.to_string())?;
    Json::new(text).map_err(|error| error.to_string())
}
