/* What every profile says about how it was made. */
#ifndef MPROF_LAUNCH_SUPERVISOR_PROVENANCE_H
#define MPROF_LAUNCH_SUPERVISOR_PROVENANCE_H

#include "launch/supervisor/config.h"
#include "launch/supervisor/writer_link.h"

void mprof_provenance_tell(struct mprof_writer_link *link, const struct mprof_config *config);

#endif
