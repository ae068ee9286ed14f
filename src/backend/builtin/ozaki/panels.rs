//! Cuts a product into panels of C that take turns in the workspace of `cuda-ozaki`. The matrices stay where they are.

use itertools::iproduct;

use crate::backend::builtin::{Operands, Pointer, Shape};
use crate::problem::{Bytes, Place, Storage};

/// The launches of so many panels fit in the driver's launch queue.
const MOST_PANELS: usize = 16;

/// A panel starts on a multiple of this, so it has whole tiles and the alignment of its matrix.
const STEP: usize = 256;

/// The matrices, rows and columns of C.
type Extents = [usize; 3];

fn whole(shape: &Shape) -> Extents {
    [shape.c.batch, shape.c.rows, shape.c.cols]
}

/// The whole product, and then ever smaller panels. Only a single matrix is cut, since a part of one has no batch stride.
pub fn sizes(shape: &Shape) -> impl Iterator<Item = Extents> {
    let halve = |&[batch, rows, cols]: &Extents| {
        let half = |side: usize| side.div_ceil(2).next_multiple_of(STEP);
        match batch {
            _ if shape.form.fusion.has_bias => None,
            2.. => Some([batch.div_ceil(2), rows, cols]),
            _ if rows.max(cols) <= STEP => None,
            _ => Some(if rows >= cols { [1, half(rows), cols] } else { [1, rows, half(cols)] }),
        }
    };
    let count = |size: &Extents| (0..3).map(|i| whole(shape)[i].div_ceil(size[i])).product::<usize>();
    std::iter::successors(Some(whole(shape)), halve).take_while(move |size| count(size) <= MOST_PANELS)
}

/// The part of a matrix from `corner` on. The rest of each line becomes its padding.
fn part(of: Storage, start: Pointer, corner: Extents, most: Extents) -> (Storage, Pointer) {
    let [batch, rows, cols] = [0, 1, 2].map(|i| most[i].min([of.batch, of.rows, of.cols][i] - corner[i]));
    let part = Storage { batch, rows, cols, ..of };
    let [batch, row, col] = corner;
    let [line, along] = of.line_and_position(Place { batch, row, col });
    let offset = Storage { batch, ..of }.bytes() + Bytes::from(of.line_bytes()) * line + of.dtype.bytes(along).into();
    (Storage { pad: of.ld() - part.line_len(), ..part }, start.after(offset))
}

/// Each panel as a product of its own. The first is the largest.
pub fn cut(shape: Shape, operands: Operands, size: Extents) -> impl Iterator<Item = (Shape, Operands)> {
    let [batches, rows, cols] = [0, 1, 2].map(|i| (0..whole(&shape)[i]).step_by(size[i]));
    iproduct!(batches, rows, cols).map(move |(batch, row, col)| {
        let side = |i: usize| {
            part(shape.sides[i], operands.sides[i], [batch, [row, col][i], 0], [size[0], size[1 + i], usize::MAX])
        };
        let (sides, c) = ([0, 1].map(side), part(shape.c, operands.c, [batch, row, col], size));
        (Shape { sides: sides.map(|it| it.0), c: c.0, ..shape }, Operands { sides: sides.map(|it| it.1), c: c.1 })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Layout, Precision, Problem, Role, Size};

    /// The byte offsets of a matrix's elements, in order of batch, row and column.
    fn offsets(storage: Storage, start: Pointer) -> impl Iterator<Item = usize> {
        let Pointer::Tensor { offset, .. } = start else { panic!("{start:?}") };
        storage.places().map(move |place| offset + storage.dtype.bytes(storage.index(place)))
    }

    #[test]
    fn the_panels_cover_c_once_and_each_has_its_own_vectors() {
        for (layout, batch) in iproduct!([Layout::Row, Layout::Col], [1, 3]) {
            let problem = Problem { layout, batch, pad: 1, ..Problem::new(Size::new(520, 300, 2), Precision::F64) };
            let (shape, start) = (Shape::of(&problem), Pointer::tensor(Role::C));
            assert!(sizes(&shape).count() > 3);
            for size in sizes(&shape) {
                let mut found = Vec::new();
                for (panel, operands) in cut(shape, Operands { sides: [start; 2], c: start }, size) {
                    found.extend(elements(panel, operands));
                }
                found.sort_unstable();
                assert!(found == elements(shape, Operands { sides: [start; 2], c: start }), "{size:?}");
            }
        }
    }

    /// For each element of C, its offset and those of the last terms of its two vectors.
    fn elements(shape: Shape, operands: Operands) -> Vec<[usize; 3]> {
        let [a, b] = [0, 1].map(|i| offsets(shape.sides[i], operands.sides[i]).skip(1).step_by(2).collect::<Vec<_>>());
        let of =
            |(c, at): (usize, Place)| [c, a[at.batch * shape.c.rows + at.row], b[at.batch * shape.c.cols + at.col]];
        offsets(shape.c, operands.c).zip(shape.c.places()).map(of).collect()
    }
}
