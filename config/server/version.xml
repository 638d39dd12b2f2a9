<!-- One app version. A task cannot see its plan class, so the file `backend` names the back end.
     Each companion (a library, the licences) is copied into the slot, because the dynamic loader
     cannot follow BOINC's links. -->
<version>
    <api_version>${api_version}</api_version>
    <!-- each beta -->
    <beta>1</beta>
    <!-- end -->
    <file>
        <physical_name>${program}</physical_name>
        <main_program/>
    </file>
    <file>
        <physical_name>${backend}</physical_name>
        <logical_name>backend</logical_name>
    </file>
    <!-- each companion -->
    <file>
        <physical_name>${physical_name}</physical_name>
        <logical_name>${logical_name}</logical_name>
        <copy_file/>
    </file>
    <!-- end -->
</version>
