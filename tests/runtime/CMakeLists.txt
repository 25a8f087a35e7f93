# The runtime without its connection: the test plays the writer on ordinary memory, where the
# thread sanitizer sees both ends of a ring.
get_target_property(sources mprof_runtime SOURCES)
list(REMOVE_ITEM sources connect.c)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/runtime/)
mprof_unit_test(ring mprof_common)
target_sources(ring_test PRIVATE ${sources})
