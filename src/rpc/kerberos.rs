//! Whose ticket is in the Kerberos cache. `hadoop-native` authenticates with it, but tells only the
//! first part of its name, which is too little for a cluster's `auth_to_local` rules.

#![allow(unsafe_code, reason = "MIT's library is loaded at run time: nodes need not have it")]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;

pub(super) struct Login {
    /// Such as `ann/batch@EXAMPLE.COM`.
    pub principal: String,
    pub default_realm: Option<String>,
}

/// `None` if there is no ticket cache, or no Kerberos. The ticket may have expired.
pub(super) fn login() -> Option<&'static Login> {
    static LOGIN: LazyLock<Option<Login>> = LazyLock::new(ask_library);
    LOGIN.as_ref()
}

/// GSSAPI's account of a failure, which is a general half and a particular one that may be void.
pub(super) fn explain(failure: &str) -> String {
    let cause = match failure.trim().split_once(": ") {
        Some((general, "Success")) => general,
        Some((_, particular)) => particular,
        None => failure,
    };
    match login() {
        Some(Login { principal, .. }) => {
            format!(
                "the Kerberos ticket of {principal} did not serve: {cause}; see klist and kinit"
            )
        }
        None => format!("there is no Kerberos ticket: {cause}; run kinit"),
    }
}

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle) -> i32;
type Get = unsafe extern "C" fn(Handle, *mut Handle) -> i32;
type GetOf = unsafe extern "C" fn(Handle, Handle, *mut Handle) -> i32;

/// Runs once, so the few small objects that the library makes are never freed.
fn ask_library() -> Option<Login> {
    // SAFETY: the types are those of krb5.h, in which every object here is a pointer. Each call
    // gets only objects that an earlier call returned with success, names are C strings, and the
    // library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libkrb5.so.3").ok()?));
        let create = library.get::<Create>("krb5_init_context").ok()?;
        let context = output(|out| create(out))?;
        let get = |name: &str| {
            let function = library.get::<Get>(name).ok()?;
            output(|out| function(context, out))
        };
        let get_of = |name: &str, object: Handle| {
            let function = library.get::<GetOf>(name).ok()?;
            output(|out| function(context, object, out))
        };
        let text = |name: Handle| CStr::from_ptr(name.cast::<c_char>()).to_string_lossy().into();
        let principal = get_of("krb5_cc_get_principal", get("krb5_cc_default")?)?;
        Some(Login {
            principal: text(get_of("krb5_unparse_name", principal)?),
            default_realm: get("krb5_get_default_realm").map(text),
        })
    }
}

/// What a function puts in its last argument, if it succeeds.
fn output(function: impl FnOnce(*mut Handle) -> i32) -> Option<Handle> {
    let mut object = null_mut();
    (function(&raw mut object) == 0 && !object.is_null()).then_some(object)
}
