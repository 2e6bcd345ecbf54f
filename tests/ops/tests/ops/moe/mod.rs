//! Routing, the sort by expert, the grouped product and the whole layer.

mod grouped;
mod layer;
mod routing;
