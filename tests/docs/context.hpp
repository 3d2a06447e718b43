// What the manual's C++ fragments take for granted.
#pragma once

#include <cstdlib>
#include <tenon/tenon.hpp>

inline const char* const path = "model.tflite";
inline const int64_t height = 4;
inline const int64_t pitch = 16;
inline const tenon::Shape shape = {1, height, 4, 3};
inline const uint8_t pixels[height * pitch] = {};
inline const tenon::TensorView image = {tenon::DataType::uint8, shape, pixels};

inline const int count = 3;
inline const tenon::TensorView frames[count] = {image, image, image};
inline tenon::Session session = tenon::load(path).session();
inline tenon::Session sessions[] = {tenon::load(path).session(), tenon::load(path).session()};

inline void* const queue = nullptr;
inline const int descriptor = -1;
inline const size_t offset = 0;
inline const size_t size = sizeof pixels;

inline tenon::TensorView next_frame() { return image; }
inline void report(const std::exception_ptr& error) { std::rethrow_exception(error); }
inline void use(const tenon::TensorView& scores) {
  if (scores.data == nullptr) std::abort();
}

namespace tbb {
inline void parallel_for(int first, int end, const std::function<void(int)>& task) {
  for (int index = first; index < end; ++index) task(index);
}
}  // namespace tbb
