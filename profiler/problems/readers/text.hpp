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
inline constexpr std::string_view kCodeFence = "```";  // comes along with text from Markdown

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

// Trimmed, without a terminal's colour codes, and with plain spaces for a web page's no-break ones.
std::string plain_text(std::string_view line);

std::string_view without_prefix(std::string_view text, std::string_view prefix);

bool is_comment(std::string_view text);

// Whether a spreadsheet would run the text, once any apostrophes before it are gone.
bool looks_like_formula(std::string_view text);

std::string lower(std::string_view text);

// Every part, empty ones too.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// The parts that are not empty.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t");

// Whether a shell's command ends before this word: at a comment, a pipe or a redirection.
bool ends_command(std::string_view word);

// The words of a shell's command, without quotes.
std::vector<std::string_view> command_words(std::string_view text);

// `choices` are separated by spaces. The second throws BadInput, naming `what`.
bool is_one_of(std::string_view word, std::string_view choices);
void check_one_of(std::string_view what, std::string_view word, std::string_view choices);

// Throws BadInput if a separator in this list of numbers may be a thousands mark: "1x1x44,100".
void check_no_thousands_mark(std::string_view what, std::string_view list);

// Throws BadInput past kMaxProblemBytes.
void check_length(size_t bytes);

// Throws BadInput, naming `what`, unless the text is a whole number in the range.
int64_t to_integer(std::string_view text, std::string_view what, int64_t least, int64_t most);

// "1x64x56x56"
std::string sizes_text(const std::vector<int64_t>& sizes);

}  // namespace profiler::readers
