//! What to select from one table. Exports differ in their columns, so each expression is built
//! from the table's own schema. Every name that reaches a query is written in this file.

use gcp_bigquery_client::model::table_field_schema::TableFieldSchema as Field;

use crate::Allow;

/// Stands for an event's id outside BigQuery.
const EVENT_KEY: &str = "TO_BASE64(MD5(IFNULL(t.event_id, STRING(t.event_timestamp))))";

pub struct Table {
    /// `project.dataset.table`, already checked.
    pub name: String,
    pub fields: Vec<Field>,
}

impl Table {
    pub fn has(&self, path: &str) -> bool {
        let mut fields = &self.fields[..];
        path.split('.').all(|name| {
            let field = fields.iter().find(|field| field.name == name);
            fields = field.and_then(|field| field.fields.as_deref()).unwrap_or_default();
            field.is_some()
        })
    }

    /// The small columns of a crash table, which are all that counting reads.
    pub fn crash_columns(&self) -> String {
        let root = |field: &str| {
            let last = format!(
                "(SELECT e.{field} FROM t.exceptions AS e WITH OFFSET AS n ORDER BY n DESC LIMIT 1)"
            );
            self.if_present(&format!("exceptions.{field}"), &last, "STRING")
        };
        let signal = "(SELECT MIN(thread.signal_name) FROM t.threads AS thread)";
        let kind = format!(
            "IFNULL({}, IF({} IS FALSE, 'NON_FATAL', 'FATAL'))",
            self.text("error_type"),
            self.column("is_fatal", "BOOL"),
        );
        // Lines shift and lambdas are renumbered from one release to the next.
        let signature = format!(
            r"t.issue_id, {kind}, {}, {}, REGEXP_REPLACE({}, r'[$#]\d+', '')",
            root("type"),
            self.if_present("threads.signal_name", signal, "STRING"),
            self.text("blame_frame.symbol"),
        );
        let key = |parts: &str| format!("TO_BASE64(MD5(TO_JSON_STRING(STRUCT({parts}))))");
        [
            format!("{EVENT_KEY} AS id, t.issue_id AS issue"),
            format!("{} AS signature", key(&signature)),
            format!("{} AS variant", key(&format!("{signature}, {}", self.text("variant_id")))),
            format!("{kind} IN ('FATAL', 'ANR') AS is_fatal"),
            format!("{} AS installation", self.text("installation_uuid")),
            format!("{} AS message", root("exception_message")),
            format!("{} AS build", self.text("application.build_version")),
            self.spread_columns(),
        ]
        .join(",\n")
    }

    pub fn session_columns(&self) -> String {
        format!("t.session_id AS id, {}", self.spread_columns())
    }

    fn spread_columns(&self) -> String {
        let received = self.column("received_timestamp", "TIMESTAMP");
        let dimensions = [
            ("application.display_version", "version"),
            ("device.manufacturer", "manufacturer"),
            ("device.model", "model"),
            ("operating_system.name", "system"),
            ("operating_system.display_version", "system_version"),
        ];
        let dimensions = dimensions.map(|(path, name)| format!("{} AS {name}", self.text(path)));
        format!(
            "t.event_timestamp AS stamped, IFNULL({received}, t.event_timestamp) AS arrived, {}",
            dimensions.join(", ")
        )
    }

    /// A sample as `export_row` reads it, with no id of a user, installation or session.
    pub fn sample_columns(&self, allow: &Allow) -> String {
        let optional = [
            // Only Apple's SDK keeps the crash's message among the keys.
            ("custom_keys", !allow.custom_keys.is_empty() || !self.name.contains("_ANDROID")),
            ("logs", allow.logs),
            ("breadcrumbs", allow.breadcrumbs),
        ];
        let allowed = optional.into_iter().filter_map(|(name, is_on)| is_on.then_some(name));
        let names: Vec<&str> = passing("").split(' ').chain(allowed).collect();
        let row = self.select(&self.fields, "t", &names);
        format!("{EVENT_KEY} AS id, TO_JSON_STRING(STRUCT({row})) AS event")
    }

    fn select(&self, fields: &[Field], owner: &str, names: &[&str]) -> String {
        let expression = |name: &&str| {
            let field = fields.iter().find(|field| field.name == *name)?;
            let path = format!("{owner}.{name}");
            let Some(inner) = &field.fields else { return Some(format!("{path} AS {name}")) };
            let inner_names: Vec<&str> = passing(name).split(' ').collect();
            if field.mode.as_deref() != Some("REPEATED") {
                let list = self.select(inner, &path, &inner_names);
                return Some(format!("STRUCT({list}) AS {name}"));
            }
            let item = format!("{name}_item");
            let list = self.select(inner, &item, &inner_names);
            Some(format!(
                "ARRAY(SELECT AS STRUCT {list} FROM UNNEST({path}) AS {item} \
                 WITH OFFSET AS n WHERE {} ORDER BY n) AS {name}",
                self.kept(name, &item)
            ))
        };
        names.iter().filter_map(expression).collect::<Vec<_>>().join(",\n")
    }

    /// Which items of a repeated column are wanted.
    fn kept(&self, name: &str, item: &str) -> String {
        let field = |field: &str, kind: &str| {
            self.if_present(&format!("{name}.{field}"), &format!("{item}.{field}"), kind)
        };
        match name {
            "custom_keys" => format!("{item}.key IN UNNEST(@custom_keys)"),
            // The other threads are most of a row, and tell nothing.
            "threads" => format!(
                "n = 0 OR {} OR {} OR {} = 'main'",
                field("crashed", "BOOL"),
                field("blamed", "BOOL"),
                field("thread_name", "STRING"),
            ),
            _ => "TRUE".to_owned(),
        }
    }

    fn text(&self, path: &str) -> String {
        format!("NULLIF({}, '')", self.column(path, "STRING"))
    }

    fn column(&self, path: &str, kind: &str) -> String {
        self.if_present(path, &format!("t.{path}"), kind)
    }

    fn if_present(&self, path: &str, expression: &str, kind: &str) -> String {
        if self.has(path) { expression.to_owned() } else { format!("CAST(NULL AS {kind})") }
    }
}

/// The fields of each record that may leave BigQuery. The row itself has no name.
fn passing(record: &str) -> &'static str {
    match record {
        "" => {
            "platform bundle_identifier error_type is_fatal issue_id issue_subtitle \
             event_timestamp device operating_system application exceptions errors error threads"
        }
        "device" => "manufacturer model",
        "operating_system" => "name display_version",
        "application" => "display_version build_version",
        "exceptions" => "type exception_message frames",
        "errors" | "error" => "queue_name subtitle blamed frames",
        "threads" => {
            "crashed blamed thread_name queue_name signal_name signal_code title subtitle frames"
        }
        "frames" => "symbol file line address library owner",
        "custom_keys" | "params" => "key value",
        "logs" => "message",
        "breadcrumbs" => "name params",
        _ => "",
    }
}
