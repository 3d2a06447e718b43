#include "tenon/core/tensor.hpp"

#include <algorithm>
#include <limits>
#include <new>

#include "core/fail.hpp"
#include "core/memory_budget.hpp"
#include "core/page_heap.hpp"
#include "core/sanitizer.hpp"

namespace tenon {
namespace {

constexpr size_t least_in_pages = has_address_sanitizer ? std::numeric_limits<size_t>::max() : 1024;

constexpr std::align_val_t heap_alignment{64};

/// Frees a block, which is null if there was none to have, and gives its bytes back to the budget that counted them.
struct Release {
  size_t count;
  std::shared_ptr<MemoryBudget> budget;

  void operator()(std::byte* block) const {
    if (budget) budget->give_back(count);
    if (block == nullptr) return;
    count < least_in_pages ? ::operator delete(block, heap_alignment) : PageHeap::shared().give_back(block, count);
  }
};

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(size_t count) {
  MemoryBudget* const budget = MemoryBudget::current();
  if (budget != nullptr) budget->take(count);
  std::byte* const block = count < least_in_pages
                               ? static_cast<std::byte*>(::operator new(count, heap_alignment, std::nothrow))
                               : PageHeap::shared().take(count);
  std::shared_ptr<std::byte> bytes(block, Release{count, budget != nullptr ? budget->shared_from_this() : nullptr});
  if (!bytes) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", count);
  return bytes;
}

Tensor::Tensor(TensorInfo info) : info_(std::move(info)), size_(info_.byte_count()), data_(allocate_bytes(size_)) {
  std::fill_n(data_.get(), size_, std::byte{0});
}

Tensor::Tensor(TensorInfo info, std::span<const std::byte> bytes) : info_(std::move(info)), size_(info_.byte_count()) {
  if (bytes.size() != size_) {
    fail(ErrorCode::invalid_argument, "{} takes {} bytes, not {}", to_string(info_), size_, bytes.size());
  }
  data_ = allocate_bytes(size_);
  std::copy_n(bytes.data(), size_, data_.get());
}

void Tensor::require_type(DataType type) const {
  if (type != info_.type) {
    fail(ErrorCode::invalid_argument, "the tensor holds {}, not {}", to_string(info_.type), to_string(type));
  }
}

}  // namespace tenon
