// How a checked image issues the instructions that the checker emulates.
#pragma once

#include "instructions.hpp"
#include "lanes.hpp"

namespace tilekit::detail::cpu {

/// The parameters are the fields of an `Instruction`. Returns when the thread may go on.
TILEKIT_DETAIL_CPU_UNHOOKED TILEKIT_DETAIL_CPU_CALL_SITE inline uint32_t execute(
    Opcode opcode, uint32_t count = 0, uint32_t barrier = 0, uint32_t address = 0,
    const void* pointer = nullptr) {
  Instruction instruction{opcode, address, barrier, count, pointer};
  Checker* const checker = tilekit_cpu_current.launch->checker;
  const auto pc = uintptr_t(__builtin_return_address(0));
  const Status status = checker->execute(checker, &instruction, pc);
  if (status != Status::done) {
    Wait wait{status == Status::blocked ? Reason::blocked : Reason::refused, 0, 0, pc};
    tilekit_cpu_suspend(&wait);
  }
  return instruction.address;
}

__forceinline__ void cp_async(void* shared, const void* global, uint32_t bytes = 16,
                              uint32_t size = 16) {
  const void* const pointers[] = {shared, global};
  execute(Opcode::cp_async, bytes, size, 0, pointers);
}

__forceinline__ void tma(Opcode opcode, uint32_t ranks, uint32_t barrier, uint32_t address,
                         const TmaBox& box) {
  execute(opcode, ranks, barrier, address, &box);
}

/// The warp meets first, and its first lane also stands for those that are absent.
__forceinline__ void bar(Opcode opcode, uint32_t number, uint32_t threads) {
  const unsigned lanes = __ballot_sync(0xffffffffu, true);
  execute(opcode, threads, number, lane() == __ffs(lanes) - 1 ? 33 - __popc(lanes) : 1);
}

template <class T>
inline constexpr WgmmaType wgmma_type = is_same<T, f16>     ? WgmmaType::f16
                                        : is_same<T, bf16>  ? WgmmaType::bf16
                                        : is_same<T, float> ? WgmmaType::tf32
                                        : is_same<T, e4m3>  ? WgmmaType::e4m3
                                        : is_same<T, e5m2>  ? WgmmaType::e5m2
                                                            : WgmmaType::s8;

__forceinline__ void wgmma(const WgmmaOperands& operands) {
  execute(Opcode::wgmma, 0, 0, 0, &operands);
}

__forceinline__ void wgmma_wait(uint32_t pending) {
  __syncwarp();
  execute(Opcode::wgmma_wait, pending);
}

/// ldmatrix and stmatrix of four 8 × 8 matrices. Lane `8 m + r` names row `r` of matrix `m`, and in
/// register `m` lane `4 r + c` has that row's elements `2 c` and `2 c + 1`, or that column's.
template <bool IsTransposed, bool Stores> struct MatrixMove {
  uint4 given, taken;

  TILEKIT_DETAIL_CPU_UNHOOKED static void resolve(Wait* const* lanes, uint64_t present) {
    for (int i = 0; i < 4 * 64; ++i) {
      const int matrix = i / 64, row = i / 8 % 8, col = i % 8;
      const int line = IsTransposed ? col : row, along = IsTransposed ? row : col;
      const int in_memory[] = {8 * matrix + row, col};
      const int in_register[] = {4 * line + along / 2, 2 * matrix + along % 2};
      const int *const from = Stores ? in_register : in_memory, *const to = Stores ? in_memory
                                                                                   : in_register;
      if (!(present >> to[0] & 1)) continue;
      // `taken` follows the eight halves of `given`.
      static_cast<uint16_t*>(lanes[to[0]]->data)[8 + to[1]] =
          present >> from[0] & 1 ? static_cast<uint16_t*>(lanes[from[0]]->data)[from[1]] : 0xffff;
    }
  }

  static __forceinline__ uint4 exchange(uint4 words) {
    MatrixMove move;
    move.given = words;
    meet(Reason::shuffle, ~Mask(0), wave_size, resolve, &move);
    return move.taken;
  }
};

/// A call, as the compiler may give an inlined copy of a struct the line of another statement.
TILEKIT_DETAIL_CPU_CALL_SITE inline void move_row(void* to, const void* from) {
  *static_cast<uint4*>(to) = *static_cast<const uint4*>(from);
}

template <bool IsTransposed> __forceinline__ uint4 ldmatrix(const void* row) {
  uint4 words;
  move_row(&words, row);
  return MatrixMove<IsTransposed, false>::exchange(words);
}

template <bool IsTransposed> __forceinline__ void stmatrix(void* row, uint4 words) {
  words = MatrixMove<IsTransposed, true>::exchange(words);
  move_row(row, &words);
}

}  // namespace tilekit::detail::cpu

__forceinline__ size_t __cvta_generic_to_shared(const void* pointer) {
  using namespace tilekit::detail::cpu;
  return execute(Opcode::cvta_to_shared, 0, 0, 0, pointer);
}
