//! The attributes of `backend "pg"`.

use trueup_value::Type;

use crate::Setting;

pub(crate) fn schema() -> Vec<Setting> {
    let text = |name, variable| Setting::new(name, Type::String).or_variable(variable);
    let flag = |name, variable| Setting::new(name, Type::Bool).or_variable(variable);
    vec![
        text("conn_str", "PG_CONN_STR").secret(),
        text("schema_name", "PG_SCHEMA_NAME"),
        text("table_name", "PG_TABLE_NAME"),
        text("index_name", "PG_INDEX_NAME"),
        flag("skip_schema_creation", "PG_SKIP_SCHEMA_CREATION"),
        flag("skip_table_creation", "PG_SKIP_TABLE_CREATION"),
        flag("skip_index_creation", "PG_SKIP_INDEX_CREATION"),
    ]
}
