#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "tenon/core/tensor.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// The immutable bytes of a weight or other constant. Copies share them.
class Constant {
 public:
  /// No constant.
  Constant() = default;
  explicit Constant(Tensor tensor);

  /// Refers to `bytes` in place, in a model's file for instance. They need last only until loading ends.
  static Constant borrow(std::span<const std::byte> bytes);

  /// In a plug-in, the host's constant of that `id`. It is borrowed if there is no `owner`.
  static Constant from_host(uint64_t id, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  bool is_borrowed() const { return id_ != 0 && !owner_; }
  /// The same constant, safe to keep after loading: borrowed bytes are copied.
  Constant owned() const;

  explicit operator bool() const { return id_ != 0; }
  /// Constants with the same id have the same bytes, so it keys caches of packed weights. Ids are never reused.
  uint64_t id() const { return id_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  template <class T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  uint64_t id_ = 0;
};

}  // namespace tenon
