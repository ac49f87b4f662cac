#include "core/problem/json_fields.hpp"

#include <charconv>
#include <set>

#include "core/base/json.hpp"

namespace convops::core {
namespace {

// What to do about the commonest things that are not JSON, if parsing stopped in one.
const char* advice_at(std::string_view text, size_t position) {
    if (text[position] == '/' || text[position] == '#') return ". JSON has no comments";
    const size_t start = text.find_last_of(":,[ \t\r\n", position) + 1;
    const std::string_view word =
        text.substr(start, text.find_first_of(",]} \t\r\n", start) - start);
    return non_finite_number(word) ? R"(. Write infinity and NaN as "inf", "-inf" and "nan")" : "";
}

// A pass of its own, because the parser's callback takes quadratic time on an array of objects.
class LimitChecker final : public Json::json_sax_t {
public:
    LimitChecker(std::string_view text, JsonLimits limits) : text_(text), limits_(limits) {}

    bool null() override { return true; }
    bool boolean(bool) override { return true; }
    bool number_integer(number_integer_t) override { return true; }
    bool number_unsigned(number_unsigned_t) override { return true; }
    bool number_float(number_float_t, const string_t&) override { return true; }
    bool string(string_t&) override { return true; }
    bool binary(binary_t&) override { return true; }
    bool start_object(size_t) override { return open(); }
    bool start_array(size_t) override { return open(); }
    bool end_object() override { return close(); }
    bool end_array() override { return close(); }

    bool key(string_t& name) override {
        if (!keys_.back().insert(name).second) {
            fail(Status::kInvalid, "key \"{}\" is given twice", excerpt(name));
        }
        require(keys_.back().size() <= limits_.keys, "an object has over {} keys", limits_.keys);
        return true;
    }

    bool parse_error(size_t position, const std::string&, const Json::exception& error) override {
        const std::string_view message = error.what();
        fail(Status::kInvalid, "not valid JSON: {}{}", message.substr(message.find(' ') + 1, 300),
             position - 1 < text_.size() ? advice_at(text_, position - 1) : "");
    }

private:
    bool open() {
        require(keys_.size() < limits_.nesting, "the JSON is nested more than {} deep",
                limits_.nesting);
        keys_.emplace_back();
        return true;
    }

    bool close() {
        keys_.pop_back();
        return true;
    }

