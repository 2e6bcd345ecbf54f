mod jacobi;
mod largest_change;
mod stencil;
