//! Structured answers: the schema that a program is given, and reading what comes back.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

/// The longest answer, and so the longest line of a JSON stream that is worth parsing.
pub(crate) const MAX_ANSWER_BYTES: usize = 512 << 10;

/// Why a reply is no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum UnreadableAnswer {
    #[error("the reply has no JSON object")]
    Missing,
    #[error("its last JSON object is malformed: {0}")]
    Malformed(serde_json::Error),
    #[error(transparent)]
    WrongForm(serde_json::Error),
    #[error("the reply is over the limit of {} KiB", .limit >> 10)]
    TooLarge { limit: usize },
}

/// Reads the last JSON object in `reply`, fenced or bare.
pub fn parse_answer<T: DeserializeOwned>(reply: &str) -> Result<T, UnreadableAnswer> {
    serde_json::from_str(last_object(reply)?).map_err(UnreadableAnswer::WrongForm)
}

/// What `reply` says before the JSON object at its end, if it has one.
pub fn prose_of(reply: &str) -> &str {
    let before = last_object(reply).ok().and_then(|object| reply.rsplit_once(object));
    match before.filter(|(_, after)| after.trim().trim_matches('`').is_empty()) {
        Some((before, _)) => before.trim().trim_end_matches("```json").trim_end(),
        None => reply.trim(),
    }
}

fn last_object(reply: &str) -> Result<&str, UnreadableAnswer> {
    let mut last = Err(UnreadableAnswer::Missing);
    let mut rest = reply;
    while let Some(start) = rest.find('{') {
        let candidate = &rest[start..];
        rest = &candidate[1..];
        // Braces in prose or code start no answer.
        if !rest.trim_start().starts_with('"') {
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(candidate).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => {
                let (object, after) = candidate.split_at(values.byte_offset());
                last = Ok(object);
                rest = after;
            }
            // A broken last word must not let an earlier object, or one inside it, stand in.
            Some(Err(error)) => {
                let lines = candidate.split_inclusive('\n').take(error.line().saturating_sub(1));
                let read = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
                rest = &candidate[candidate.ceil_char_boundary(read.max(1))..];
                last = Err(UnreadableAnswer::Malformed(error));
            }
            None => {}
        }
    }
    last
}

/// The schema of `T` in the subset that every provider's strict mode accepts.
pub(crate) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(make_strict)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

fn make_strict(schema: &mut Schema) {
    for unsupported in ["default", "format", "minimum"] {
        schema.remove(unsupported);
    }
    if let Some(Value::Array(choices)) = schema.remove("oneOf") {
        let values = choices.iter().filter_map(|choice| choice.get("const").cloned());
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), values.collect());
    }
    if let Some(Value::Object(properties)) = schema.get("properties") {
        let names = properties.keys().cloned().collect();
        schema.insert("required".into(), names);
        schema.insert("additionalProperties".into(), false.into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Word {
        /// Agreed.
        Yes,
        /// Not agreed.
        No,
    }

    #[derive(Debug, serde::Deserialize, JsonSchema)]
    struct Answer {
        word: Word,
        #[allow(dead_code, reason = "only the schema uses it")]
        line: Option<u32>,
    }

    fn word(reply: &str) -> Option<Word> {
        parse_answer::<Answer>(reply).ok().map(|answer| answer.word)
    }

    #[test]
    fn the_last_object_counts() {
        let reply = "fn f() { {\"word\":\"yes\"} é\n```json\n{\n \"word\": \"no\", \"x\": {\"word\": \"yes\"}}\n``` {}";
        assert_eq!(word(reply), Some(Word::No));
        assert_eq!(word("{\"é\": oops} so {\"word\": \"yes\"}"), Some(Word::Yes));
    }

    #[test]
    fn a_broken_answer_is_not_replaced_by_another() {
        for reply in [
            "",
            r#"{"word": "yes"} then {"word": "no",}"#,
            r#"{"word": "no", "quote": {"word": "yes"}"#,
            r#"{"word": "yes", "word": "no"}"#,
            r#"{"word": "maybe"}"#,
        ] {
            assert_eq!(word(reply), None, "{reply}");
        }
    }

    #[test]
    fn schemas_are_strict() {
        let schema = schema::<Answer>();
        assert_eq!(schema["required"], json!(["word", "line"]));
        assert_eq!(schema["additionalProperties"], json!(false));
        assert_eq!(schema["properties"]["word"]["enum"], json!(["yes", "no"]));
        assert_eq!(schema["properties"]["line"], json!({"type": ["integer", "null"]}));
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn an_answer_reads_back_after_any_prose(prose in "[^\"]{0,60}", text in "(?s).*") {
            let answer = serde_json::json!({"text": text});
            let reply = format!("{prose}\n```json\n{answer:#}\n```");
            prop_assert_eq!(parse_answer::<Value>(&reply).unwrap(), answer);
        }

        #[test]
        fn any_reply_gives_an_object_or_a_reason(reply in r#"(\{"a":|[{}\[\]",:\n\\]|1|é|(?s:.)){0,40}"#) {
            prop_assert!(parse_answer::<Value>(&reply).ok().is_none_or(|answer| answer.is_object()));
        }
    }
}
