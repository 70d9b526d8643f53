//! Rust types for `wit/policy.wit`.

wasmtime::component::bindgen!({
    path: "../wit",
    world: "plugin",
    imports: { "wicket:policy/store": async | trappable, default: trappable },
    exports: { default: async },
    additional_derives: [PartialEq, Eq, Hash],
});

pub use self::wicket::policy::{call, store, types};
