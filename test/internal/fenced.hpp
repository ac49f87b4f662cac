// Memory that begins, or ends, at a page which any access faults on.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "core/base/integers.hpp"
#include "testing.hpp"

namespace convops::test {

using namespace core;

class Fenced {
public:
    Fenced(Range span, bool at_end)
        : page_(sysconf(_SC_PAGESIZE)), size_(round_up(span.size(), page_) + 2 * page_) {
        base_ = static_cast<std::byte*>(
            mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        if (!span.empty()) {  // qemu refuses a length of zero
            REQUIRE(mprotect(base_ + page_, size_ - 2 * page_, PROT_READ | PROT_WRITE) == 0);
        }
        origin_ = at_end ? base_ + size_ - page_ - span.end : base_ + page_ - span.begin;
    }
    Fenced(const Fenced&) = delete;
    Fenced& operator=(const Fenced&) = delete;
    ~Fenced() { munmap(base_, size_); }

    std::byte* origin() const { return origin_; }

private:
    int64_t page_;
    int64_t size_;
    std::byte* base_;
    std::byte* origin_;
};

}  // namespace convops::test
