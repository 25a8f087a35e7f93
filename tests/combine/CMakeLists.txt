mprof_unit_test(shuffle mprof_merge)
