#include "problems/sources.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>

#include "output/diagnostics.hpp"
#include "problems/readers/reader.hpp"

namespace profiler {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = size_t{256} << 20;

const std::map<std::string, std::string>& suites() {
    static const std::map<std::string, std::string> bundled = {
#include "suites.inc"
    };
    return bundled;
}

void check_size(size_t bytes, const std::string& label) {
    if (bytes <= kMaxFileBytes) return;
    throw BadInput(fmt::format("{} is over the limit of {} bytes", label, kMaxFileBytes));
}

[[noreturn]] void fail_to_read(const std::string& label) {
    throw BadInput(
        fmt::format("cannot read {}: {}", label, std::generic_category().message(errno)));
}

Source read_stream(std::FILE* stream, const std::string& label) {
    Source source{label, ""};
    std::array<char, 1 << 16> chunk{};
    while (std::feof(stream) == 0) {
        source.bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), stream));
        if (std::ferror(stream) != 0) fail_to_read(label);
        check_size(source.bytes.size(), label);
    }
    return source;
}

}  // namespace

Source read_file(const std::string& path) {
    std::error_code error;
    if (const size_t bytes = fs::file_size(path, error); !error) check_size(bytes, path);
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                               std::fclose);
    if (!file) fail_to_read(path);
    return read_stream(file.get(), path);
}

Source read_source(const std::string& argument) {
    if (argument == "-") return read_stream(stdin, "stdin");
    std::error_code error;
    const bool is_folder = fs::is_directory(argument, error);
    if (!is_folder && (fs::exists(argument, error) || error == std::errc::permission_denied)) {
        return read_file(argument);
    }
    if (suites().contains(argument)) return {argument, suites().at(argument)};
    if (readers::is_inline_problem(argument)) return {"inline", argument};
    if (is_folder) throw BadInput(fmt::format("{} is a folder, not a file", argument));
    throw BadInput(fmt::format(R"("{}" is not a file, an inline problem or a bundled suite ({}))",
                               argument, suite_names()));
}

bool is_graph_file(const std::string& argument) {
    constexpr size_t kStartBytes = 1 << 20;
    constexpr char kOnnxStart = 0x08;  // the tag of a model's first field
    if (std::error_code error; !fs::is_regular_file(argument, error)) return false;
    const std::string extension = readers::lower(fs::path(argument).extension().string());
    if (extension == ".onnx" || extension == ".ort") return true;
    std::string start(kStartBytes, '\0');
    std::ifstream file(argument, std::ios::binary);
    file.read(start.data(), kStartBytes);
    return start[0] == kOnnxStart ||
           readers::is_graph({start.data(), static_cast<size_t>(file.gcount())});
}

std::string suite_names() {
    std::string names;
    for (const auto& [name, text] : suites()) names += (names.empty() ? "" : ", ") + name;
    return names;
}

}  // namespace profiler
