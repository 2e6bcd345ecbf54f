//! The family `select`.

mod compaction;
mod compare;
mod histogram;
mod huge;
mod scatter;
mod sort;
mod top_k;
