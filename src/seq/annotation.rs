//! What JSON Lines and Parquet must remember for records to come back exactly.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::options::Spelling;
use crate::format::sequence::Compression;
use crate::format::{RecordTypes, WritableType, java};

/// The field of the first line, or the key in the footer, that holds an [`Annotation`].
pub(super) const NAME: &str = "sequencefile";

/// What is known of a stream of records before the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Schema {
    pub types: RecordTypes,
    pub metadata: Vec<(Vec<u8>, Vec<u8>)>,
    /// Set if the records come from a SequenceFile.
    pub compression: Option<Compression>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Annotation {
    pub key_class: String,
    pub value_class: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Spelling>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
}

impl Annotation {
    pub fn new(schema: &Schema, bytes: Option<Spelling>) -> Self {
        Self {
            key_class: schema.types.key.to_string(),
            value_class: schema.types.value.to_string(),
            bytes,
            metadata: metadata_text(&schema.metadata),
        }
    }

    pub fn classes(&self) -> [WritableType; 2] {
        [&self.key_class, &self.value_class].map(|class| WritableType::from_class(class))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("its maps have string keys")
    }
}

impl Schema {
    /// For records from another format.
    pub fn imported([key, value]: [WritableType; 2], annotation: Option<&Annotation>) -> Self {
        let metadata = (annotation.iter().flat_map(|annotation| annotation.metadata.clone()))
            .map(|(name, value)| (name.into_bytes(), value.into_bytes()))
            .collect();
        Self { types: RecordTypes::new(key, value), metadata, compression: None }
    }
}

pub(super) fn metadata_text(metadata: &[(Vec<u8>, Vec<u8>)]) -> BTreeMap<String, String> {
    let text = |bytes| java::lossy_utf8(bytes).into_owned();
    metadata.iter().map(|(name, value)| (text(name), text(value))).collect()
}
