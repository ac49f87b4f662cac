// Fitting a message into a convops_error. Nothing here allocates, since it reports that failure
// too.
#include <bit>

#include "boundary.hpp"

namespace convops::core {
namespace {

constexpr std::string_view kGap = " ... ";

bool continues(char byte) { return (byte & 0xc0) == 0x80; }

// The length of the UTF-8 sequence that `text` begins with, or 0 if that is not a valid one.
size_t sequence_length(std::string_view text) {
    const auto first = static_cast<unsigned char>(text[0]);
    const auto length = static_cast<size_t>(std::countl_one(first));
    if (length == 0) return 1;
    if (length == 1 || length > 4 || length > text.size()) return 0;
    uint32_t code = first & (0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if (!continues(byte)) return 0;
        code = code << 6 | (byte & 0x3f);
    }
    constexpr std::array<uint32_t, 3> kLeast = {0x80, 0x800, 0x10000};
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code >= kLeast[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

// A message may quote a path or a name of any bytes. Each that is not UTF-8 becomes '?'.
char* copy_utf8(std::string_view text, char* to) {
    while (!text.empty()) {
        const size_t length = sequence_length(text);
        to = std::ranges::copy(length == 0 ? "?" : text.substr(0, length), to).out;
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return to;
}

}  // namespace

void write_message(std::string_view message, convops_error& error) noexcept {
    char* to = error.message;
    if (message.size() >= sizeof error.message) {
        // The middle goes, because the cause often follows a long path.
        size_t head = (sizeof error.message - 1 - kGap.size()) / 2;
        size_t tail = message.size() - head;
        while (head > 0 && continues(message[head])) --head;
        while (tail < message.size() && continues(message[tail])) ++tail;
        to = copy_utf8(kGap, copy_utf8(message.substr(0, head), to));
        message.remove_prefix(tail);
    }
    *copy_utf8(message, to) = '\0';
}

}  // namespace convops::core
