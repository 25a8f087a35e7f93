/* Built into libraries that have the names of CUPTI and NVML. They only depend on the double, which
 * is enough for dlsym to find its functions through them. */
typedef int translation_unit_must_not_be_empty;
