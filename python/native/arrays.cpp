#include "arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <type_traits>

#include "dlpack.hpp"
#include "errors.hpp"
#include "tenon/core/error.hpp"

namespace tenon::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>, "shapes are shared with NumPy in place");

// In the order of DataType.
constexpr std::array<int, 12> type_numbers = {NPY_FLOAT32, NPY_FLOAT16, NPY_FLOAT64, NPY_INT8,   NPY_INT16,  NPY_INT32,
                                              NPY_INT64,   NPY_UINT8,   NPY_UINT16,  NPY_UINT32, NPY_UINT64, NPY_BOOL};
static_assert(type_numbers.size() == static_cast<size_t>(DataType::boolean) + 1);

int type_number(DataType type) { return type_numbers[static_cast<size_t>(type)]; }

std::optional<DataType> type_of(PyArrayObject* array) {
  int number = PyArray_TYPE(array);
  // NumPy has two numbers for each 64-bit integer type.
  if (number == NPY_LONGLONG) number = NPY_INT64;
  if (number == NPY_ULONGLONG) number = NPY_UINT64;
  const auto* found = std::ranges::find(type_numbers, number);
  if (found == type_numbers.end()) return std::nullopt;
  return static_cast<DataType>(found - type_numbers.begin());
}

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

std::span<const int64_t> shape_of(PyArrayObject* array) {
  return {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))};
}

std::span<std::byte> bytes_of(PyArrayObject* array) {
  return {static_cast<std::byte*>(PyArray_DATA(array)), static_cast<size_t>(PyArray_NBYTES(array))};
}

/// C-contiguous, aligned and of native byte order.
bool is_plain(PyArrayObject* array) { return PyArray_ISCARRAY_RO(array); }

std::string dtype_name(nb::handle array) { return nb::str("{}").format(array.attr("dtype")).c_str(); }

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// The object itself, or an array of a DLPack producer's memory.
nb::object array_in_place(nb::handle object, std::string_view role, std::string_view name) {
  if (PyArray_Check(object.ptr())) return nb::borrow(object);
  LentTensor lent = borrow_tensor(object, role, name);
  nb::object array = checked(PyArray_New(&PyArray_Type, static_cast<int>(lent.shape.size()), lent.shape.data(),
                                         type_number(lent.type), lent.strides.empty() ? nullptr : lent.strides.data(),
                                         lent.data, 0, lent.read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  if (PyArray_SetBaseObject(as_array(array), lent.owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

/// The array's strides as Tenon takes them, if it is plain but for padded rows; and else none.
Strides padded_strides(PyArrayObject* array) {
  if (!PyArray_ISALIGNED(array) || PyArray_ISBYTESWAPPED(array)) return {};
  const std::span<const int64_t> shape = shape_of(array);
  const int64_t element = PyArray_ITEMSIZE(array);
  Strides strides(shape.size());
  int64_t extent = element;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = shape[axis] == 1 ? extent : PyArray_STRIDES(array)[axis];  // an axis of size 1 may have any
    if (strides[axis] < extent) return {};
    extent += strides[axis] * (shape[axis] - 1);
  }
  return strides.back() == element ? strides : Strides();
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object to_dtype(DataType type) {
  return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type_number(type))));
}

TensorView InputArray::view() const {
  return {type, shape_of(as_array(owner)), PyArray_DATA(as_array(owner)), strides};
}

InputArray read_array(nb::handle object, std::string_view input_name, bool forbid_copies) {
  const bool is_scalar = !PyArray_Check(object.ptr()) && PyArray_IsScalar(object.ptr(), Generic);
  InputArray input;
  input.owner =
      is_scalar ? checked(PyArray_FromScalar(object.ptr(), nullptr)) : array_in_place(object, "input", input_name);
  PyArrayObject* array = as_array(input.owner);
  const std::optional<DataType> type = type_of(array);
  if (!type) refuse("input", input_name, "was given an array of " + dtype_name(input.owner) + ", which no model takes");
  input.type = *type;
  if (!is_scalar) {
    if (is_plain(array)) return input;
    input.strides = padded_strides(array);
    if (!input.strides.empty()) return input;
  }

  if (forbid_copies) {
    throw Error(ErrorCode::unsupported,
                "copies are forbidden, but the input \"" + std::string(input_name) +
                    "\" needs one: give an aligned array of native byte order, in C order but for padded rows");
  }
  input.bytes_copied = bytes_of(array).size();
  input.owner = checked(PyArray_FromArray(array, PyArray_DescrFromType(type_number(*type)), NPY_ARRAY_CARRAY_RO));
  return input;
}

TensorHandle OutputArray::handle(DataType type) const {
  const std::span<const int64_t> shape = shape_of(as_array(owner));
  TensorHandle result(host_factory(), {type, {shape.begin(), shape.end()}});
  result.import(bytes);
  return result;
}

OutputArray writable_array(nb::handle object, const TensorInfo& info, std::string_view output_name) {
  nb::object owner = array_in_place(object, "output", output_name);
  PyArrayObject* array = as_array(owner);
  if (type_of(array) != info.type || (is_fixed(info.shape) && !std::ranges::equal(shape_of(array), info.shape))) {
    refuse("output", output_name,
           "is " + to_string(info) + ", but its array is " + dtype_name(owner) + " " + to_string(shape_of(array)));
  }
  if (!PyArray_ISWRITEABLE(array)) refuse("output", output_name, "was given a read-only array");
  if (!is_plain(array)) {
    refuse("output", output_name, "needs a C-contiguous, aligned array of native byte order, as numpy.empty makes");
  }
  return {std::move(owner), bytes_of(array)};
}

OutputArray new_array(const TensorInfo& info) {
  // NumPy promises 16 bytes, so the result is a view of a slightly larger array. It keeps small blocks at hand.
  constexpr size_t alignment = 64;
  const size_t byte_count = info.byte_count();
  const auto room = static_cast<npy_intp>(byte_count + alignment);
  nb::object base = nb::steal(PyArray_SimpleNew(1, &room, NPY_UINT8));
  if (!base.is_valid()) {
    PyErr_Clear();
    throw Error(ErrorCode::out_of_memory, "cannot allocate an array of " + std::to_string(byte_count) + " bytes");
  }
  const std::span<std::byte> all = bytes_of(as_array(base));
  const std::span<std::byte> bytes = all.subspan(-reinterpret_cast<uintptr_t>(all.data()) % alignment, byte_count);
  nb::object array =
      checked(PyArray_SimpleNewFromData(info.rank(), info.shape.data(), type_number(info.type), bytes.data()));
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) < 0) throw nb::python_error();
  return {std::move(array), bytes};
}

}  // namespace tenon::python
