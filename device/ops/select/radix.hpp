// One pass of a radix sort from the lowest byte up, by Onesweep, of Adinets and Merrill (2022). A
// block ranks a tile by digit, looks back for the keys of each digit before it, and scatters.
#include "keys.hpp"

template <class T> struct RadixPass {
  __device__ void operator()(const RadixArgs<T>& args) const {
    const unsigned ticket = tilekit::take_ticket(args.statuses.data()) - args.launch * gridDim.x;
    const auto [line, tile] = tilekit::primitives::divide(ticket, args.tiles);
    const size_t start = min(args.first + tile * tile_len, args.len);
    const Tile own{args,           line * args.len,
                   start,          unsigned(line),
                   unsigned(tile), unsigned(min(args.len - start, size_t(tile_len)))};
    if constexpr (tilekit::primitives::loads_at_any_address) {
      own.alone();
    } else {
      own.together();
    }
  }

  static constexpr int items = sizeof(T) == 8 ? LONG_KEYS_EACH : KEYS_EACH,
                       tile_len = RADIX_THREADS * items;

  struct Tile {
    const RadixArgs<T>& args;
    /// Where its line starts in every operand, and where it starts in that.
    size_t origin, start;
    unsigned line, tile, len;

    __device__ __forceinline__ unsigned digit_of(T key) const {
      return uint8_t(encode(args.order, key) >> args.shift);
    }

    /// The same for all of a thread's keys. An integer's takes a quarter of the instructions.
    __device__ __forceinline__ void digits_of(const Rank<T> (&keys)[items],
                                              unsigned (&digits)[items]) const {
      if (args.order.sign != 0) {
#pragma unroll
        for (int i = 0; i < items; ++i) digits[i] = digit_of(keys[i]);
        return;
      }
      const unsigned kept = uint8_t(args.order.magnitude >> args.shift),
                     flip = uint8_t(args.order.flip >> args.shift);
#pragma unroll
      for (int i = 0; i < items; ++i) digits[i] = (unsigned(keys[i] >> args.shift) & kept) ^ flip;
    }

    // A status word has a count below two bits, which go up by one when it is the tile's own and by
    // one more when it includes all earlier tiles. So the last launch's words need no clearing.
    static constexpr unsigned count_bits = 30, counts = (1u << count_bits) - 1;

    __device__ __forceinline__ unsigned* status(unsigned digit) const {
      return args.statuses.data() + DIGITS + (size_t(line) * args.tiles + tile) * DIGITS + digit;
    }

    __device__ __forceinline__ void publish(unsigned digit, unsigned count,
                                            bool is_inclusive) const {
      tilekit::primitives::publish_status(
          status(digit), (2 * args.launch + 1 + is_inclusive) << count_bits | count);
    }

    /// The place in the output of the tile's first key with this digit, of which it has `count`.
    __device__ __forceinline__ size_t look_back(unsigned digit, unsigned count) const {
      // Dozens of tiles start during one trip to the cache, so each trip fetches several words.
      constexpr int window = 4;
      const unsigned unpublished = 2 * args.launch << count_bits;
      unsigned before = 0;
#pragma unroll 1
      for (int left = tile; left > 0;) {
        const unsigned* const nearest = status(digit) - (tile - left + 1) * size_t(DIGITS);
        unsigned words[window];
#pragma unroll
        for (int i = 0; i < window; ++i) {
          words[i] = unpublished + (2u << count_bits);
          if (i < left) words[i] = tilekit::primitives::poll_status(nearest - i * int(DIGITS));
        }
#pragma unroll
        for (unsigned word : words) {
          word -= unpublished;
          if (word <= counts) {
            __nanosleep(20);
            break;
          }
          before += word & counts, --left;
          if (word >> count_bits == 2) {
            left = 0;
            break;
          }
        }
      }
      publish(digit, before + count, true);
      uint64_t* const offsets = args.offsets.data() + line * args.offsets_per_line + digit;
      const size_t place = offsets[args.offsets_from] + before;
      if (args.offsets_to && tile == args.tiles - 1) offsets[*args.offsets_to] = place + count;
      return origin + place;
    }

    /// Calls `move` with a value's type, a function that reads the one at a place in the tile, and
    /// one that writes one so much further than a place in the output.
    template <class Move> __device__ __forceinline__ void with_values(const Move& move) const {
      const auto as = [&](auto word) {
        using V = decltype(word);
        const V* const from = reinterpret_cast<const V*>(args.values.data()) + origin + start;
        void* const to = args.sorted_values.data();
        const auto read = [&](int at) { return args.values.empty() ? V(start) + at : from[at]; };
        move(word, read, [&](size_t place, int further, V value) {
          if (sizeof(V) == 8 || args.widens) {
            (static_cast<uint64_t*>(to) + place)[further] = value;
          } else {
            (static_cast<V*>(to) + place)[further] = value;
          }
        });
      };
      if (args.value_bytes == 4) as(uint32_t());
      if (args.value_bytes == 8) as(uint64_t());
    }

    /// On the plain CPU, where a block is one thread.
    __device__ __forceinline__ void alone() const {
      const T* const keys = args.keys.data() + origin + start;
      size_t places[DIGITS] = {}, next[DIGITS];
      uint8_t digits[tile_len];
      for (unsigned at = 0; at < len; ++at) ++places[digits[at] = digit_of(keys[at])];
      for (unsigned digit = 0; digit < DIGITS; ++digit) publish(digit, places[digit], false);
      for (unsigned digit = 0; digit < DIGITS; ++digit)
        next[digit] = places[digit] = look_back(digit, places[digit]);
      for (unsigned at = 0; at < len && !args.sorted_keys.empty(); ++at)
        args.sorted_keys[next[digits[at]]++] = keys[at];
      with_values([&](auto, const auto& read, const auto& write) {
        for (unsigned at = 0; at < len; ++at) write(places[digits[at]]++, 0, read(at));
      });
    }

    /// So many of the elements from `first` as there are.
    template <class V>
    static __device__ __forceinline__ void prefetch_part(const tilekit::Slice<V>& all, size_t first,
                                                         unsigned count) {
      constexpr unsigned in_line = 128 / sizeof(V);
#pragma unroll 1
      for (unsigned at = threadIdx.x * in_line; at < count && first + at < all.size();
           at += RADIX_THREADS * in_line)
        tilekit::prefetch(&all[first + at]);
    }

    __device__ __forceinline__ void together() const {
      using namespace tilekit;
      using primitives::load_or;
      constexpr unsigned waves = RADIX_THREADS / wave_size;
      // It holds in turn the count of each digit in each wave, the keys and the values.
      extern __shared__ __align__(16) uint4 radix_slots[];
      // Of each digit, what turns a slot into a place in the output.
      __shared__ size_t shifts[DIGITS];
      unsigned* const all_counts = reinterpret_cast<unsigned*>(radix_slots);
      unsigned* const wave_counts = all_counts + threadIdx.x / wave_size * DIGITS;

      // Each wave has a stretch, in which neighbouring lanes have neighbours.
      const int first = threadIdx.x / wave_size * wave_size * items + lane_id();
      // Tests against constants, and offsets that are constants, take no registers.
      const int left = len - first, slots_left = len - threadIdx.x;
      Rank<T> keys[items];
#pragma unroll
      for (int i = 0; i < items; ++i) {
        T key;
        load_or(key, args.keys.data() + origin + start + first + i * wave_size,
                i * wave_size < left, T(0));
        keys[i] = key;
      }
      prefetch_part(args.keys, origin + start + args.ahead * tile_len, tile_len);
      prefetch_part(args.values, (origin + start) * args.value_bytes, len * args.value_bytes);
#pragma unroll
      for (unsigned digit = 0; digit < DIGITS; digit += wave_size)
        wave_counts[digit + lane_id()] = 0;
      // A key's digit and its rank among that digit in the wave; then its slot in the tile. Places
      // past the tile's end have the last digit, so they keep the last slots.
      unsigned slots[items];
      digits_of(keys, slots);
      if (len < tile_len) {
#pragma unroll
        for (int i = 0; i < items; ++i)
          slots[i] |= i * wave_size < int(settled(left)) ? 0 : DIGITS - 1;
      }
#pragma unroll
      for (int i = 0; i < items; ++i) {
        const unsigned digit = settled(slots[i]);
        const LaneMask peers = match_bits<8>(digit);
        __syncwarp();
        const unsigned rank = wave_counts[digit] + count_below(peers);
        __syncwarp();
        if (peers >> lane_id() == 1) wave_counts[digit] = rank + 1;
        slots[i] = settled(rank * DIGITS + digit);
      }
      __syncthreads();

      const unsigned digit = threadIdx.x;
      unsigned count = 0;
      if (digit < DIGITS) {
#pragma unroll
        for (unsigned wave = 0; wave < waves; ++wave) count += all_counts[wave * DIGITS + digit];
        if (digit == DIGITS - 1) count -= tile_len - len;
        publish(digit, count, false);
      }
      const unsigned first_slot = block_scan(count, Sum{}).exclusive;
      if (digit < DIGITS) {
#pragma unroll
        for (unsigned wave = 0, slot = first_slot; wave < waves; ++wave) {
          const unsigned in_wave = all_counts[wave * DIGITS + digit];
          all_counts[wave * DIGITS + digit] = slot, slot += in_wave;
        }
      }
      __syncthreads();
      // From here a register has two slots, which leaves room for the look-back.
      static_assert(tile_len <= 1 << 16);
#pragma unroll
      for (int i = 0; i < items; ++i) {
        const unsigned slot = wave_counts[slots[i] % DIGITS] + slots[i] / DIGITS;
        slots[i / 2] = i % 2 ? settled(slots[i / 2] | slot << 16) : slot;
      }
      const auto slot_of = [&](int i) { return uint16_t(slots[i / 2] >> i % 2 * 16); };
      __syncthreads();
      T* const sorted = reinterpret_cast<T*>(radix_slots);
#pragma unroll
      for (unsigned i = 0; i < items; ++i) sorted[slot_of(i)] = keys[i];
      if (digit < DIGITS) shifts[digit] = look_back(digit, count) - first_slot;
      __syncthreads();

      // Neighbouring slots with one digit are neighbours in the line.
      const int keys_left = args.sorted_keys.empty() ? 0 : slots_left;
      T* const sorted_keys = args.sorted_keys.data() + threadIdx.x;
      unsigned digits[items];
#pragma unroll
      for (int i = 0; i < items; ++i) keys[i] = (sorted + threadIdx.x)[i * RADIX_THREADS];
      digits_of(keys, digits);
      const auto write_keys = [&](int left) {
#pragma unroll
        for (int i = 0; i < items; ++i) {
          const int below = i * RADIX_THREADS;
          if (below < left) (sorted_keys + shifts[digits[i]])[below] = keys[i];
        }
      };
      keys_left > tile_len - int(RADIX_THREADS) ? write_keys(tile_len) : write_keys(keys_left);
      with_values([&](auto word, const auto& read, const auto& write) {
        const int values_left = settled(left), places_left = settled(slots_left);
        auto* const values = reinterpret_cast<decltype(word)*>(radix_slots);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < items; ++i) {
          if (i * wave_size < values_left) values[slot_of(i)] = read(first + i * wave_size);
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < items; ++i) {
          const int below = i * RADIX_THREADS;
          if (below < places_left)
            write(shifts[digits[i]] + threadIdx.x, below, (values + threadIdx.x)[below]);
        }
      });
    }
  };
};
