<!-- The plan classes of one app on one platform. `lockstep-server install` adds those that the
     project's plan_class_spec.xml lacks, and sets the oldest glibc, CUDA card and driver from the
     build. Later it changes only those three: tune the rest in that file.

     BOINC reads meaning into a class's name by substring, so the CPU class must not contain
     "ati", "amd", "cuda" or "nvidia". Units: glibc 2.34 is 234, compute capability 7.5 is 705,
     CUDA 13.0 is 13000 and OpenCL 1.2 is 102.

     Without AVX2 and FMA an x86 CPU multiplies in software, and might never reach a checkpoint.
     A GPU-only job has a batch number above 10^9, which the CPU class does not take.

     A GPU task sleeps while it waits, so it reserves a tenth of a core. Only the apps for
     jobs in f64 demand it of a card.

     BOINC cannot ask for f32 subnormals. For AMD the OpenCL version stands in: on Linux, AMD's
     drivers report 1.2 for the RX 500 series and older, and Mesa's 1.1 or 3.0. None of those has
     subnormals. -->
<plan_classes>
    <plan_class>
        <name>mt_${name}</name>
        <min_libc_version>0</min_libc_version>
        <!-- each feature -->
        <cpu_feature>${feature}</cpu_feature>
        <!-- end -->
        <max_batch>1000000000</max_batch>
        <min_ncpus>1</min_ncpus>
        <max_threads>8</max_threads>
    </plan_class>
    <plan_class>
        <name>cuda_${name}</name>
        <min_libc_version>0</min_libc_version>
        <gpu_type>nvidia</gpu_type>
        <cuda/>
        <min_nvidia_compcap>0</min_nvidia_compcap>
        <min_cuda_version>0</min_cuda_version>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
    <plan_class>
        <name>opencl_nvidia_${name}</name>
        <min_libc_version>0</min_libc_version>
        <gpu_type>nvidia</gpu_type>
        <opencl/>
        <min_opencl_version>102</min_opencl_version>
        <double_precision_fp>${f64}</double_precision_fp>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
    <plan_class>
        <name>opencl_ati_${name}</name>
        <min_libc_version>0</min_libc_version>
        <gpu_type>amd</gpu_type>
        <opencl/>
        <min_opencl_version>200</min_opencl_version>
        <max_opencl_version>299</max_opencl_version>
        <double_precision_fp>${f64}</double_precision_fp>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
    <plan_class>
        <name>opencl_intel_gpu_${name}</name>
        <min_libc_version>0</min_libc_version>
        <gpu_type>intel_gpu</gpu_type>
        <opencl/>
        <min_opencl_version>102</min_opencl_version>
        <double_precision_fp>${f64}</double_precision_fp>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
</plan_classes>
