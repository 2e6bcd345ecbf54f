//! cuBLASLt, at the algorithm that its own heuristic ranks first.

use std::ptr;

use anyhow::{Result, bail, ensure};
use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::{self, cublasLtMatmulDescAttributes_t::*, cudaDataType_t::*};
use num_traits::{One, Zero};
use tilekit::Float;

use crate::data::Number;
use crate::race::{Check, Race, side};

/// What NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;

/// Row-major matrices.
pub struct Product<'a, T> {
    /// M, N and K.
    pub sizes: [usize; 3],
    /// `[K, M]` if `a_is_k_by_m`, else `[M, K]`.
    pub a: &'a [T],
    /// `[K, N]` if `b_is_k_by_n`, else `[N, K]`.
    pub b: &'a [T],
    /// How `a` lies.
    pub a_is_k_by_m: bool,
    /// How `b` lies.
    pub b_is_k_by_n: bool,
    /// With one, the epilogue adds it and applies GELU by `tanh`.
    pub bias: Option<&'a [T]>,
    /// Whether `f32` inputs may be cut to TF32.
    pub tf32: bool,
}

impl<T: Copy> Product<'_, T> {
    /// An element of `a`, however that lies.
    pub fn a_at(&self, row: usize, i: usize) -> T {
        let [m, _, k] = self.sizes;
        self.a[if self.a_is_k_by_m { i * m + row } else { row * k + i }]
    }
}

/// The library's objects for one product. It works by columns, so it computes `cᵀ = bᵀ · aᵀ`.
struct Objects {
    handle: sys::cublasLtHandle_t,
    product: sys::cublasLtMatmulDesc_t,
    preference: sys::cublasLtMatmulPreference_t,
    /// Of `b`, `a` and `c`.
    layouts: [sys::cublasLtMatrixLayout_t; 3],
}

impl Objects {
    fn new<T: Number>(product: &Product<'_, T>, bias: Option<u64>) -> Result<Self> {
        use sys::cublasComputeType_t::{
            CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_COMPUTE_64F,
        };
        // SAFETY: it only tries to load the library.
        ensure!(unsafe { sys::is_culib_present() }, "libcublasLt is not installed");
        let (element, compute, scale) = match T::NAME {
            "f16" => (CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            "bf16" => (CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            "f32" if product.tf32 => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F),
            "f32" => (CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            "f64" => (CUDA_R_64F, CUBLAS_COMPUTE_64F, CUDA_R_64F),
            other => bail!("it has no product of {other}"),
        };
        let [m, n, k] = product.sizes.map(|len| len as u64);
        let layout = |rows, cols| lt::create_matrix_layout(element, rows, cols, rows as i64);
        let b = if product.b_is_k_by_n { layout(n, k) } else { layout(k, n) }?;
        let a = if product.a_is_k_by_m { layout(m, k) } else { layout(k, m) }?;
        let objects = Self {
            handle: lt::create_handle()?,
            product: lt::create_matmul_desc(compute, scale)?,
            preference: lt::create_matmul_pref()?,
            layouts: [b, a, layout(n, m)?],
        };
        objects.set(CUBLASLT_MATMUL_DESC_TRANSA, i32::from(!product.b_is_k_by_n))?;
        objects.set(CUBLASLT_MATMUL_DESC_TRANSB, i32::from(product.a_is_k_by_m))?;
        if let Some(bias) = bias {
            let epilogue = sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS;
            objects.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)?;
            objects.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias)?;
        }
        let limit =
            sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
        let bytes = ptr::from_ref(&WORKSPACE_BYTES).cast();
        // SAFETY: the preference is alive, and the attribute is a `size_t`.
        unsafe {
            lt::set_matmul_pref_attribute(objects.preference, limit, bytes, size_of::<usize>())
        }?;
        Ok(objects)
    }

    fn set<V>(&self, attribute: sys::cublasLtMatmulDescAttributes_t, value: V) -> Result<()> {
        let bytes = ptr::from_ref(&value).cast();
        // SAFETY: the description is alive, and the library checks the size.
        Ok(unsafe {
            lt::set_matmul_desc_attribute(self.product, attribute, bytes, size_of::<V>())
        }?)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // SAFETY: each was made by `new`, and every sample has been waited for.
        unsafe {
            self.layouts.iter().for_each(|&layout| _ = lt::destroy_matrix_layout(layout));
            _ = lt::destroy_matmul_pref(self.preference);
            _ = lt::destroy_matmul_desc(self.product);
            _ = lt::destroy_handle(self.handle);
        }
    }
}

impl<'a> Race<'a> {
    /// On CUDA, enters cuBLASLt.
    pub fn cublas<T: Number + Float>(self, product: Product<'a, T>, check: Check<'a, T>) -> Self {
        self.cuda_peer("cublas", |cuda| {
            let [m, n, k] = product.sizes;
            ensure!([product.a.len(), product.b.len()] == [m * k, n * k], "the sizes are wrong");
            ensure!(product.bias.is_none_or(|bias| bias.len() == n), "the bias has the wrong size");
            let inputs = [cuda.upload(product.a)?, cuda.upload(product.b)?];
            let bias = product.bias.map(|bias| cuda.upload(bias)).transpose()?;
            let (output, workspace) =
                (cuda.poisoned::<T>(m * n)?, cuda.poisoned::<u8>(WORKSPACE_BYTES)?);
            let objects = Objects::new(&product, bias.as_ref().map(|bias| cuda.address(bias)))?;
            let Objects { handle, product, preference, layouts: [of_b, of_a, of_c] } = objects;
            // SAFETY: the objects are alive.
            let choice = unsafe {
                lt::get_matmul_algo_heuristic(handle, product, of_b, of_a, of_c, of_c, preference)
            }?;
            let [a, b, c, room] =
                [&inputs[0], &inputs[1], &output, &workspace].map(|it| cuda.address(it));
            let scales = [T::Wide::one(), T::Wide::zero()];
            let launch = move || {
                let [alpha, beta] = scales.each_ref().map(|scale| ptr::from_ref(scale).cast());
                let stream = cuda.stream.cu_stream().cast();
                // SAFETY: the side keeps the objects, and the memory that they describe.
                Ok(unsafe {
                    lt::matmul(
                        handle,
                        product,
                        alpha,
                        beta,
                        b as _,
                        of_b,
                        a as _,
                        of_a,
                        c as _,
                        of_c,
                        c as _,
                        of_c,
                        &choice.algo,
                        room as _,
                        WORKSPACE_BYTES,
                        stream,
                    )
                }?)
            };
            Ok(side(
                (output, (objects, inputs, bias, workspace)),
                move |_| cuda.time_launch(launch),
                move |(output, _)| check(&cuda.download(output)?),
            ))
        })
    }
}
