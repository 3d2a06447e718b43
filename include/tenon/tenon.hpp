// Everything that an application needs. Backend authors add <tenon/backend/backend.hpp>.
#pragma once

#include "tenon/core/error.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/core/version.hpp"
#include "tenon/formats/annotations.hpp"
#include "tenon/graph/builder.hpp"
#include "tenon/memory/memory_group.hpp"
#include "tenon/memory/tensor_handle.hpp"
#include "tenon/runtime/backends.hpp"
#include "tenon/runtime/compile.hpp"
#include "tenon/runtime/model.hpp"
#include "tenon/runtime/session.hpp"
