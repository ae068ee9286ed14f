//! Matrices and pictures in files.

pub mod npy;
pub mod picture;
