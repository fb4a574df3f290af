---
# Work submitted through a ring never passes a syscall filter, and few servers need it.
wt_io_uring_mode: disabled
wt_io_uring_group: io_uring
