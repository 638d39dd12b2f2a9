// The worker that times NVIDIA's libraries.
//
//   open f32|f64 M K N nn|tn|gram   cuBLAS: A @ B, A.T @ B or A @ A.T, row-major, without TF32
//   open int8 N                     ten cuBLAS int8 products, both operands contiguous along k
//   open sum|copy|uniform|normal N  CUB, a device copy, or cuRAND's Philox, on N floats
//   run COUNT      close      memory
#include "worker.h"

#include <cub/device/device_reduce.cuh>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <curand.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#define CHECK(call) check((call), #call)

using Work = std::function<void()>;

// Lockstep replays short kernels as graphs, so short products get the same help here.
constexpr double SHORT_PRODUCT_FLOPS = 1e10;
constexpr int GRAPH_LENGTH = 64;
constexpr size_t WORKSPACE_BYTES = 32 << 20; // what cuBLAS asks for on Hopper

static cudaStream_t stream;
static cublasHandle_t blas;
static curandGenerator_t generator;
static std::vector<void *> buffers;
static Work work;
static cudaGraphExec_t graph;

static void check(int status, const char *call) {
    if (status != 0) {
        throw std::runtime_error(std::string(call, strcspn(call, "(")) + " failed with status " +
                                 std::to_string(status));
    }
}

template <class T> static T *allocate(size_t count) {
    void *buffer = nullptr;
    CHECK(cudaMalloc(&buffer, count * sizeof(T)));
    buffers.push_back(buffer);
    return static_cast<T *>(buffer);
}

template <class T> static T *random_values(size_t count) {
    count += count % 2; // normals come in pairs
    T *values = allocate<T>(count);
    if constexpr (std::is_same_v<T, float>) {
        CHECK(curandGenerateNormal(generator, values, count, 0, 1));
    } else if constexpr (std::is_same_v<T, double>) {
        CHECK(curandGenerateNormalDouble(generator, values, count, 0, 1));
    } else {
        CHECK(curandGenerate(generator, values, count));
    }
    return values;
}

static void capture_graph() {
    work(); // loads the kernels, which a capture should not have to do
    CHECK(cudaStreamSynchronize(stream));
    cudaGraph_t captured;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (int i = 0; i < GRAPH_LENGTH; i++) {
        work();
    }
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&graph, captured, 0));
    CHECK(cudaGraphDestroy(captured));
}

// cuBLAS is column-major, so it is asked for C.T = B.T @ A.T.
template <class T, class Gemm, class Gemv>
static void open_product(const Words *words, Gemm gemm, Gemv gemv) {
    static const T one = 1, zero = 0;
    int m = word_number(words, 2), k = word_number(words, 3), n = word_number(words, 4);
    bool turn_a = word_is(words, 5, "tn"), gram = word_is(words, 5, "gram");
    const T *a = random_values<T>(size_t(m) * k);
    const T *b = gram ? a : random_values<T>(size_t(k) * n);
    T *c = allocate<T>(size_t(m) * n);
    work = [=] {
        if (n == 1 && !turn_a) {
            CHECK(gemv(blas, CUBLAS_OP_T, k, m, &one, a, k, b, 1, &zero, c, 1));
        } else {
            CHECK(gemm(blas, gram ? CUBLAS_OP_T : CUBLAS_OP_N, turn_a ? CUBLAS_OP_T : CUBLAS_OP_N,
                       n, m, k, &one, b, gram ? k : n, a, turn_a ? m : k, &zero, c, n));
        }
    };
    if (2.0 * m * k * n < SHORT_PRODUCT_FLOPS) {
        capture_graph();
    }
}

static void open_int8(int n) {
    static const int one = 1, zero = 0;
    const unsigned *a = random_values<unsigned>(size_t(n) * n / 4);
    const unsigned *b = random_values<unsigned>(size_t(n) * n / 4);
    int *c = allocate<int>(size_t(n) * n);
    work = [=] {
        for (int i = 0; i < 10; i++) {
            CHECK(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a, CUDA_R_8I, n, b,
                               CUDA_R_8I, n, &zero, c, CUDA_R_32I, n, CUBLAS_COMPUTE_32I,
                               CUBLAS_GEMM_DEFAULT));
        }
    };
}

