"""Private. Controls: the host settings that wt inspects, applies and can put back.

Ansible ships this package to hosts as module_utils, so it uses the standard library and relative
imports only. It stays importable on Python 3.8, so that an old host gets a refusal and not a traceback.
"""
