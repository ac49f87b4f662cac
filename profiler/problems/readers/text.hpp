// Lines, words and numbers, for all of the readers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "output/diagnostics.hpp"

namespace profiler::readers {

// For the text of one problem, which is a line in most formats.
inline constexpr size_t kMaxProblemBytes = 64 << 10;

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// The lines of a text, with any line ending.
class Lines {
public:
    explicit Lines(std::string_view text) : rest_(text) {}

    // Moves to the next line, and says whether there is one.
    bool next();

    // Moves to the next line that is neither blank nor a comment.
    bool next_filled();

    std::string_view text() const { return text_; }
    int64_t number() const { return number_; }

private:
    std::string_view rest_;
    std::string_view text_;
    int64_t number_ = 0;
};

// Without white space at its ends, or byte order marks: files that were joined have several.
std::string_view trim(std::string_view text);

bool is_comment(std::string_view text);
std::string lower(std::string_view text);

// Every part, empty ones too.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// The parts that are not empty.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t");

// Throws BadInput past kMaxProblemBytes.
void check_length(size_t bytes);

// Throws BadInput, naming `what`, unless the text is a whole number in the range.
int64_t to_integer(std::string_view text, std::string_view what, int64_t least, int64_t most);

// "1x64x56x56"
std::string sizes_text(const std::vector<int64_t>& sizes);

}  // namespace profiler::readers
