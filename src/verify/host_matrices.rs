//! The matrices of a problem in the host's memory.

use memmap2::MmapMut;

use super::subject::{Image, Matrices};
use crate::gemm::{Bytes, Operand, Problem, Storage, Value};
use crate::host::linux;
use crate::outcome::Trouble;
use crate::slots::Slots;

pub struct HostMatrices {
    /// Each matrix with its slack on both sides.
    pub regions: [MmapMut; 3],
    slots: Slots<MmapMut>,
    storages: [Storage; 3],
    in_place: bool,
}

impl HostMatrices {
    pub const SLACK: usize = 256;

    fn region(storage: Storage) -> Result<MmapMut, Trouble> {
        let refused = |error| Trouble::Skip(format!("needs {} of memory, which was refused: {error}", storage.bytes()));
        let mut region = linux::allocate(storage.bytes() + Bytes::from(2 * Self::SLACK)).map_err(refused)?;
        let end = region.len() - Self::SLACK;
        storage.format.fill_poison(&mut region[..Self::SLACK]);
        storage.format.fill_poison(&mut region[end..]);
        Ok(region)
    }

    pub fn new(problem: &Problem) -> Result<Self, Trouble> {
        let storages = Operand::ALL.map(|operand| problem.storage(operand));
        let [a, b, c] = storages.map(Self::region);
        Ok(Self { regions: [a?, b?, c?], slots: Slots::default(), storages, in_place: problem.in_place })
    }

    pub fn select(&mut self, slots: [usize; 3]) -> Result<(), Trouble> {
        self.slots.select(&mut self.regions, slots, |operand| Self::region(self.storages[operand as usize]))
    }

    /// In place, puts A where C will be.
    pub fn restore_a(&mut self) {
        if self.in_place {
            let [a, _, c] = self.operands();
            c.copy_from_slice(a);
        }
    }

    /// A, B and C without their slack.
    pub fn operands(&mut self) -> [&mut [u8]; 3] {
        self.regions.each_mut().map(|region| {
            let end = region.len() - Self::SLACK;
            &mut region[Self::SLACK..end]
        })
    }
}

impl Matrices for HostMatrices {
    fn put(&mut self, operand: Operand, image: Image) -> Result<(), Trouble> {
        let storage = self.storages[operand as usize];
        image.write(&storage, self.operands()[operand as usize]);
        self.restore_a();
        Ok(())
    }

    fn read(&mut self, operand: Operand, visit: &mut dyn FnMut(usize, &[u8])) -> Result<(), Trouble> {
        visit(0, self.operands()[operand as usize]);
        Ok(())
    }

    fn peek(&mut self, operand: Operand, index: usize) -> Result<Value, Trouble> {
        Ok(self.storages[operand as usize].format.get(&self.regions[operand as usize][Self::SLACK..], index))
    }

    fn zero_slack(&mut self, operand: Operand) -> Result<(), Trouble> {
        let region = &mut self.regions[operand as usize];
        let end = region.len() - Self::SLACK;
        region[..Self::SLACK].fill(0);
        region[end..].fill(0);
        Ok(())
    }

    fn slack(&mut self, operand: Operand) -> Result<[Vec<u8>; 2], Trouble> {
        let region = &self.regions[operand as usize];
        Ok([region[..Self::SLACK].to_vec(), region[region.len() - Self::SLACK..].to_vec()])
    }

    fn fingerprint(&mut self, operand: Operand) -> Result<u128, Trouble> {
        Ok(xxhash_rust::xxh3::xxh3_128(&self.regions[operand as usize]))
    }
}
