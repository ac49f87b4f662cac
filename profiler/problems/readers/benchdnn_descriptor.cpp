// The problem descriptors of oneDNN's benchdnn: g1mb50ic3ih224oc64oh112kh7sh2ph3n"conv1*4".
#include <fmt/format.h>

#include <optional>

#include "problems/readers/onednn_terms.hpp"
#include "problems/readers/text.hpp"

namespace profiler::readers {
namespace {

// Two products of such numbers add up within 64 bits.
constexpr int64_t kLargest = 2'000'000'000;

// The length of the key that the text starts with, or 0.
size_t key_length(std::string_view text) {
    if (text.starts_with('g')) return 1;
    if (text.starts_with("mb") || text.starts_with("ic") || text.starts_with("oc")) return 2;
    const bool is_spatial =
        text.find_first_of("iokspd") == 0 && text.substr(1, 1).find_first_of("dhw") == 0;
    return is_spatial ? 2 : 0;
}

class Descriptor {
public:
    explicit Descriptor(std::string_view text) {
        const std::string folded = lower(text);
        for (std::string_view rest = folded; !rest.empty();) {
            if (rest.starts_with('_')) {
                rest.remove_prefix(1);
            } else if (rest.starts_with('n')) {
                label_ = text.substr(text.size() - rest.size() + 1);
                return;
            } else {
                take_number(rest);
            }
        }
    }

    std::optional<int64_t> find(const std::string& key) const {
        const auto found = numbers_.find(key);
        return found == numbers_.end() ? std::nullopt : std::optional(found->second);
    }

    int64_t positive(const std::string& key, std::optional<int64_t> fallback = {}) const {
        const std::optional<int64_t> value = numbers_.contains(key) ? find(key) : fallback;
        if (!value) throw BadInput(key + " is missing");
        if (*value < 1) throw BadInput(fmt::format("{} ({}) must be at least 1", key, *value));
        return *value;
    }

    // The letter whose keys describe each spatial dimension: "hh" for a square. A dilation, or a
    // stride or padding at its default, does not make a dimension.
    std::string axes() const {
        const auto has = [&](char axis) {
            const auto value = [&](char first) { return find({first, axis}); };
            return value('i') || value('k') || value('o') || value('s').value_or(1) != 1 ||
                   value('p').value_or(0) > 0;
        };
        if (has('d')) return has('h') || has('w') ? "dhw" : "ddd";
        if (has('h')) return has('w') ? "hw" : "hh";
        return "w";
    }

    const std::string& label() const { return label_; }

private:
    void take_number(std::string_view& rest) {
        const std::string key(rest.substr(0, key_length(rest)));
        if (key.empty()) {
            throw BadInput(fmt::format(
                "expected a benchdnn key, such as mb, ic or kh, but found {}", excerpt(rest)));
        }
        rest.remove_prefix(key.size());
        const std::string_view digits = rest.substr(0, rest.find_first_not_of("-0123456789"));
        rest.remove_prefix(digits.size());
        numbers_[key] = to_integer(digits, key, -kLargest, kLargest);  // the last one wins
    }

    std::map<std::string, int64_t> numbers_;
    std::string label_;
};

void add_axis(const Descriptor& descriptor, char axis, bool transposed,
              std::map<std::string, std::vector<int64_t>>& lists) {
    const auto key = [&](char first) { return std::string{first, axis}; };
    const int64_t in = descriptor.positive(key('i'));
    const int64_t kernel = descriptor.positive(key('k'));
    const int64_t stride = descriptor.positive(key('s'), 1);
    const int64_t gaps = descriptor.find(key('d')).value_or(0);
    if (gaps < 0) throw BadInput(fmt::format("{} ({}) must be at least 0", key('d'), gaps));

    int64_t pad = descriptor.find(key('p')).value_or(0);
    int64_t pad_end = pad;
    if (descriptor.find(key('o'))) {
        const int64_t out = descriptor.positive(key('o'));
        const int64_t extent = (kernel - 1) * (gaps + 1) + 1;
        const int64_t total =
            transposed ? (in - 1) * stride + extent - out : (out - 1) * stride + extent - in;
        pad = descriptor.find(key('p')).value_or(total / 2);
        pad_end = total - pad;
    }
    lists["input"].push_back(in);
    lists["kernel"].push_back(kernel);
    lists["stride"].push_back(stride);
    lists["dilation"].push_back(gaps + 1);
    lists["pad"].push_back(pad);
    lists["pad_end"].push_back(pad_end);
}

// "conv1*4" is a name and a count.
void add_label(std::string label, Cells& cells) {
    std::erase_if(label, [](char c) { return c == '"' || c == '\\'; });
    if (const size_t star = label.rfind('*'); star != std::string::npos) {
        const std::string count = label.substr(star + 1);
        if (!count.empty() && count.find_first_not_of("0123456789") == std::string::npos) {
            cells["count"] = count;
            label.resize(star);
        }
    }
    if (!label.empty()) cells["name"] = label;
}

}  // namespace

Cells parse_benchdnn_descriptor(std::string_view text, const std::string& op) {
    const Descriptor descriptor(text);
    std::map<std::string, std::vector<int64_t>> lists;
    lists["input"] = {descriptor.find("mb").value_or(2), descriptor.positive("ic")};
    for (const char axis : descriptor.axes()) {
        add_axis(descriptor, axis, op == "conv_transpose", lists);
    }
    Cells cells = {{"op", op}, {"groups", std::to_string(descriptor.positive("g", 1))}};
    for (const auto& [key, sizes] : lists) cells[key] = sizes_text(sizes);
    if (descriptor.find("oc")) {
        cells["out_channels"] = std::to_string(descriptor.positive("oc"));
    } else if (op.starts_with("conv")) {
        throw BadInput("oc is missing; for pooling, give --op max_pool or --op avg_pool");
    }
    add_label(descriptor.label(), cells);
    return cells;
}

bool is_benchdnn_descriptor(std::string_view line) {
    const std::string start = lower(line.substr(0, line.find_first_of("nN \t#")));
    const size_t length = key_length(start);
    return length > 0 && start.find_first_of("0123456789") == length &&
           start.find("ic") != std::string::npos && start.find_first_of("./") == std::string::npos;
}

}  // namespace profiler::readers
