//! The matrices of a problem in guarded device memory.

use std::collections::HashMap;
use std::time::Duration;

use super::memory::{Buffer, Guarded};
use super::{Address, Context};
use crate::gemm::{Bytes, Operand, Problem, Storage, Value};
use crate::outcome::Trouble;
use crate::verify::{Image, Matrices, TrialKind};

/// Left free for what comes with a kernel: its code, its stack, a library's handles.
const HEADROOM: Bytes = Bytes::mib(128);

pub struct GpuMatrices<'a> {
    context: &'a Context,
    matrices: [Guarded; 3],
    storages: [Storage; 3],
    /// Copies of what was uploaded, so that the points of a problem share one upload.
    /// The job's C is always here if it is read; the rest only where memory is plentiful.
    copies: HashMap<(TrialKind, Operand), Buffer>,
    keeps_copies: bool,
    /// How long the job's A and B took to go up, and a C to come down.
    transfers: [Option<Duration>; 3],
}

impl<'a> GpuMatrices<'a> {
    /// `needed` is all that the point takes on the device.
    pub fn new(context: &'a Context, problem: &Problem, needed: Bytes) -> Result<Self, Trouble> {
        let (free, needed) = (context.free_memory()?, needed + HEADROOM);
        if needed > free {
            return Err(Trouble::NoRoom { needed, free });
        }
        let storages = Operand::ALL.map(|operand| problem.storage(operand));
        let [a, b, c] = storages.map(|storage| {
            let matrix = Guarded::new(storage.bytes().length(), storage.format.width())?;
            context.poison(matrix.mapped, storage.format).map(|()| matrix)
        });
        Ok(Self {
            context,
            matrices: [a?, b?, c?],
            storages,
            copies: HashMap::new(),
            keeps_copies: needed * 8 < free,
            transfers: [None; 3],
        })
    }

    pub fn addresses(&self) -> [Address; 3] {
        self.matrices.each_ref().map(|matrix| matrix.address)
    }

    fn range(&self, operand: Operand) -> (Address, usize) {
        let matrix = &self.matrices[operand as usize];
        (matrix.address, matrix.len)
    }

    /// Queues a copy of the job's C into place, if the problem reads it.
    pub fn restore_c(&self) -> Result<(), Trouble> {
        let copy = self.copies.get(&(TrialKind::Job, Operand::C));
        copy.map_or(Ok(()), |copy| self.context.copy(self.range(Operand::C).0, copy.address, copy.len))
    }

    pub fn transfer_time(&self) -> Option<Duration> {
        self.transfers.into_iter().sum()
    }
}

impl Matrices for GpuMatrices<'_> {
    fn put(&mut self, operand: Operand, image: Image) -> Result<(), Trouble> {
        let ((address, len), format) = (self.range(operand), self.storages[operand as usize].format);
        let (kind, fill) = match image {
            Image::Poison => return self.context.poison((address, len), format),
            Image::Zeros => return self.context.zero(address, &self.storages[operand as usize]),
            Image::Of(kind, fill) => (kind, fill),
        };
        if let Some(copy) = self.copies.get(&(kind, operand)) {
            return self.context.copy(address, copy.address, len);
        }
        let spent = self.context.upload((address, len), |offset, piece| fill(offset / format.width(), piece))?;
        if kind == TrialKind::Job && operand != Operand::C {
            self.transfers[operand as usize].get_or_insert(spent);
        }
        if self.keeps_copies && kind != TrialKind::Experiment || (kind, operand) == (TrialKind::Job, Operand::C) {
            let copy = Buffer::new(len)?;
            self.context.copy(copy.address, address, len)?;
            self.copies.insert((kind, operand), copy);
        }
        Ok(())
    }

    fn read(&mut self, operand: Operand, visit: &mut dyn FnMut(usize, &[u8])) -> Result<(), Trouble> {
        let width = self.storages[operand as usize].format.width();
        let spent = self.context.download(self.range(operand), |offset, piece| visit(offset / width, piece))?;
        self.transfers[operand as usize].get_or_insert(spent);
        Ok(())
    }

    fn peek(&mut self, operand: Operand, index: usize) -> Result<Value, Trouble> {
        let (format, mut value) = (self.storages[operand as usize].format, Value::ZERO);
        let element = (self.range(operand).0 + (index * format.width()) as u64, format.width());
        self.context.download(element, |_, bytes| value = format.get(bytes, 0)).map(|_| value)
    }

    fn zero_slack(&mut self, operand: Operand) -> Result<(), Trouble> {
        self.matrices[operand as usize].slack().into_iter().try_for_each(|range| self.context.zero_range(range))
    }

    fn slack(&mut self, operand: Operand) -> Result<[Vec<u8>; 2], Trouble> {
        let [before, after] = self.matrices[operand as usize].slack().map(|range| {
            let mut bytes = Vec::new();
            self.context.download(range, |_, piece| bytes.extend_from_slice(piece)).map(|_| bytes)
        });
        Ok([before?, after?])
    }

    fn fingerprint(&mut self, operand: Operand) -> Result<u128, Trouble> {
        self.context.fingerprint(self.matrices[operand as usize].mapped)
    }
}
