/* libconvops: convolution and pooling kernels behind a stable C99 API.
 *
 *     context + problem  ->  plan        ->  run     one layer
 *     context + graph    ->  graph plan  ->  run     a network
 *
 * Rules that hold throughout:
 *  - A call that can fail returns a status and takes an optional convops_error last.
 *  - A struct begins with `struct_size`: set it to sizeof the struct, and zero what you do not
 *    use. Zero means the default unless a field says that it is literal. Structs only grow; the
 *    library accepts shorter ones, and longer ones whose unknown tail is zero.
 *  - No pointer inside a descriptor is kept, apart from the callbacks of a context and their
 *    `user` values.
 *  - Every handle is safe to share between threads. Destroy functions take null, and handles may
 *    be destroyed in any order, on any thread.
 *  - Paths are UTF-8, on every system.
 *  - Enumerations are passed as int32_t, and their values never change.
 */
#ifndef CONVOPS_CONVOPS_H
#define CONVOPS_CONVOPS_H

#include <stdint.h>

#if defined(_WIN32) && defined(CONVOPS_BUILDING_LIBRARY)
#define CONVOPS_API __declspec(dllexport)
#elif defined(_WIN32)
#define CONVOPS_API __declspec(dllimport)
#elif defined(__GNUC__)
#define CONVOPS_API __attribute__((visibility("default")))
#else
#define CONVOPS_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses ------------------------------------------------------------------------------- */

typedef int32_t convops_status;
enum {
    CONVOPS_OK = 0,
    CONVOPS_INVALID = 1,       /* an argument breaks a rule */
    CONVOPS_UNSUPPORTED = 2,   /* the request is well formed, but this build cannot serve it */
    CONVOPS_OUT_OF_MEMORY = 3, /* on the host or on the device */
    CONVOPS_NO_DEVICE = 4,     /* the device, its driver or its back end is absent */
    CONVOPS_DEVICE_ERROR = 5,  /* the device's runtime reported a fault */
    CONVOPS_IO_ERROR = 6,      /* a tuning db could not be read or written */
    CONVOPS_CANCELLED = 7,     /* a progress callback asked to stop */
    CONVOPS_WRONG_RESULT = 8,  /* an instance, or a graph, disagreed with the reference */
    CONVOPS_INTERNAL_ERROR = 9 /* a bug in the library */
};

/* Receives the cause of a failure as terminated UTF-8. It needs no initialisation, is written only
 * on failure, and never grows. */
typedef struct convops_error {
    char message[1024];
} convops_error;

/* A short name such as "invalid". The string is static. */
CONVOPS_API const char* convops_status_name(convops_status status);

/* The library's version, "MAJOR.MINOR.PATCH". The string is static. */
CONVOPS_API const char* convops_version(void);

/* ---- Devices and contexts ------------------------------------------------------------------- */

/* A device, its tuning db and its callbacks. */
typedef struct convops_context convops_context;

/* Receives one line, without a newline, valid during the call. */
typedef void (*convops_line_fn)(void* user, const char* line);

/* One share of a parallel run. */
typedef void (*convops_task_fn)(void* state, int64_t index);

/* Calls task(state, i) once for each i in [0, count), in any order and on any threads, and returns
 * when all have finished. A task never waits for one that has not started. */
typedef void (*convops_parallel_for_fn)(void* user, int64_t count, convops_task_fn task,
                                        void* state);

typedef struct convops_context_desc {
    int64_t struct_size;
    /* "cpu" (the default), "cuda", "hip", either with ":N", or "auto" for a GPU if there is one. */
    const char* device;
    /* The tuning db, read once. The default is $CONVOPS_DB, else convops/tuning.jsonl in the user's
     * cache folder. A missing or damaged file is no error. */
    const char* db_path;
    /* Records in memory, in place of a file: tuning then writes no file. "" means no db. */
    const char* db_text;
    /* Told of each plan and of trouble with the db. By default CONVOPS_LOG=1 prints these lines. */
    convops_line_fn log;
    void* log_user;
    /* The caller's thread pool, in place of the library's own. */
    convops_parallel_for_fn parallel_for;
    void* parallel_for_user;
} convops_context_desc;

/* The strings live as long as the context. */
typedef struct convops_context_info {
    int64_t struct_size;
    const char* device;  /* "cpu", "cuda:0" */
    const char* model;   /* the maker's name for the device */
    const char* isa;     /* the best instruction set in use: "avx2", "sm90" */
    const char* db_path; /* "" when the db is not a file */
    int64_t threads;     /* the default thread count of a plan; 1 on a GPU */
    int64_t emulated;    /* non-zero when a host emulator stands in for the device */
} convops_context_info;

