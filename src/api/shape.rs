//! A job's Rust types at run time: what they may be read from, and how files record them.

use super::Datum;
use crate::conf::Conf;
use crate::format::sequence::{Compression, Header};
use crate::format::{RecordTypes, WritableType};
use crate::output::FIELD_CLASSES;
use crate::sort::TupleField;

/// A [`Datum`] type as a value, for the code that is not compiled once for each.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub name: &'static str,
    pub class: WritableType,
    /// Empty unless it is a tuple.
    pub fields: Vec<TupleField>,
    accepts: fn(&WritableType) -> bool,
}

impl Shape {
    pub fn of<T: Datum>() -> Shape {
        let mut fields = Vec::new();
        if T::IS_TUPLE {
            T::list_fields(false, &mut fields);
        }
        Shape { name: std::any::type_name::<T>(), class: T::CLASS, fields, accepts: T::accepts }
    }

    /// The classes of a tuple's fields, as a file's metadata lists them.
    fn field_classes(&self) -> Option<String> {
        let classes: Vec<_> = self.fields.iter().map(|field| field.class.class_name()).collect();
        (!classes.is_empty()).then(|| classes.join(","))
    }

    /// Appends the datum as text output has it. `payload` was made by this type.
    pub fn write_text(&self, mut payload: &[u8], separator: &[u8], out: &mut Vec<u8>) {
        if self.fields.is_empty() {
            let _ = self.class.write_text(payload, out);
        }
        for (index, TupleField { class, .. }) in self.fields.iter().enumerate() {
            if index > 0 {
                out.extend_from_slice(separator);
            }
            match (class, class.take(&mut payload).unwrap_or_default()) {
                (WritableType::Text, text) => out.extend_from_slice(text),
                (WritableType::Null, _) => {}
                (_, field) => drop(class.write_text(field, out)),
            }
        }
    }
}

/// The types of a stream's keys and values.
#[derive(Clone, Debug)]
pub(super) struct Shapes {
    pub key: Shape,
    pub value: Shape,
}

impl Shapes {
    pub fn of<K: Datum, V: Datum>() -> Shapes {
        Shapes { key: Shape::of::<K>(), value: Shape::of::<V>() }
    }

    pub fn types(&self) -> RecordTypes {
        RecordTypes::new(self.key.class.clone(), self.value.class.clone())
    }

    /// The header of a file of these records. It tells one tuple from another.
    pub fn header(&self) -> Header {
        let sides = FIELD_CLASSES.into_iter().zip([&self.key, &self.value]);
        let metadata =
            sides.filter_map(|(name, it)| Some((name.into(), it.field_classes()?.into())));
        Header { metadata: metadata.collect(), ..Header::new(self.types(), Compression::None) }
    }

    /// Makes the SequenceFiles that are written with `conf` have the metadata of [`Self::header`].
    pub fn annotate(&self, conf: &mut Conf) {
        for (name, shape) in FIELD_CLASSES.into_iter().zip([&self.key, &self.value]) {
            conf.unset(name);
            shape.field_classes().inspect(|classes| conf.set(name, classes));
        }
    }

    pub fn has_tuples(&self) -> bool {
        !(self.key.fields.is_empty() && self.value.fields.is_empty())
    }

    /// Says why records of these classes cannot be read as these types, if they cannot.
    pub fn check(&self, found: &RecordTypes) -> Result<(), String> {
        let sides = [("keys", &self.key, &found.key), ("values", &self.value, &found.value)];
        match sides.into_iter().find(|(_, shape, class)| !(shape.accepts)(class)) {
            Some((side, shape, class)) => {
                Err(format!("its {side} are {class}, which cannot be read as {}", shape.name))
            }
            None => Ok(()),
        }
    }

    /// As [`Self::check`], and for tuples' fields too if the header lists them.
    pub fn check_header(&self, found: &Header) -> Result<(), String> {
        self.check(&found.types)?;
        let sides = [("keys", &self.key), ("values", &self.value)];
        for (name, (side, shape)) in FIELD_CLASSES.into_iter().zip(sides) {
            let listed = found.metadata.iter().find(|(other, _)| other == name.as_bytes());
            if let Some(((_, listed), wanted)) = listed.zip(shape.field_classes())
                && listed != wanted.as_bytes()
            {
                let (listed, name) = (String::from_utf8_lossy(listed), shape.name);
                return Err(format!("its {side} are ({listed}), which cannot be read as {name}"));
            }
        }
        Ok(())
    }
}

/// Decodes a key or a value, or says what is wrong with it.
#[inline(always)]
pub(super) fn decode<'a, T: Datum>(payload: &'a [u8], side: &str) -> super::Result<T::At<'a>> {
    T::decode(payload).ok_or_else(|| undecodable(Shape::of::<T>(), side))
}

#[cold]
fn undecodable(shape: Shape, side: &str) -> super::Error {
    crate::job::Failure::bad_input(match shape.class {
        WritableType::Text => format!("the {side} is not UTF-8; take it as Text instead of &str"),
        _ => format!("the {side} is not a {}", shape.name),
    })
    .into()
}
