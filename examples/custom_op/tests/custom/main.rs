mod gated_norm;
mod jacobi;
mod largest_change;
mod spread;
mod stencil;