/* Reports each usable device, the CPU first, by the name that a context takes. This starts the GPU
 * runtime, if the build has one. */
CONVOPS_API convops_status convops_list_devices(convops_line_fn receive, void* user,
                                                convops_error* error);

/* `desc` may be null, for the CPU and the default db. */
CONVOPS_API convops_status convops_context_create(const convops_context_desc* desc,
                                                  convops_context** context, convops_error* error);

/* Plans that were made from the context stay usable. */
CONVOPS_API void convops_context_destroy(convops_context* context);

/* Fills `info`, whose struct_size the caller has set. */
CONVOPS_API convops_status convops_context_get_info(const convops_context* context,
                                                    convops_context_info* info,
                                                    convops_error* error);

/* Measures the device's peak rate of multiply-adds on operands of `dtype`, in FLOP/s, with
 * `threads` CPU threads (0 for the default). It takes a fraction of a second. */
CONVOPS_API convops_status convops_context_measure_peak(const convops_context* context,
                                                        int32_t dtype, int64_t threads,
                                                        double* flops, convops_error* error);

/* ---- Device memory --------------------------------------------------------------------------
 * For programs with no GPU runtime of their own. Plans take any memory of their device. */

/* Allocates `bytes` (which may be 0) on the context's device, aligned to at least 64. */
CONVOPS_API convops_status convops_memory_allocate(const convops_context* context, int64_t bytes,
                                                   void** memory, convops_error* error);

/* Takes null memory. Any context of the same device will do. */
CONVOPS_API void convops_memory_free(const convops_context* context, void* memory);

/* Copies between host and device memory in either direction, after the work on `stream` (null for
 * the default stream), and returns when the copy is done. */
CONVOPS_API convops_status convops_memory_copy(const convops_context* context, void* destination,
                                               const void* source, int64_t bytes, void* stream,
                                               convops_error* error);

/* ---- Problems ------------------------------------------------------------------------------- */

/* A validated operation on operands of known shapes, types and strides. It needs no device. */
typedef struct convops_problem convops_problem;

enum {
    CONVOPS_OP_CONV = 0,
    CONVOPS_OP_CONV_TRANSPOSE = 1,
    CONVOPS_OP_MAX_POOL = 2,
    CONVOPS_OP_AVG_POOL = 3,
    CONVOPS_OP_ADAPTIVE_MAX_POOL = 4,
    CONVOPS_OP_ADAPTIVE_AVG_POOL = 5,
    CONVOPS_OP_DEFORM_CONV = 6, /* 2-D; it reads CONVOPS_OFFSETS, and CONVOPS_MASK if asked to */
    CONVOPS_OP_MAX_UNPOOL = 7,  /* it reads CONVOPS_INDICES, which have the input's shape */
    CONVOPS_OP_LP_POOL = 8
};

/* CONVOPS_BWD_DATA of a deformable convolution or of Lp pooling also reads the input. That of a
 * deformable convolution also writes the gradients of its offsets and its mask. */
enum {
    CONVOPS_FWD = 0,       /* input, weights         -> output, indices */
    CONVOPS_BWD_DATA = 1,  /* grad_output, weights or indices -> grad_input */
    CONVOPS_BWD_WEIGHT = 2 /* input, grad_output     -> grad_weights, grad_bias */
};

enum {
    CONVOPS_DTYPE_DEFAULT = 0, /* f32 for a problem; inherited for an operand */
    CONVOPS_F32 = 1,
    CONVOPS_F16 = 2,
    CONVOPS_BF16 = 3,
    CONVOPS_I64 = 4, /* indices only */
    CONVOPS_U8 = 5,  /* an input of this type or the next makes a problem quantized */
    CONVOPS_S8 = 6,
    CONVOPS_S32 = 7,     /* the bias or the sums of a quantized problem */
    CONVOPS_F64 = 8,     /* of all of a problem's operands but the indices, or of none */
    CONVOPS_F8_E4M3 = 9, /* OCP's 8-bit floats. As an input, quantized with no zero points */
    CONVOPS_F8_E5M2 = 10
};

/* Shorthands for dense strides, of the weights too. Dimensions are always given in logical order:
 * (N, C, spatial), and (out, in / groups, kernel) for weights, or (in, out / groups, kernel) for
 * those of a transposed convolution. */
enum {
    CONVOPS_LAYOUT_DEFAULT = 0, /* channels-first for a problem; inherited for an operand */
    CONVOPS_CHANNELS_FIRST = 1,
    CONVOPS_CHANNELS_LAST = 2
};

enum {
    CONVOPS_PAD_EXPLICIT = 0,
    CONVOPS_PAD_SAME_UPPER = 1, /* an odd element of padding goes at the end */
    CONVOPS_PAD_SAME_LOWER = 2  /* ... or at the beginning */
};

