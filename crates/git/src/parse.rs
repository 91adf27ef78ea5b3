//! Ids and names, read from text and stored as text.

use std::str::FromStr;

use gix::ObjectId;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{BlobId, BranchName, CommitId, Error, RepoPath, Result, TreeId};

macro_rules! serde_as_text {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

macro_rules! parse_hex {
    ($name:ident) => {
        impl FromStr for $name {
            type Err = Error;

            fn from_str(hex: &str) -> Result<Self> {
                ObjectId::from_hex(hex.as_bytes())
                    .map(Self)
                    .map_err(|_| Error::UnknownRevision { revision: hex.to_owned() })
            }
        }

        serde_as_text!($name);
    };
}

parse_hex!(CommitId);
parse_hex!(TreeId);
parse_hex!(BlobId);

impl FromStr for BranchName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::checked(name).ok_or_else(|| Error::InvalidBranchName { name: name.to_owned() })
    }
}

serde_as_text!(BranchName);
serde_as_text!(RepoPath);
