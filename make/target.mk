# make setup dist TARGET=linux      x86-64 Linux with glibc 2.17 or later, in dist-linux/
# make setup dist TARGET=windows    64-bit Windows, in dist-windows/
# make setup dist TARGET=arm64      ARM64 Linux with glibc 2.17 or later, in dist-arm64/
# Each is built in build-TARGET/. The Makefile reads this file before the others.

TARGET =
SYSTEM = linux
# The compiler cannot be asked: in `make setup run` it may not be installed yet.
PROCESSOR := $(shell uname -m)
PLATFORM = $(if $(filter x86_64,$(PROCESSOR)),x86_64-pc,$(PROCESSOR)-unknown)-linux-gnu
STRIP = $(TOOL_PREFIX)strip

ifneq ($(TARGET),)
BUILD ?= build-$(TARGET)
DIST ?= dist-$(TARGET)
# The GPU kernels are the same for every target, and slow to compile.
KERNELS ?= build/kernels
CC = $(TOOL_PREFIX)gcc
CXX = $(TOOL_PREFIX)g++
AR = $(TOOL_PREFIX)ar
PACKAGED ?= $(BUILD)/packages
endif

# A program needs the glibc that it was linked against, and conda-forge packages an old one.
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
GLIBC = $(abspath $(PACKAGED))/glibc
SYSROOT = $(GLIBC)/$(PROCESSOR)-conda-linux-gnu/sysroot
OLD_HEADERS = -nostdinc -isystem $(shell $(CC) -print-file-name=include) \
              -isystem $(SYSROOT)/usr/include
# The loader of that glibc, run by hand as the tests do, cannot start a position-independent program.
OLD_LIBRARIES = --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64 \
                -L$(SYSROOT)/lib64 -static-libgcc -no-pie

ifeq ($(TARGET),linux)
TARGET_SETUP = $(GLIBC)
GLIBC_PACKAGE = sysroot_linux-64
TARGET_FLAGS = $(OLD_HEADERS) -idirafter /usr/include
TARGET_LINK_FLAGS = $(OLD_LIBRARIES)

else ifeq ($(TARGET),arm64)
PROCESSOR = aarch64
CLASS_SUFFIX = _arm
TOOL_PREFIX = aarch64-linux-gnu-
TARGET_PACKAGES = gcc-aarch64-linux-gnu libc6-dev-arm64-cross dpkg-dev
TARGET_SETUP = $(GLIBC) $(PACKAGED)/libraries.a
GLIBC_PACKAGE = sysroot_linux-aarch64
TARGET_FLAGS = $(OLD_HEADERS) -isystem $(PACKAGED)/include
TARGET_LINK_FLAGS = $(OLD_LIBRARIES)
LIBRARIES = $(PACKAGED)/libraries.a -lm -ldl -pthread
NVCC =
GPU_BACKENDS =
$(PACKAGED)/libraries.a: LIBRARY_FLAGS = $(OLD_HEADERS)
$(PACKAGED)/libraries.a: | $(GLIBC)

else ifeq ($(TARGET),windows)
SYSTEM = windows
PROCESSOR = x86_64
PLATFORM = windows_x86_64
EXE = .exe
CLASS_SUFFIX = _win
TOOL_PREFIX = x86_64-w64-mingw32-
CC = $(TOOL_PREFIX)gcc-win32
TARGET_PACKAGES = gcc-mingw-w64-x86-64-win32 dpkg-dev
TARGET_SETUP = $(PACKAGED)/libraries.a
# Windows aligns the stack to 16 bytes, and GCC assumes more for wider vectors.
TARGET_FLAGS = -D_FILE_OFFSET_BITS=64 -isystem $(PACKAGED)/include -Wa,-muse-unaligned-vector-move
# The stack is as large as Linux's.
TARGET_LINK_FLAGS = -static -Wl,--stack,8388608,--no-insert-timestamp
TARGET_OBJECTS = $(BUILD)/obj/make/windows.o
TARGET_NOTICES = /usr/share/doc/mingw-w64-common/copyright
LIBRARIES = $(PACKAGED)/libraries.a -lbcrypt

else ifneq ($(TARGET),)
$(error TARGET is linux, windows or arm64, not '$(TARGET)')
endif

$(GLIBC):
	@$(if $(CONDA),,$(error TARGET=$(TARGET) takes glibc 2.17 from conda-forge: install micromamba))
	@echo "setup: installing glibc 2.17 in $@"
	@$(CONDA) create -q -y -p $@ --override-channels -c conda-forge $(GLIBC_PACKAGE)=2.17 >/dev/null

$(PACKAGED)/libraries.a:
	@echo "setup: compiling Debian's libraries for $(TARGET)"
	@make/target-libraries $(@D) '$(CC) $(LIBRARY_FLAGS)' $(AR)

# Resource 1 of type 24 is the application manifest.
$(BUILD)/obj/make/windows.o: make/windows.manifest | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo '1 24 "$<"' | $(TOOL_PREFIX)windres --preprocessor=cat -O coff -o $@