/* What a convolution's padding holds, shown for two elements before "a b c". */
enum {
    CONVOPS_PAD_ZEROS = 0,
    CONVOPS_PAD_REFLECT = 1,   /* c b; each side must be shorter than the input */
    CONVOPS_PAD_REPLICATE = 2, /* a a */
    CONVOPS_PAD_CIRCULAR = 3   /* b c; no side may be longer than the input */
};

/* All of them keep NaN. */
enum {
    CONVOPS_ACTIVATION_NONE = 0,
    CONVOPS_RELU = 1,
    CONVOPS_CLAMP = 2,
    CONVOPS_LEAKY_RELU = 3,
    CONVOPS_GELU = 4,
    CONVOPS_GELU_TANH = 5,
    CONVOPS_SILU = 6,
    CONVOPS_HARDSWISH = 7,
    CONVOPS_SIGMOID = 8,
    CONVOPS_TANH = 9,
    CONVOPS_HARDSIGMOID = 10, /* x / 6 + 1 / 2, clamped to [0, 1] */
    CONVOPS_ELU = 11,         /* slope * (exp(x) - 1) below zero */
    CONVOPS_MISH = 12,
    CONVOPS_PRELU = 13 /* convolutions of floats; it reads CONVOPS_SLOPES */
};

/* An operand's role is its index in the array of buffers that a run takes. */
enum {
    CONVOPS_INPUT = 0,
    CONVOPS_WEIGHTS = 1,
    CONVOPS_OUTPUT = 2,
    CONVOPS_BIAS = 3,
    CONVOPS_ADDEND = 4,
    CONVOPS_INDICES = 5,
    CONVOPS_PACKED_WEIGHTS = 6,
    CONVOPS_GRAD_INPUT = 7,
    CONVOPS_GRAD_WEIGHTS = 8,
    CONVOPS_GRAD_OUTPUT = 9,
    CONVOPS_GRAD_BIAS = 10,
    /* Quantized problems. Scales are f32, and a zero point has the dtype of its tensor. Each is one
     * value, unless it is per channel. docs/semantics.md says which of them a problem reads. */
    CONVOPS_SCALE = 11, /* multiplies the sums */
    CONVOPS_INPUT_ZERO_POINT = 12,
    CONVOPS_WEIGHTS_ZERO_POINT = 13,
    CONVOPS_OUTPUT_SCALE = 14, /* multiplies too: it is the reciprocal of ONNX's y_scale */
    CONVOPS_OUTPUT_ZERO_POINT = 15,
    CONVOPS_ADDEND_SCALE = 16,
    CONVOPS_ADDEND_ZERO_POINT = 17,
    CONVOPS_SLOPES = 18, /* of CONVOPS_PRELU: one for each channel of the output */
    /* Deformable convolution. These have the output's batch and pixels. The mask has a channel for
     * each tap of each offset group, and the offsets have two: down, then across, in pixels. */
    CONVOPS_OFFSETS = 19,
    CONVOPS_MASK = 20,
    CONVOPS_GRAD_OFFSETS = 21,
    CONVOPS_GRAD_MASK = 22
};

/* How many values a scale or a zero point has: one, or one for each channel of the output. */
enum { CONVOPS_GRANULARITY_DEFAULT = 0, CONVOPS_PER_TENSOR = 1, CONVOPS_PER_CHANNEL = 2 };

/* Sets one operand apart from the problem's dtype and layout. What is left out is inherited: by a
 * gradient from its forward operand, by the addend from the result, by the indices from the pooled
 * tensor, and otherwise from the problem. A quantized problem's weights default to s8, its bias to
 * s32; with an input of fp8, to that type and to f32. */
typedef struct convops_operand_desc {
    int64_t struct_size;
    int64_t role;
    int32_t dtype;
    int32_t layout;
    /* In elements, one per logical dimension, in place of `layout`. Literal: a stride may be
     * negative, or zero in an operand that is only read. */
    const int64_t* strides;
} convops_operand_desc;

/* Whatever the direction, the fields describe the forward operation. Arrays hold `spatial_rank`
 * values, outermost first. A field that does not apply to the operation must be zero. */
