<!-- The daemons of one app, for the project's config.xml. The scripts are named bare, without the
     list of arguments that BOINC allows: with one, some releases pass no arguments at all. -->
<daemons>
    <!-- each validator -->
    <daemon>
        <cmd>script_validator --app ${app}${share} -d 2 --credit_from_wu --init_script lockstep_check --compare_script lockstep_compare</cmd>
        <output>${app}_validator${number}.log</output>
        <pid_file>${app}_validator${number}.pid</pid_file>
    </daemon>
    <!-- end -->
    <daemon>
        <cmd>script_assimilator --app ${app} -d 2 --script lockstep_assimilate</cmd>
        <output>${app}_assimilator.log</output>
        <pid_file>${app}_assimilator.pid</pid_file>
    </daemon>
    <!-- One for all apps. -->
    <daemon>
        <cmd>lockstep-server audit --project ..</cmd>
        <output>lockstep_spot_checks.log</output>
        <pid_file>lockstep_spot_checks.pid</pid_file>
    </daemon>
</daemons>
