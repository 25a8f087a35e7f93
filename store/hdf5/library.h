/* The way into HDF5, which may be built without thread safety. */
#ifndef MPROF_STORE_HDF5_LIBRARY_H
#define MPROF_STORE_HDF5_LIBRARY_H

#include "common/schema.h"

#include <hdf5.h>

/* Every HDF5 call stands between these two. They do not nest. */
void mprof_hdf5_lock(void);
void mprof_hdf5_unlock(void);

/* File access properties: no locks, no chunk cache, and the 1.10 format, in which all metadata,
 * chunk indexes included, has checksums. */
hid_t mprof_hdf5_access(void);

hid_t mprof_hdf5_type(const struct mprof_column *column);

/* The errno behind the first failure since the lock was taken, or 0. */
int mprof_hdf5_system_error(void);

/* Closes an object, type, space or property list, if `id` is one. */
void mprof_hdf5_release(hid_t id);

#endif