static void open_sum(int count) {
    const float *values = random_values<float>(count);
    float *total = allocate<float>(1);
    size_t bytes = 0;
    CHECK(cub::DeviceReduce::Sum(nullptr, bytes, values, total, count, stream));
    void *scratch = allocate<char>(bytes);
    work = [=]() mutable {
        CHECK(cub::DeviceReduce::Sum(scratch, bytes, values, total, count, stream));
    };
}

static void open_copy(size_t count) {
    const float *from = random_values<float>(count);
    float *to = allocate<float>(count);
    work = [=] {
        CHECK(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDeviceToDevice, stream));
    };
}

static void open_random(size_t count, bool normal) {
    float *values = allocate<float>(count);
    work = [=] {
        if (normal) {
            CHECK(curandGenerateNormal(generator, values, count, 0, 1));
        } else {
            CHECK(curandGenerateUniform(generator, values, count));
        }
    };
}

static void open_job(const Words *words) {
    if (word_is(words, 1, "f32")) {
        open_product<float>(words, cublasSgemm, cublasSgemv);
    } else if (word_is(words, 1, "f64")) {
        open_product<double>(words, cublasDgemm, cublasDgemv);
    } else if (word_is(words, 1, "int8")) {
        open_int8(word_number(words, 2));
    } else if (word_is(words, 1, "sum")) {
        open_sum(word_number(words, 2));
    } else if (word_is(words, 1, "copy")) {
        open_copy(word_number(words, 2));
    } else {
        open_random(word_number(words, 2), word_is(words, 1, "normal"));
    }
    CHECK(cudaStreamSynchronize(stream));
}

static void close_job() {
    if (graph) {
        CHECK(cudaGraphExecDestroy(graph));
        graph = nullptr;
    }
    for (void *buffer : buffers) {
        CHECK(cudaFree(buffer));
    }
    buffers.clear();
    work = nullptr;
}

static double run(long count) {
    double start = wall_seconds();
    for (; graph && count >= GRAPH_LENGTH; count -= GRAPH_LENGTH) {
        CHECK(cudaGraphLaunch(graph, stream));
    }
    for (; count > 0; count--) {
        work();
    }
    CHECK(cudaStreamSynchronize(stream));
    return wall_seconds() - start;
}

static void start() {
    cudaError_t status = cudaStreamCreate(&stream);
    if (status != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(status));
    }
    void *workspace = nullptr;
    int version = 0;
    CHECK(cudaMalloc(&workspace, WORKSPACE_BYTES));
    CHECK(cublasCreate(&blas));
    CHECK(cublasSetStream(blas, stream));
    CHECK(cublasSetWorkspace(blas, workspace, WORKSPACE_BYTES));
    CHECK(cublasGetVersion(blas, &version));
    CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    CHECK(curandSetStream(generator, stream));
    printf("{\"name\": \"cuBLAS %d, CUB %d, cuRAND %d\"}\n", version, CUB_VERSION, CURAND_VERSION);
}

static void serve(const Words *words) {
    if (word_is(words, 0, "run")) {
        printf("{\"seconds\": %.9f}\n", run(word_number(words, 1)));
    } else if (word_is(words, 0, "memory")) {
        size_t unused = 0, total = 0; // of the whole card, whichever process holds it
        CHECK(cudaMemGetInfo(&unused, &total));
        printf("{\"used\": %zu}\n", total - unused);
    } else {
        close_job();
        if (word_is(words, 0, "open")) {
            open_job(words);
        }
        puts("{}");
    }
}

int main() {
    try {
        start();
        for (Words words; next_request(&words);) {
            serve(&words);
        }
    } catch (const std::exception &error) {
        fprintf(stderr, "%s\n", error.what());
        return 1;
    }
    return 0;
}
