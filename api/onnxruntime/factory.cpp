// The two functions that ONNX Runtime looks for in a plugin, and the factory that they manage.

#include <algorithm>
#include <array>
#include <span>

#include "../module_export.h"
#include "provider.hpp"

namespace convops::onnx {
namespace {

// These releases have the API, but cannot load an If with a group in each branch.
bool is_too_old(std::string_view version) {
    constexpr std::array kFaulty = {"1.24.0", "1.24.1", "1.24.2", "1.24.3"};
    return std::ranges::find(kFaulty, version) != kFaulty.end();
}

// The provider runs on the CPU. A machine may list several, but they share one pool of threads.
OrtStatus* offer_cpu(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                     size_t device_count, OrtEpDevice** offered, size_t max_offered,
                     size_t* offered_count) noexcept {
    *offered_count = 0;
    for (const OrtHardwareDevice* device : std::span(devices, device_count)) {
        if (Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
        if (max_offered == 0) break;
        OrtStatus* status =
            Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offered);
        if (!status) *offered_count = 1;
        return status;
    }
    return nullptr;
}

OrtStatus* create_provider(OrtEpFactory* /*factory*/, const OrtHardwareDevice* const* /*devices*/,
                           const OrtKeyValuePairs* const* /*metadata*/, size_t /*device_count*/,
                           const OrtSessionOptions* options, const OrtLogger* logger,
                           OrtEp** provider) noexcept {
    return as_status([&] {
        OrtKeyValuePairs* config = nullptr;
        Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(options, &config));
        const Settings settings = read_settings(Ort::KeyValuePairs{config}.GetKeyValuePairs());
        *provider = std::make_unique<Provider>(settings, logger).release();
    });
}

OrtEpFactory make_factory() {
    OrtEpFactory factory{};
    factory.ort_version_supported = kOrtApiVersion;
    factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    factory.GetVendor = [](const OrtEpFactory*) noexcept { return "libconvops"; };
    factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    factory.GetVersion = [](const OrtEpFactory*) noexcept { return convops_version(); };
    factory.GetSupportedDevices = offer_cpu;
    factory.CreateEp = create_provider;
    factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
        delete static_cast<Provider*>(provider);
    };
    // Tensors stay in ONNX Runtime's own memory, and there are no streams.
    factory.CreateDataTransfer = [](OrtEpFactory*,
                                    OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
        *transfer = nullptr;
        return nullptr;
    };
    factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    return factory;
}

}  // namespace
}  // namespace convops::onnx

extern "C" CONVOPS_MODULE_EXPORT OrtStatus* CreateEpFactories(
    const char* /*registered_name*/, const OrtApiBase* base, const OrtLogger* /*logger*/,
    OrtEpFactory** factories, size_t max_factories, size_t* factory_count) {
    using namespace convops::onnx;
    const OrtApi* api = base->GetApi(kOrtApiVersion);
    if (!api || is_too_old(base->GetVersionString())) {
        return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                             "convops needs ONNX Runtime 1.24.4 or later");
    }
    Ort::InitApi(api);
    *factory_count = 0;
    return as_status([&] {
        if (max_factories == 0) return;
        factories[0] = new OrtEpFactory(make_factory());
        *factory_count = 1;
    });
}

extern "C" CONVOPS_MODULE_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
    delete factory;
    return nullptr;
}
