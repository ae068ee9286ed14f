//! The host: its CPU, its operating system, and products on its cores.

pub mod channel;
pub mod cpu;
pub mod linux;
pub mod lock;
pub mod product;
