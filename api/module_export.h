/* Marks an entry point of a module that a host loads: the ONNX Runtime plugin, or PyTorch's pool.
 */
#pragma once

#ifdef _WIN32
#define CONVOPS_MODULE_EXPORT __declspec(dllexport)
#else
#define CONVOPS_MODULE_EXPORT __attribute__((visibility("default")))
#endif
