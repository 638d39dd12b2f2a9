<!--
  Settings for Lockstep on one computer. Put this file in the project's folder, such as
  /var/lib/boinc-client/projects/example.org_project/, and choose "Options, Read config files" in
  BOINC Manager. Tasks take a new command line when they next start.

  Lockstep needs none of this: as it stands, the file only restates the defaults.
-->
<app_config>
  <app>
    <name>lockstep</name>
    <gpu_versions>
      <!-- The share of a GPU that one task takes: 1 for one task on each GPU, 0.5 for two, 0.33
           for three. Each needs its own video memory. -->
      <gpu_usage>1</gpu_usage>
      <!-- The cores to reserve for each GPU task: 0.1 is plenty while it sleeps. Write 1 for the
           sync modes spin, yield and driver. -->
      <cpu_usage>0.1</cpu_usage>
    </gpu_versions>
  </app>

  <!-- One block for each plan class that you want to change: cuda_lockstep, opencl_ati_lockstep,
       opencl_intel_gpu_lockstep and so on. A task's properties show its class.
       Options in cmdline:
         sync        blocking sleeps while the GPU works; spin, yield and driver keep a core busy
         kernel-ms   the longest that one kernel holds the GPU: lower it if the desktop lags
         queue-ms    the work queued ahead; 0 waits after every kernel
       They beat the environment (LOCKSTEP_SYNC, SWAN_SYNC) and the project's preferences, so
       write only those that you mean to change, each with two hyphens before it. -->
  <app_version>
    <app_name>lockstep</app_name>
    <plan_class>cuda_lockstep</plan_class>
    <cmdline></cmdline>
  </app_version>

  <!-- The threads of a CPU task follow avg_ncpus. To set them, move this block out of the comment.
  <app_version>
    <app_name>lockstep</app_name>
    <plan_class>mt_lockstep</plan_class>
    <avg_ncpus>4</avg_ncpus>
  </app_version>
  -->
</app_config>
