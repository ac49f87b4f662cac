#include "output/whole_file.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace profiler {
namespace {

namespace fs = std::filesystem;

bool is_stream(const fs::path& path) {
    std::error_code absent;
    return fs::exists(path, absent) && !fs::is_regular_file(path, absent);
}

// Where the links lead, even if no file is there yet.
fs::path target_of(fs::path path) {
    constexpr int kMaxLinks = 40;
    std::error_code ignored;
    for (int hop = 0; hop < kMaxLinks && fs::is_symlink(path, ignored); ++hop) {
        path = path.parent_path() / fs::read_symlink(path, ignored);
    }
    return fs::absolute(path, ignored);
}

bool write_text(const fs::path& path, const std::string& text) {
    std::ofstream file(path, std::ios::binary);
    file << text;
    file.close();
    return !file.fail();
}

}  // namespace

std::string obstacle_to_replacing(const std::string& path) {
    const bool may_write = access(path.c_str(), W_OK) == 0 || errno == ENOENT;
    if (may_write &&
        (is_stream(path) || access(target_of(path).parent_path().c_str(), W_OK) == 0)) {
        return "";
    }
    return std::generic_category().message(errno);
}

void replace_file(const std::string& path, const std::string& text) {
    if (is_stream(path)) {
        if (write_text(path, text)) return;
        throw std::system_error(errno, std::generic_category(), "cannot write " + path);
    }
    const fs::path target = target_of(path);
    const fs::path draft = target.string() + ".new-" + std::to_string(getpid());
    std::error_code ignored;
    if (write_text(draft, text)) {
        if (fs::exists(target, ignored)) {
            fs::permissions(draft, fs::status(target, ignored).permissions(), ignored);
        }
        if (std::rename(draft.c_str(), target.c_str()) == 0) return;
    }
    const int cause = errno;
    fs::remove(draft, ignored);
    throw std::system_error(cause, std::generic_category(), "cannot write " + path);
}

}  // namespace profiler
