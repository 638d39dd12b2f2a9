<!--
  Runs your own build of Lockstep in place of the project's (BOINC's "anonymous platform"). Stop the
  client, copy this file and the rest of the dist folder into the project's folder, and start the
  client again. Delete the app_version blocks for hardware that you do not have.

  An app version names its back end by the file that it opens as "backend". A library needs
  copy_file: without it, the task's folder holds a line of text under the library's name.
-->
<app_info>
  <app>
    <name>lockstep</name>
    <user_friendly_name>Lockstep</user_friendly_name>
  </app>

  <file_info><name>lockstep</name><executable/></file_info>
  <file_info><name>libboinc_api.so.7</name></file_info>
  <file_info><name>libboinc.so.7</name></file_info>
  <file_info><name>backend_cuda</name></file_info>
  <file_info><name>backend_opencl</name></file_info>
  <file_info><name>backend_cpu</name></file_info>

  <!-- NVIDIA GPUs. A count of 0.5 runs two tasks on each. -->
  <app_version>
    <app_name>lockstep</app_name>
    <version_num>100</version_num>
    <api_version>7.20.5</api_version>
    <plan_class>cuda_lockstep</plan_class>
    <avg_ncpus>0.1</avg_ncpus>
    <coproc><type>NVIDIA</type><count>1</count></coproc>
    <file_ref><file_name>lockstep</file_name><main_program/></file_ref>
    <file_ref><file_name>libboinc_api.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>libboinc.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>backend_cuda</file_name><open_name>backend</open_name></file_ref>
  </app_version>

  <!-- AMD GPUs. -->
  <app_version>
    <app_name>lockstep</app_name>
    <version_num>100</version_num>
    <api_version>7.20.5</api_version>
    <plan_class>opencl_ati_lockstep</plan_class>
    <avg_ncpus>0.1</avg_ncpus>
    <coproc><type>ATI</type><count>1</count></coproc>
    <file_ref><file_name>lockstep</file_name><main_program/></file_ref>
    <file_ref><file_name>libboinc_api.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>libboinc.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>backend_opencl</file_name><open_name>backend</open_name></file_ref>
  </app_version>

  <!-- Intel GPUs. -->
  <app_version>
    <app_name>lockstep</app_name>
    <version_num>100</version_num>
    <api_version>7.20.5</api_version>
    <plan_class>opencl_intel_gpu_lockstep</plan_class>
    <avg_ncpus>0.1</avg_ncpus>
    <coproc><type>intel_gpu</type><count>1</count></coproc>
    <file_ref><file_name>lockstep</file_name><main_program/></file_ref>
    <file_ref><file_name>libboinc_api.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>libboinc.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>backend_opencl</file_name><open_name>backend</open_name></file_ref>
  </app_version>

  <!-- The CPU, with avg_ncpus threads for each task. -->
  <app_version>
    <app_name>lockstep</app_name>
    <version_num>100</version_num>
    <api_version>7.20.5</api_version>
    <plan_class>mt_lockstep</plan_class>
    <avg_ncpus>4</avg_ncpus>
    <file_ref><file_name>lockstep</file_name><main_program/></file_ref>
    <file_ref><file_name>libboinc_api.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>libboinc.so.7</file_name><copy_file/></file_ref>
    <file_ref><file_name>backend_cpu</file_name><open_name>backend</open_name></file_ref>
  </app_version>
</app_info>
