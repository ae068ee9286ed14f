//! The checks behind `pass`, held against a plain triple loop: wrong answers fail, and right ones pass.

mod diagnoses;
mod epilogues;
mod gpu_reference;
mod harness;
mod limits;
mod low_precision;
mod memory_errors;
mod norms;
mod quantized;
mod range;
mod right_answers;
mod split_guard;
mod strategies;
mod timed_calls;
mod triple_loop;
mod wrong_answers;
