# make bench                              times Lockstep beside its peers, and whole jobs beside JAX
# make bench BENCH='cuda-f32 --no-check'  some rows alone; BENCH=--help lists the options
# make bench-jobs JOBS='--backend cpu'    the whole jobs alone; JAX_PYTHON names a Python with JAX
# make bench-examples                     examples on the CPU, beside NumPy and SciPy
# make bench-programs                     only builds $(BUILD)/bench/, which runs on other hosts too
# A peer whose library is missing is left out, and its rows say so.

JAX_PYTHON ?= $(PYTHON)
BENCH_ARCHITECTURES ?= -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80 \
                       -gencode 'arch=compute_90,code=[sm_90,compute_90]'
CLBLAST = $(wildcard $(shell $(CC) -print-file-name=libclblast.a))
BENCH_PEERS = $(strip $(if $(NVCC),peer_cuda) $(if $(CLBLAST),peer_clblast))
TEST_PROGRAMS += $(BUILD)/bench/engine $(BUILD)/bench/lockstep

.PHONY: bench bench-jobs bench-examples bench-programs
bench: bench-programs
	$(PYTHON) tests/bench/bench.py --programs $(BUILD)/bench $(BENCH)
	@$(if $(BENCH),,$(MAKE) bench-jobs && $(MAKE) bench-examples)

bench-jobs: $(BUILD)/lockstep
	$(JAX_PYTHON) tests/bench/whole_jobs.py --lockstep $< $(JOBS)

bench-examples: $(BUILD)/lockstep
	$(PYTHON) tests/bench/numpy_twins.py --lockstep $<

# The peers are left to a second make, which sees what `make setup bench` has installed.
bench-programs: $(BUILD)/bench/engine $(BUILD)/bench/lockstep
	@$(if $(BENCH_PEERS),$(MAKE) -s $(BENCH_PEERS:%=$(BUILD)/bench/%))

$(BUILD)/bench/engine: $(BUILD)/obj/tests/bench/engine.o $(LIBRARY)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -s $^ $(LIBRARIES) -o $@

$(BUILD)/bench/lockstep: $(BUILD)/lockstep
	@mkdir -p $(@D)
	@strip $< -o $@

$(BUILD)/bench/peer_clblast: $(BUILD)/obj/tests/bench/peer_clblast.o
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(CXX) $(LDFLAGS) -s $< $(CLBLAST) -lOpenCL -o $@

$(BUILD)/bench/peer_cuda: tests/bench/peer_cuda.cu tests/bench/worker.h
	@mkdir -p $(@D)
	@echo "  NVCC  $<"
	@$(NVCC) -std=c++17 -O2 $(BENCH_ARCHITECTURES) $< -lcublas -lcurand \
	    -Xlinker -s,-rpath,$(dir $(shell command -v $(NVCC)))../lib64 -o $@
