#include "opencl/generator/accessor.hpp"

#include <algorithm>
#include <cstring>

#include "opencl/generator/fusion.hpp"

namespace tenon::opencl {
namespace {

constexpr int64_t widest_access = 16;  // in bytes; every tensor starts on a multiple of it

std::string lane_of(std::string_view vector, int64_t width, int64_t lane) {
  return width == 1 ? std::string(vector) : fmt::format("({}).s{:x}", vector, lane);
}

std::string vector_of(DataType type, int64_t width, const std::function<std::string(int64_t lane)>& element) {
  std::string elements;
  for (int64_t lane = 0; lane < width; ++lane) elements += (lane == 0 ? "" : ", ") + element(lane);
  return fmt::format("({})({})", type_name(type, width), elements);
}

std::string lane_index(std::string_view index, int64_t lane) { return fmt::format("({} + {})", index, lane); }

std::string only_element(const Value& value) {
  return with_type(value.info.type, [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), value.constant.bytes().data(), sizeof(T));
    if constexpr (std::is_integral_v<T>) {
      return literal(static_cast<int64_t>(element), value.info.type);
    } else {
      return literal(static_cast<float>(element));
    }
  });
}

Packed as_it_is(const Constant& constant) {
  const auto copy = [constant](std::span<std::byte> to) { std::ranges::copy(constant.bytes(), to.begin()); };
  return {constant.bytes().size(), copy, constant, "as it is"};
}

std::string tile_store(const Tile& tile, const Term& term, int64_t width) {
  return stored("local", tile.address(fmt::format("(row) * {} + (column)", tile.pitch)),
                converted(term.name, term.type, tile.type, width), tile.type, width);
}

}  // namespace

Term Accessor::let(DataType type, int64_t width, std::string_view expression) {
  body_ += fmt::format("  const {} v{} = {};\n", type_name(type, width), variables_, expression);
  return {fmt::format("v{}", variables_++), type};
}

std::string Accessor::let_index(std::string_view expression) {
  if (expression.find(' ') == std::string_view::npos) return std::string(expression);
  body_ += fmt::format("  const uint v{} = {};\n", variables_, expression);
  return fmt::format("v{}", variables_++);
}

std::string Accessor::numbers(const Term& term, int64_t width) {
  return converted(term.name, term.type, number_type(term.type), width);
}

Term Accessor::by_lanes(const Position& at, const Fetch& fetch) {
  std::vector<Term> lanes;
  lanes.reserve(at.width);
  for (int64_t lane = 0; lane < at.width; ++lane) lanes.push_back(fetch({lane_index(at.index, lane), 1}));
  return let(lanes[0].type, at.width,
             vector_of(lanes[0].type, at.width, [&](int64_t lane) { return lanes[lane].name; }));
}

Term Accessor::through(const Layout& layout, const Position& at, const Fetch& fetch, bool may_vectorize) {
  const auto fetch_at = [&](const Position& own) { return fetch({let_index(layout.offset(own.index)), own.width}); };
  if (at.width == 1 || (may_vectorize && layout.keeps_vectors(at.width))) return fetch_at(at);
  if (!layout.repeats_in_vectors(at.width)) return by_lanes(at, fetch_at);
  const Term element = fetch_at({at.index, 1});
  return let(element.type, at.width, fmt::format("({})({})", type_name(element.type, at.width), element.name));
}

std::vector<int64_t> Accessor::strides(ValueId value) const {
  std::vector<int64_t> strides = scene_.aliases.strides(scene_.storage, value);
  for (int64_t& stride : strides) stride /= bytes_of(scene_.storage.info(value).type);
  return strides;
}

bool Accessor::is_aligned(ValueId value, int64_t width) const {
  const int64_t bytes = width * bytes_of(scene_.storage.info(value).type);
  return bytes <= widest_access && static_cast<int64_t>(scene_.aliases.offset(value)) % bytes == 0;
}

Term Accessor::load(ValueId value, const Position& at) {
  const TensorInfo& info = scene_.storage.info(value);
  const Value& root = graph().values[scene_.aliases[value].root];
  if (root.constant && root.info.element_count() == 1) return let(number_type(info.type), 1, only_element(root));
  const std::string pointer = root.constant
                                  ? fmt::format("{} + {}", routine_.add_packed(info.type, as_it_is(root.constant)),
                                                scene_.aliases.offset(value) / size_of(info.type))
                                  : routine_.add_tensor(value, info.type, false);
  loads_tensors_ = loads_tensors_ || !root.constant;
  routine_.note_read(value, at_result_ && at.index == "index");
  const Fetch fetch = [&](const Position& own) {
    return let(info.type, own.width, loaded("global", pointer + " + " + own.index, info.type, own.width));
  };
  // A vector of more than 16 bytes takes several loads.
  if (at.width > 4 && !is_aligned(value, at.width)) {
    const Term low = load(value, {at.index, at.width / 2});
    const Term high = load(value, {lane_index(at.index, at.width / 2), at.width / 2});
    return let(info.type, at.width, fmt::format("({})({}, {})", type_name(info.type, at.width), low.name, high.name));
  }
  return through({info.shape, strides(value)}, at, fetch, is_aligned(value, at.width));
}

