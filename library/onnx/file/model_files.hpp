// A model's file and those of its external data, mapped into memory.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace convops::onnx {

// By its extension, in any case, or else by its first byte.
bool is_model_file(const std::filesystem::path& path);

class MappedFile {
public:
    explicit MappedFile(const std::filesystem::path& path);
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    std::string_view bytes() const { return bytes_; }

private:
    std::string_view bytes_;
};

class ModelFiles {
public:
    explicit ModelFiles(const std::filesystem::path& model);

    std::string_view model() const { return model_.bytes(); }

    // The whole of a file in the model's folder or below it. It fails for any other location.
    std::string_view external(std::string_view location);

    // Of the files so far.
    int64_t bytes() const { return bytes_; }

    // Gives back the pages of `part`, if it lies in one of the files. It can still be read.
    void release(std::string_view part) const;

private:
    std::filesystem::path path_;
    MappedFile model_;
    std::map<std::filesystem::path, MappedFile> external_;  // by their real paths
    std::map<const char*, std::string_view, std::greater<>> by_address_;
    int64_t bytes_ = 0;
};

}  // namespace convops::onnx
