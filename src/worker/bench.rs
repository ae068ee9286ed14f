//! Calling and timing a kernel, on the host or on a GPU.

use std::cell::{OnceCell, RefCell};
use std::hint::black_box;
use std::time::Instant;

use super::protocol::Setup;
use crate::backend::Kernel;
use crate::cuda::{Binary, Context, GpuMatrices, Stopwatch};
use crate::gemm::{Bytes, Cache, Problem};
use crate::host::linux;
use crate::outcome::Trouble;
use crate::verify::{HostMatrices, Matrices};

/// What a worker keeps for as long as it lives.
pub enum Station {
    Host(Ballast),
    Gpu(&'static Context, RefCell<Stopwatch<'static>>),
}

impl Station {
    pub fn open(setup: &Setup, support: impl FnOnce() -> Result<Binary, Trouble>) -> Result<Self, Trouble> {
        let Some(gpu) = &setup.device.gpu else { return Ok(Self::Host(Ballast::new(setup))) };
        #[cfg(feature = "simulation")]
        if let Some(opened) = crate::simulation::open(gpu) {
            return support().and(opened).map(|()| Self::Host(Ballast::new(setup)));
        }
        let context = Box::leak(Box::new(Context::open(gpu, &setup.libraries, support)?));
        Ok(Self::Gpu(context, RefCell::new(Stopwatch::new(context)?)))
    }

    pub fn context(&self) -> Option<&'static Context> {
        if let Self::Gpu(context, _) = self { Some(context) } else { None }
    }

    /// `needed` is all the memory that the point takes.
    pub fn bench(&self, problem: &Problem, needed: Bytes) -> Result<Box<dyn Bench + '_>, Trouble> {
        let scalars = problem.scalars();
        Ok(match self {
            Self::Host(ballast) => {
                Box::new(HostBench { ballast, matrices: HostMatrices::new(problem)?, scalars, old_c: None })
            }
            Self::Gpu(context, stopwatch) => Box::new(GpuBench {
                context,
                stopwatch,
                matrices: GpuMatrices::new(context, problem, needed)?,
                scalars,
            }),
        })
    }
}

/// The matrices of a problem, where a kernel can be called on them.
pub trait Bench {
    fn matrices(&mut self) -> &mut dyn Matrices;

    fn call(&mut self, kernel: &mut Kernel, scalars: [f64; 2]) -> Result<(), Trouble>;

    /// The milliseconds of `count` calls on the job's inputs, which are in place before the first burst.
    fn burst(&mut self, kernel: &mut Kernel, count: usize, cache: Cache) -> Result<Vec<f64>, Trouble>;

    fn transfer_ms(&self) -> Option<f64> {
        None
    }
}

fn misplaced() -> Trouble {
    Trouble::Error("the backend does not run on this kind of device".into())
}

/// Memory to read in order to push a product's operands out of every core's caches.
pub struct Ballast(OnceCell<Vec<u64>>, Bytes);

impl Ballast {
    /// It stays within the part of the host's memory that points are never given.
    fn new(setup: &Setup) -> Self {
        let caches = (linux::last_level_cache().unwrap_or(Bytes::mib(32)) * 2).max(Bytes::mib(4) * setup.threads);
        Self(OnceCell::new(), caches.min(Bytes(setup.device.memory.0 / 16)).min(Bytes::mib(1024)))
    }

    fn flush(&self) {
        let words = self.0.get_or_init(|| vec![1; self.1.length() / size_of::<u64>() + 1]);
        rayon::broadcast(|thread| {
            let share =
                words.chunks(words.len().div_ceil(thread.num_threads())).nth(thread.index()).unwrap_or_default();
            black_box(share.iter().step_by(8).sum::<u64>());
        });
    }
}

struct HostBench<'a> {
    ballast: &'a Ballast,
    matrices: HostMatrices,
    scalars: [f64; 2],
    old_c: Option<Vec<u8>>,
}

impl Bench for HostBench<'_> {
    fn matrices(&mut self) -> &mut dyn Matrices {
        &mut self.matrices
    }

    fn call(&mut self, kernel: &mut Kernel, scalars: [f64; 2]) -> Result<(), Trouble> {
        let Kernel::Host(kernel) = kernel else { return Err(misplaced()) };
        on_rayon(|| kernel(self.matrices.operands(), scalars));
        Ok(())
    }

    fn burst(&mut self, kernel: &mut Kernel, count: usize, cache: Cache) -> Result<Vec<f64>, Trouble> {
        let Kernel::Host(kernel) = kernel else { return Err(misplaced()) };
        let mut times = Vec::new();
        for _ in 0..count {
            let operands = self.matrices.operands();
            if self.scalars[1] != 0.0 {
                operands[2].copy_from_slice(self.old_c.get_or_insert_with(|| operands[2].to_vec()));
            }
            if cache == Cache::Cold {
                self.ballast.flush();
            }
            times.push(on_rayon(|| {
                let start = Instant::now();
                kernel(operands, self.scalars);
                start.elapsed().as_secs_f64() * 1e3
            }));
        }
        Ok(times)
    }
}

/// Runs on a thread of the pool: one whose caches were flushed, and which need not wake another to start.
fn on_rayon<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

struct GpuBench<'a> {
    context: &'a Context,
    stopwatch: &'a RefCell<Stopwatch<'static>>,
    matrices: GpuMatrices<'a>,
    scalars: [f64; 2],
}

impl Bench for GpuBench<'_> {
    fn matrices(&mut self) -> &mut dyn Matrices {
        &mut self.matrices
    }

    fn call(&mut self, kernel: &mut Kernel, scalars: [f64; 2]) -> Result<(), Trouble> {
        let Kernel::Gpu(kernel) = kernel else { return Err(misplaced()) };
        // Another stream would not wait for the matrices to be put in place.
        if !kernel.keeps_to_stream {
            self.context.wait()?;
        }
        let queued = (kernel.enqueue)(self.matrices.addresses(), scalars);
        self.context.wait().and(queued)
    }

    fn burst(&mut self, kernel: &mut Kernel, count: usize, cache: Cache) -> Result<Vec<f64>, Trouble> {
        let Kernel::Gpu(kernel) = kernel else { return Err(misplaced()) };
        let enqueue = || (kernel.enqueue)(self.matrices.addresses(), self.scalars);
        if !kernel.keeps_to_stream {
            let call =
                |_| self.matrices.restore_c().and_then(|()| self.stopwatch.borrow().between_waits(cache, enqueue));
            return (0..count).map(call).collect();
        }
        self.stopwatch.borrow_mut().burst(count, cache, || self.matrices.restore_c(), enqueue)
    }

    fn transfer_ms(&self) -> Option<f64> {
        self.matrices.transfer_time().map(|time| time.as_secs_f64() * 1e3)
    }
}
