//! The JNI library inside the jar: the native methods of `featwatch.Native`.
//!
//! Java submits a call and later takes its reply, both as bytes. No Rust thread ever enters the JVM or holds a
//! reference into it, so none can keep it from exiting, be held up by a callback, or look in the wrong class loader.

mod calls;
mod hints;
mod operations;
mod wire;

use jni::errors::{Error, ThrowRuntimeExAndDefault as Throw};
use jni::exceptions::JOutOfMemoryError;
use jni::objects::{JByteArray, JClass, JLongArray, JObjectArray, JString};
use jni::refs::{LoaderContext, Reference};
use jni::sys::jlong;
use jni::{Env, EnvUnowned, jni_mangle};

use crate::wire::Message;

type JavaMessage<'local> = JObjectArray<'local, JByteArray<'local>>;

/// Registers a store, without connecting to it, and returns its number.
#[jni_mangle("featwatch.Native")]
pub fn open<'local>(mut env: EnvUnowned<'local>, _: JClass, url: JString, stats_dataset: JString) -> jlong {
    env.with_env(|env| {
        // Left to itself the jni crate looks these up when it first needs them. On a full heap that fails too, and it
        // then recurses until the stack overflows.
        JOutOfMemoryError::lookup_class(env, &LoaderContext::None)?;
        JByteArray::lookup_class(env, &LoaderContext::None)?;
        Ok::<_, Error>(calls::open(url.try_to_string(env)?, stats_dataset.try_to_string(env)?))
    })
    .resolve::<Throw>()
}

/// Forgets a store. Its connections end with the last call that is under way.
#[jni_mangle("featwatch.Native")]
pub fn close<'local>(mut env: EnvUnowned<'local>, _: JClass, store: jlong) {
    env.with_env(|_| {
        calls::close(store);
        Ok::<_, Error>(())
    })
    .resolve::<Throw>()
}

/// Starts a call, and says whether it did, which it does unless the store is closed.
#[jni_mangle("featwatch.Native")]
pub fn submit<'local>(mut env: EnvUnowned<'local>, _: JClass, store: jlong, call: jlong, request: JavaMessage) -> bool {
    env.with_env(|env| {
        let mut parts = Message::new();
        for index in 0..request.len(env)? {
            let part = request.get_element(env, index)?;
            parts.push(env.convert_byte_array(&part)?.into());
            env.delete_local_ref(part);
        }
        Ok::<_, Error>(calls::submit(store, call, parts))
    })
    .resolve::<Throw>()
}

/// Waits briefly for the reply to the call `wanted`, or with 0 for any, and puts the number of its call into `call` if
/// one came. A reply that does not fit the heap is null, since there may be no room for an exception either.
#[jni_mangle("featwatch.Native")]
pub fn take<'local>(mut env: EnvUnowned<'local>, _: JClass, wanted: jlong, call: JLongArray) -> JavaMessage<'local> {
    env.with_env(|env| {
        let reply = if wanted == 0 { calls::take() } else { calls::claim(wanted) };
        let Some((number, parts)) = reply else { return Ok(JavaMessage::default()) };
        call.set_region(env, 0, &[number])?;
        Ok::<_, Error>(to_java(env, parts).unwrap_or_default())
    })
    .resolve::<Throw>()
}

fn to_java<'local>(env: &mut Env<'local>, parts: Message) -> Result<JavaMessage<'local>, Error> {
    let message = JObjectArray::<JByteArray>::new(env, parts.len(), JByteArray::null())?;
    for (index, part) in parts.into_iter().enumerate() {
        let part = env.byte_array_from_slice(&part)?;
        message.set_element(env, index, &part)?;
        env.delete_local_ref(part);
    }
    Ok(message)
}
