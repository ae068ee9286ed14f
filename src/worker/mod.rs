//! The child process. Whatever may crash or hang happens here: the driver, the compiler, kernels.

mod bench;
mod candidate;
mod gpu_bench;
mod host_bench;
mod point;
pub mod protocol;
mod timing;

use std::io;

use crate::backend::Registry;
use crate::cuda::{Monitor, probe_memory};
use crate::host::channel::Channel;
use crate::host::linux::{self, SharedMemory};
use crate::outcome::Trouble;
use crate::verify::Prepared;
use bench::Station;
use point::Desk;
use protocol::{Opening, Order, Role, Setup};

#[cfg(not(feature = "simulation"))]
use crate::cuda::{compile, survey};
#[cfg(feature = "simulation")]
use crate::simulation::{compile, survey};

/// Does what the runner with this process id asks, until it hangs up.
pub fn serve(parent: u32) -> io::Result<()> {
    let mut channel = Channel::new(linux::connect_to_parent(parent)?);
    match channel.receive()? {
        Role::Survey(request) => channel.send(&survey(request)),
        Role::Compile(build, target) => channel.send(&compile(&build, &target)),
        Role::ProbeMemory(of) => channel.send(&probe_memory(&of.0, &of.1)),
        Role::Work(setup) => work(&mut channel, &setup),
    }
}

fn work(channel: &mut Channel, setup: &Setup) -> io::Result<()> {
    crate::host::cpu::use_threads(setup.threads, || ());
    let station = Station::open(setup, || channel.receive().map_err(|error| Trouble::Error(error.to_string())));
    channel.send(&station.as_ref().map(|_| ()))?;
    let (Ok(station), registry) = (station, Registry::new().with(&setup.kernels)) else { return Ok(()) };
    let monitor = Monitor::new(setup.device.gpu.as_ref().map(|gpu| gpu.uuid.clone()));
    while let Ok(Opening { problem, scope, prepared }) = channel.receive() {
        let memory = SharedMemory::open(&prepared)?;
        let mut desk = Desk::new(&station, &monitor, &registry, &setup.device, Prepared::new(&problem, scope, &memory));
        while let Some(order) = channel.receive::<Option<Order>>()? {
            channel.send(&desk.run(&order, channel))?;
        }
    }
    Ok(())
}
