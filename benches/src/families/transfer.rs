//! `upload/type/shape[/pinned]` and `download/…`: one copy between memory that exists on the host
//! and on the device, and the wait for it, by the host's clock.

use anyhow::{Result, ensure};
use cudarc::driver::result::{memcpy_dtoh_sync, memcpy_htod_sync};
use cudarc::driver::{CudaSlice, PinnedHostSlice};
use tilekit::{bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, POISON};
use crate::peers::cuda::Cuda;
use crate::plan::Plan;
use crate::race::{Bench, Side, side};

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "upload", options: &["pinned"], plan: PLAN },
        Op { name: "download", options: &["pinned"], plan: PLAN },
    ],
    cases: &[(
        "runtime",
        &[
            "upload/u8/268435456",
            "download/u8/268435456",
            "upload/u8/268435456/pinned",
            "download/u8/268435456/pinned",
        ],
    )],
};

const PLAN: fn(&Case) -> Result<Plan> = typed!(plan, f32 | f64 | f16 | bf16 | i32 | u32 | i64 | u8);

#[derive(Clone, Copy)]
struct Transfer {
    is_upload: bool,
    is_pinned: bool,
}

fn plan<T>(case: &Case) -> Result<Plan> {
    let bytes = case.elements() * size_of::<T>();
    let transfer = Transfer { is_upload: case.op == "upload", is_pinned: case.has("pinned") };
    Ok(Plan::new(bytes, move |bench| {
        let source = &data::random::<u8>(bytes)?;
        let race = bench.race(transfer.ours(bench, source)?);
        race.cuda_peer("raw", |cuda| transfer.raw(bench, cuda, source)).run()
    }))
}

fn check(source: &[u8], host: &[u8], device: &[u8]) -> Result<()> {
    ensure!(host == source && device == source, "the copy differs from its source");
    Ok(())
}

impl Transfer {
    /// What the host and the device hold at first.
    fn contents(self, source: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        let (source, poison) = (source.to_vec(), data::filled(source.len(), POISON)?);
        Ok(if self.is_upload { (source, poison) } else { (poison, source) })
    }

    fn ours<'a>(self, bench: &'a Bench, source: &'a [u8]) -> Result<Box<dyn Side + 'a>> {
        let (stream, (host, device)) = (&bench.stream, self.contents(source)?);
        let device = stream.upload(&device)?;
        if !self.is_pinned {
            return Ok(side(
                (host, device),
                move |(host, device)| match self.is_upload {
                    true => bench.time_host(|| Ok(stream.write(device, host)?)),
                    false => bench.time_host(|| Ok(stream.read(host, &*device)?)),
                },
                |(host, device)| check(source, host, &stream.download(&*device)?),
            ));
        }
        let mut pinned = stream.device().pinned(host.len())?;
        pinned.as_mut_slice()?.copy_from_slice(&host);
        Ok(side(
            (pinned, device),
            move |(host, device)| {
                bench.time_host(|| {
                    match self.is_upload {
                        true => stream.write_pinned(device, host, ..)?,
                        false => stream.read_pinned(host, .., &*device)?,
                    }
                    Ok(stream.synchronize()?)
                })
            },
            |(host, device)| check(source, host.as_slice()?, &stream.download(&*device)?),
        ))
    }

    fn raw<'a>(
        self,
        bench: &'a Bench,
        cuda: &'a Cuda,
        source: &'a [u8],
    ) -> Result<Box<dyn Side + 'a>> {
        let (host, device) = self.contents(source)?;
        let device = cuda.upload(&device)?;
        let address = cuda.address(&device);
        let sample = move |(host, _): &mut (Host, CudaSlice<u8>)| {
            let host = host.bytes()?;
            bench.time_host(|| {
                match self.is_upload {
                    // SAFETY: the side owns as many bytes at `address`, and the copy ends here.
                    true => unsafe { memcpy_htod_sync(address, host) }?,
                    // SAFETY: as above.
                    false => unsafe { memcpy_dtoh_sync(host, address) }?,
                }
                // From ordinary memory, the driver returns before the last piece has arrived.
                Ok(cuda.stream.context().synchronize()?)
            })
        };
        let host = if self.is_pinned { Host::pin(cuda, &host)? } else { Host::Ordinary(host) };
        Ok(side((host, device), sample, |(host, device)| {
            check(source, host.bytes()?, &cuda.download(device)?)
        }))
    }
}

/// The raw peer's memory on the host.
enum Host {
    Ordinary(Vec<u8>),
    Pinned(PinnedHostSlice<u8>),
}

impl Host {
    fn pin(cuda: &Cuda, bytes: &[u8]) -> Result<Self> {
        // SAFETY: the next line writes all of it.
        let mut pinned = unsafe { cuda.stream.context().alloc_pinned_with_flags(bytes.len(), 0) }?;
        pinned.as_mut_slice()?.copy_from_slice(bytes);
        Ok(Self::Pinned(pinned))
    }

    fn bytes(&mut self) -> Result<&mut [u8]> {
        match self {
            Self::Ordinary(bytes) => Ok(bytes),
            Self::Pinned(bytes) => Ok(bytes.as_mut_slice()?),
        }
    }
}
