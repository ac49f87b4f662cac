/* Runs a model with the plugin from C, on an input of ones, and prints its first output.
 *
 *     client libconvops_onnxruntime.so model.onnx
 *
 * The model takes one f32 tensor named "x" of shape 1x3x8x8, and gives one named "y". */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kInputElements = 3 * 8 * 8 };

static const OrtApi* ort;

static void check(OrtStatus* status) {
    if (!status) return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(1);
}

static void add_convops(OrtEnv* env, OrtSessionOptions* options, const char* plugin) {
    check(ort->RegisterExecutionProviderLibrary(env, "convops", plugin));
    const OrtEpDevice* const* devices = NULL;
    size_t count = 0;
    check(ort->GetEpDevices(env, &devices, &count));
    const char* keys[] = {"math"};
    const char* values[] = {"strict"};
    for (size_t i = 0; i < count; ++i) {
        if (strcmp(ort->EpDevice_EpName(devices[i]), "ConvopsExecutionProvider") != 0) continue;
        check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, keys,
                                                            values, 1));
    }
}

static OrtValue* run_on_ones(OrtSession* session) {
    float ones[kInputElements];
    for (int i = 0; i < kInputElements; ++i) ones[i] = 1;
    const int64_t shape[] = {1, 3, 8, 8};
    OrtMemoryInfo* memory = NULL;
    OrtValue* input = NULL;
    check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, ones, sizeof ones, shape, 4,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    const char* input_name = "x";
    const char* output_name = "y";
    const OrtValue* inputs[] = {input};
    OrtValue* output = NULL;
    check(ort->Run(session, NULL, &input_name, inputs, 1, &output_name, 1, &output));
    ort->ReleaseValue(input);
    ort->ReleaseMemoryInfo(memory);
    return output;
}

static void print(OrtValue* tensor) {
    size_t bytes = 0;
    void* data = NULL;
    check(ort->GetTensorSizeInBytes(tensor, &bytes));
    check(ort->GetTensorMutableData(tensor, &data));
    for (size_t i = 0; i < bytes / sizeof(float); ++i) printf("%.9g\n", ((float*)data)[i]);
}

int main(int argc, char** argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s PLUGIN MODEL\n", argv[0]);
        return 2;
    }
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv* env = NULL;
    OrtSessionOptions* options = NULL;
    OrtSession* session = NULL;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "client", &env));
    check(ort->CreateSessionOptions(&options));
    add_convops(env, options, argv[1]);
    /* With this, the session fails unless convops takes the whole model. */
    check(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
    check(ort->CreateSession(env, argv[2], options, &session));

    OrtValue* output = run_on_ones(session);
    print(output);

    ort->ReleaseValue(output);
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    check(ort->UnregisterExecutionProviderLibrary(env, "convops"));
    ort->ReleaseEnv(env);
    return 0;
}