typedef struct convops_problem_desc {
    int64_t struct_size;
    int32_t op;
    int32_t direction;
    int32_t dtype;
    int32_t layout;

    int64_t spatial_rank; /* 1, 2 or 3 */
    int64_t batch;        /* literal: an empty batch is valid */
    int64_t in_channels;  /* channels are totals across groups */
    int64_t out_channels; /* convolutions */
    int64_t groups;       /* convolutions; default 1 */
    int64_t input_size[3];
    int64_t output_size[3]; /* adaptive pooling; unpooling, in place of a window */

    int64_t kernel[3];
    int64_t stride[3];         /* default 1, or the kernel for pooling */
    int64_t dilation[3];       /* default 1 */
    int64_t pad[3];            /* any sign */
    int64_t pad_end[3];        /* equals `pad` unless pad_end_given */
    int64_t output_padding[3]; /* transposed convolution */
    int32_t pad_end_given;
    int32_t pad_mode;

    int32_t ceil_mode;   /* pooling: round the output size up */
    int32_t exclude_pad; /* average pooling: leave padding out of the count */
    int64_t divisor;     /* average pooling: divide by this in place of the count */
    int32_t indices;     /* max pooling: also write indices. Its backward always reads them. */

    /* result = activation(alpha * sum + bias + beta * addend) */
    int32_t bias;       /* convolutions. In CONVOPS_BWD_WEIGHT: also write the bias gradient. */
    int32_t addend;     /* it has the result's shape, and may be the result itself */
    int32_t activation; /* forward only */
    int32_t alpha_given;
    int32_t beta_given;
    double alpha;     /* 1 unless alpha_given */
    double beta;      /* 1 unless beta_given */
    double slope;     /* leaky relu and elu; literal */
    double clamp_min; /* literal */
    double clamp_max; /* literal */

    const convops_operand_desc* const* operands;
    int64_t operand_count;

    /* Quantized problems, which are forward only, and whose alpha and beta are 1:
     *     sum    = s32 bias + the sum of (input - its zero point) * (weights - theirs)
     *     value  = activation(sum * scale + f32 bias + addend_scale * (addend - its zero point))
     *     output = saturate(round_to_even(value * output_scale) + its zero point)
     * An output of f32, f16 or bf16 takes the value, and one of s32 the sum. */
    int32_t scale;              /* by default per channel, but per tensor for pooling */
    int32_t weights_zero_point; /* by default there is none */

    int64_t pad_with; /* CONVOPS_OP_CONV on floats: CONVOPS_PAD_ZEROS, _REFLECT, ... */

    int64_t offset_groups; /* deformable convolution: channel groups of the offsets; default 1 */
    int32_t mask;          /* deformable convolution: multiply each sample by CONVOPS_MASK */

    /* Lp pooling is (taps * the average of x^power)^(1 / power), as in PyTorch. With `lp_norm` it
     * is the window's true Lp norm, (the sum of |x|^power)^(1 / power), as in ONNX. */
    int32_t lp_norm;
    double power; /* default 2 */
} convops_problem_desc;

enum { CONVOPS_UNUSED = 0, CONVOPS_READ = 1, CONVOPS_WRITTEN = 2 };

typedef struct convops_operand_info {
    int64_t struct_size;
    int32_t access; /* what a run does with the operand: CONVOPS_UNUSED, _READ or _WRITTEN */
    int32_t dtype;
    int64_t rank; /* 0 when the operation has no such operand in any direction */
    int64_t dims[5];
    int64_t strides[5]; /* in elements */
    int64_t bytes;      /* from the lowest addressed element to the end of the highest */
    int64_t offset;     /* bytes from the lowest addressed element to the first: 0 unless a stride
                           is negative. A run takes the address of the first. */
} convops_operand_info;

/* Validates `desc` and makes a problem of it. */
CONVOPS_API convops_status convops_problem_create(const convops_problem_desc* desc,
                                                  convops_problem** problem, convops_error* error);

/* The same from one JSON object, such as
 * {"op": "conv", "input": [1, 64, 56, 56], "out_channels": 64, "kernel": 3, "pad": 1}. */
CONVOPS_API convops_status convops_problem_from_json(const char* json, convops_problem** problem,
                                                     convops_error* error);

/* Plans that were made from the problem stay usable. */
CONVOPS_API void convops_problem_destroy(convops_problem* problem);

/* The problem in full, as one line that convops_problem_from_json accepts. The string lives as long
 * as the problem. */
CONVOPS_API convops_status convops_problem_to_json(const convops_problem* problem,
                                                   const char** json, convops_error* error);

/* The shape, strides and size of an operand, so that it can be allocated. The size of packed
 * weights belongs to a plan: see convops_plan_info. */
CONVOPS_API convops_status convops_problem_get_operand(const convops_problem* problem, int64_t role,
                                                       convops_operand_info* info,
                                                       convops_error* error);

/* ---- Plans ---------------------------------------------------------------------------------- */

/* One instance, prepared for one problem. It is immutable. */
typedef struct convops_plan convops_plan;

