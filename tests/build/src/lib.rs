//! Only its tests matter. They build crates that depend on tilekit.
