//! The envelope around what crosses a stage boundary, and its validation.

use std::sync::LazyLock;

use jiff::Timestamp;
use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Cascade, CrashBatch, CrashKey, Decided, FollowUp, Patched, Proposed, Reproduced, Rollout,
    RunId, TriageBatch,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Payload<B> {
    /// The name and version of this payload's schema.
    pub schema: String,
    pub run: RunId,
    /// The run's clock: every stage takes this as the present.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The release that wrote it.
    pub crashlane: String,
    /// The stage's settings. They hold no secret.
    pub settings: Value,
    #[serde(flatten)]
    pub body: B,
}

/// What one kind of payload carries.
pub trait Body: Serialize + DeserializeOwned + JsonSchema {
    const SCHEMA: &'static str;

    /// The crash that it is about, unless it is a batch.
    fn crash(&self) -> Option<CrashKey>;

    fn validator() -> &'static Validator;
}

macro_rules! bodies {
    ($($body:ty = $schema:literal, $crash:expr;)+) => {
        $(impl Body for $body {
            const SCHEMA: &'static str = $schema;

            fn crash(&self) -> Option<CrashKey> {
                let crash: fn(&Self) -> Option<CrashKey> = $crash;
                crash(self)
            }

            fn validator() -> &'static Validator {
                static VALIDATOR: LazyLock<Validator> = LazyLock::new(|| {
                    jsonschema::validator_for(&json_schema::<$body>())
                        .expect("generated schemas are valid")
                });
                &VALIDATOR
            }
        })+

        /// Every payload's name and JSON Schema, as published in `schemas/`.
        pub fn json_schemas() -> Vec<(&'static str, Value)> {
            vec![$(($schema, json_schema::<$body>())),+]
        }
    };
}

bodies! {
    CrashBatch = "crash-batch-v1", |_| None;
    TriageBatch = "triage-batch-v1", |_| None;
    Reproduced = "repro-v1", |body| Some(body.triage.key());
    Patched = "patch-v1", |body| Some(body.triage.key());
    Decided = "decision-v1", |body| Some(body.triage.key());
    Proposed = "proposal-v1", |body| Some(body.triage.key());
    FollowUp = "follow-up-v1", |body| Some(body.key.clone());
    Cascade = "cascade-v1", |body| Some(body.key.clone());
    Rollout = "rollout-v1", |_| None;
}

fn json_schema<B: Body>() -> Value {
    let mut schema = schemars::schema_for!(Payload<B>).to_value();
    schema["title"] = B::SCHEMA.into();
    schema["properties"]["schema"]["const"] = B::SCHEMA.into();
    schema
}

#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error(
        "expected a {expected} payload but got {found}; pipe in the output of the stage before, \
         from the same crashlane release"
    )]
    OtherSchema { expected: &'static str, found: String },
    #[error("not a valid {schema} payload: {problem}; see schemas/{schema}.json")]
    Invalid { schema: &'static str, problem: String },
}

impl<B: Body> Payload<B> {
    pub fn new(run: RunId, time: Timestamp, settings: Value, body: B) -> Self {
        let crashlane = env!("CARGO_PKG_VERSION").to_owned();
        Self { schema: B::SCHEMA.to_owned(), run, time, crashlane, settings, body }
    }

    pub fn from_json(json: Value) -> Result<Self, PayloadError> {
        Self::validate(&json)?;
        serde_json::from_value(json).map_err(|error| Self::invalid(error.to_string()))
    }

    pub fn to_json(&self) -> Result<Value, PayloadError> {
        let json = serde_json::to_value(self).map_err(|error| Self::invalid(error.to_string()))?;
        Self::validate(&json)?;
        Ok(json)
    }

    fn validate(json: &Value) -> Result<(), PayloadError> {
        if json["schema"] != B::SCHEMA {
            let found = match json["schema"].as_str() {
                Some(schema) => format!("{schema:?}"),
                None => "JSON with no `schema` field".to_owned(),
            };
            return Err(PayloadError::OtherSchema { expected: B::SCHEMA, found });
        }
        // Masked, because a rejected value has not been scrubbed.
        B::validator().validate(json).map_err(|error| {
            Self::invalid(format!("at \"{}\", {}", error.instance_path(), error.masked()))
        })
    }

    fn invalid(problem: String) -> PayloadError {
        PayloadError::Invalid { schema: B::SCHEMA, problem }
    }
}