/* Permissions to trade exactness for speed, combined with |. */
enum {
    CONVOPS_MATH_STRICT = 0,
    CONVOPS_MATH_WINOGRAD = 1,
    CONVOPS_MATH_TF32 = 2,
    CONVOPS_MATH_FAST = 3,    /* Winograd and TF32 */
    CONVOPS_MATH_FIXED16 = 4, /* products of f32 operands as scaled 16-bit integers, on x86 */
    CONVOPS_MATH_FASTEST = 7  /* all of them */
};

/* Such as "fast" or "winograd+fixed16". Null unless `math` is from 0 to CONVOPS_MATH_FASTEST. */
CONVOPS_API const char* convops_math_name(int64_t math);

/* Wherever these are taken, null means all the defaults. */
typedef struct convops_plan_options {
    int64_t struct_size;
    /* Keeps the choice to instances of this name; `*` and `?` are wildcards. */
    const char* instance;
    int64_t workspace_limit; /* in bytes; none unless workspace_limit_given */
    int32_t workspace_limit_given;
    int32_t packed_weights; /* runs take CONVOPS_PACKED_WEIGHTS in place of CONVOPS_WEIGHTS */
    int64_t packed_format;  /* keeps the choice to one convops_plan_info.packed_format */
    int64_t math;
    int64_t threads; /* CPU threads; by default the cores that affinity and the cgroup allow */
    /* GPU: the bytes that every operand's address is a multiple of: a power of two, 16 by default,
     * down to one element. On the CPU any pointer aligned to its element works. */
    int64_t alignment;
} convops_plan_options;

/* The strings live as long as the plan. */
typedef struct convops_plan_info {
    int64_t struct_size;
    const char* instance;
    const char* source; /* what chose the instance: "named", "db", "db_nearest" or "model" */
    int64_t workspace_bytes;
    int64_t packed_weights_bytes; /* 0 unless the plan takes packed weights */
    /* Plans with the same non-zero value take the same packed weights, whatever their batch and
     * image size. Neither the value nor the packed bytes may outlive the process. */
    int64_t packed_format;
} convops_plan_info;

/* Chooses an instance: by name, else from the tuning db, else by the cost model. It never tunes. */
CONVOPS_API convops_status convops_plan_create(const convops_context* context,
                                               const convops_problem* problem,
                                               const convops_plan_options* options,
                                               convops_plan** plan, convops_error* error);

/* On a GPU, runs that are already queued are not affected. */
CONVOPS_API void convops_plan_destroy(convops_plan* plan);

/* Fills `info`, whose struct_size the caller has set. */
CONVOPS_API convops_status convops_plan_get_info(const convops_plan* plan, convops_plan_info* info,
                                                 convops_error* error);

/* Rewrites plain weights into the `packed_bytes` at `packed`, for a plan made with packed_weights.
 * Packed weights may be copied to any other address. */
CONVOPS_API convops_status convops_plan_pack_weights(const convops_plan* plan, const void* weights,
                                                     void* packed, int64_t packed_bytes,
                                                     void* stream, convops_error* error);

/* Runs the plan on buffers[role]; roles that it does not use, and those from `buffer_count` on, are
 * ignored. The workspace may hold anything, but each concurrent run needs its own. `stream` is a
 * cudaStream_t or hipStream_t, or null. A run does not allocate, touch files or wait for the
 * device, so it can be captured in a graph. When it is refused, nothing has been written. */
CONVOPS_API convops_status convops_plan_run(const convops_plan* plan, void* const* buffers,
                                            int64_t buffer_count, void* workspace,
                                            int64_t workspace_bytes, void* stream,
                                            convops_error* error);

/* Called before each candidate of a tuning, or each step of a graph. Return non-zero to cancel. */
typedef int32_t (*convops_progress_fn)(void* user, int64_t done, int64_t total,
                                       const char* instance);

/* What holds for one run alone. Null means all the defaults. */
typedef struct convops_run_options {
    int64_t struct_size;
    void* stream; /* a cudaStream_t or hipStream_t */
    /* A thread pool in place of the context's. The plan's thread count still cuts up the work. */
    convops_parallel_for_fn parallel_for;
    void* parallel_for_user;
    /* Graph plans: receives the seconds that each step took, so it needs room for step_count
     * values. On a GPU such a run waits for each step, and cannot be captured. */
    double* step_seconds;
    /* Graph plans: called before each step, on any one of the run's threads. Steps that run
     * together, band by band, get one call. The outputs of a cancelled run may hold anything. */
    convops_progress_fn progress;
    void* progress_user;
} convops_run_options;

/* convops_plan_run, with options in place of the stream. */
CONVOPS_API convops_status convops_plan_run_with(const convops_plan* plan, void* const* buffers,
                                                 int64_t buffer_count, void* workspace,
                                                 int64_t workspace_bytes,
                                                 const convops_run_options* options,
                                                 convops_error* error);

