//! Refuses a column that is not understood, if its heading or its cells show that it may change the product.

use super::types::{Type, is_type_name};
use super::{Shape, values};
use crate::problem::{Precision, Weights, axes};
use crate::text::quoted;

/// Refuses a heading that is about something that changes the product. `words` are its words, in lower case.
pub fn check_heading(heading: &str, words: &[String]) -> Result<(), String> {
    let has = |list: &str| words.iter().any(|word| list.split(' ').any(|it| it == word));
    let is_transpose = words.iter().any(|word| ["transpos", "conj", "layout"].iter().any(|part| word.contains(part)))
        || has("trans transa transb transc adj adjoint hermitian");
    let is_factor = has("alpha beta") && has("scalar scale factor coef coeff coefficient re real im imag i r use has");
    let is_width = has("bitwidth itemsize elemsize sizeof")
        || words == ["bits"]
        || has("elem element") && has("size bytes bits width");
    let cure = match () {
        () if is_transpose && !has("time ms us ns s seconds") || is_factor || ["A'", "B'"].contains(&heading) => {
            "Name it trans_a, trans_b, layout, alpha or beta if it is one of those, or else remove it"
        }
        () if is_width => "Give the type in a column dtype, and name this column `note`",
        () if words == ["l"] => "Name it batch or calls if it is one of those, or else `note`",
        () => return Ok(()),
    };
    Err(format!("the column {} may change the product, but is not understood. {cure}", quoted(heading)))
}

fn is_transposes(word: &str) -> bool {
    ["nn", "nt", "tn", "tt"].contains(&word)
}

/// Refuses a cell that looks like a type, a transpose or a layout, unless the row says the same elsewhere.
pub fn check_cell(heading: &str, cell: &str, shape: &Shape) -> Result<(), String> {
    if shape.turns_on(&axes::WEIGHTS) && ["group", "size"].iter().all(|word| heading.to_lowercase().contains(word)) {
        return Err(format!(
            "the column {} is not read. Write a group size with the weights, as in i4/32",
            quoted(heading)
        ));
    }
    if !cell.starts_with(char::is_alphabetic) && cell != "1" {
        return Ok(());
    }
    let (name, lower) = (heading.to_lowercase(), cell.to_ascii_lowercase());
    let is_about = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    // BLAS names its types by a letter.
    let is_type = || Type::parse(cell).is_some() || ["s", "d", "c", "z", "h", "bfloat", "complex"].contains(&&*lower);
    // A column such as `use_tf32` names the type itself, and its cells say whether it applies.
    let switch = ["use", "allow", "is"].iter().find_map(|verb| name.strip_prefix(verb)).unwrap_or(&name);
    let switch = Some(switch.trim_start_matches(['_', ' '])).filter(|_| ["1", "true", "yes"].contains(&lower.as_str()));
    let is_switch = |name: &&str| is_type_name(name) || Type::parse(name).is_some() || *name == "complex";
    // A name such as `sgemm_tn` says something only in a row that is silent about it.
    let has_part = |is_telling: fn(&str) -> bool| {
        is_about(&["config", "kernel", "variant", "routine", "func", "mode"])
            && !name.contains("model")
            && lower.split(['_', '-', ' ']).any(is_telling)
    };
    let (is_known, names) = if Weights::parse(cell).is_ok_and(|weights| weights.is_some()) {
        (false, "weights")
    } else if is_about(&["scal", "quant"]) && axes::SCALES.filter(cell).is_ok_and(|scales| scales != "none") {
        (false, "scales")
    } else if let Some(switch) = switch.filter(is_switch) {
        (
            Type::parse(switch).is_some_and(|it| Some(it) == shape.precision.map(Type::Of)),
            "dtype, with types as its cells,",
        )
    } else if is_type_name(cell) || is_about(&["typ", "prec", "format"]) && is_type() {
        let dtype = Type::parse(cell).map(Type::dtype);
        let own = [shape.precision.map(Precision::input), shape.output];
        (dtype.is_some() && own.contains(&dtype), "dtype, a_dtype, b_dtype or out_dtype")
    } else if is_transposes(&lower) {
        (values::transposes(cell).ok() == shape.transpose, "transpose")
    } else if (lower.ends_with("major") || is_about(&["stor", "order", "format"])) && values::layout(cell).is_ok() {
        (values::layout(cell).ok() == shape.layout, "layout")
    } else if name.contains("memory") && name.contains("format") && !lower.contains("contiguous") {
        (false, "layout, with row or col as its cells,")
    } else if shape.precision.is_none()
        && has_part(|part| is_type_name(part) || part.ends_with("gemm") && Type::parse(part).is_some())
    {
        (false, "dtype, with types as its cells,")
    } else if shape.transpose.is_none() && shape.operand_layouts == [None; 2] && has_part(is_transposes) {
        (false, "transpose, with cells such as nt,")
    } else {
        return Ok(());
    };
    let (heading, cell) = (quoted(heading), quoted(cell));
    let cure = format!("Name it {names} to have it used, or `note` to have it ignored");
    if is_known {
        Ok(())
    } else {
        Err(format!("the column {heading} holds {cell}, which may change the product. {cure}"))
    }
}
