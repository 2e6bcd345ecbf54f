// Atomics. Each works on a cell of its own, in the order that the host's model follows.
#pragma once

#include "report.hpp"

constexpr int atomic_cells = 48;

template <class T> __device__ T* next_cell(uint64_t*& cells) {
  return reinterpret_cast<T*>(cells++);
}

template <class T> __device__ void integer_atomics(uint64_t*& cells, T value) {
  const T rare_bit = value % 16 == 0 ? T(1ull << (uint64_t(value) >> 8) % (8 * sizeof(T))) : T(0);
  atomicAdd(next_cell<T>(cells), value);
  atomicSub(next_cell<T>(cells), value);
  atomicMin(next_cell<T>(cells), value);
  atomicMax(next_cell<T>(cells), value);
  atomicAnd(next_cell<T>(cells), T(~rare_bit));
  atomicOr(next_cell<T>(cells), rare_bit);
  atomicXor(next_cell<T>(cells), value);

  T* const swapped = next_cell<T>(cells);
  for (T guess = 0, seen; (seen = atomicCAS(swapped, guess, T(guess ^ value))) != guess;)
    guess = seen;
}

__device__ inline void atomics(Thread& thread, uint64_t* cells) {
  integer_atomics(cells, int32_t(thread.input()));
  integer_atomics(cells, uint32_t(thread.input()));
  integer_atomics(cells, int64_t(thread.input()));
  integer_atomics(cells, thread.input());
  integer_atomics(cells, static_cast<unsigned long long>(thread.input()));

  // What they return shows that each thread had a turn of its own.
  const int id = thread.id;
  REPORT(atomicAdd(next_cell<int>(cells), 1));
  REPORT(atomicAdd(next_cell<float>(cells), 1.0f));
  REPORT(atomicAdd(next_cell<double>(cells), 1.0));
  REPORT(atomicExch(next_cell<int>(cells), id + 1));
  REPORT(atomicExch(next_cell<float>(cells), id + 1.0f));
  REPORT(atomicExch(next_cell<uint64_t>(cells), uint64_t(id + 1)));
  atomicInc(next_cell<unsigned>(cells), 6u);
  atomicDec(next_cell<unsigned>(cells), 6u);
}

__device__ inline void shared_atomics(Thread& thread) {
  __shared__ uint64_t cells[atomic_cells];
  if (thread.id < atomic_cells) cells[thread.id] = thread.args.cells[thread.id];
  __syncthreads();
  atomics(thread, cells);
  __syncthreads();
  if (thread.id < atomic_cells) thread.args.cells[thread.id] = cells[thread.id];
}