/* ---- Graphs ---------------------------------------------------------------------------------
 * docs/graphs.md describes their JSON. */

/* A validated forward network with its constants, for inputs of any size. It needs no device. */
typedef struct convops_graph convops_graph;

/* A graph, prepared for one device and one set of input shapes. It is immutable. */
typedef struct convops_graph_plan convops_graph_plan;

/* A constant of a graph, or an input or output of a graph plan. */
typedef struct convops_tensor_desc {
    int64_t struct_size;
    const char* name;
    int32_t dtype;  /* default f32 for a constant, else what the graph says */
    int32_t layout; /* channels-last makes dimension 1 the innermost; the default is row-major */
    int64_t rank;   /* literal: the length of `dims` and `strides` */
    /* Null for the shape that the graph gives an input, or computes for an output. */
    const int64_t* dims;
    const int64_t* strides; /* as in convops_operand_desc */
    /* Constants, and the inputs of convops_graph_verify: the first element, in host memory. */
    const void* data;
} convops_tensor_desc;

typedef struct convops_graph_desc {
    int64_t struct_size;
    const char* json;
    /* A graph file or an ONNX model, in place of `json`. A graph file's constants that are not
     * given below are read from the file of the same name with the extension .safetensors. */
    const char* path;
    /* They are copied, so the caller may free them after the call. */
    const convops_tensor_desc* const* constants;
    int64_t constant_count;
    /* The type of the weights and of the tensors between nodes; by default the graph's `dtype`.
     * Inputs and outputs keep their own. */
    int32_t compute_dtype;
    /* Fold and fuse nothing: each node runs alone, into a dense tensor of its own. For checking. */
    int32_t unfused;
    /* The rest is for ONNX models: see docs/onnx.md. These give a `name`, a `rank` and `dims`, in
     * place of the shape that the model gives that input. Plans must then have those sizes. */
    const convops_tensor_desc* const* input_shapes;
    int64_t input_shape_count;
    /* Leave out the nodes that the library cannot run, so that the others can be timed or tuned.
     * What those nodes write becomes inputs, and what they read becomes outputs. */
    int64_t skip_unsupported;
} convops_graph_desc;

/* With a null `graph`, this only says whether the graph is valid and supported, and reads no
 * constant's `data`. A graph of one node then takes microseconds. */
CONVOPS_API convops_status convops_graph_create(const convops_graph_desc* desc,
                                                convops_graph** graph, convops_error* error);

/* Reports one JSON object, whose `graph` is the JSON of the graph that `desc` would make. For an
 * ONNX model, docs/onnx.md lists further keys, and the call succeeds even if it makes no graph. */
CONVOPS_API convops_status convops_graph_describe(const convops_graph_desc* desc,
                                                  convops_line_fn receive, void* user,
                                                  convops_error* error);

/* Plans that were made from the graph stay usable. */
CONVOPS_API void convops_graph_destroy(convops_graph* graph);

typedef struct convops_graph_plan_options {
    int64_t struct_size;
    /* Inputs and outputs, by name. One that is left out is row-major, and has the graph's shape. */
    const convops_tensor_desc* const* tensors;
    int64_t tensor_count;
    int64_t math; /* these three are as in convops_plan_options */
    int64_t threads;
    int64_t alignment;
    /* By step: null, or as convops_plan_options.instance. The choice changes no other step. */
    const char* const* step_instances;
    int64_t step_instance_count;
} convops_graph_plan_options;

typedef struct convops_graph_plan_info {
    int64_t struct_size;
    int64_t input_count;
    int64_t output_count;
    int64_t step_count;
    int64_t workspace_bytes;
    int64_t constant_bytes; /* of the weights that it reads, which other plans may share */
    int64_t plan_bytes;     /* about how much host memory the plan itself holds */
} convops_graph_plan_info;

/* The pointers live as long as the plan. */
typedef struct convops_tensor_info {
    int64_t struct_size;
    const char* name;
    int32_t access; /* CONVOPS_READ for an input, CONVOPS_WRITTEN for an output */
    int32_t dtype;
    int64_t rank;
    const int64_t* dims;
    const int64_t* strides;
    int64_t bytes; /* these two are as in convops_operand_info */
    int64_t offset;
} convops_tensor_info;

/* A step is one kernel, which computes one node or several. The pointers live as long as the
 * plan. */
