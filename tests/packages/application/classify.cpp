// classify MODEL LABELS: prints the label of the 28x28 grey pixels on standard input.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <tenon/tenon.hpp>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  try {
    std::vector<int8_t> pixels(28 * 28);
    for (int8_t& pixel : pixels) pixel = static_cast<int8_t>(std::cin.get() - 128);
    const tenon::Tensor picture({1, 28, 28, 1}, pixels);
    const std::vector<tenon::Tensor> outputs = tenon::load(arguments[1]).run({picture});
    const std::span<const int8_t> scores = outputs[0].values<int8_t>();

    std::ifstream labels(arguments[2]);
    std::string label;
    for (auto line = std::ranges::max_element(scores) - scores.begin(); line >= 0; --line) std::getline(labels, label);
    std::cout << label << '\n';
  } catch (const tenon::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
