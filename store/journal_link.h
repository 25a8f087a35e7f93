/* How a placeholder names its journal. The caller frees the results. */
#ifndef MPROF_STORE_JOURNAL_LINK_H
#define MPROF_STORE_JOURNAL_LINK_H

/* Relative if the journal is in or below the placeholder's folder, so that both can be moved. */
char *mprof_journal_link_make(const char *placeholder_path, const char *journal_path);

/* A journal that is not where the link says is looked for beside the placeholder. */
char *mprof_journal_link_follow(const char *placeholder_path, const char *link);

#endif
