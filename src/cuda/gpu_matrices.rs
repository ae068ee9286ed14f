//! The matrices of a problem in guarded device memory.

use std::collections::HashMap;
use std::time::Duration;

use super::memory::{Buffer, Guarded, Pinned};
use super::{Address, Context, Lane};
use crate::gemm::{Bytes, Operand, Problem, Storage, Value};
use crate::outcome::Trouble;
use crate::slots::Slots;
use crate::verify::{Image, Matrices, TrialKind};

/// Left free for what comes with a kernel: its code, its stack, a library's handles.
pub const HEADROOM: Bytes = Bytes::mib(128);

/// Which uploads are kept on the device, so that the points of a problem share them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Copies {
    None,
    /// The job's C if it is read, which timed calls need back.
    OnlyC,
    IfPlentiful,
}

pub struct GpuMatrices<'a> {
    context: &'a Context,
    matrices: [Guarded; 3],
    slots: Slots<Guarded>,
    storages: [Storage; 3],
    /// In place, A is kept on the host, and takes the place of C before each call. On the device it is only slack.
    overwritten: Option<Pinned>,
    copies: HashMap<(TrialKind, Operand), Buffer>,
    kept: Copies,
    pub lane: Lane,
    /// How long the job's A and B took to go up, and a C to come down.
    transfers: [Option<Duration>; 3],
    /// All copies of matrices so far.
    pub copying: Duration,
}

impl<'a> GpuMatrices<'a> {
    /// `needed` is all that the point takes on the device.
    pub fn new(context: &'a Context, problem: &Problem, needed: Bytes, kept: Copies) -> Result<Self, Trouble> {
        let (free, needed) = (context.free_memory()?, needed + HEADROOM);
        if needed > free {
            return Err(Trouble::NoRoom { needed, free });
        }
        let storages = Operand::ALL.map(|operand| problem.storage(operand));
        let on_device = [
            Storage { batch: problem.batch * usize::from(!problem.in_place), ..storages[0] },
            storages[1],
            storages[2],
        ];
        let [a, b, c] = on_device.map(|storage| Guarded::poisoned(context, &storage));
        Ok(Self {
            context,
            matrices: [a?, b?, c?],
            slots: Slots::default(),
            storages,
            overwritten: problem.in_place.then(|| Pinned::new(storages[0].bytes().length())).transpose()?,
            copies: HashMap::new(),
            kept: if kept == Copies::IfPlentiful && needed * 8 >= free { Copies::OnlyC } else { kept },
            lane: Lane::InOrder,
            transfers: [None; 3],
            copying: Duration::ZERO,
        })
    }

    pub fn addresses(&self) -> [Address; 3] {
        self.matrices.each_ref().map(|matrix| matrix.address)
    }

    pub fn select(&mut self, slots: [usize; 3]) -> Result<(), Trouble> {
        // A copy beside the stream would not wait for the poison.
        let make = |operand| {
            Guarded::poisoned(self.context, &self.storages[operand as usize])
                .and_then(|it| self.context.wait().map(|()| it))
        };
        self.slots.select(&mut self.matrices, slots, make)
    }

    fn range(&self, operand: Operand) -> (Address, usize) {
        let matrix = &self.matrices[operand as usize];
        (matrix.address, matrix.len)
    }

    fn on_host(&self, operand: Operand) -> Option<&[u8]> {
        self.overwritten.as_deref().filter(|_| operand == Operand::A)
    }

    /// Queues a copy of what a call overwrites and the next one reads: the job's C, or A in place.
    pub fn restore_c(&self) -> Result<(), Trouble> {
        let c = self.range(Operand::C).0;
        match (&self.overwritten, self.copies.get(&(TrialKind::Job, Operand::C))) {
            (Some(a), _) => self.context.send(Lane::InOrder, c, a),
            (None, Some(copy)) => self.context.copy(c, copy.address, copy.len),
            (None, None) => Ok(()),
        }
    }

    pub fn transfer_time(&self) -> Option<Duration> {
        self.transfers.into_iter().sum()
    }

    fn put_in_place(&mut self, operand: Operand, image: Image) -> Result<(), Trouble> {
        if let (Operand::A, Some(a)) = (operand, &mut self.overwritten) {
            // A copy from there may still be under way.
            self.context.wait()?;
            image.write(&self.storages[0], a);
        }
        self.restore_c()
    }
}

impl Matrices for GpuMatrices<'_> {
    fn put(&mut self, operand: Operand, image: Image) -> Result<(), Trouble> {
        if self.overwritten.is_some() && operand != Operand::B {
            return self.put_in_place(operand, image);
        }
        let ((address, len), format) = (self.range(operand), self.storages[operand as usize].format);
        let (kind, fill) = match image {
            Image::Poison => return self.context.poison((address, len), format),
            Image::Zeros => return self.context.zero(address, &self.storages[operand as usize]),
            Image::Of(kind, fill) => (kind, fill),
        };
        if let Some(copy) = self.copies.get(&(kind, operand)) {
            return self.context.copy(address, copy.address, len);
        }
        let spent =
            self.context.upload(self.lane, (address, len), |offset, piece| fill(offset / format.width(), piece))?;
        self.copying += spent;
        if kind == TrialKind::Job && operand != Operand::C {
            self.transfers[operand as usize].get_or_insert(spent);
        }
        let is_kept = match self.kept {
            Copies::None => false,
            Copies::OnlyC => (kind, operand) == (TrialKind::Job, Operand::C),
            Copies::IfPlentiful => kind != TrialKind::Experiment,
        };
        if is_kept {
            let copy = Buffer::new(len)?;
            self.context.copy(copy.address, address, len)?;
            self.copies.insert((kind, operand), copy);
        }
        Ok(())
    }

    fn read(&mut self, operand: Operand, visit: &mut dyn FnMut(usize, &[u8])) -> Result<(), Trouble> {
        if let Some(bytes) = self.on_host(operand) {
            visit(0, bytes);
            return Ok(());
        }
        let width = self.storages[operand as usize].format.width();
        let spent =
            self.context.download(self.lane, self.range(operand), |offset, piece| visit(offset / width, piece))?;
        self.copying += spent;
        self.transfers[operand as usize].get_or_insert(spent);
        Ok(())
    }

    fn peek(&mut self, operand: Operand, index: usize) -> Result<Value, Trouble> {
        let (format, mut value) = (self.storages[operand as usize].format, Value::ZERO);
        if let Some(bytes) = self.on_host(operand) {
            return Ok(format.get(bytes, index));
        }
        let element = (self.range(operand).0 + (index * format.width()) as u64, format.width());
        self.context.download(self.lane, element, |_, bytes| value = format.get(bytes, 0)).map(|_| value)
    }

    fn zero_slack(&mut self, operand: Operand) -> Result<(), Trouble> {
        self.matrices[operand as usize].slack().into_iter().try_for_each(|range| self.context.zero_range(range))
    }

    fn slack(&mut self, operand: Operand) -> Result<[Vec<u8>; 2], Trouble> {
        let [before, after] = self.matrices[operand as usize].slack().map(|range| {
            let mut bytes = Vec::new();
            self.context.download(self.lane, range, |_, piece| bytes.extend_from_slice(piece)).map(|_| bytes)
        });
        Ok([before?, after?])
    }

    fn fingerprint(&mut self, operand: Operand) -> Result<u128, Trouble> {
        self.context.fingerprint(self.matrices[operand as usize].mapped)
    }
}
