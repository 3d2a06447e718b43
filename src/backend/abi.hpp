// The small values that cross plugin.h, for both the host and the kit.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "tenon/backend/plugin.h"
#include "tenon/core/c_status.hpp"
#include "tenon/memory/factory.hpp"

namespace tenon::abi {

static_assert(static_cast<int>(MemorySource::host) == TENON_SOURCE_HOST &&
              static_cast<int>(MemorySource::dma_buf) == TENON_SOURCE_DMA_BUF &&
              static_cast<int>(MemorySource::dma_buf_protected) == TENON_SOURCE_DMA_BUF_PROTECTED &&
              static_cast<int>(MemorySource::device) == TENON_SOURCE_DEVICE);

inline const char* message_of(const TenonStatus& status) {
  return status.message ? status.message : "the plug-in gave no reason";
}

/// Throws unless all went well.
inline void check(const TenonStatus& status) {
  if (status.code == TENON_OK) return;
  const auto* pair = std::ranges::find(code_pairs, status.code, &CodePair::status);
  throw Error(pair == code_pairs.end() ? ErrorCode::backend : pair->error, message_of(status));
}

/// False if the plug-in declined. Throws if it failed.
inline bool agreed(const TenonStatus& status) {
  if (status.code != TENON_UNSUPPORTED) check(status);
  return status.code == TENON_OK;
}

/// The reason, if the plug-in declined. Throws if it failed.
inline std::optional<std::string> refusal_in(const TenonStatus& status) {
  if (agreed(status)) return std::nullopt;
  return message_of(status);
}

/// The converse, for a function that gives a reason or nothing. It declines too often for an exception.
template <class Function>
TenonStatus guard_refusal(const Function& function) noexcept {
  thread_local std::optional<std::string> refusal;
  const TenonStatus status = guard([&] { refusal = function(); });
  return status.code == TENON_OK && refusal ? TenonStatus{TENON_UNSUPPORTED, refusal->c_str()} : status;
}

/// A struct that is zero but for its size.
template <class Struct>
Struct blank() {
  Struct value{};
  value.size = sizeof(Struct);
  return value;
}

inline uint32_t to_abi(Access access) {
  return (access != Access::write ? TENON_ABI_READ : 0) | (access != Access::read ? TENON_ABI_WRITE : 0);
}

inline Access access_from(uint32_t bits) {
  return bits == TENON_ABI_READ ? Access::read : bits == TENON_ABI_WRITE ? Access::write : Access::read_write;
}

inline TenonExternalMemory to_abi(const ExternalMemory& memory) {
  return {static_cast<uint32_t>(memory.source),
          memory.descriptor,
          memory.object,
          memory.offset,
          memory.size,
          memory.read_only ? 1 : 0};
}

inline ExternalMemory from_abi(const TenonExternalMemory& memory) {
  return {static_cast<MemorySource>(memory.source),
          memory.object,
          memory.descriptor,
          memory.offset,
          memory.size,
          memory.read_only != 0};
}

/// Gives `object` to the other side.
template <class T>
TenonOwner hand_over(std::unique_ptr<T> object) {
  return {object.release(), [](void* owned) { delete static_cast<T*>(owned); }};
}

/// Takes what the other side gave, and releases it with the last copy of the result.
inline std::shared_ptr<void> take(TenonOwner owner) {
  return {owner.object, [release = owner.release](void* object) {
            if (release) release(object);
          }};
}

}  // namespace tenon::abi