    std::string_view text_;
    JsonLimits limits_;
    std::vector<std::set<std::string>> keys_;  // of each open object or array
};

template <class T>
std::array<T, 3> per_dimension(const Json* value, const char* key, int64_t rank,
                               T (*convert)(const Json&, std::string_view)) {
    std::array<T, 3> result{};
    if (!value) return result;
    const bool is_list = value->is_array();
    if (is_list && value->size() != 1 && std::ssize(*value) != rank) {
        fail(Status::kInvalid,
             "{} ({}) must have one value, or one for each of the {} spatial dimensions", key,
             quoted(*value), rank);
    }
    for (int64_t i = 0; i < rank; ++i) {
        result[i] = convert(is_list ? (*value)[i % value->size()] : *value, key);
    }
    return result;
}

}  // namespace

Json parse_json(std::string_view text, JsonLimits limits) {
    require(text.size() <= limits.bytes, "the JSON has {} bytes, over the limit of {}", text.size(),
            limits.bytes);
    // The parser would take a NUL for the end of the text, and ignore the rest.
    const size_t nul = text.find('\0');
    require(nul == std::string_view::npos,
            "not valid JSON: byte {} is NUL, but the text must be UTF-8", nul);
    LimitChecker checker(text, limits);
    Json::sax_parse(text, &checker);
    return Json::parse(text);
}

std::string quoted(const Json& value) {
    return excerpt(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void expect(bool holds, std::string_view key, const Json& value, std::string_view rule) {
    if (!holds) fail(Status::kInvalid, "{} ({}) must {}", key, quoted(value), rule);
}

int64_t to_integer(const Json& value, std::string_view key) {
    // Spreadsheets and data frames write 3 as 3.0.
    const double number = value.is_number() ? value.get<double>() : 0.5;
    expect(number == std::floor(number), key, value, "be a whole number");
    expect(value.type() == Json::value_t::number_integer ||
               (value.is_number_unsigned() ? value.get<uint64_t>() <= INT64_MAX
                                           : std::abs(number) < 0x1p63),
           key, value, "fit 64 bits");
    return value.get<int64_t>();
}

std::optional<float> non_finite_number(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    float number = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool is_whole_text = error == std::errc{} && stop == text.data() + text.size();
    return is_whole_text && !std::isfinite(number) ? std::optional(number) : std::nullopt;
}

double to_f64(const Json& value, std::string_view key) {
    if (value.is_string()) {
        if (const auto number = non_finite_number(to_text(value, key))) return *number;
    }
    expect(value.is_number(), key, value, R"(be a number, "inf", "-inf" or "nan")");
    return value.get<double>();
}

float to_real(const Json& value, std::string_view key) {
    const auto number = static_cast<float>(to_f64(value, key));
    expect(value.is_string() || std::isfinite(number), key, value,
           R"(be a finite f32, "inf" or "-inf")");
    return number;
}

Json real_json(double value) {
    if (std::isnan(value)) return "nan";
    if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
    return value;
}

Json real_json(float value) {
    const std::string text = fmt::format("{}", value);
    double shortest = value;
    std::from_chars(text.data(), text.data() + text.size(), shortest);
    return real_json(shortest);
}

const std::string& to_text(const Json& value, std::string_view key) {
    expect(value.is_string(), key, value, "be a string");
    return value.get_ref<const std::string&>();
}

Fields::Fields(const Json& object, std::string_view what, std::span<const char* const> keys)
    : object_(object) {
    expect(object.is_object(), what, object, "be a JSON object");
    for (const auto& item : object.items()) {
        if (std::ranges::find(keys, item.key()) != keys.end()) continue;
        fail(Status::kInvalid, R"(unknown key "{}" in {}; did you mean "{}"?)", excerpt(item.key()),
             what, nearest_name(item.key(), keys));
    }
}

const Json* Fields::find(const char* key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
}

const Json& Fields::demand(const char* key) const {
    const Json* value = find(key);
    if (!value) fail(Status::kInvalid, "{} is missing", key);
    return *value;
}

int64_t Fields::integer(const char* key, int64_t fallback) const {
    const Json* value = find(key);
    return value ? to_integer(*value, key) : fallback;
}

int64_t Fields::nonzero(const char* key) const {
    require(integer(key, 1) != 0, "{} (0) must not be zero", key);
    return integer(key, 0);
}

bool Fields::flag(const char* key, bool fallback) const {
    const Json* value = find(key);
    if (!value) return fallback;
    if (value->is_boolean()) return value->get<bool>();
    expect(*value == 0 || *value == 1, key, *value, "be true or false");
    return *value == 1;
}

float Fields::real(const char* key, float fallback) const {
    const Json* value = find(key);
    return value ? to_real(*value, key) : fallback;
}

size_t Fields::choice(const char* key, std::span<const char* const> names) const {
    const Json* value = find(key);
    return value ? find_name(to_text(*value, key), names, key) : 0;
}

std::vector<int64_t> Fields::list(const char* key, bool may_be_empty) const {
    std::vector<int64_t> numbers;
    const Json* value = find(key);
    if (!value) return numbers;
    expect(value->is_array() && (may_be_empty || !value->empty()), key, *value,
           "be a list of whole numbers");
    for (const Json& item : *value) numbers.push_back(to_integer(item, key));
    return numbers;
}

Sizes Fields::sizes(const char* key, int64_t rank) const {
    return per_dimension(find(key), key, rank, to_integer);
}

Sizes Fields::positive_sizes(const char* key, int64_t rank) const {
    const Sizes result = sizes(key, rank);
    for (int64_t i = 0; i < rank && find(key); ++i) {
        require(result[i] >= 1, "{}[{}] ({}) must be at least 1", key, i, result[i]);
    }
    return result;
}

std::array<float, 3> Fields::reals(const char* key, int64_t rank) const {
    return per_dimension(find(key), key, rank, to_real);
}

}  // namespace convops::core
