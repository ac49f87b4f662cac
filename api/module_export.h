/* Marks an entry point of a module: the ONNX Runtime plugin, or the adapter to PyTorch. */
#pragma once

#ifdef _WIN32
#define CONVOPS_MODULE_EXPORT __declspec(dllexport)
#else
#define CONVOPS_MODULE_EXPORT __attribute__((visibility("default")))
#endif
