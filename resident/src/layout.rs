//! Structures that Rust and a resident runtime both use.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

/// A type that may be placed in memory that another process writes.
///
/// # Safety
/// Every bit pattern must be valid, and every byte must be inside an atomic or be padding.
pub unsafe trait Shared {
    /// The C declaration of a field of this type.
    fn c_field(name: &str) -> String;
}

macro_rules! word {
    ($name:ident, $atomic:ty, $plain:ty) => {
        #[repr(transparent)]
        pub struct $name(pub(crate) $atomic);

        impl $name {
            #[inline]
            pub fn get(&self) -> $plain {
                self.0.load(SeqCst)
            }

            #[inline]
            pub fn set(&self, value: $plain) {
                self.0.store(value, SeqCst);
            }

            /// Wraps on overflow.
            #[inline]
            pub fn add(&self, value: $plain) {
                self.0.fetch_add(value, SeqCst);
            }
        }

        // SAFETY: a lone atomic integer.
        unsafe impl Shared for $name {
            fn c_field(name: &str) -> String {
                format!("volatile {} {name}", stringify!($plain))
            }
        }
    };
}

word!(U32, AtomicU32, u32);
word!(U64, AtomicU64, u64);

// SAFETY: an array adds nothing to its elements.
unsafe impl<T: Shared, const N: usize> Shared for [T; N] {
    fn c_field(name: &str) -> String {
        T::c_field(&format!("{name}[{N}]"))
    }
}

/// Declares constants and `#[repr(C)]` structures, and a function `c_header` that gives them in C.
#[macro_export]
macro_rules! layout {
    (
        constants { $($(#[$const_doc:meta])* $constant:ident: $const_type:ty = $value:expr;)* }
        $($(#[$doc:meta])* struct $name:ident {
            $($(#[$field_doc:meta])* $field:ident: $field_type:ty,)*
        })*
    ) => {
        // Some items are read by the C side alone, and `c_header` by the build script alone.
        $($(#[$const_doc])* #[allow(dead_code)] pub const $constant: $const_type = $value;)*
        $(
            $(#[$doc])*
            #[repr(C)]
            #[allow(dead_code)]
            pub struct $name { $($(#[$field_doc])* pub $field: $field_type,)* }

            // SAFETY: `c_header` compiles only if every field is `Shared`.
            unsafe impl $crate::Shared for $name {
                fn c_field(name: &str) -> String {
                    format!("{} {name}", stringify!($name))
                }
            }
        )*

        #[allow(dead_code)]
        pub fn c_header() -> String {
            let mut text = String::new();
            $(text += &format!("#define {} {}ul\n", stringify!($constant), $constant);)*
            $(
                text += "typedef struct {\n";
                $(
                    text += &<$field_type as $crate::Shared>::c_field(stringify!($field));
                    text += ";\n";
                )*
                text += &format!(
                    "}} {0};\n_Static_assert(sizeof({0}) == {1}, \"differs from Rust\");\n",
                    stringify!($name),
                    size_of::<$name>(),
                );
            )*
            text
        }
    };
}
