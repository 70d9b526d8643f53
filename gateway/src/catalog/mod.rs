//! The reviewed policies and their records, which ship in the binary.
