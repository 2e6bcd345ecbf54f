// Loads of an operand whose rows TMA cannot take, as they start anywhere in a word of 16 bytes. Two
// warps copy the aligned words into a stage, and when they have landed shift them into place.
//
// A line of a stage is `box_bytes` of a row, so it reaches into a ninth word, which lies apart. A
// thread has one word of every eighth line, and those all have the same shift.
#pragma once

#include "../../core/pack.hpp"
#include "../matrix.hpp"
#include "tma.hpp"

namespace tilekit::detail::sm90 {

inline constexpr int line_words = box_bytes / max_pack_bytes;

/// One of the 64 threads.
struct ShiftingThread {
  int line, word;

  __device__ __forceinline__ explicit ShiftingThread(unsigned thread)
      : line(thread / line_words), word(thread % line_words) {}

  /// Its first word, or one so much further along, with TMA's swizzle.
  __device__ __forceinline__ uint4* own(uint4* lines, int further = 0) const {
    return lines + line * line_words + ((word + further) ^ line);
  }

  /// The warp's copies have landed. `count` is a multiple of 16.
  __device__ __forceinline__ void shift(uint4* lines, uint4* ninths, int count, unsigned by) const {
    constexpr int down = 8 * line_words;
    const bool is_last = word == line_words - 1;
    const int step = is_last ? 8 : down;
    uint4* at = own(lines);
    const uint4* next = is_last ? ninths + line : own(lines, 1);
    // No other warp hides this one's waits, so two more lines are loaded meanwhile.
    uint4 held[] = {at[0], next[0], at[down], next[step]};
#pragma unroll 1
    for (int left = count - 16; left >= 0; left -= 16, at += 2 * down) {
      const uint4 first = shift_down(held[0], held[1], by);
      next += 2 * step;
      if (left > 0) held[0] = at[2 * down], held[1] = next[0];
      const uint4 second = shift_down(held[2], held[3], by);
      if (left > 0) held[2] = at[3 * down], held[3] = next[step];
      __syncwarp();
      at[0] = first, at[down] = second;
    }
  }
};

/// A thread's place in a matrix, which has no gaps and starts a word: the first word of a row holds
/// the end of another.
struct ShiftedSource {
  const char* word;
  /// From one of its rows to the next.
  int64_t step;
  /// The rows and the bytes from here to the edges.
  int rows;
  int64_t bytes;
  unsigned shift;

  template <class T>
  __device__ __forceinline__ ShiftedSource(const Matrix<const T>& from, Coord at,
                                           ShiftingThread thread)
      : word(reinterpret_cast<const char*>(from.data + (at.row + thread.line) * from.row_stride +
                                           at.col)),
        step(8 * from.row_stride * sizeof(T)),
        rows(int(from.rows) - at.row - thread.line),
        shift(misalignment(word, max_pack_bytes)) {
    const int further = thread.word * max_pack_bytes - int(shift);
    word += further, bytes = (int(from.cols) - at.col) * int64_t(sizeof(T)) - further;
  }

  __device__ __forceinline__ void move_down(int count) { word += count / 8 * step, rows -= count; }
  __device__ __forceinline__ void move_across() { word += box_bytes, bytes -= box_bytes; }

  /// Starts to copy so many lines, a multiple of 16, with zeros past the edges.
  __device__ __forceinline__ void fetch(ShiftingThread thread, uint4* lines, uint4* ninths,
                                        int count) const {
    const auto size = [&](int further) {
      return unsigned(max(min(bytes - further, int64_t(max_pack_bytes)), int64_t(0)));
    };
    copy<8>(thread.own(lines), word, 0, count, size(0));
    // The threads of a line share out the ninth words of theirs.
    const int further = box_bytes - thread.word * max_pack_bytes, first = 8 * thread.word;
    copy<8 * line_words>(ninths + thread.line + first, word + thread.word * step + further, first,
                         count, size(further));
  }

 private:
  template <int Apart>
  __device__ __forceinline__ void copy(uint4* to, const char* from, int line, int end,
                                       unsigned size) const {
    constexpr int batch = Apart == 8 ? 4 : 1, down = 8 * line_words;
    // A copy holds its address's registers for long, so a batch has its own for each.
#pragma unroll 1
    for (; batch > 1 && line + (batch - 1) * Apart < min(end, rows); line += batch * Apart) {
#pragma unroll
      for (int i = 0; i < batch; ++i, to += down, from += step) copy_async(to, from, size);
    }
#pragma unroll 1
    for (; line < end; line += Apart, to += down, from += Apart / 8 * step)
      copy_async(to, from, line < rows ? size : 0);
  }
};

}  // namespace tilekit::detail::sm90
