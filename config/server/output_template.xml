<!-- The result of a part. The project keeps one copy for each size, templates/lockstep_out_*.
     The transitioner opens it for every new replica, and stops if it is gone. -->
<output_template>
    <file_info>
        <name><OUTFILE_0/></name>
        <generated_locally/>
        <upload_when_present/>
        <gzip_when_done>${gzip}</gzip_when_done>
        <max_nbytes>${upload_bytes}</max_nbytes>
        <url><UPLOAD_URL/></url>
    </file_info>
    <result>
        <file_ref>
            <file_name><OUTFILE_0/></file_name>
            <open_name>result</open_name>
        </file_ref>
    </result>
</output_template>
