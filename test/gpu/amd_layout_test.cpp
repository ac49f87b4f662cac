// The emulator's AMD layouts against those that AMD's Matrix Instruction Calculator prints. For
// each lane, cases/amd_layouts.jsonl lists size * row + column of the elements in its registers,
// where the size is 16 or 32.
#include "emulator/layouts.hpp"
#include "internal/problems.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

template <class Layout>
void check_layout(const std::string& instruction) {
    int matrices = 0;
    for (const Json& table : read_problems("test/cases/amd_layouts.jsonl")) {
        if (table["instruction"] != instruction) continue;
        const std::string matrix = table["matrix"];
        const int count = matrix == "A" ? Layout::kA : (matrix == "B" ? Layout::kB : Layout::kSums);
        std::vector<std::vector<int>> ours(Layout::kLanes);
        for (int lane = 0; lane < Layout::kLanes; ++lane) {
            for (int i = 0; i < count; ++i) {
                const emulator::Cell cell =
                    matrix == "D" ? Layout::sum(lane, i) : Layout::a(lane, i);
                const emulator::Cell b = Layout::b(lane, i);
                ours[lane].push_back(matrix == "B" ? Layout::kRows * b.term + b.position
                                                   : Layout::kRows * cell.position + cell.term);
            }
        }
        INFO(instruction << " " << matrix);
        CHECK(ours == table["lanes"].get<std::vector<std::vector<int>>>());
        ++matrices;
    }
    CHECK(matrices == 3);
}

}  // namespace

TEST_CASE("MFMA and WMMA have AMD's layouts", "[amd_layouts]") {
    check_layout<emulator::MfmaLayout<4>>("v_mfma_f32_16x16x16_f16");
    check_layout<emulator::MfmaLayout<1>>("v_mfma_f32_16x16x4_f32");
    check_layout<emulator::MfmaLayout<4, 32>>("v_mfma_f32_32x32x8_f16");
    check_layout<emulator::MfmaLayout<1, 32>>("v_mfma_f32_32x32x2_f32");
    check_layout<emulator::WmmaLayout>("v_wmma_f32_16x16x16_f16");
}

}  // namespace convops::test
