// From a file's bytes to problems in JSON, whatever its format; docs/problems.md describes each.
// The readers only translate. The library judges the problems.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace profiler::readers {

// Values by key, as a person types them.
using Cells = std::map<std::string, std::string>;

using CellLists = std::map<std::string, std::vector<std::string>>;

// Every way to take one value from each list. Throws BadInput if there are too many.
std::vector<Cells> combinations(const CellLists& lists);

struct Entry {
    int64_t line = 0;
    std::string json;
    int64_t repeats = 1;      // in a log
    Cells plan_flags{};       // those that a CONVOPS_LOG line gives, such as {"--threads", "2"}
    bool is_foreign = false;  // from another tool, which may do what the library cannot
};

// Where a reader's findings go.
struct Sink {
    std::function<void(const Entry&)> take;
    // A line that gives no problem. If this returns, the reader carries on.
    std::function<void(int64_t line, const std::string& cause)> reject;
    // Something that was assumed or left out.
    std::function<void(const std::string&)> note;
    // Asked by a format that does not name its operation. Empty if the user did not either.
    std::function<std::string()> op;
    // Gives `read` the text of a file beside the current one, and until it returns takes lines to
    // be that file's. Throws BadInput if there is no such file.
    std::function<void(const std::string& name, const std::function<void(std::string_view)>& read)>
        include;
};

// As UTF-8. Throws BadInput for broken UTF-16.
std::string decode(std::string bytes);

// Tells the format by the content. Throws BadInput if the bytes have none of them.
void read_problems(std::string bytes, const Sink& sink);

// Whether the text is a JSON object with the key "nodes". The library itself reads graphs.
bool is_graph(std::string_view text);

// Whether a command's argument is problem text, and not the name of a file that is missing.
bool is_inline_problem(const std::string& argument);

// One problem from CSV cells or flags: "1x64x56x56" is a list, "TRUE" a boolean.
std::string problem_json(const Cells& cells);

}  // namespace profiler::readers
