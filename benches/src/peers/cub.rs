//! The `cub` peer: one call of a device-wide CUB algorithm.

use std::ffi::c_void;

use anyhow::{Context, Result, ensure};
use libloading::Library;

use super::nvcc;
use crate::data::Number;
use crate::race::{Check, Race, side};

/// A call of CUB.
#[derive(Clone)]
pub struct Program {
    header: &'static str,
    call: String,
    input: &'static str,
    output: &'static str,
    count: usize,
}

impl Program {
    /// `call` is C++ that gives a `cudaError_t`. It sees `scratch` and `scratch_bytes`, the inputs
    /// `in[0]` and so on, `out`, `count`, `stream`, and the types `In` and `Out`.
    pub fn new<In: Number, Out: Number>(
        header: &'static str,
        count: usize,
        call: impl Into<String>,
    ) -> Self {
        Self { header, call: call.into(), input: In::CUDA, output: Out::CUDA, count }
    }

    pub(super) fn source(&self) -> String {
        let Self { header, call, input, output, count } = self;
        // CUB sizes its index arithmetic by this type, so it gets the narrowest.
        let index = if i32::try_from(*count).is_ok() { "int32_t" } else { "int64_t" };
        format!(
            r#"#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <{header}>
using In = {input};
using Out = {output};
extern "C" int run(void* scratch, size_t& scratch_bytes, const In* const* in, Out* out,
                   size_t elements, cudaStream_t stream) {{
  const auto count = {index}(elements);
  return {call};
}}
"#
        )
    }
}

type Run = unsafe extern "C" fn(u64, &mut usize, *const u64, u64, usize, *mut c_void) -> i32;

impl<'a> Race<'a> {
    /// On CUDA, enters the plan's CUB program, with an output of `len` elements.
    ///
    /// # Safety
    /// The program has these element types, and stays within these inputs and that output.
    pub unsafe fn cub<In: Number, Out: Number>(
        self,
        inputs: &[&[In]],
        len: usize,
        check: Check<'a, Out>,
    ) -> Self {
        let bench = self.bench;
        self.cuda_peer("cub", |cuda| {
            let program = bench.cub.as_ref().context("the plan has no CUB program")?;
            let path = bench.peers.nvcc.compile(&program.source(), nvcc::LIBRARY)?;
            // SAFETY: `source` gives `run` this signature, and the library is never unloaded.
            let run: Run = unsafe { *Box::leak(Box::new(Library::new(path)?)).get("run")? };

            let inputs = inputs.iter().map(|host| cuda.upload(host)).collect::<Result<Vec<_>>>()?;
            let output = cuda.poisoned::<Out>(len)?;
            let from: Vec<_> = inputs.iter().map(|input| cuda.address(input)).collect();
            let (to, stream) = (cuda.address(&output), cuda.stream.cu_stream().cast());
            let call = move |scratch, bytes: &mut usize| {
                // SAFETY: the side owns the memory, and the caller vouches for the program.
                let status =
                    unsafe { run(scratch, bytes, from.as_ptr(), to, program.count, stream) };
                ensure!(status == 0, "CUDA's runtime gave error {status}");
                Ok(())
            };
            // With no scratch memory, CUB only says how much it needs.
            let mut bytes = 0;
            call(0, &mut bytes)?;
            let scratch = cuda.stream.alloc_zeros::<u8>(bytes.max(1))?;
            let address = cuda.address(&scratch);
            Ok(side(
                (output, inputs, scratch),
                move |_| cuda.time_launch(|| call(address, &mut bytes)),
                move |(output, ..)| check(&cuda.download(output)?),
            ))
        })
    }
}
