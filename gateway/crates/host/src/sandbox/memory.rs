//! One cap over all the memories and tables of an instance.

use wasmtime::{ResourceLimiter, Result};

use crate::Fault;

/// Each memory reserves gigabytes of address space, whatever its size. Toolchains emit one.
const MAX_MEMORIES: usize = 4;
/// For core instances and for tables. Python, which links a module for each native library, has
/// a few dozen.
const MAX_PARTS: usize = 1024;

pub struct MemoryCap {
    max: usize,
    used: usize,
}

impl MemoryCap {
    pub fn new(max: usize) -> Self {
        Self { max, used: 0 }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    /// Traps rather than refuses: a guest that is refused aborts without saying why.
    fn grow(&mut self, bytes: usize, own_maximum_exceeded: bool) -> Result<bool> {
        let used = self.used.saturating_add(bytes);
        if used > self.max {
            return Err(Fault::Memory(self.max).into());
        }
        if !own_maximum_exceeded {
            self.used = used;
        }
        Ok(!own_maximum_exceeded)
    }
}

impl ResourceLimiter for MemoryCap {
    fn memory_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(to.saturating_sub(from), maximum.is_some_and(|maximum| to > maximum))
    }

    fn table_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> Result<bool> {
        // An element is a pointer.
        let bytes = to.saturating_sub(from).saturating_mul(size_of::<usize>());
        self.grow(bytes, maximum.is_some_and(|maximum| to > maximum))
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
