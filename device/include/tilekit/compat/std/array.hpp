// Stands for <array>, where a compiler has none.
#pragma once

#include "limits.hpp"

namespace std {

template <class T, size_t N> struct array {
  using value_type = T;
  T __elements[N];

  __device__ constexpr size_t size() const { return N; }
  __device__ constexpr T* data() { return __elements; }
  __device__ constexpr const T* data() const { return __elements; }
  __device__ constexpr T* begin() { return __elements; }
  __device__ constexpr const T* begin() const { return __elements; }
  __device__ constexpr T* end() { return __elements + N; }
  __device__ constexpr const T* end() const { return __elements + N; }
  __device__ constexpr T& operator[](size_t index) { return __elements[index]; }
  __device__ constexpr const T& operator[](size_t index) const { return __elements[index]; }
  __device__ constexpr void fill(const T& value) {
    for (T& element : __elements) element = value;
  }
};

}  // namespace std
