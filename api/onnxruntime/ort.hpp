// ONNX Runtime's headers, set up for a library that links nothing of it.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <exception>

namespace convops::onnx {

// The oldest C API that serves: that of ONNX Runtime 1.24.
constexpr uint32_t kOrtApiVersion = 24;

// Runs the body of a callback, and turns an exception into ONNX Runtime's status.
template <class Body>
OrtStatus* as_status(Body body) noexcept {
    try {
        body();
        return nullptr;
    } catch (const Ort::Exception& error) {
        return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
    } catch (const std::exception& error) {
        return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
    }
}

}  // namespace convops::onnx
