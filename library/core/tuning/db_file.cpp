#include "core/tuning/db_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <tuple>

#include "core/base/error.hpp"

namespace convops::core {
namespace {

namespace fs = std::filesystem;

constexpr off_t kMaxFileBytes = off_t{1} << 30;

[[noreturn]] void fail_io(const char* action, const fs::path& path, int code = errno) {
    fail(Status::kIoError, "cannot {} {}: {}", action, path.string(),
         std::generic_category().message(code));
}

class Descriptor {
public:
    // O_NONBLOCK keeps a named pipe from blocking the call; it has no effect on regular files.
    Descriptor(const fs::path& path, int flags)
        : fd_(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() {
        if (is_open()) ::close(fd_);
    }

    bool is_open() const { return fd_ >= 0; }
    int fd() const { return fd_; }

private:
    int fd_;
};

// Follows symbolic links, even to a file yet to be made, so that the rename leaves them in place.
fs::path resolve(fs::path path) {
    constexpr int kMaxLinks = 40;
    std::error_code ignored;
    for (int hop = 0; hop < kMaxLinks && fs::is_symlink(path, ignored); ++hop) {
        path = path.parent_path() / fs::read_symlink(path, ignored);
    }
    return path;
}

void write_whole(const fs::path& path, std::string_view text, const fs::path& like) {
    const Descriptor file(path, O_WRONLY | O_CREAT | O_EXCL);
    if (!file.is_open()) fail_io("create", path);
    if (struct stat old{}; ::stat(like.c_str(), &old) == 0) {
        // Only root may keep the owner; a member may keep the group that shares the db.
        if (::fchown(file.fd(), old.st_uid, old.st_gid) != 0) {
            std::ignore = ::fchown(file.fd(), static_cast<uid_t>(-1), old.st_gid);
        }
        ::fchmod(file.fd(), old.st_mode & 0777);
    }
    while (!text.empty()) {
        const ssize_t written = ::write(file.fd(), text.data(), text.size());
        if (written < 0 && errno != EINTR) fail_io("write", path);
        if (written > 0) text.remove_prefix(written);
    }
    if (::fsync(file.fd()) != 0) fail_io("write", path);
}

}  // namespace

// Joined as strings: libstdc++ 12 frees memory twice if it runs out while joining a path.
fs::path default_db_path() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return std::string(value ? value : "");
    };
    const std::string given = variable("CONVOPS_DB");
    if (!given.empty()) return given == "/dev/null" ? "" : given;
    std::string cache = variable("XDG_CACHE_HOME");
    if (!cache.starts_with('/')) {
        if (variable("HOME").empty()) return {};
        cache = variable("HOME") + "/.cache";
    }
    return cache + "/convops/tuning.jsonl";
}

std::optional<std::string> read_db_file(const fs::path& path) {
    const Descriptor file(path, O_RDONLY);
    if (!file.is_open() && errno == ENOENT) return std::nullopt;
    struct stat status{};
    if (!file.is_open() || ::fstat(file.fd(), &status) != 0) fail_io("read the tuning db", path);
    if (!S_ISREG(status.st_mode)) {
        fail(Status::kIoError, "the tuning db {} is not a regular file", path.string());
    }
    if (status.st_size > kMaxFileBytes) {
        fail(Status::kIoError, "the tuning db {} has {} bytes, over the limit of {}", path.string(),
             status.st_size, kMaxFileBytes);
    }
    std::string text(status.st_size, '\0');
    size_t filled = 0;
    while (filled < text.size()) {
        const ssize_t count = ::read(file.fd(), &text[filled], text.size() - filled);
        if (count < 0 && errno != EINTR) fail_io("read the tuning db", path);
        if (count == 0) text.resize(filled);
        if (count > 0) filled += count;
    }
    return text;
}

void edit_db_file(const fs::path& path,
                  const std::function<std::string(const std::string&)>& edit) {
    const fs::path target = resolve(path);
    std::error_code error;
    if (target.has_parent_path()) fs::create_directories(target.parent_path(), error);
    if (error) fail_io("create the folder of the tuning db", target, error.value());
    if (fs::exists(target, error)) {
        if (!fs::is_regular_file(target, error)) {
            fail(Status::kIoError, "the tuning db {} is not a regular file", target.string());
        }
        // A rename would replace a read-only file, against its owner's wish.
        if (::access(target.c_str(), W_OK) != 0) fail_io("write the tuning db", target);
    }

    const fs::path lock_path = target.string() + ".lock";
    // Another user's lock file can be locked without being writable, except on NFS.
    const bool is_foreign = ::access(lock_path.c_str(), W_OK) != 0 && errno == EACCES;
    const Descriptor lock(lock_path, (is_foreign ? O_RDONLY : O_RDWR) | O_CREAT);
    if (!lock.is_open()) fail_io("lock the tuning db with", lock_path);
    while (::flock(lock.fd(), LOCK_EX) != 0) {
        if (errno != EINTR) fail_io("lock the tuning db with", lock_path);
    }

    const std::string old = read_db_file(target).value_or("");
    const std::string text = edit(old);
    if (text == old) return;
    if (std::ssize(text) > kMaxFileBytes) {
        fail(Status::kIoError, "the tuning db {} would pass the limit of {} bytes", target.string(),
             kMaxFileBytes);
    }
    const fs::path draft = target.string() + ".new";
    fs::remove(draft, error);  // left by a writer that was killed
    try {
        write_whole(draft, text, target);
        if (::rename(draft.c_str(), target.c_str()) != 0) fail_io("replace the tuning db", target);
    } catch (...) {
        fs::remove(draft, error);
        throw;
    }
}

}  // namespace convops::core
