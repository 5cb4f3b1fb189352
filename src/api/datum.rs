//! The Rust types of keys and values, and the Writables that they stand for.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use crate::format::{WritableType, java, scan};
use crate::sort::TupleField;

/// A type that a key or a value can have. None owns any memory, so a record costs no allocation.
///
/// | Type | Writable | Notes |
/// |---|---|---|
/// | `&str` | `Text` | Input that is not UTF-8 fails the attempt |
/// | [`Text`] | `Text` | Any bytes |
/// | `&[u8]` | `BytesWritable` | Reads any class, as its bytes |
/// | `i8`, `i16`, `i32`, `i64` | `ByteWritable` to `LongWritable` | |
/// | `f32`, `f64`, `bool` | `FloatWritable`, `DoubleWritable`, `BooleanWritable` | |
/// | `()` | `NullWritable` | Reads any class, and ignores it |
/// | Tuples of up to six, and [`Reverse`] | `BytesWritable` | Sorted field by field |
///
/// In text output a tuple's fields are separated as keys and values are. In a SequenceFile its
/// bytes are its fields as Java would write them, one after another, and the file's metadata lists
/// their classes.
///
/// The trait is not for other crates to implement.
pub trait Datum: Copy {
    /// The same type, borrowing for `'a`.
    type At<'a>: Datum;

    #[doc(hidden)]
    const CLASS: WritableType;

    /// Whether the payload is several serialised Writables.
    #[doc(hidden)]
    const IS_TUPLE: bool = false;

    #[doc(hidden)]
    fn accepts(class: &WritableType) -> bool {
        *class == Self::CLASS
    }

    /// Lends the payload, which is on the stack or borrowed unless it needs `buffer`.
    #[doc(hidden)]
    fn with_payload<R>(self, buffer: &mut Vec<u8>, then: impl FnOnce(&[u8]) -> R) -> R;

    #[doc(hidden)]
    fn decode(payload: &[u8]) -> Option<Self::At<'_>>;

    /// What this adds to the fields of a tuple that holds it.
    #[doc(hidden)]
    fn list_fields(descending: bool, fields: &mut Vec<TupleField>) {
        fields.push(TupleField { class: Self::CLASS, descending });
    }

    #[doc(hidden)]
    #[inline]
    fn write_field(self, out: &mut Vec<u8>) {
        self.with_payload(&mut Vec::new(), |payload| Self::CLASS.serialize(payload, out));
    }

    #[doc(hidden)]
    #[inline]
    fn read_field<'a>(rest: &mut &'a [u8]) -> Option<Self::At<'a>> {
        Self::decode(Self::CLASS.take(rest)?)
    }
}

/// Hadoop's `Text` as it really is: bytes that are meant to be UTF-8, but need not be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<'a>(pub &'a [u8]);

impl<'a> Text<'a> {
    /// With U+FFFD in place of what is not UTF-8, as Java's `toString` has.
    pub fn lossy(self) -> Cow<'a, str> {
        java::lossy_utf8(self.0)
    }

    /// Calls `each` with every word, as Java's `StringTokenizer` cuts them, until one call fails.
    /// It looks at 64 bytes at a time.
    #[inline(always)]
    pub fn for_each_word<E>(self, mut each: impl FnMut(Text) -> Result<(), E>) -> Result<(), E> {
        scan::for_each_word(
            self.0,
            #[inline(always)]
            |word| each(Text(word)),
        )
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

macro_rules! borrowed {
    ($type:ty, $at:ty, $class:ident, $bytes:expr, $decode:expr $(, $accepts:item)?) => {
        impl Datum for $type {
            type At<'a> = $at;
            const CLASS: WritableType = WritableType::$class;
            $($accepts)?

            #[inline(always)]
            fn with_payload<R>(self, _: &mut Vec<u8>, then: impl FnOnce(&[u8]) -> R) -> R {
                then($bytes(self))
            }

            #[inline(always)]
            fn decode(payload: &[u8]) -> Option<Self::At<'_>> {
                $decode(payload)
            }
        }
    };
}

borrowed!(&str, &'a str, Text, str::as_bytes, |bytes| str::from_utf8(bytes).ok());
borrowed!(Text<'_>, Text<'a>, Text, |Text(bytes)| bytes, |bytes| Some(Text(bytes)));
borrowed!(
    &[u8],
    &'a [u8],
    Bytes,
    |bytes| bytes,
    Some,
    fn accepts(_: &WritableType) -> bool {
        true
    }
);
borrowed!(
    (),
    (),
    Null,
    |()| b"",
    |_| Some(()),
    fn accepts(_: &WritableType) -> bool {
        true
    }
);

macro_rules! numbers {
    ($($type:ty = $class:ident),*) => {$(
        impl Datum for $type {
            type At<'a> = $type;
            const CLASS: WritableType = WritableType::$class;

            #[inline(always)]
            fn with_payload<R>(self, _: &mut Vec<u8>, then: impl FnOnce(&[u8]) -> R) -> R {
                then(&self.to_be_bytes())
            }

            #[inline(always)]
            fn decode(payload: &[u8]) -> Option<$type> {
                payload.try_into().ok().map(<$type>::from_be_bytes)
            }
        }
    )*};
}

numbers!(i8 = Byte, i16 = Short, i32 = Int, i64 = Long, f32 = Float, f64 = Double);

impl Datum for bool {
    type At<'a> = bool;
    const CLASS: WritableType = WritableType::Boolean;

    fn with_payload<R>(self, _: &mut Vec<u8>, then: impl FnOnce(&[u8]) -> R) -> R {
        then(&[self.into()])
    }

    fn decode(payload: &[u8]) -> Option<bool> {
        i8::decode(payload).map(|byte| byte != 0)
    }
}

/// What all types of several fields have in common.
macro_rules! tuple_payload {
    () => {
        const CLASS: WritableType = WritableType::Bytes;
        const IS_TUPLE: bool = true;

        #[inline]
        fn with_payload<R>(self, buffer: &mut Vec<u8>, then: impl FnOnce(&[u8]) -> R) -> R {
            buffer.clear();
            self.write_field(buffer);
            then(buffer)
        }

        #[inline]
        fn decode(mut payload: &[u8]) -> Option<Self::At<'_>> {
            Self::read_field(&mut payload).filter(|_| payload.is_empty())
        }
    };
}

impl<T: Datum> Datum for Reverse<T> {
    type At<'a> = Reverse<T::At<'a>>;
    tuple_payload!();

    fn list_fields(descending: bool, fields: &mut Vec<TupleField>) {
        T::list_fields(!descending, fields);
    }

    fn write_field(self, out: &mut Vec<u8>) {
        self.0.write_field(out);
    }

    fn read_field<'a>(rest: &mut &'a [u8]) -> Option<Self::At<'a>> {
        T::read_field(rest).map(Reverse)
    }
}

macro_rules! tuples {
    ($(($($field:ident $index:tt),*))*) => {$(
        impl<$($field: Datum),*> Datum for ($($field,)*) {
            type At<'a> = ($($field::At<'a>,)*);
            tuple_payload!();

            fn list_fields(descending: bool, fields: &mut Vec<TupleField>) {
                $($field::list_fields(descending, fields);)*
            }

            #[inline]
            fn write_field(self, out: &mut Vec<u8>) {
                $(self.$index.write_field(out);)*
            }

            #[inline]
            fn read_field<'a>(rest: &mut &'a [u8]) -> Option<Self::At<'a>> {
                Some(($($field::read_field(rest)?,)*))
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
