//! A JSON Schema of job files, for completion and hints in editors. The parser decides what is valid: it also accepts
//! other letter cases, and checks rules that a schema cannot express.

use serde_json::{Map, Value, json};

use super::keys::{self, Table};
use super::{KnownBackend, words};
use crate::problem::spellings::PRECISIONS;
use crate::problem::{Domain, Syntax, axes};
use crate::text::Words;

fn one_or_list(item: Value) -> Value {
    json!({"anyOf": [item, {"type": "array", "minItems": 1, "items": item}]})
}

fn spellings<T>(words: Words<T>) -> Value {
    word(Syntax::one_of(words))
}

fn word(syntax: Syntax) -> Value {
    match syntax {
        Syntax::OneOf(spellings) => json!({"enum": spellings}),
        Syntax::Pattern(pattern) => json!({"type": "string", "pattern": pattern}),
        Syntax::WholeOrPattern(pattern) => json!({"type": ["integer", "string"], "pattern": pattern}),
        Syntax::Boolean => json!({"type": "boolean"}),
    }
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

/// The schema and the description of a key, by its main spelling.
fn key(name: &str, known: &[KnownBackend]) -> (Value, &'static str) {
    let (number, text) = (json!({"type": ["number", "string"]}), json!({"type": "string"}));
    let (numbers, scalar) = (one_or_list(number.clone()), json!({"type": ["number", "string", "boolean"]}));
    let backend = json!({"type": "string", "examples": known.iter().map(|backend| &backend.name).collect::<Vec<_>>()});
    let input = json!({"type": "string", "examples": ["normal", "uniform", "uniform 0..10", "integers -3..3", "wide", "ones", "identity", "a.npy"]});
    let map = |values: Value| json!({"type": "object", "additionalProperties": values});
    if let Some(axis) = axes::ALL.iter().find(|axis| axis.keys[0] == name) {
        let value = match axis.domain {
            Domain::Whole { .. } | Domain::Real { .. } => number,
            Domain::Word { syntax, .. } => word(syntax()),
            Domain::Inputs => json!({"anyOf": [input, reference("inputs"), reference("input_file")]}),
        };
        return (one_or_list(value), axis.description);
    }
    match name {
        "name" => (scalar, "The name of the results, the job or the backend"),
        "kernels" => (map(reference("kernel")), "Your own kernels. Each name becomes a backend"),
        "defaults" => (reference("defaults"), "Job keys for every job"),
        "jobs" => (one_or_list(reference("job")), "The jobs"),
        "sizes" => (numbers, "N, MxNxK, a range such as 256..4096 *2, or edges"),
        "shapes_from" => (text, "A table of m, n and k, a cuBLASLt log, a PyTorch trace or a TunableOp file"),
        "m" | "n" | "k" => (numbers, "op(A) is m x k and op(B) is k x n. Numbers and ranges"),
        "backends" => (one_or_list(json!({"anyOf": [backend, reference("backend")]})), "What computes the product"),
        "tiles" => (numbers, "T, MxNxK or a range"),
        "a" | "b" | "c" => (json!({"anyOf": [input, reference("input_file")]}), "What this matrix holds"),
        "file" => (text, "A matrix file, relative to the job file. FILE:NAME is an array of a .safetensors or .npz"),
        "header" => (json!({"type": "boolean"}), "Whether the first row of a text file holds labels"),
        "index" => (json!({"type": "boolean"}), "Whether the first column of a text file holds labels"),
        "dtype" => (spellings(PRECISIONS), "The type of a NumPy array that was saved as raw bytes"),
        "baseline" => (backend, "The backend that speedup is measured against"),
        "tolerance" => (reference("tolerance"), "In place of the derived bound"),
        "abs" | "rel" => (number, "An element may be off by abs + rel * |expected|"),
        "verify" => (spellings(words::COVERAGES), "full never samples the reference"),
        "reference" => (spellings(words::REFERENCES), "auto lets a GPU compute the reference, which the CPU certifies"),
        "placement" => (spellings(words::PLACEMENTS), "Which GPUs run each point"),
        "streamed" => (json!({"type": "boolean"}), "A product that does not fit goes through the GPU in panels"),
        "sanitize" => {
            (json!({"type": "boolean"}), "Each GPU kernel but those of cuBLAS also runs under compute-sanitizer")
        }
        "memory_limit" => (text, "All that a point may take on a GPU, such as 461MiB"),
        "timing" => (reference("timing"), "How calls are timed"),
        "search" => (json!({"anyOf": [reference("search"), {"const": false}]}), "Tries only some of the variants"),
        "budget" => (number, "How many variants of each backend are tried for each problem"),
        "time" | "timeout" | "warmup" | "min_time" | "max_time" => (number, "A duration, such as 250ms or 30s"),
        "samples" => (number, "A fixed number of timed calls"),
        "cache" => (spellings(words::CACHES), "cold flushes the cache before each timed call"),
        "params" => (
            one_or_list(map(one_or_list(scalar))),
            "Swept values: macros or template arguments. A list of maps gives only those combinations",
        ),
        "let" => (map(scalar), "Names for the other expressions, such as {THREADS: 2 * BM}"),
        "source" => (text, "The .cu, .ptx or .cubin file, relative to the job file"),
        "python" => (text, "The .py file, relative to the job file"),
        "function" => (text, "The function or class in the Python file"),
        "device" => {
            (spellings(words::DEVICES), "A Python function gets PyTorch tensors on a GPU, and NumPy arrays on the CPU")
        }
        "compile_timeout" => (number, "The time that a Python file may take to import, and its first call to compile"),
        "prepare" => (text, "A function that repacks B whenever it has changed, outside time_ms"),
        "workspace_bytes" => (number, "The size of the argument workspace, as an expression"),
        "entry" => (text, "The __global__ function, such as sgemm<BM, BN>"),
        "launcher" => (text, "A host function that does its own launches"),
        "library" => (text, "A shared library that holds the launcher"),
        "args" => (numbers, "The kernel's arguments in order: a, b, c, bias, workspace, tma(...) and expressions"),
        "block" | "grid" | "cluster" => (numbers, "Up to three expressions, such as ceil(n / BN)"),
        "shared_bytes" => (number, "Dynamic shared memory, as an expression"),
        "requires" => (one_or_list(text), "Conditions such as k % 8 == 0. Other points are skipped"),
        "defines" => (map(scalar), "Macros from expressions, such as {SIZE: n}"),
        "include" => (one_or_list(text), "Folders to look for headers or Python modules in"),
        "options" => (one_or_list(text), "Options for the compiler"),
        "accumulate" => (spellings(words::ACCUMULATORS), "The type of the kernel's sums"),
        "needs_zeroed_c" => (json!({"type": "boolean"}), "The kernel adds into C. The zeroing is timed"),
        _ => (json!({}), ""),
    }
}

fn object(table: &Table, known: &[KnownBackend]) -> Value {
    let mut properties = Map::from_iter([("<<".to_owned(), json!({}))]);
    for spellings in table.keys() {
        let (schema, description) = key(spellings[0], known);
        let described = json!({"description": description, "allOf": [schema]});
        properties.extend(spellings.iter().map(|&spelling| (spelling.to_owned(), described.clone())));
    }
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

pub fn schema(known: &[KnownBackend]) -> Value {
    let parts = [
        ("file", keys::FILE),
        ("defaults", keys::DEFAULTS),
        ("job", keys::JOB),
        ("backend", keys::BACKEND),
        ("kernel", keys::KERNEL),
        ("inputs", keys::INPUTS),
        ("input_file", keys::INPUT_FILE),
        ("tolerance", keys::TOLERANCE),
        ("timing", keys::TIMING),
        ("search", keys::SEARCH),
    ];
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "runner job file",
        "allOf": [reference("file")],
        "definitions": Map::from_iter(parts.map(|(name, table)| (name.to_owned(), object(&table, known)))),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_key_is_described() {
        let schema = super::schema(&[]).to_string();
        assert!(schema.contains("needs_zeroed_c") && !schema.contains(r#""description":"""#));
    }
}
