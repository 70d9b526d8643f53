//! Rust types for `wit/policy.wit` and its additions.

wasmtime::component::bindgen!({
    path: "../wit",
    world: "plugin",
    imports: { "wicket:policy/store": async | trappable, default: trappable },
    exports: { default: async },
    additional_derives: [PartialEq, Eq, Hash],
});

mod additions {
    wasmtime::component::bindgen!({
        path: "../wit/0.1.1",
        world: "additions",
        imports: { default: trappable },
    });
}

pub use self::additions::wicket::policy::catalog;
pub use self::wicket::policy::{call, store, types};
