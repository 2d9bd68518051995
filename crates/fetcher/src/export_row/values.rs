//! BigQuery's values in JSON. `TO_JSON_STRING`, `bq extract` and the console each spell them in
//! their own way. These are for `#[serde(default, deserialize_with = "…")]`.

use std::{fmt, marker::PhantomData};

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{
    Deserialize, Deserializer,
    de::{Error, Visitor},
};

/// A repeated column, which may be null.
pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(json: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(json)?.unwrap_or_default())
}

/// `42` or `"42"`. It is wide enough for an address, signed or not.
pub fn integer<'de, D: Deserializer<'de>>(json: D) -> Result<Option<i128>, D::Error> {
    json.deserialize_any(Spelled(PhantomData))
}

/// `true` or `"true"`.
pub fn flag<'de, D: Deserializer<'de>>(json: D) -> Result<Option<bool>, D::Error> {
    json.deserialize_any(Spelled(PhantomData))
}

/// RFC 3339, `2026-11-01 08:15:30.25 UTC` with or without its zone, or a count since 1970.
pub fn time<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Timestamp>, D::Error> {
    json.deserialize_any(Spelled(PhantomData))
}

trait Scalar: Sized {
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;
}

impl Scalar for i128 {
    const EXPECTED: &str = "an integer";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl Scalar for bool {
    const EXPECTED: &str = "true or false";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl Scalar for Timestamp {
    const EXPECTED: &str = "a timestamp";

    fn parse(text: &str) -> Option<Self> {
        let in_utc = |text: &str| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
        if text.as_bytes().get(4) == Some(&b'-') {
            return match text.strip_suffix(" UTC") {
                Some(civil) => in_utc(civil),
                None => text.parse().ok().or_else(|| in_utc(text)),
            };
        }
        // Seconds, milliseconds or microseconds: only one of them gives a year of this era.
        let count = text.parse::<f64>().ok().filter(|count| count.is_finite())?;
        let micros = [1e6, 1e3, 1.0].map(|unit| count * unit).into_iter().find(|&at| at < 1e17)?;
        Self::from_microsecond(micros.round() as i64).ok()
    }
}

/// A scalar as itself, in a string, or null.
struct Spelled<T>(PhantomData<T>);

impl<T: Scalar> Visitor<'_> for Spelled<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        let unreadable = || E::custom(format_args!("expected {}", T::EXPECTED));
        (!text.is_empty()).then(|| T::parse(text).ok_or_else(unreadable)).transpose()
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Self::Value, E> {
        self.visit_str(if value { "true" } else { "false" })
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}