Term Accessor::apply(const Node& node, const Position& at) {
  const TensorInfo& output = graph().info(node.output());
  const DataType type = number_type(output.type);
  std::vector<Term> operands;
  std::string parameters;
  for (const ValueId input : node.inputs) {
    const Term operand = read(input, output.shape, at);
    parameters += fmt::format("{}{} {}", operands.empty() ? "" : ", ", type_name(number_type(operand.type)),
                              static_cast<char>('a' + operands.size()));
    operands.push_back(let(number_type(operand.type), at.width, numbers(operand, at.width)));
  }
  std::string& call = formulas_[&node];
  if (call.empty()) call = routine_.add_function(type_name(type), parameters, formula(scene_, node, routine_));
  return let(type, at.width, vector_of(type, at.width, [&](int64_t lane) {
               std::string text = call;
               for (const Term& operand : operands) {
                 text += lane_of(operand.name, at.width, lane) + (&operand == &operands.back() ? ")" : ", ");
               }
               return text;
             }));
}

Term Accessor::compute(const Node& node, const Position& at) {
  return is_elementwise(node) ? apply(node, at) : move(*this, node, at);
}

Term Accessor::read(ValueId value, const Position& at) {
  if (const auto bound = bound_.find(value); bound != bound_.end()) return bound->second;
  const std::tuple key(value, at.index, at.width);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  const auto inlined = scene_.inlined.find(value);
  const Term term = inlined == scene_.inlined.end() ? load(value, at) : compute(*inlined->second, at);
  return known_.emplace(key, term).first->second;
}

Term Accessor::read(ValueId value, const Layout& layout, const Position& at) {
  return through(layout, at, [&](const Position& own) { return read(value, own); });
}

Term Accessor::read(ValueId value, const Shape& shape, const Position& at) {
  const TensorInfo& info = graph().info(value);
  if (info.element_count() == element_count(shape)) return read(value, at);
  return read(value, Layout(shape, broadcast_strides(info.shape, shape.size())), at);
}

void Accessor::write(ValueId value, const Term& term, int64_t width, const Shape& shape, size_t axis, int64_t start) {
  const DataType type = scene_.storage.info(value).type;
  const std::string pointer = routine_.add_tensor(value, type, true);
  const std::vector<int64_t> steps = strides(value);
  const Layout layout(shape, steps, start == 0 ? 0 : start * steps[axis]);
  const Term elements = let(type, width, converted(term.name, term.type, type, width));
  const auto store = [&](std::string_view index, std::string_view x, int64_t count) {
    body_ += fmt::format("  {};\n", stored("global", pointer + " + " + layout.offset(index), x, type, count));
  };
  if (layout.keeps_vectors(width) && is_aligned(value, width)) return store("index", elements.name, width);
  for (int64_t lane = 0; lane < width; ++lane) store(lane_index("index", lane), lane_of(elements.name, width, lane), 1);
}

std::string Tile::address(std::string_view index) const {
  return fmt::format("(local {}*)(scratch + {}) + ({})", type_name(type), offset, index);
}

void Accessor::define_result(std::string_view macro, const Term& term, DataType type, int64_t width) {
  const std::string body = fmt::format("{}  return {};\n", body_, converted(term.name, term.type, type, width));
  routine_.define(fmt::format("{}(index)", macro),
                  routine_.add_function(type_name(type, width), "uint index", body) + "index)");
}

void define_reader(Routine& routine, const Scene& scene, std::string_view macro, ValueId value, DataType type,
                   int64_t width, const std::optional<Shape>& shape) {
  Accessor accessor(routine, scene);
  const Term term = accessor.read(value, shape.value_or(scene.graph.info(value).shape), {"index", width});
  accessor.define_result(macro, term, type, width);
}

void define_reader(Routine& routine, std::string_view macro, const Tile& tile, DataType type, int64_t width) {
  routine.define(fmt::format("{}(index)", macro),
                 converted(loaded("local", tile.address("index"), tile.type, width), tile.type, type, width));
}

void define_emit(Routine& routine, const Task& task, int64_t width, const std::optional<Tile>& tile) {
  const DataType type = number_type(task.output().type);
  const ValueId result = task.block.result();
  Accessor epilogue(routine, task.scene, !tile);
  Term term{"value", type};
  epilogue.bind(task.node().output(), term);
  if (task.block.last != nullptr) term = epilogue.compute(*task.block.last, {"index", width});
  const std::string finished = type_name(term.type, width);
  routine.define("FINISHED", finished);
  routine.define("FINISH_LOADS", epilogue.loads_tensors() ? 1 : 0);
  routine.define("FINISH(index, value)",
                 routine.add_function(finished, fmt::format("uint index, {} value", type_name(type, width)),
                                      fmt::format("{}  return {};\n", epilogue.body(), term.name)) +
                     "index, value)");

  term.name = "value";
  Accessor writer(routine, task.scene);
  if (!tile) writer.write(result, term, width, task.scene.graph.info(result).shape);
  routine.define("PLACE(row, column, index, value)",
                 routine.add_function("void", fmt::format("uint row, uint column, uint index, {} value", finished),
                                      tile ? fmt::format("  {};\n", tile_store(*tile, term, width)) : writer.body()) +
                     "row, column, index, value)");
}

void define_emit(Routine& routine, const Tile& tile, int64_t width) {
  routine.define("FINISH_LOADS", 0);
  routine.define("FINISH(index, value)", "(value)");
  routine.define("PLACE(row, column, index, value)", tile_store(tile, {"(value)", DataType::float32}, width));
}

}  // namespace tenon::opencl
