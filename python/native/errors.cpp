#include "errors.hpp"

#include <exception>

#include "tenon/core/error.hpp"

namespace tenon::python {
namespace {

const char* code_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::io: return "io";
    case ErrorCode::invalid_model: return "invalid_model";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::backend: return "backend";
    case ErrorCode::timeout: return "timeout";
    case ErrorCode::cancelled: return "cancelled";
    case ErrorCode::out_of_memory: break;
  }
  return "out_of_memory";
}

void raise_as_python(const std::exception_ptr& thrown, void* error_class) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::handle type(static_cast<PyObject*>(error_class));
    const nb::object raised = type(to_text(error.what()));
    raised.attr("code") = code_name(error.code());
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

}  // namespace

void define_error(nb::module_& module) {
  const nb::handle type = PyErr_NewExceptionWithDoc(
      "tenon.Error", "Every error that Tenon raises. `code` names its kind.", PyExc_Exception, nullptr);
  if (!type.is_valid()) throw nb::python_error();
  type.attr("code") = code_name(ErrorCode::invalid_argument);
  module.attr("Error") = type;
  nb::register_exception_translator(raise_as_python, type.ptr());
}

void refuse(std::string_view role, std::string_view name, const std::string& problem) {
  throw Error(ErrorCode::invalid_argument, std::string(role) + " \"" + std::string(name) + "\" " + problem);
}

nb::str to_text(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

std::string class_name(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace tenon::python
