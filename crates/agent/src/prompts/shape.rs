//! What a template can reach from a value, read from the JSON Schema of its type.

use std::{collections::BTreeMap, rc::Rc};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

/// Past this many forms, which only a template's own `set`s can give, a value may be anything.
const MOST_FORMS: usize = 100;

/// Every form that a value can take, other than none.
#[derive(Clone)]
pub struct Shape(Vec<Form>);

#[derive(Clone)]
enum Form {
    Any,
    /// Text, a number or a truth value.
    Plain,
    /// One value of an enum.
    Word(String),
    List(Rc<Shape>),
    /// Its keys are data.
    Map(Rc<Shape>),
    Record(Rc<BTreeMap<String, Shape>>),
}

impl Shape {
    pub fn any() -> Self {
        Self(vec![Form::Any])
    }

    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().for_serialize();
        let generator = settings.with(|it| it.inline_subschemas = true).into_generator();
        Self::read(generator.into_root_schema_for::<T>().as_value())
    }

    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields = fields.into_iter().map(|(name, shape)| (name.to_owned(), shape));
        Self(vec![Form::Record(Rc::new(fields.collect()))])
    }

    pub fn list(item: Self) -> Self {
        Self(vec![Form::List(Rc::new(item))])
    }

    fn read(schema: &Value) -> Self {
        let each = |key: &str| schema[key].as_array().into_iter().flatten();
        let is = |kind: &str| schema["type"] == kind || each("type").any(|it| it == kind);
        let words = each("enum").chain(schema.get("const")).filter_map(Value::as_str);
        let words: Vec<Form> = words.map(|word| Form::Word(word.to_owned())).collect();
        let own = if !words.is_empty() {
            Some(Self(words))
        } else if schema["type"] == "null" {
            Some(Self(Vec::new()))
        } else if is("array") {
            Some(Self::list(Self::read(&schema["items"])))
        } else if let Some(fields) = schema["properties"].as_object() {
            Some(Self::record(fields.iter().map(|(name, it)| (name.as_str(), Self::read(it)))))
        } else if is("object") {
            let values = schema.get("additionalProperties").filter(|values| **values != false);
            let values = values.or(schema.get("patternProperties").map(|_| &Value::Null));
            let map = |values| Self(vec![Form::Map(Rc::new(Self::read(values)))]);
            Some(values.map_or_else(|| Self::record([]), map))
        } else {
            schema.get("type").map(|_| Self(vec![Form::Plain]))
        };
        let choice = each("oneOf").chain(each("anyOf")).map(Self::read).reduce(Self::or);
        let parts = own.into_iter().chain(choice).chain(each("allOf").map(Self::read));
        parts.reduce(Self::and).unwrap_or_else(Self::any)
    }

    pub fn or(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        if self.0.len() > MOST_FORMS { Self::any() } else { self }
    }

    /// A record with another flattened into it.
    fn and(self, other: Self) -> Self {
        let pairs = self.0.iter().flat_map(|one| other.0.iter().map(move |two| (one, two)));
        let joined = pairs.map(|pair| match pair {
            (Form::Record(one), Form::Record(two)) => {
                let fields = one.iter().chain(two.iter());
                Form::Record(Rc::new(fields.map(|(name, it)| (name.clone(), it.clone())).collect()))
            }
            _ => Form::Any,
        });
        Self(joined.collect())
    }

    /// `None` if no form has it.
    pub fn field(&self, name: &str) -> Option<Self> {
        let found = self.0.iter().filter_map(|form| match form {
            Form::Any => Some(Self::any()),
            Form::Map(values) => Some(Self::clone(values)),
            Form::Record(fields) => fields.get(name).cloned(),
            Form::Plain | Form::Word(_) | Form::List(_) => None,
        });
        found.reduce(Self::or)
    }

    /// In order, each once.
    pub fn fields(&self) -> Vec<&str> {
        let records = self.0.iter().filter_map(|form| match form {
            Form::Record(fields) => Some(fields.keys().map(String::as_str)),
            _ => None,
        });
        let mut names: Vec<&str> = records.flatten().collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// What a loop over it, or an index into it, gives.
    pub fn item(&self) -> Self {
        let items = self.0.iter().map(|form| match form {
            Form::List(item) => Self::clone(item),
            _ => Self::any(),
        });
        items.reduce(Self::or).unwrap_or_else(Self::any)
    }

    pub fn is_list(&self) -> bool {
        self.0.iter().any(|form| matches!(form, Form::List(_)))
    }

    /// Whether it surely comes from the code, whose values have no methods.
    pub fn is_data(&self) -> bool {
        !self.0.iter().any(|form| matches!(form, Form::Any))
    }

    /// All its values, if it is an enum.
    pub fn words(&self) -> Option<Vec<&str>> {
        let words = self.0.iter().map(|form| match form {
            Form::Word(word) => Some(word.as_str()),
            _ => None,
        });
        words.collect()
    }

    /// The variants whose `tag` is `word`. Anything that is no such enum stays as it is.
    pub fn narrowed(self, tag: &str, word: &str) -> Self {
        let fits = |form: &&Form| match form {
            Form::Record(fields) => fields
                .get(tag)
                .is_some_and(|tag| tag.words().is_none_or(|words| words.contains(&word))),
            _ => true,
        };
        let variants: Vec<Form> = self.0.iter().filter(fits).cloned().collect();
        if variants.is_empty() { self } else { Self(variants) }
    }
}
