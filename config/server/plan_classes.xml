<!-- The plan classes of one app. `lockstep-server install` adds those that the project's
     plan_class_spec.xml lacks, and later only raises their glibc version: tune them in that file.

     BOINC reads meaning into a class's name by substring, so the CPU class must not contain
     "ati", "amd", "cuda" or "nvidia". Units: glibc 2.34 is 234, compute capability 7.5 is 705,
     CUDA 13.0 is 13000 and OpenCL 1.2 is 102.

     A GPU task sleeps while it waits, so it reserves a tenth of a core. The OpenCL classes demand
     f64 because the scheduler cannot know which jobs use it. -->
<plan_classes>
    <plan_class>
        <name>mt_${app}</name>
        <min_libc_version>${libc}</min_libc_version>
        <min_ncpus>1</min_ncpus>
        <max_threads>8</max_threads>
    </plan_class>
    <plan_class>
        <name>cuda_${app}</name>
        <min_libc_version>${libc}</min_libc_version>
        <gpu_type>nvidia</gpu_type>
        <cuda/>
        <min_nvidia_compcap>705</min_nvidia_compcap>
        <min_cuda_version>13000</min_cuda_version>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
    <plan_class>
        <name>opencl_nvidia_${app}</name>
        <min_libc_version>${libc}</min_libc_version>
        <gpu_type>nvidia</gpu_type>
        <opencl/>
        <min_opencl_version>102</min_opencl_version>
        <double_precision_fp/>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
    <plan_class>
        <name>opencl_ati_${app}</name>
        <min_libc_version>${libc}</min_libc_version>
        <gpu_type>amd</gpu_type>
        <opencl/>
        <min_opencl_version>102</min_opencl_version>
        <double_precision_fp/>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
    <plan_class>
        <name>opencl_intel_gpu_${app}</name>
        <min_libc_version>${libc}</min_libc_version>
        <gpu_type>intel_gpu</gpu_type>
        <opencl/>
        <min_opencl_version>102</min_opencl_version>
        <double_precision_fp/>
        <min_gpu_ram_mb>${gpu_mib}</min_gpu_ram_mb>
        <avg_ncpus>0.1</avg_ncpus>
    </plan_class>
</plan_classes>
