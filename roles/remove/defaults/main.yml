---
wt_remove_confirmed: false
wt_remove_purge: false
