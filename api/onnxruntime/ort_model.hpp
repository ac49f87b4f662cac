// Fills a Model from the graph that ONNX Runtime offers.
#pragma once

#include "onnx/model.hpp"

struct OrtGraph;

namespace convops::onnx {

// The constants' data last until ONNX Runtime's callback returns.
void read_graph(const OrtGraph* graph, Model& model);

// They may if an input's sizes are open. An open batch alone changes no other size.
bool stored_sizes_may_be_stale(const OrtGraph* graph);

}  // namespace convops::onnx
