<!-- One part of a job. `sticky` keeps an input of all parts on the client until 30 days after the
     last, and `no_delete` keeps it on the server. A part's own inputs go with it.
     All five replication numbers are given, because BOINC's defaults of 1 would fail a part at its
     first disagreement. -->
<input_template>
    <file_info>
    </file_info>
    <!-- each own -->
    <file_info>
    </file_info>
    <!-- end -->
    <!-- each input -->
    <file_info>
        <physical_name>${physical_name}</physical_name>
        <sticky/>
        <sticky_lifetime>2592000</sticky_lifetime>
        <no_delete/>
    </file_info>
    <!-- end -->
    <workunit>
        <file_ref>
            <open_name>workunit</open_name>
        </file_ref>
        <!-- each own -->
        <file_ref>
            <open_name>${logical_name}</open_name>
        </file_ref>
        <!-- end -->
        <!-- each input -->
        <file_ref>
            <open_name>${logical_name}</open_name>
        </file_ref>
        <!-- end -->
        <rsc_fpops_est>${operations}</rsc_fpops_est>
        <rsc_fpops_bound>${operations_bound}</rsc_fpops_bound>
        <rsc_memory_bound>${memory_bytes}</rsc_memory_bound>
        <rsc_disk_bound>${disk_bytes}</rsc_disk_bound>
        <delay_bound>${deadline_seconds}</delay_bound>
        <min_quorum>${quorum}</min_quorum>
        <target_nresults>${quorum}</target_nresults>
        <max_error_results>8</max_error_results>
        <max_success_results>6</max_success_results>
        <max_total_results>16</max_total_results>
    </workunit>
</input_template>
