mprof_unit_test(team mprof_merge)
