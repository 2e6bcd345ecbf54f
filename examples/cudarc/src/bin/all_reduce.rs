//! Runs an op on every NVIDIA card, and sums the results over the cards with NCCL.

use anyhow::{Result, anyhow, ensure};
use cudarc::driver::CudaContext;
use cudarc::nccl::result::NcclError;
use cudarc::nccl::{Comm, ReduceOp, group_end, group_start};
use tilekit::ops::*;
use tilekit::prelude::*;

const LEN: usize = 1 << 20;

fn failure(error: NcclError) -> anyhow::Error {
    anyhow!("NCCL failed with {:?}; set NCCL_DEBUG=WARN for the cause", error.0)
}

/// `(rank + 1) × i` at each index `i`.
fn share_of(rank: u32, stream: &Stream) -> Result<Buffer<u32>> {
    let indices = stream.upload(&Vec::from_iter(0..LEN as u32))?;
    let weights = stream.upload(&vec![rank + 1; LEN])?;
    let mut share = stream.scratch(LEN)?;
    VectorMul::launch(stream, VectorMulArgs::new(&indices, &weights, &mut share))?;
    Ok(share)
}

/// Queues each card's part inside its scope, and ends NCCL's group in the innermost. NCCL launches
/// only then, and the buffers are lent until their scopes end.
fn sum_within_scopes(
    cards: &[(&Stream, &Comm)],
    shares: &[Buffer<u32>],
    sums: &mut [Buffer<u32>],
) -> Result<()> {
    let ([(stream, comm), cards @ ..], [share, shares @ ..], [sum, sums @ ..]) =
        (cards, shares, sums)
    else {
        return group_end().map(drop).map_err(failure);
    };
    stream.scope(|scope| {
        let share = scope.lend_cudarc(&comm.stream(), share)?;
        let mut sum = scope.lend_cudarc_mut(&comm.stream(), sum)?;
        comm.all_reduce(&share, &mut sum, &ReduceOp::Sum).map_err(failure)?;
        sum_within_scopes(cards, shares, sums)
    })
}

fn main() -> Result<()> {
    // Within one process NCCL would reach into other cards' buffers, and a pool's are closed to peers.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("NCCL_P2P_DIRECT_DISABLE", "1") };
    // cudarc panics where a library is missing, so each is sought first.
    let _first = Device::open("cuda:0")?;
    // SAFETY: loading NCCL runs only its own initialisers.
    ensure!(
        unsafe { cudarc::nccl::sys::is_culib_present() },
        "no libnccl.so is on the library path"
    );

    let count = CudaContext::device_count()? as u32;
    let (mut streams, mut twins, mut shares, mut sums) = (vec![], vec![], vec![], vec![]);
    for rank in 0..count {
        let stream = Device::open(&format!("cuda:{rank}"))?.stream()?;
        twins.push(stream.to_cudarc(&CudaContext::new(rank as usize)?)?);
        shares.push(share_of(rank, &stream)?);
        sums.push(stream.zeros(LEN)?);
        streams.push(stream);
    }
    let comms = Comm::from_devices(twins).map_err(failure)?;
    group_start().map_err(failure)?;
    sum_within_scopes(&Vec::from_iter(streams.iter().zip(&comms)), &shares, &mut sums)?;

    let weight = count * (count + 1) / 2;
    for (stream, sum) in streams.iter().zip(&sums) {
        ensure!(stream.download(sum)?.into_iter().eq((0..LEN as u32).map(|index| weight * index)));
        println!("{} holds the sum over {count} card(s)", stream.device());
    }
    Ok(())
}
