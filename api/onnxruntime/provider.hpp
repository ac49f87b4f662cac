#pragma once

#include <map>
#include <string>

#include "onnx/model.hpp"
#include "ort.hpp"
#include "session.hpp"
#include "summary.hpp"

namespace convops::onnx {

// The execution provider of one session. ONNX Runtime calls it through the functions of OrtEp.
class Provider : public OrtEp {
public:
    Provider(Settings settings, const OrtLogger* logger);

private:
    void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims);
    OrtNodeComputeInfo* compile(const OrtGraph* graph, const OrtNode* fused_node);
    void report() const;
    void log(const std::string& message) const;

    Session session_;
    Ort::Logger logger_;
    Summary summary_;
    // Of the graph last offered. A group alone may not show the ranks of its inputs.
    std::map<std::string, std::optional<Integers>> shapes_;
    int64_t compiled_count_ = 0;
};

}  // namespace convops::onnx
