// Sizes, strides, or a list of axes. A plan makes thousands of them, so they need no allocation.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <vector>

#include "core/steps/operand.hpp"

namespace convops::graph {

using namespace core;

// A std::vector of at most kMaxRank values. Growing past that fails as unsupported.
class Shape {
public:
    using value_type = int64_t;
    using iterator = int64_t*;
    using const_iterator = const int64_t*;

    Shape() = default;
    explicit Shape(size_t size, int64_t value = 0) { resize(size, value); }
    Shape(std::initializer_list<int64_t> values) : Shape(values.begin(), values.end()) {}
    Shape(const std::vector<int64_t>& values) : Shape(values.begin(), values.end()) {}

    template <std::random_access_iterator Iterator>
    Shape(Iterator first, Iterator last) {
        set_size(last - first);
        for (int64_t& value : *this) value = *first++;
    }

    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

    int64_t* data() { return values_.data(); }
    const int64_t* data() const { return values_.data(); }
    iterator begin() { return data(); }
    const_iterator begin() const { return data(); }
    iterator end() { return data() + size_; }
    const_iterator end() const { return data() + size_; }
    auto rbegin() const { return std::reverse_iterator(end()); }
    auto rend() const { return std::reverse_iterator(begin()); }

    int64_t& operator[](size_t i) { return values_[i]; }
    const int64_t& operator[](size_t i) const { return values_[i]; }
    int64_t& back() { return values_[size_ - 1]; }
    const int64_t& back() const { return values_[size_ - 1]; }

    void resize(size_t size, int64_t value = 0) {
        const size_t before = size_;
        set_size(size);
        for (size_t i = 0; i < values_.size(); ++i) {
            if (i >= before) values_[i] = value;
        }
    }

    void push_back(int64_t value) {
        set_size(size_ + 1);
        back() = value;
    }

    void insert(iterator place, size_t count, int64_t value) {
        resize(size_ + count, value);
        std::rotate(place, end() - count, end());
    }

    void insert(iterator place, int64_t value) { insert(place, 1, value); }

    void erase(iterator place) {
        std::rotate(place, place + 1, end());
        --size_;
    }

    // Erases the first such value, and says whether there was one.
    bool remove(int64_t value) {
        const iterator place = std::find(begin(), end(), value);
        if (place == end()) return false;
        erase(place);
        return true;
    }

    // Stable. The lists are too short for anything but an insertion sort.
    template <class Key = std::identity>
    void sort(Key key = {}) {
        for (size_t next = 1; next < size_; ++next) {
            for (size_t i = next; i > 0 && key(values_[i]) < key(values_[i - 1]); --i) {
                std::swap(values_[i], values_[i - 1]);
            }
        }
    }

    bool operator==(const Shape& other) const {
        return std::equal(begin(), end(), other.begin(), other.end(), std::equal_to{});
    }

private:
    [[noreturn]] static void refuse_rank(size_t rank);

    void set_size(size_t size) {
        if (size > values_.size()) refuse_rank(size);
        size_ = size;
    }

    Dims values_{};
    size_t size_ = 0;
};

}  // namespace convops::graph
