#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "tenon/core/tensor_info.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Uninitialized host memory that starts on a cache line. Throws an `Error` when there is not enough.
std::shared_ptr<std::byte> allocate_bytes(size_t count);

/// An array in somebody else's host memory, aligned to its element's size.
struct TensorView {
  DataType type = DataType::float32;
  std::span<const int64_t> shape;
  const void* data = nullptr;
  std::span<const int64_t> strides = {};  ///< in bytes, if rows are padded; empty when dense
};

/// A dense array in host memory of its own. Copies are deep.
class Tensor {
 public:
  /// Filled with zero bytes.
  explicit Tensor(TensorInfo info);
  /// A copy of `bytes`, which must be of the tensor's size.
  Tensor(TensorInfo info, std::span<const std::byte> bytes);
  template <class T>
  Tensor(Shape shape, const std::vector<T>& values, Quantization quantization = {})
      : Tensor({data_type_of<T>(), std::move(shape), std::move(quantization)}, std::as_bytes(std::span(values))) {}

  Tensor(const Tensor& other) : Tensor(other.info_, other.bytes()) {}
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor& other) { return *this = Tensor(other); }
  Tensor& operator=(Tensor&&) noexcept = default;

  const TensorInfo& info() const { return info_; }
  std::span<std::byte> bytes() { return {data_.get(), size_}; }
  std::span<const std::byte> bytes() const { return {data_.get(), size_}; }

  /// The elements. Throws if they are not of type `T`.
  template <class T>
  std::span<T> values() {
    require_type(data_type_of<T>());
    return {reinterpret_cast<T*>(data_.get()), size_ / sizeof(T)};
  }
  template <class T>
  std::span<const T> values() const {
    return const_cast<Tensor*>(this)->values<T>();
  }

  operator TensorView() const { return {info_.type, info_.shape, data_.get()}; }

 private:
  void require_type(DataType type) const;

  TensorInfo info_;
  size_t size_;
  std::shared_ptr<std::byte> data_;
};

}  // namespace tenon