typedef struct convops_step_info {
    int64_t struct_size;
    const char* const* nodes; /* their names */
    int64_t node_count;
    /* The step's problem as JSON, planned with packed weights where they are constant; "" for a
     * step that is no convolution or pooling. A step that runs by bands of rows gives one band. */
    const char* problem;
    const char* instance; /* with no problem, the kernel's name, such as "cpu.layer_norm" */
    const char* source;   /* as in convops_plan_info */
    double flops;         /* twice the multiply-adds of a convolution; else 0 */
    int64_t bytes;        /* of the elements that it reads and writes */
} convops_step_info;

/* Infers the shapes, chooses each step's instance as convops_plan_create does, and packs the
 * weights that no earlier plan of the graph has packed. `options` may be null. */
CONVOPS_API convops_status convops_graph_plan_create(const convops_context* context,
                                                     const convops_graph* graph,
                                                     const convops_graph_plan_options* options,
                                                     convops_graph_plan** plan,
                                                     convops_error* error);

/* On a GPU, the plan owns device memory: its queued runs must have finished. */
CONVOPS_API void convops_graph_plan_destroy(convops_graph_plan* plan);

/* Fills `info`, whose struct_size the caller has set. */
CONVOPS_API convops_status convops_graph_plan_get_info(const convops_graph_plan* plan,
                                                       convops_graph_plan_info* info,
                                                       convops_error* error);

/* `index` counts the graph's inputs, then its outputs, in the order of the JSON. */
CONVOPS_API convops_status convops_graph_plan_get_tensor(const convops_graph_plan* plan,
                                                         int64_t index, convops_tensor_info* info,
                                                         convops_error* error);

/* `index` counts the steps in the order in which they run. */
CONVOPS_API convops_status convops_graph_plan_get_step(const convops_graph_plan* plan,
                                                       int64_t index, convops_step_info* info,
                                                       convops_error* error);

/* `buffers` holds the inputs, then the outputs. No output may overlap another buffer. The rest is
 * as for convops_plan_run. */
CONVOPS_API convops_status convops_graph_plan_run(const convops_graph_plan* plan,
                                                  void* const* buffers, int64_t buffer_count,
                                                  void* workspace, int64_t workspace_bytes,
                                                  const convops_run_options* options,
                                                  convops_error* error);

enum {
    CONVOPS_TENSOR_AGREES = 1,
    CONVOPS_TENSOR_INCONCLUSIVE = 2, /* rounding, NaNs or infinities would hide a fault */
    CONVOPS_TENSOR_WRONG = 3
};

/* The library sets its struct_size. The pointers are valid during the call that receives it. */
typedef struct convops_tensor_verdict {
    int64_t struct_size;
    const char* tensor;
    const char* const* nodes; /* the names of those that were judged with it */
    int64_t node_count;
    int64_t outcome; /* CONVOPS_TENSOR_AGREES, _INCONCLUSIVE or _WRONG */
    /* The largest difference from float64, and the largest that rounding would explain, both
     * divided by the tensor's largest magnitude. For a wrong tensor, those of its worst element. */
    double difference;
    double allowed;
    const char* detail; /* why it is wrong or inconclusive; else "" */
} convops_tensor_verdict;

/* Return non-zero to cancel. */
typedef int32_t (*convops_verdict_fn)(void* user, const convops_tensor_verdict* verdict);

/* Runs the plan that convops_graph_plan_create would make, and judges each named tensor that it
 * writes against a float64 evaluation of the nodes. A graph keeps only folded constants, so this
 * reads the nodes and the constants from `desc`, which the graph was made from. An input has the
 * `data` that options->tensors gives it, or else random values. `options` may be null.
 *
 * The status is CONVOPS_WRONG_RESULT if a tensor is wrong. Only its verdict says that one is
 * inconclusive. The call needs memory for all of the tensors at once. */
CONVOPS_API convops_status convops_graph_verify(const convops_context* context,
                                                const convops_graph* graph,
                                                const convops_graph_desc* desc,
                                                const convops_graph_plan_options* options,
                                                convops_verdict_fn receive, void* user,
                                                convops_error* error);

/* ---- The catalog ---------------------------------------------------------------------------- */

/* Reports the name of each instance in this build that matches `pattern` (null for all), whether or
 * not its device is present. Instances may come and go between releases. */
CONVOPS_API convops_status convops_list_instances(const char* pattern, convops_line_fn receive,
                                                  void* user, convops_error* error);

/* CONVOPS_OK if the instance takes the problem, else CONVOPS_UNSUPPORTED with its reason. With a
 * null context, the answer is for a typical device that has the instance's instruction set. */
CONVOPS_API convops_status convops_instance_check(const convops_context* context,
                                                  const char* instance,
                                                  const convops_problem* problem,
                                                  const convops_plan_options* options,
                                                  convops_error* error);

/* ---- Tuning --------------------------------------------------------------------------------- */

