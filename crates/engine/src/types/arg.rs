//! The arguments that hot-parameter rules read.

use core::fmt::NumBuffer;
use std::io::Write;
use std::net::IpAddr;

/// An argument of a call. Create one with `into()`.
///
/// Values compare by their text, so the path segment `"12345"`, any integer `12345` and a listed
/// `java.lang.Long` are equal.
///
/// ```
/// use tidegate_engine::Arg;
///
/// let ids = [Arg::from(7), Arg::from("8")];
/// let args = [Arg::from("tenant-a"), Arg::from(None::<u64>), Arg::from(&ids[..])];
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a>(Value<'a>);

#[derive(Clone, Copy, Debug)]
enum Value<'a> {
    Null,
    Text(&'a str),
    Signed(i64),
    Unsigned(u64),
    Formatted(Formatted),
    List(&'a [Arg<'a>]),
}

/// The less common types, whose text comes from `fmt`. 128-bit integers are stored as bytes to keep `Arg` small.
#[derive(Clone, Copy, Debug)]
enum Formatted {
    Signed([u8; 16]),
    Unsigned([u8; 16]),
    Double(f64),
    Float(f32),
    Char(char),
    Address(IpAddr),
}

impl<'a> Arg<'a> {
    /// The absent value, which rules do not limit.
    pub const NULL: Self = Self(Value::Null);

    /// Returns the argument's text, or `None` if the argument is null or a list.
    pub fn to_text(&self) -> Option<String> {
        self.with_text(|text| String::from_utf8_lossy(text).into_owned())
    }

    /// The elements of a list, or a slice of just this argument if it is not a list.
    pub fn elements(&self) -> &[Self] {
        if let Value::List(elements) = &self.0 { elements } else { std::slice::from_ref(self) }
    }

    /// Calls `read_text` with the argument's text. Returns `None` if the argument is null or a list.
    #[inline]
    pub(crate) fn with_text<T>(&self, read_text: impl FnOnce(&[u8]) -> T) -> Option<T> {
        Some(match self.0 {
            Value::Null | Value::List(_) => return None,
            Value::Text(text) => read_text(text.as_bytes()),
            Value::Signed(number) => read_text(number.format_into(&mut NumBuffer::new()).as_bytes()),
            Value::Unsigned(number) => read_text(number.format_into(&mut NumBuffer::new()).as_bytes()),
            Value::Formatted(value) => {
                let mut text = smallvec::SmallVec::<u8, 64>::new();
                // `{:?}` keeps the `.0` of a whole float, as Java does, so 1.0 is not the integer 1.
                match value {
                    Formatted::Signed(bytes) => write!(text, "{}", i128::from_ne_bytes(bytes)),
                    Formatted::Unsigned(bytes) => write!(text, "{}", u128::from_ne_bytes(bytes)),
                    Formatted::Double(number) => write!(text, "{number:?}"),
                    Formatted::Float(number) => write!(text, "{number:?}"),
                    Formatted::Char(character) => write!(text, "{character}"),
                    Formatted::Address(address) => write!(text, "{address}"),
                }
                .ok()?;
                read_text(&text)
            }
        })
    }
}

macro_rules! impl_from {
    ($($($from:ty),+ => |$value:ident| $to:expr;)*) => {$($(
        impl<'a> From<$from> for Arg<'a> {
            #[inline]
            fn from($value: $from) -> Self {
                Self($to)
            }
        }
    )+)*};
}

impl_from! {
    &'a str, &'a String => |text| Value::Text(text);
    i8, i16, i32, i64, isize => |number| Value::Signed(number as i64);
    u8, u16, u32, u64, usize => |number| Value::Unsigned(number as u64);
    i128 => |number| Value::Formatted(Formatted::Signed(number.to_ne_bytes()));
    u128 => |number| Value::Formatted(Formatted::Unsigned(number.to_ne_bytes()));
    f64 => |number| Value::Formatted(Formatted::Double(number));
    f32 => |number| Value::Formatted(Formatted::Float(number));
    char => |character| Value::Formatted(Formatted::Char(character));
    IpAddr => |address| Value::Formatted(Formatted::Address(address.to_canonical()));
    bool => |flag| Value::Text(if flag { "true" } else { "false" });
    &'a [Arg<'a>] => |elements| Value::List(elements);
}

impl<'a, T: Into<Arg<'a>>> From<Option<T>> for Arg<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}

/// Converts a borrowed value to an [`Arg`]. `#[guard(args(..))]` requires this trait.
///
/// ```
/// use tidegate_engine::{Arg, ToArg};
///
/// struct UserId(u64);
///
/// impl ToArg for UserId {
///     fn to_arg(&self) -> Arg<'_> {
///         self.0.into()
///     }
/// }
/// ```
pub trait ToArg {
    /// Converts the value to an argument.
    fn to_arg(&self) -> Arg<'_>;
}

macro_rules! impl_to_arg {
    ($($($from:ty),+ => |$value:ident| $to:expr;)*) => {$($(
        impl ToArg for $from {
            #[inline]
            fn to_arg(&self) -> Arg<'_> {
                let $value = self;
                $to.into()
            }
        }
    )+)*};
}

impl_to_arg! {
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize => |value| *value;
    f32, f64, char, bool, IpAddr, Arg<'_> => |value| *value;
    str, String, [Arg<'_>] => |value| value;
    Box<str>, std::sync::Arc<str>, std::borrow::Cow<'_, str>, Vec<Arg<'_>> => |value| &**value;
}

impl<T: ToArg + ?Sized> ToArg for &T {
    #[inline]
    fn to_arg(&self) -> Arg<'_> {
        T::to_arg(self)
    }
}

impl<T: ToArg> ToArg for Option<T> {
    #[inline]
    fn to_arg(&self) -> Arg<'_> {
        self.as_ref().map_or(Arg::NULL, T::to_arg)
    }
}
