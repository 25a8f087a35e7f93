mprof_unit_test(sorter mprof_merge)
mprof_unit_test(workers mprof_merge)
