//! Mixtures of experts: routing, the sort of tokens, the grouped product, and the whole layer.

mod combine;
mod gated;
mod grouped;
mod layer;
mod route;
mod sort;

pub use grouped::{GroupedGemm, GroupedGemmArgs};
pub use layer::{Experts, Moe, MoeArgs};
pub use route::{Route, RouteArgs};
pub use sort::{SortByExpert, SortByExpertArgs};