/* The instances that take a problem, best first. */
typedef struct convops_ranking convops_ranking;

enum {
    CONVOPS_CANDIDATE_TIMED = 0,    /* right, and timed */
    CONVOPS_CANDIDATE_VERIFIED = 1, /* right; no timing was asked for */
    CONVOPS_CANDIDATE_SKIPPED = 2,  /* unverified: hopeless, or out of time */
    CONVOPS_CANDIDATE_WRONG = 3,    /* it disagreed with the reference */
    CONVOPS_CANDIDATE_FAILED = 4    /* it could not be run */
};

typedef struct convops_tune_options {
    int64_t struct_size;
    /* No further candidate is started after this many seconds, once one has been timed. They are
     * tried in the cost model's order. The default is no limit. */
    double time_budget;
    int32_t verify_only;          /* check every candidate, time none, store nothing */
    int32_t no_store;             /* leave the winner out of the db */
    convops_progress_fn progress; /* called on the tuning thread */
    void* progress_user;
} convops_tune_options;

/* The strings live as long as the ranking. */
typedef struct convops_candidate {
    int64_t struct_size;
    const char* instance;
    const char* detail; /* why it was skipped, wrong or failed, or its timing disturbed; else "" */
    int64_t outcome;
    int64_t workspace_bytes;
    double seconds;           /* measured, per run; 0 unless timed */
    double estimated_seconds; /* by the cost model */
} convops_candidate;

/* Checks each instance that takes the problem against a float64 reference, times it on buffers of
 * its own, and records the winner in the context and in its db file. `tune_options` and `ranking`
 * may be null. A ranking is also returned with CONVOPS_WRONG_RESULT (no candidate was right) and
 * CONVOPS_IO_ERROR (the winner is in the context, but not in the file).
 *
 * The cost model's choice wins unless another is faster beyond the noise; one that is faster within
 * the noise gets the winner's time. If other work keeps disturbing the timing, the call succeeds
 * but records nothing, and the winner's `detail` says so. A db file that holds something else than
 * a db is never written: this call, a merge and a prune give CONVOPS_INVALID. */
CONVOPS_API convops_status convops_tune(convops_context* context, const convops_problem* problem,
                                        const convops_plan_options* plan_options,
                                        const convops_tune_options* tune_options,
                                        convops_ranking** ranking, convops_error* error);

/* Ends the life of its candidates' strings. */
CONVOPS_API void convops_ranking_destroy(convops_ranking* ranking);

/* The number of candidates; 0 for null. */
CONVOPS_API int64_t convops_ranking_size(const convops_ranking* ranking);

/* Fills `candidate`, whose struct_size the caller has set. Index 0 is the winner. */
CONVOPS_API convops_status convops_ranking_get(const convops_ranking* ranking, int64_t index,
                                               convops_candidate* candidate, convops_error* error);

typedef struct convops_graph_tuning {
    int64_t struct_size;
    double seconds_before; /* of a whole run. The two are timed in turns. */
    double seconds_after;  /* never more */
    int64_t changed_steps;
    int64_t disturbed; /* non-zero if other work spoiled the timing: nothing is then recorded */
} convops_graph_tuning;

/* Verifies the instances of each convolution and pooling, times the best of them inside the
 * network, and records every layer's instance as convops_tune does, for later plans. The changes
 * stand only if the whole network is faster with them. The time budget is for each layer alone;
 * `verify_only` and `step_instances` must not be given. Both options and `tuning` may be null. If
 * the call is cancelled, or an instance gives a wrong result, nothing is recorded. */
CONVOPS_API convops_status convops_graph_tune(convops_context* context, const convops_graph* graph,
                                              const convops_graph_plan_options* plan_options,
                                              const convops_tune_options* tune_options,
                                              convops_graph_tuning* tuning, convops_error* error);

/* ---- The tuning db -------------------------------------------------------------------------- */

/* Reports each record that the context holds, of any device, as a line of JSON. Joined by newlines,
 * they make a db_text. */
CONVOPS_API convops_status convops_db_list(const convops_context* context, convops_line_fn receive,
                                           void* user, convops_error* error);

/* Adds the records of the db file at `path` to the context's db; of two records for one problem,
 * the faster stays. `changed` (optional) receives how many were added or replaced. */
CONVOPS_API convops_status convops_db_merge(convops_context* context, const char* path,
                                            int64_t* changed, convops_error* error);

/* Removes the records of the context's device whose instance is gone or refuses their problem.
 * `removed` (optional) receives their number. */
CONVOPS_API convops_status convops_db_prune(convops_context* context, int64_t* removed,
                                            convops_error* error);

#ifdef __cplusplus
}
#endif

#endif /* CONVOPS_CONVOPS_H */
