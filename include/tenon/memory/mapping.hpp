#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "tenon/memory/factory.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// A tensor as the host sees it, until this is destroyed: from its first byte to its last, with any padding between.
/// It keeps the memory alive.
class Mapping {
 public:
  Mapping(std::shared_ptr<TensorHandleFactory> factory, Memory memory, Access access)
      : Mapping(std::move(factory), std::move(memory), access, std::nullopt, nullptr) {}
  Mapping(Mapping&&) noexcept = default;
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping();

  std::span<std::byte> bytes() const { return {data_, memory_.size}; }
  template <class T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(data_), memory_.size / sizeof(T)};
  }

 private:
  friend class TensorHandle;
  Mapping(std::shared_ptr<TensorHandleFactory> factory, Memory memory, Access access,
          const std::optional<ExternalMemory>& origin, std::shared_ptr<const void> user);
  /// Takes over bytes that the factory has mapped already.
  Mapping(std::shared_ptr<TensorHandleFactory> factory, Memory memory, std::byte* mapped,
          std::shared_ptr<const void> user);

  std::shared_ptr<TensorHandleFactory> factory_;  // null once moved from
  std::shared_ptr<const void> user_;
  Memory memory_;
  Access access_ = Access::read;  // matters with an origin
  std::optional<ExternalMemory> origin_;
  std::byte* data_ = nullptr;
};

/// A mapping that can only be read.
class ConstMapping {
 public:
  explicit ConstMapping(Mapping mapping) : mapping_(std::move(mapping)) {}

  std::span<const std::byte> bytes() const { return mapping_.bytes(); }
  template <class T>
  std::span<const T> values() const {
    return mapping_.values<const T>();
  }

 private:
  Mapping mapping_;
};

/// A mapping that may still be waiting for the device. Destroying it waits too.
class PendingMapping {
 public:
  PendingMapping(PendingMapping&&) noexcept;
  ~PendingMapping();

  /// Whether `wait` would return at once.
  bool ready() const;
  /// Hands the mapping over, once, or throws the device's error.
  Mapping wait();

 private:
  friend class TensorHandle;
  struct State;
  explicit PendingMapping(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace tenon
