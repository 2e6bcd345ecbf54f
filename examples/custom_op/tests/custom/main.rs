mod gated_norm;
mod jacobi;
mod largest_change;
mod scaled_gate;
mod scores;
mod spread;
mod stencil;
