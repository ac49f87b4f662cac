// Fills a Model from the graph that ONNX Runtime offers.
#pragma once

#include "onnx/model.hpp"

struct OrtGraph;

namespace convops::onnx {

// The constants' data last until ONNX Runtime's callback returns.
void read_graph(const OrtGraph* graph, Model& model);

}  // namespace convops::onnx
